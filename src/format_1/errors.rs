//! Matches the errors of format 1, which have a message but no code or parameters.
//!
//! A message cannot be parsed into parameters, since those contain users' text. So the error that
//! a replay computes is rendered as version 0.1 did, and compared with the recorded message.

use crate::effects::{ErrorKind, FORMAT_1_CODE, StepError};
use crate::journal::RecordedStepState;

/// Matches any text in a template, such as the message of a library.
const WILDCARD: &str = "{*}";

/// Whether `left` and `right` are the same failure. Either may be of format 1.
pub fn is_same_error(left: &StepError, right: &StepError) -> bool {
    left == right || is_recorded_as(left, right) || is_recorded_as(right, left)
}

/// Like `==`, but compares errors with [`is_same_error`].
pub fn is_same_state(recorded: &RecordedStepState, actual: &RecordedStepState) -> bool {
    use RecordedStepState::Failed;
    match (recorded, actual) {
        (Failed { error: recorded, tolerated: was_tolerated }, Failed { error, tolerated }) => {
            was_tolerated == tolerated && is_same_error(recorded, error)
        }
        _ => recorded == actual,
    }
}

/// Whether version 0.1 recorded `recorded` for the failure that is now `actual`.
fn is_recorded_as(recorded: &StepError, actual: &StepError) -> bool {
    if recorded.code != FORMAT_1_CODE || recorded.kind != actual.kind {
        return false;
    }
    // The wildcard in the template of a YAML error would match a JSON error too.
    let is_json_error = |error: &StepError| {
        error.kind == ErrorKind::Parse && error.message.contains(": not valid JSON: ")
    };
    let is_yaml_error = actual.params.get("format").is_some_and(|format| format == "yaml");
    recorded.message == actual.message
        || (!(is_yaml_error && is_json_error(recorded))
            && get_template(actual)
                .is_some_and(|template| is_match(&recorded.message, template, actual)))
}

