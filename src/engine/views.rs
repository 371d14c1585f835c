//! Converts calls and replies to the values that flows and reports use.

use crate::effects::{
    ActionResult, BrowserCall, Call, HttpReply, JournalPayload, PageReply, Payload, Reply,
};
use crate::format_1;
use crate::journal::{Journal, JournalError, RecordedStepState};
use crate::util::value::{self, ParseError, Value, ValueExt};

pub(super) enum ViewError {
    Io(std::io::Error),
    TooDeep(ParseError),
}

impl From<std::io::Error> for ViewError {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<ViewError> for JournalError {
    fn from(error: ViewError) -> Self {
        match error {
            ViewError::Io(error) => error.into(),
            ViewError::TooDeep(error) => std::io::Error::other(error).into(),
        }
    }
}

/// Builds the output of an http step from `reply` and its converted `body`.
pub(super) fn build_http_output(reply: &HttpReply, body: Value) -> Value {
    let status = [("status", value::new_integer(reply.status.into()))];
    let url = reply.url.as_deref().map(|url| ("url", value::new_string(url)));
    let content = [("headers", reply.headers.to_value()), ("body", body)];
    value::new_object(status.into_iter().chain(url).chain(content))
}

/// Parses a JSON body. Invalid JSON with a JSON content type, such as an error page, stays text.
pub(super) fn convert_body(reply: &HttpReply) -> Result<Value, ViewError> {
    if reply.is_binary {
        return Ok(value::new_object(describe_payload(&reply.body)));
    }
    let bytes = reply.body.bytes()?;
    let is_json = reply.headers.is_json() && !format_1::is_unparsed_json(reply, &bytes);
    match is_json.then(|| value::parse(&bytes)) {
        Some(Ok(parsed)) => Ok(parsed),
        Some(Err(error)) if error.is_too_deep => Err(ViewError::TooDeep(error)),
        Some(Err(_)) if bytes.is_empty() => Ok(Value::Null),
        _ => Ok(Value::utf8_str(bytes)),
    }
}

pub(super) fn describe_saved_file(path: &str, content: &Payload) -> Value {
    value::new_object(
        [("path", value::new_string(path))].into_iter().chain(describe_payload(content)),
    )
}

fn describe_payload(content: &Payload) -> [(&'static str, Value); 2] {
    [
        ("size", value::new_integer(content.size() as i64)),
        ("digest", content.digest.to_string().into()),
    ]
}

/// Builds the output of a browser step.
pub(super) fn build_browser_output(
    call: &BrowserCall,
    page: &PageReply,
) -> Result<Value, ViewError> {
    let mut paths = call.actions.iter().filter_map(|action| action.output_path());
    let results = page.results.iter().map(|result| match result {
        ActionResult::Value(json) => {
            value::parse(&json.get().to_owned().into()).map_err(ViewError::TooDeep)
        }
        ActionResult::File(content) => {
            Ok(describe_saved_file(paths.next().map_or("", |path| path.as_encoded()), content))
        }
    });
    Ok(value::new_object([
        ("url", value::new_string(&page.url)),
        ("title", value::new_string(&page.title)),
        ("status", page.status.map_or(Value::Null, |status| value::new_integer(status.into()))),
        ("html", Value::utf8_str(page.html.bytes()?)),
        ("results", results.collect::<Result<_, _>>()?),
    ]))
}

/// Converts a call for display or comparison. The content of a text file replaces its digest.
pub fn convert_call(call: &Call) -> Result<Value, JournalError> {
    let mut members = to_untagged_map(call)?;
    match call {
        Call::Http(_) => {
            // Move `json` and `form` to the top level, as in a flow.
            if let Some(Value::Obj(body)) = members.shift_remove(&value::new_string("body")) {
                members.extend(
                    body.iter()
                        .map(|(kind, content)| (kind.clone(), convert_form_fields(kind, content))),
                );
            }
        }
        Call::FileWrite(write) => {
            members.insert(value::new_string("content"), convert_payload(&write.content)?);
        }
        _ => {}
    }
    Ok(Value::obj(members))
}

/// The mode is not part of the request bytes, but it determines whether the call is repeated and
/// whether a dry run makes it.
pub fn convert_mode(is_write: bool) -> Value {
    value::new_object([("mode", value::new_string(if is_write { "write" } else { "read" }))])
}

/// Converts the pairs of a form to an object, unless a name is repeated.
fn convert_form_fields(kind: &Value, content: &Value) -> Value {
    let pairs = content.as_array().filter(|_| matches!(kind.as_str(), Some("form" | "multipart")));
    let Some(pairs) = pairs else { return content.clone() };
    let pair = |pair: &Value| {
        pair.as_array().and_then(|pair| Some((pair.first()?.clone(), pair.get(1)?.clone())))
    };
    let fields: value::Map = pairs.iter().filter_map(pair).collect();
    if fields.len() == pairs.len() { Value::obj(fields) } else { content.clone() }
}

/// Converts a reply for display or comparison.
pub fn convert_reply(call: &Call, reply: &Reply) -> Result<Value, JournalError> {
    Ok(match (call, reply) {
        (Call::Http(call), Reply::Http(reply)) if call.download => {
            build_http_output(reply, value::new_object(describe_payload(&reply.body)))
        }
        (_, Reply::Http(reply)) => {
            build_http_output(reply, convert_body(reply).or_else(|_| convert_payload(&reply.body))?)
        }
        (Call::Browser(call), Reply::Page(recorded)) => build_browser_output(call, recorded)?,
        (_, Reply::File(file)) => value::new_object([(
            "content",
            file.content.as_ref().map_or(Ok(Value::Null), convert_payload)?,
        )]),
        (_, Reply::Uuid(uuid)) => value::new_string(uuid),
        (_, Reply::Int(number)) => value::new_integer(*number),
        (_, Reply::Assumed {}) => value::new_object([("assumed", true.into())]),
        (_, Reply::Error(_)) => value::new_object([("error", Value::obj(to_untagged_map(reply)?))]),
        _ => Value::obj(to_untagged_map(reply)?),
    })
}

fn convert_payload(payload: &Payload) -> Result<Value, JournalError> {
    let bytes = payload.bytes().map_err(ViewError::from)?;
    Ok(match str::from_utf8(&bytes) {
        Ok(_) => Value::utf8_str(bytes),
        Err(_) => value::new_object(describe_payload(payload)),
    })
}

/// Returns the fields of a call or reply without the enclosing enum tag.
fn to_untagged_map(call_or_reply: &impl JournalPayload) -> Result<value::Map, ViewError> {
    let tagged = value::parse(&call_or_reply.encode().bytes()?).map_err(ViewError::TooDeep)?;
    let inner = tagged.as_object().and_then(|tagged| tagged.first()?.1.as_object());
    Ok(inner.cloned().unwrap_or_default())
}

/// Loads the output of the step at `index`, if it succeeded.
pub fn load_recorded_output(
    journal: &Journal,
    index: usize,
) -> Result<Option<Value>, JournalError> {
    let RecordedStepState::Succeeded(digest) = &journal.steps[index].state else { return Ok(None) };
    if journal.blobs.get(digest)?.is_none() {
        for attempt in
            journal.calls[journal.call_range(index)].values().map(|call| call.last_attempt)
        {
            let call: Call = journal.load_with_blobs(&attempt.request)?;
            if let (Call::Http(_) | Call::Browser(_), Some(reply)) = (&call, attempt.result) {
                return convert_reply(&call, &journal.load_with_blobs(&reply)?).map(Some);
            }
        }
    }
    journal.load_value(digest).map(Some)
}
