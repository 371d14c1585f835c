//! Implements `eval`, which runs the user's script in the page's main JavaScript context.

use chromiumoxide::cdp::js_protocol::runtime::{EvaluateParams, ReleaseObjectGroupParams};
use serde_json::Value;
use serde_json::value::RawValue;

use super::document::{Document, EvaluationResult, RemoteObject, build_function_call};
use super::error::{ActionError, BrowserError};
use super::step::StepExecutor;
use crate::effects::{SecretTemplate, Syntax};

const OBJECT_GROUP: &str = "browserflow-eval";
/// Returns null as soon as the result exceeds `limit`, so that it is never transferred from the
/// page.
const TO_JSON: &str = r#"async function (limit) {
    const value = await (typeof this === "function" ? this() : this);
    let remaining = limit;
    const exact = (_, it) => {
        remaining -= typeof it === "string" ? it.length : it === undefined ? 0 : 1;
        if (remaining < 0) return undefined;
        return typeof it === "bigint" ? JSON.rawJSON(String(it)) : it;
    };
    const json = JSON.stringify(value, exact) ?? "null";
    return remaining < 0 || json.length > limit ? null : json;
}"#;

impl StepExecutor<'_> {
    pub async fn eval(&self, script: &SecretTemplate) -> Result<Box<RawValue>, ActionError> {
        let main_document = self.wait_for_dom().await?;
        let script = self.resolve_for_document(script, Syntax::Script, &main_document)?;
        self.mark_input();
        self.set_timeout_reason(Some(BrowserError::ScriptPending));
        let json =
            self.run_script(&main_document, script.trim()).await.map_err(|error| match error {
                ActionError::Stale(_) => BrowserError::ScriptInterrupted.into(),
                error => error,
            })?;
        self.chromium
            .connection
            .send_no_wait(&main_document.session, ReleaseObjectGroupParams::new(OBJECT_GROUP));
        self.wait_for_input_result(&main_document).await?;
        let limit = self.browser.options.limits.page_mib;
        let json = (json.filter(|json| json.len() as u64 <= self.max_page_bytes()))
            .ok_or_else(|| ActionError::limit_exceeded("the script's result", "page_mib", limit))?;
        RawValue::from_string(json).map_err(|_| BrowserError::ScriptResultNotJson.into())
    }

    /// Returns `None` if the result is too large.
    async fn run_script(
        &self,
        main_document: &Document<'_>,
        script: &str,
    ) -> Result<Option<String>, ActionError> {
        let connection = &self.chromium.connection;
        let evaluate = |source: String| {
            let params = EvaluateParams {
                repl_mode: Some(true),
                user_gesture: Some(true),
                object_group: Some(OBJECT_GROUP.into()),
                ..EvaluateParams::new(source)
            };
            connection.call::<EvaluationResult<Value>, _>(&main_document.session, params)
        };
        // Inside a block, the script's `const` declarations cannot conflict with the page's or an
        // earlier script's.
        let is_object = script.starts_with('{') && script.ends_with('}');
        let source = if is_object { format!("({script})") } else { format!("{{{script}\n}}") };
        let mut evaluation = evaluate(source).await?;
        let exception = evaluation.exception_details.as_ref().map(|exception| exception.message());
        if exception.as_deref() == Some("SyntaxError: Illegal return statement") {
            evaluation = evaluate(format!("async () => {{{script}\n}}")).await?;
        }
        let result = into_script_result(evaluation)?;
        let limit = self.max_page_bytes();
        let Some(object) = &result.object_id else {
            let length = result.value.as_ref().and_then(Value::as_str).map_or(0, str::len);
            return Ok((length as u64 <= limit).then(|| serialize_primitive(result)));
        };
        let to_json = build_function_call(object, TO_JSON, vec![limit.into()]);
        match into_script_result::<Value>(connection.call(&main_document.session, to_json).await?)?
            .value
        {
            Some(Value::String(json)) => Ok(Some(json)),
            None | Some(Value::Null) => Ok(None),
            _ => Err(BrowserError::ScriptResultNotJson.into()),
        }
    }
}

fn into_script_result<T>(evaluation: EvaluationResult<T>) -> Result<RemoteObject<T>, ActionError> {
    match evaluation.exception_details {
        Some(exception) => Err(BrowserError::ScriptThrew { reason: exception.message() }.into()),
        None => Ok(evaluation.result),
    }
}

fn serialize_primitive(result: RemoteObject<Value>) -> String {
    match result.unserializable_value.as_deref() {
        Some("-0") => "0".into(),
        Some(special) => special.strip_suffix('n').unwrap_or("null").into(),
        None => result.value.unwrap_or_default().to_string(),
    }
}