/// The messages of version 0.1. They never change.
fn get_template(error: &StepError) -> Option<&'static str> {
    let get_param = |name| error.params.get(name).map_or("", String::as_str);
    let has_param = |name| error.params.contains_key(name);
    Some(match error.code.as_str() {
        "http_status" => "{request} answered {status}",
        "model_status" if has_param("model") => "the model {model} answered {status}",
        "model_status" => "the default model answered {status}",
        "page_status" => "the page {url} has status {status}",
        "host_not_allowed" => {
            "the secret `{secret}` may not be sent to {destination}: its `hosts` are [{hosts}]"
        }

        "expected_boolean" => "`{key}` must be true or false, but this is {actual}",
        "expected_integer" if has_param("minimum") => {
            "`{key}` must be a whole number of {minimum} or more, but this is {actual}"
        }
        "expected_integer" => "`{key}` must be a whole number, but this is {actual}",
        "expected_list" => "`{key}` must be a list, but this is {actual}",
        "expected_object" => "`{key}` must be an object, but this is {actual}",
        "expected_scalar" => "text takes a string, number or boolean, but this is {actual}",
        "expected_json" => "outside quotes, a JSON body takes JSON{*}, but this is {actual}",
        "expected_markup" => "`from` must be HTML{*}, but this is {actual}",
        "invalid_duration" => "`{text}` is {*}",
        "url_value_is_path" => "a value after the start of a URL is percent-encoded{*}",
        "url_dot_segment" => "a value makes a `.` or `..` segment of this URL{*}",
        "assertion_failed" if has_param("message") => "{message}{operands}",
        "assertion_failed" if has_param("condition") => "`{condition}` is false{operands}",
        "assertion_failed" => "the assertion is false",
        "mask_in_request" => "this would send the mask {*}secret:{secret}} in place of a secret",
        "secret_not_allowed" => "a secret cannot be used here",
        "secret_not_captured" => "the step that captures the secret `{secret}` was skipped{*}",
        "secret_in_upload" => "{path} holds the secret `{secret}`, so{*}",
        "overwrites_secret" => "{path} holds a secret that was masked when it was read{*}",
        "file_not_found" => "there is no file {path}",
        "invalid_tool_input" => "input `{input}` must be {input_type}, not {actual_json}",
        "invalid_file_content" => match (get_param("format"), get_param("row_cause")) {
            ("json", _) => "{path}: not valid JSON: {*} at line {line}, column {column}",
            ("yaml", _) => "{path}: {*} at line {line}, column {column}{*}",
            (_, "unclosed_quote") => "{path}: line {line} opens a quote that is never closed",
            (_, "duplicate_column") => "{path}: line {line} names the column `{column}` twice",
            (_, "missing_cells") => {
                "{path}: line {line} has {cell_count} cell{*} line {header_line} has {column_count}"
            }
            (_, "unnamed_column") => {
                "{path}: line {line} has a value in column {column_number}, which{*}"
            }
            (_, "ambiguous_title") => {
                "{path}: line {line} has one cell but line {wider_line} has {cell_count};{*}"
            }
            _ => "{path}: it is not text, or is UTF-16{*}",
        },
        "invalid_csv_row" => {
            "a CSV row must be an object, but row {row_number} has the type {actual_type}"
        }
        "model_response_not_json" => "the model's answer is not JSON: {*}",
        "model_response_mismatch" if has_param("pointer") => {
            "the model's answer does not fit `schema` at {pointer}: {*}"
        }
        "model_response_mismatch" => "the model's answer does not fit `schema`: {*}",
        "response_nesting_limit" => "the reply's JSON has {*} at line {line}, column {column}",
        "item_limit" => "the number of items ({count}) is over the limit of {limit};{*}",
        "round_limit" => "`max` ({count}) is over the limit of {limit};{*}",
        "parallel_limit" => "`parallel` ({count}) is over the limit of {limit};{*}",
        "until_not_reached" => "`until` is still false after {rounds} rounds",

        "no_match" => "no element matches `{selector}`{matches}",
        "missing_attribute" => "the matched <{element}> has no `{attribute}` attribute{matches}",
        "empty_selector" => "the selector is empty",
        "invalid_selector" => "`{selector}` is not a CSS selector that can be matched{*}",
        "selector_too_large" => "the selector is over the limit of {*}",
        "invalid_xml" => "the XML is not well formed at line {line}: {*}",
        "page_nesting_limit" => "the page's nesting is over the limit of {*}",
        "attribute_limit" => "a tag is over the limit of {*}",
        "unclosed_tag_limit" => "the page's unclosed tags are over the limit of {*}",
        "selector_work_limit" => "the selectors are over the limit of {*}",
        "field_work_limit" => "the fields are over the limit of {*}",

        "missing_key" => "no key {key} in {container}; add `?`{*}",
        "misspelled_key" => "no key {key}; did you mean \"{suggestion}\"?",
        "missing_index" => "no index {index} in an array of {length}; add `?`{*}",
        "index_before_start" => "index {index} is before the array's start",
        "invalid_number" => "cannot parse {input} as a number",
        "invalid_locale_number" => "{input} is not a number in the locale \"{locale}\"{*}",
        "unknown_locale" => "unknown locale \"{locale}\";{*}",
        "invalid_base_url" => "cannot use {base} as a base URL: {*}",
        "unresolvable_url" => "cannot resolve {input} against {base}: {*}",
        "invalid_json_text" => "cannot parse {input} as JSON: {*}",
        "invalid_encoding" => "{input} is not {encoding}",
        "invalid_regex_flag" => "`{flag}` is not a regular expression flag",
        "invalid_regex" => "{pattern} is not a valid regular expression: {*}",
        "invalid_time" => "{input} is not a time like {*}",
        "time_format_mismatch" => "{input} does not match the format {format}: {*}",
        "time_out_of_range" => "{seconds} is out of range as seconds since 1970",
        "contains_type_mismatch" => "cannot check whether {input} contains {part}",
        "has_type_mismatch" => "cannot check whether {input} has the key {key}",
        "no_length" => "{input} has no length",
        "invalid_entry_key" => "cannot use {key_type} as the key of {entry}",
        "division_by_zero" => "cannot divide {dividend} by zero",
        "comparison_type_mismatch" => "cannot compare {comparison}: the types differ{*}",
        "comparison_with_nan" => "cannot compare {comparison}: one side is NaN",
        "comparison_of_numeric_strings" => "cannot compare {comparison}: both are strings{*}",
        "jq_error" => "{text}",
        "jq_error_value" => "error: {value}",
        "no_value" => "the expression gave no value{*}",
        "multiple_values" => "the expression gave several values ({first}, then {second}), and{*}",
        "non_finite_number" => "the result holds NaN or an infinity{*}",
        "assumed_output_read" => "this step was assumed done{*}",
        "expression_work_limit" => "the expression's work is over the limit of {limit};{*}",
        "expression_size_limit" => "the expression's value is over the limit of {limit} MiB;{*}",
        "value_nesting_limit" => "the value's nesting is over the limit of {*}",
        "recursion_limit" => "the expression's recursion is over the limit of its stack",
        "digit_limit" => "the integer is over the limit of {*}",
        "backtracking_limit" => "the regular expression is over its backtracking limit",
        _ => return None,
    })
}

