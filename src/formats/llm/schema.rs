//! Converts a JSON Schema to the subset that the API's structured output accepts. Other keywords
//! cause a 400 response.

use serde_json::{Map, Value};

/// Keywords that change meaning with `additionalProperties: false`, or that may recurse.
const UNSUPPORTED_KEYWORDS: [&str; 7] =
    ["$ref", "allOf", "if", "patternProperties", "prefixItems", "dependentSchemas", "dependencies"];
const SUPPORTED_FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];

/// The API's limits on one request, counted over all levels of the schema.
const MAX_OPTIONAL_PARAMETERS: usize = 24;
const MAX_UNION_PARAMETERS: usize = 16;

/// Returns the schema to send as structured output, or `None` if the API cannot enforce `schema`.
pub fn to_structured_output_schema(schema: &Value) -> Option<Value> {
    close_schema(schema).filter(|closed| {
        let mut counts = ParameterCounts::default();
        counts.add_schema(closed);
        counts.optional <= MAX_OPTIONAL_PARAMETERS && counts.union <= MAX_UNION_PARAMETERS
    })
}

#[derive(Default)]
struct ParameterCounts {
    optional: usize,
    union: usize,
}

impl ParameterCounts {
    fn add_schema(&mut self, schema: &Value) {
        self.union += usize::from(schema["anyOf"].is_array() || schema["type"].is_array());
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.optional += usize::from(!required.iter().any(|listed| listed == name));
            self.add_schema(property);
        }
        let choices = schema["anyOf"].as_array().into_iter().flatten();
        choices.chain(schema.get("items")).for_each(|inner| self.add_schema(inner));
    }
}

/// Sets `additionalProperties: false` on each object, and moves constraints such as `maximum` into
/// descriptions. Returns `None` if that would reject valid output, as for an object with arbitrary
/// keys.
fn close_schema(schema: &Value) -> Option<Value> {
    let mut remaining = schema.as_object()?.clone();
    if UNSUPPORTED_KEYWORDS.iter().any(|keyword| remaining.contains_key(*keyword)) {
        return None;
    }
    let mut converted = Map::new();
    if let Some(choices) =
        remaining.shift_remove("anyOf").or_else(|| remaining.shift_remove("oneOf"))
    {
        if remaining.contains_key("type") || remaining.contains_key("properties") {
            return None;
        }
        let choices: Option<Value> = choices.as_array()?.iter().map(close_schema).collect();
        converted.insert("anyOf".into(), choices?);
    } else if let Some((keyword, literals)) =
        remaining.shift_remove_entry("enum").or_else(|| remaining.shift_remove_entry("const"))
    {
        let is_nested = |literal: &Value| literal.is_array() || literal.is_object();
        let list = literals.as_array().filter(|_| keyword == "enum");
        if list.map_or_else(|| is_nested(&literals), |list| list.iter().any(is_nested)) {
            return None;
        }
        remaining.shift_remove("type");
        converted.insert(keyword, literals);
    } else {
        convert_typed_schema(&mut remaining, &mut converted)?;
    }
    remaining.shift_remove("$schema");
    converted.extend(remaining.shift_remove_entry("title"));
    let description = remaining.shift_remove("description");
    let mut paragraphs: Vec<String> =
        description.iter().filter_map(Value::as_str).map(Into::into).collect();
    paragraphs.extend((!remaining.is_empty()).then(|| Value::Object(remaining).to_string()));
    if !paragraphs.is_empty() {
        converted.insert("description".into(), paragraphs.join("\n\n").into());
    }
    Some(converted.into())
}

fn convert_typed_schema(
    remaining: &mut Map<String, Value>,
    converted: &mut Map<String, Value>,
) -> Option<()> {
    let types = remaining.shift_remove("type")?;
    let allows_type = |name: &str| {
        types == name || types.as_array().is_some_and(|types| types.iter().any(|it| it == name))
    };
    converted.insert("type".into(), types.clone());
    if allows_type("object") {
        let properties = remaining.shift_remove("properties")?;
        let properties = properties.as_object()?;
        let required = remaining.shift_remove_entry("required");
        let mut names = required.iter().filter_map(|(_, names)| names.as_array()).flatten();
        let is_listed = |name: &Value| name.as_str().is_some_and(|it| properties.contains_key(it));
        let is_open = remaining
            .shift_remove("additionalProperties")
            .is_some_and(|additional| additional != false);
        if is_open || !names.all(is_listed) {
            return None;
        }
        let closed = properties.iter().map(|(name, it)| Some((name.clone(), close_schema(it)?)));
        converted.insert("properties".into(), closed.collect::<Option<Map<_, _>>>()?.into());
        converted.extend(required);
        converted.insert("additionalProperties".into(), false.into());
    }
    if allows_type("array") {
        converted.insert("items".into(), close_schema(&remaining.shift_remove("items")?)?);
        if remaining.get("minItems").is_some_and(|min_items| min_items == 0 || min_items == 1) {
            converted.extend(remaining.shift_remove_entry("minItems"));
        }
    }
    if remaining
        .get("format")
        .is_some_and(|format| SUPPORTED_FORMATS.iter().any(|supported| format == supported))
    {
        converted.extend(remaining.shift_remove_entry("format"));
    }
    Some(())
}
