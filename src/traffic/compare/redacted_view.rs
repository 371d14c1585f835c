//! Builds the masked view of an exchange for reports.
//!
//! A secret is often identifiable only from its context, which an extracted value lacks. Values are
//! therefore not masked individually: the whole case is masked and compared again, and a change
//! that disappears as a result is displayed as a mask.

use foldhash::HashMap;
use serde::Serialize;
use serde_json::value::RawValue;

use super::case::{CaseResult, CaseStatus, ComparisonCase, ComparisonRules};
use super::content::Message;
use super::delta::Delta;
use super::origins::OriginNormalizer;
use crate::diff::{self, ChangeKind};
use crate::redact::{Masker, REDACTED};
use crate::traffic::record::mask;
use crate::traffic::report::{Example, Severity};
use crate::traffic::snapshot::{Body, Exchange};
use crate::util::text::truncate_text;

/// A longer value is truncated and displayed as a string.
const MAX_VALUE_CHARS: usize = 4000;

/// One request, its responses and all its changes, masked.
#[derive(Debug, Serialize)]
pub struct ExchangeDetail {
    pub id: String,
    /// `changed`, `unchanged`, `missing`, `skipped` or `not_reproduced`.
    pub outcome: &'static str,
    /// The reference exchange, with bodies decompressed. `after` is the candidate.
    pub before: Exchange,
    pub after: Option<Exchange>,
    pub changes: Vec<RedactedChange>,
}

#[derive(Debug, Serialize)]
pub struct RedactedChange {
    pub severity: Severity,
    pub kind: ChangeKind,
    pub path: String,
    pub before: Option<Box<RawValue>>,
    pub after: Option<Box<RawValue>>,
}

/// A comparison result together with the masked values for displaying it.
pub(super) struct RedactedView<'a> {
    pub result: CaseResult,
    masked_case: ComparisonCase,
    masked_deltas: HashMap<(ChangeKind, String), Delta>,
    masker: &'a Masker,
}

impl<'a> RedactedView<'a> {
    pub fn new(case: &ComparisonCase, rules: &ComparisonRules, masker: &'a Masker) -> Self {
        // The first call only lets `masker` learn secrets, since one side may echo another's
        // secret.
        mask_case(case, masker);
        let masked = mask_case(case, masker);
        let deltas = masked.evaluate(rules).deltas.into_iter().rev();
        let masked_deltas =
            deltas.map(|delta| ((delta.kind, delta.format_path()), delta)).collect();
        Self { result: case.evaluate(rules), masked_case: masked, masked_deltas, masker }
    }

    fn redact_change(&self, delta: &Delta) -> RedactedChange {
        let path = delta.format_path();
        let [before, after] = match self.masked_deltas.get(&(delta.kind, path.clone())) {
            Some(masked) => {
                [&masked.before, &masked.after].map(|it| it.as_deref().map(to_truncated_json))
            }
            None => [&delta.before, &delta.after].map(|it| match it.as_deref()? {
                "null" => Some(to_truncated_json("null")),
                _ => Some(to_truncated_json(&diff::to_json_string(REDACTED))),
            }),
        };
        let path = self.masker.mask_text(&path).into_owned();
        RedactedChange { severity: delta.severity, kind: delta.kind, path, before, after }
    }

    pub fn build_example(&self, delta: &Delta) -> Example {
        let RedactedChange { path, before, after, .. } = self.redact_change(delta);
        let request = &self.masked_case.recorded.request;
        let body = Message { headers: &request.headers, body: &request.body };
        let body = body
            .decode_content(&OriginNormalizer::default())
            .ok()
            .and_then(|content| content.render_json());
        let failed = self.masked_case.candidate.as_ref().filter(|it| it.response.status == 0);
        Example {
            id: self.masked_case.recorded.id.clone(),
            request: format!(
                "{} {}",
                request.method,
                truncate_text(&request.path, MAX_VALUE_CHARS)
            ),
            request_body: body.as_deref().map(to_truncated_json),
            path,
            before,
            after,
            error: failed.map(|failed| match failed.response.body.bytes() {
                [] => "no response".to_owned(),
                reason => truncate_text(&String::from_utf8_lossy(reason), MAX_VALUE_CHARS),
            }),
        }
    }

    pub fn into_detail(self) -> ExchangeDetail {
        ExchangeDetail {
            id: self.masked_case.recorded.id.clone(),
            outcome: match self.result.status {
                CaseStatus::Unchanged => "unchanged",
                CaseStatus::Changed | CaseStatus::NoResponse => "changed",
                CaseStatus::Missing => "missing",
                CaseStatus::Skipped(_) => "skipped",
                CaseStatus::NotReproduced => "not_reproduced",
            },
            changes: self.result.deltas.iter().map(|delta| self.redact_change(delta)).collect(),
            before: self.masked_case.select_reference().clone(),
            after: self.masked_case.candidate,
        }
    }
}

fn to_truncated_json(json: &str) -> Box<RawValue> {
    let parsed = (json.len() <= MAX_VALUE_CHARS).then(|| Body::from_json(json)).flatten();
    if let Some(Body::Json(value)) = parsed {
        return value;
    }
    let text = if json.starts_with('"') { diff::decode_string(json) } else { json.into() };
    serde_json::value::to_raw_value(&truncate_text(&text, MAX_VALUE_CHARS))
        .expect("a string is JSON")
}

fn mask_case(case: &ComparisonCase, masker: &Masker) -> ComparisonCase {
    let mut case = case.clone();
    let exchanges =
        [&mut case.recorded].into_iter().chain(&mut case.base).chain(&mut case.candidate);
    exchanges.for_each(|exchange| mask::mask_exchange(masker, exchange));
    case
}