fn is_match(message: &str, template: &str, error: &StepError) -> bool {
    let parts: Vec<_> = template.split(WILDCARD).map(|part| render_template(part, error)).collect();
    let mut parts = parts.iter().map(String::as_str);
    let Some(mut rest) = parts.next().and_then(|first| message.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

fn render_template(template: &str, error: &StepError) -> String {
    let render_segment = |segment: &str| match segment.split_once('}') {
        Some((name, literal)) => render_param(name, error) + literal,
        None => segment.to_owned(),
    };
    template.split('{').map(render_segment).collect()
}

fn render_param(name: &str, error: &StepError) -> String {
    let get_param = |name| error.params.get(name).map_or("", String::as_str);
    match name {
        "actual" => match get_param("type") {
            "null" => "null".to_owned(),
            "array" => "a list".to_owned(),
            "object" => "an object".to_owned(),
            type_name => format!("the {type_name} {}", get_param("value")),
        },
        "actual_json" => get_param("actual").to_owned(),
        "input_type" => match get_param("expected") {
            "boolean" => "`true` or `false`".to_owned(),
            name @ ("string" | "number") => format!("a {name}"),
            name @ ("integer" | "array" | "object") => format!("an {name}"),
            choices => format!("one of {}", choices.strip_circumfix('[', ']').unwrap_or(choices)),
        },
        "operands" => serde_json::from_str::<Vec<(String, String)>>(get_param(name))
            .unwrap_or_default()
            .iter()
            .map(|(text, value)| format!("; {text} is {value}"))
            .collect(),
        "matches" => get_param(name)
            .split_terminator(',')
            .map(|number| format!(", in match {number}"))
            .collect(),
        _ => get_param(name).to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A replay would accept a message that is not yet reworded without using its template.
    #[test]
    fn templates_match_recorded_messages() {
        let journal = include_str!("../../tests/stored/1-errors/fix/errors.journal.json");
        let journal: Value = serde_json::from_str(journal).unwrap();
        let events = journal["events"].as_array().unwrap().iter();
        let recorded: Vec<_> = events.filter(|event| event["type"] == "step_failed").collect();
        let snapshot =
            include_str!("../../tests/suite/snapshots/suite__stored_errors__error_codes.snap");
        let identities: Vec<_> = snapshot.lines().filter(|line| line.starts_with('"')).collect();
        assert_eq!(identities.len(), recorded.len());
        for (event, identity) in recorded.into_iter().zip(identities) {
            let mut fields = serde_json::Deserializer::from_str(identity).into_iter::<Value>();
            let [kind, code, params] = std::array::from_fn(|_| fields.next().unwrap().unwrap());
            let params = params.as_object().cloned().unwrap_or_default();
            let actual =
                json!({"kind": kind, "code": code, "params": params, "message": "reworded"});
            let [recorded, actual]: [StepError; 2] = [event["error"].clone(), actual]
                .map(|error| serde_json::from_value(error).unwrap());
            assert!(
                actual.code == FORMAT_1_CODE || is_same_error(&recorded, &actual),
                "{identity}: {recorded}"
            );
        }
    }
}
