//! Classifies GraphQL requests by their document, since they all share one path and method.

use graphql_parser::query::{Definition, OperationDefinition, Selection, parse_query};
use serde::Deserialize;

use super::snapshot::Request;

#[derive(Debug, PartialEq, Eq)]
pub struct Operation {
    /// The operation's name, or else its first field. For a batch, the names joined by `+`.
    pub name: Option<String>,
    pub effect: OperationEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OperationEffect {
    /// The document contains only queries.
    Read,
    /// The document is persisted on the server, or does not parse.
    Unknown,
    Write,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GraphqlPayload {
    query: Option<String>,
    operation_name: Option<String>,
    /// All other fields. The server may act on them instead of `query`.
    #[serde(flatten)]
    other_fields: serde_json::Map<String, serde_json::Value>,
}

/// Returns whether `request` is read-only, and so safe to replay.
pub fn is_safe_request(request: &Request, safe_methods: &[String]) -> bool {
    let has_safe_method =
        safe_methods.iter().any(|safe| safe.eq_ignore_ascii_case(&request.method));
    match parse_operation(request).map(|operation| operation.effect) {
        Some(OperationEffect::Write) => false,
        Some(OperationEffect::Read) => {
            has_safe_method || request.method.eq_ignore_ascii_case("POST")
        }
        Some(OperationEffect::Unknown) | None => has_safe_method,
    }
}

/// Returns `None` if `request` is not a GraphQL request.
pub fn parse_operation(request: &Request) -> Option<Operation> {
    let query = request.path.split_once('?').map_or("", |(_, query)| query);
    let url_payload = parse_form_payload(query.as_bytes());
    let body = request.body.bytes();
    let body_payloads = parse_body_payloads(request);
    let is_body_unparsed = body_payloads.is_empty() && !body.is_empty();
    let operations: Vec<_> =
        url_payload.into_iter().chain(body_payloads).map(classify_payload).collect();
    if operations.iter().all(Option::is_none) {
        return None;
    }
    let effects = operations
        .iter()
        .map(|parsed| parsed.as_ref().map_or(OperationEffect::Unknown, |parsed| parsed.effect));
    let effect = effects.chain(is_body_unparsed.then_some(OperationEffect::Unknown)).max()?;
    let names: Vec<_> = operations.into_iter().filter_map(|operation| operation?.name).collect();
    Some(Operation { name: (!names.is_empty()).then(|| names.join("+")), effect })
}

fn parse_body_payloads(request: &Request) -> Vec<GraphqlPayload> {
    let body = request.body.bytes();
    let content_type = request.headers.get("content-type").unwrap_or_default().to_ascii_lowercase();
    match content_type.split(';').next().unwrap_or_default().trim() {
        _ if body.is_empty() => Vec::new(),
        "application/graphql" => {
            let query = Some(String::from_utf8_lossy(body).into_owned());
            vec![GraphqlPayload { query, ..GraphqlPayload::default() }]
        }
        "application/x-www-form-urlencoded" => parse_form_payload(body).into_iter().collect(),
        _ if !contains_graphql_key(body) => Vec::new(),
        _ => serde_json::from_slice(body)
            .map(|payload| vec![payload])
            .or_else(|_| serde_json::from_slice(body))
            .unwrap_or_default(),
    }
}

/// A fast check that avoids parsing most non-GraphQL bodies.
fn contains_graphql_key(bytes: &[u8]) -> bool {
    ["query", "operationName"]
        .iter()
        .any(|name| memchr::memmem::find(bytes, name.as_bytes()).is_some())
}

fn parse_form_payload(form: &[u8]) -> Option<GraphqlPayload> {
    let mut payload = GraphqlPayload::default();
    for (name, value) in url::form_urlencoded::parse(form) {
        match &*name {
            // Servers differ on which duplicate parameter they use, so concatenate all of them.
            "query" => payload.query.get_or_insert_default().extend([&*value, "\n"]),
            "operationName" => payload.operation_name = Some(value.into_owned()),
            _ => drop(payload.other_fields.insert(name.into_owned(), serde_json::Value::Null)),
        }
    }
    (payload.query.is_some() || payload.operation_name.is_some()).then_some(payload)
}

fn classify_payload(payload: GraphqlPayload) -> Option<Operation> {
    let explicit_name = payload.operation_name.filter(|name| is_valid_name(name));
    let text = payload.query.unwrap_or_default();
    let Ok(document) = parse_query::<&str>(&text) else {
        // A document with syntax that the parser does not support may still contain a mutation.
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        return match text.contains('{') && words.any(|word| word == "mutation") {
            true => Some(Operation { name: explicit_name, effect: OperationEffect::Write }),
            false => {
                Some(Operation { name: Some(explicit_name?), effect: OperationEffect::Unknown })
            }
        };
    };
    let operations = document.definitions.iter().filter_map(|definition| match definition {
        Definition::Fragment(_) => None,
        Definition::Operation(operation) => Some(match operation {
            OperationDefinition::SelectionSet(fields) => (OperationEffect::Read, None, fields),
            OperationDefinition::Query(it) => (OperationEffect::Read, it.name, &it.selection_set),
            OperationDefinition::Mutation(it) => {
                (OperationEffect::Write, it.name, &it.selection_set)
            }
            OperationDefinition::Subscription(it) => {
                (OperationEffect::Unknown, it.name, &it.selection_set)
            }
        }),
    });
    let operations: Vec<_> = operations.collect();
    let (_, first_name, fields) = operations.first()?;
    let first_field = fields.items.iter().find_map(|selection| match selection {
        Selection::Field(field) => Some(field.name),
        _ => None,
    });
    // Extra fields suggest a non-GraphQL write: `POST /saved-searches` with a title stores its
    // query.
    let is_known_field = |name: &String| ["variables", "extensions"].contains(&name.as_str());
    // A server may execute the persisted document for the hash and ignore `query`.
    let is_persisted =
        payload.other_fields.get("extensions").is_some_and(|it| it.get("persistedQuery").is_some());
    let unknown_effect = (is_persisted || !payload.other_fields.keys().all(is_known_field))
        .then_some(OperationEffect::Unknown);
    Some(Operation {
        name: explicit_name.or_else(|| first_name.or(first_field).map(str::to_owned)),
        effect: operations.iter().map(|(effect, ..)| *effect).chain(unknown_effect).max()?,
    })
}

fn is_valid_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn build_request(body: Value) -> Request {
        Request::from_line("POST /graphql").with_body("application/json", body)
    }

    #[test]
    fn graphql_request_is_safe_only_if_all_operations_are_queries() {
        let is_safe = |request: Request| is_safe_request(&request, &["GET".to_owned()]);
        let query = json!({"query": "# mutation\nquery A($mutation: ID) { a(s: \"mutation {\") }", "variables": {}});
        let mutation = json!({"query": "mutation { pay }"});
        assert!(is_safe(build_request(query.clone())));
        assert!(is_safe(build_request(json!([query, query]))));
        assert!(is_safe(
            Request::from_line("POST /graphql").with_body("application/graphql", "{ a }")
        ));
        assert!(is_safe(Request::from_line("GET /search?query=mutation+testing")));
        for write in [
            build_request(mutation.clone()),
            build_request(json!([query, mutation])),
            build_request(json!([query, {"id": "persisted"}])),
            build_request(json!({"query": "query A { a } mutation B { b }", "operationName": "A"})),
            build_request(json!({"operationName": "A", "extensions": {"persistedQuery": {}}})),
            build_request(
                json!({"query": "{ a }", "extensions": {"persistedQuery": {"sha256Hash": "f"}}}),
            ),
            build_request(json!({"query": "{ a"})),
            build_request(json!({"query": "{ a }", "title": "a saved search"})),
            build_request(json!({"query": format!("{}a{}", "{a".repeat(9999), "}".repeat(9999))})),
            Request::from_line("DELETE /graphql").with_body("application/json", &query),
            Request::from_line("POST /graphql?query=mutation%7Bpay%7D")
                .with_body("application/json", query),
            Request::from_line("GET /graphql?query=mutation%7Bpay%7D"),
            Request::from_line("POST /graphql?query=%7Ba%7D").with_body("text/plain", "anything"),
            Request::from_line("POST /graphql")
                .with_body("application/json", r#"{"query":"mutation{b}","query":"{a}"}"#),
        ] {
            assert!(!is_safe(write.clone()), "{write:?}");
        }
    }
}
