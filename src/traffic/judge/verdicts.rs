//! Defines the schema of the judge's response, and parses it.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Value, json};

use super::JudgeError;
use crate::redact::Masker;
use crate::traffic::report::{JudgeVerdict, Judgment};
use crate::util::text::truncate_text;

const MAX_TEXT_CHARS: usize = 1000;

pub struct BatchVerdicts {
    /// One judgment per group in the batch, in order.
    pub judgments: Vec<Judgment>,
    pub summary: String,
}

#[derive(Deserialize)]
struct RawVerdicts {
    judgments: Vec<RawJudgment>,
    summary: String,
}

#[derive(Deserialize)]
struct RawJudgment {
    group_id: String,
    verdict: String,
    reason: String,
}

pub fn format_group_id(number: usize) -> String {
    format!("g{number}")
}

/// Builds the response schema. It is constant, because the API compiles and caches each new schema.
pub fn build_response_schema() -> Value {
    let text = json!({ "type": "string" });
    let verdict = json!({ "enum": ["intended", "regression", "unclear"] });
    let judgment = json!({
        "type": "object",
        "properties": { "group_id": text, "reason": text, "verdict": verdict },
        "required": ["group_id", "reason", "verdict"],
    });
    json!({
        "type": "object",
        "properties": { "judgments": { "type": "array", "items": judgment }, "summary": text },
        "required": ["judgments", "summary"],
    })
}

/// Parses `response`. If a group has several verdicts, the most severe applies. Verdicts for groups
/// outside `group_numbers` are ignored.
pub fn parse_verdicts(
    response: &str,
    group_numbers: Range<usize>,
    masker: &Masker,
) -> Result<BatchVerdicts, JudgeError> {
    let to_error = |error: serde_json::Error| JudgeError::MalformedResponse {
        masked_reason: sanitize_api_text(&error.to_string(), masker),
    };
    let raw: RawVerdicts = serde_json::from_str(response).map_err(to_error)?;
    let mut parsed = Vec::new();
    for RawJudgment { group_id, verdict, reason } in raw.judgments {
        // The API does not guarantee the case of enum values.
        let verdict: JudgeVerdict =
            serde_json::from_value(verdict.to_lowercase().into()).map_err(to_error)?;
        parsed.push((group_id, Judgment { verdict, reason: sanitize_api_text(&reason, masker) }));
    }
    let get_severity = |judgment: &&Judgment| match judgment.verdict {
        JudgeVerdict::Intended => 0,
        JudgeVerdict::Unclear => 1,
        JudgeVerdict::Regression => 2,
    };
    let judgments = group_numbers.map(format_group_id).map(|id| {
        let matching =
            parsed.iter().filter(|(judged_id, _)| *judged_id == id).map(|(_, judgment)| judgment);
        matching.max_by_key(get_severity).cloned().unwrap_or_else(|| Judgment {
            verdict: JudgeVerdict::Unclear,
            reason: "The judge gave no verdict on this change.".to_owned(),
        })
    });
    Ok(BatchVerdicts {
        judgments: judgments.collect(),
        summary: sanitize_api_text(&raw.summary, masker),
    })
}

/// Masks and truncates `text` from the API for use in a report or an error message.
pub fn sanitize_api_text(text: &str, masker: &Masker) -> String {
    truncate_text(&masker.mask_known_secrets(text), MAX_TEXT_CHARS)
}
