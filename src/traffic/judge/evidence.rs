//! Builds the judge's prompts. Each is one JSON document, so untrusted text appears only in
//! strings.

use std::ops::Range;

use indexmap::IndexSet;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::intent::{Intent, truncate_diff};
use super::verdicts::format_group_id;
use super::{JudgeError, JudgeSettings, needs_judgment, sample};
use crate::formats::http::{self, Headers, MediaKind};
use crate::redact::Masker;
use crate::traffic::compare::{Comparison, ExchangeDetail};
use crate::traffic::record::mask::decompress_body;
use crate::traffic::report::{ChangeGroup, EndpointReport, Example, Report};
use crate::traffic::snapshot::{Body, Response, SnapshotError};
use crate::util::text::truncate_text;

/// Maximum number of changed exchanges, and of unchanged exchanges, included per endpoint.
const MAX_EXCHANGES: usize = 3;
/// Length limits that keep each example or exchange under 4,000 characters.
const MAX_NAME_CHARS: usize = 300;
const MAX_REQUEST_BODY_CHARS: usize = 800;
const MAX_VALUE_CHARS: usize = 1200;
/// Limits per API call. The verdicts and the thinking tokens must fit in one response.
const MAX_GROUPS_PER_CALL: usize = 40;
const MAX_GROUP_BYTES_PER_CALL: usize = 200_000;
const MAX_DIFF_BYTES: usize = 200_000;

/// The judge's input. All values are masked.
pub struct Evidence {
    pub intent: String,
    code_diff: Option<String>,
    /// Each group that needs a judgment is in exactly one batch, in report order.
    pub batches: Vec<Batch>,
    pub notice: Option<String>,
}

pub struct Batch {
    /// The 1-based numbers of the groups in this batch.
    pub group_numbers: Range<usize>,
    endpoints: Vec<Value>,
    byte_count: usize,
}

impl Evidence {
    pub fn collect(
        intent: &Intent,
        comparison: &Comparison,
        report: &Report,
        masker: &Masker,
        settings: &JudgeSettings,
    ) -> Result<Self, JudgeError> {
        let groups = report.endpoints.iter().flat_map(|endpoint| &endpoint.groups);
        let group_count = groups.filter(|group| needs_judgment(group)).count();
        let check_call_limit = |call_count: usize| match call_count > settings.max_calls {
            true => Err(JudgeError::TooManyCalls {
                group_count,
                call_count,
                max_calls: settings.max_calls,
            }),
            false => Ok(()),
        };
        check_call_limit(group_count.div_ceil(MAX_GROUPS_PER_CALL))?;

        // Let `masker` learn from every part first: one may identify a credential that another
        // echoes.
        let sections = report.endpoints.iter().filter(|it| it.groups.iter().any(needs_judgment));
        let sections = sections
            .map(|endpoint| Ok((endpoint, load_sample_exchanges(endpoint, comparison, masker)?)));
        let sections: Vec<_> = sections.collect::<Result<_, SnapshotError>>()?;
        masker.mask_source(&intent.text);
        let full_diff = intent.code_diff.as_deref().map(|diff| masker.mask_source(diff));
        let notice = full_diff.as_ref().filter(|diff| diff.len() > MAX_DIFF_BYTES).map(|diff| {
            format!(
                "The judge saw every change, but only {} kB of the code diff's {} kB.",
                MAX_DIFF_BYTES / 1000,
                diff.len().div_ceil(1000)
            )
        });
        let mut batches = vec![Batch::new(1)];
        for (endpoint, exchanges) in sections {
            EvidenceRenderer { masker }.add_endpoint(endpoint, &exchanges, &mut batches);
        }
        check_call_limit(batches.len())?;
        let code_diff = full_diff.map(|diff| truncate_diff(&diff, MAX_DIFF_BYTES));
        Ok(Self { intent: masker.mask_source(&intent.text), code_diff, batches, notice })
    }

    pub fn build_prompt(&self, batch: &Batch) -> String {
        let Self { intent, code_diff, .. } = self;
        json!({ "intent": intent, "code_diff": code_diff, "endpoints": batch.endpoints })
            .to_string()
    }
}

impl Batch {
    fn new(first_number: usize) -> Self {
        Self { group_numbers: first_number..first_number, endpoints: Vec::new(), byte_count: 0 }
    }

    fn is_full(&self) -> bool {
        self.group_numbers.len() == MAX_GROUPS_PER_CALL
            || self.byte_count >= MAX_GROUP_BYTES_PER_CALL
    }
}

/// Loads changed exchanges from as many groups as possible, followed by unchanged exchanges.
fn load_sample_exchanges(
    endpoint: &EndpointReport,
    comparison: &Comparison,
    masker: &Masker,
) -> Result<Vec<ExchangeDetail>, SnapshotError> {
    let pending_groups = || endpoint.groups.iter().filter(|group| needs_judgment(group));
    let nth_of_each = |nth| pending_groups().filter_map(move |group| group.samples.get(nth));
    let changed: IndexSet<&usize> = (0..MAX_EXCHANGES).flat_map(nth_of_each).collect();
    let unchanged = endpoint.unchanged_samples.iter().take(MAX_EXCHANGES);
    let positions = changed.into_iter().take(MAX_EXCHANGES).chain(unchanged);
    positions.map(|&position| comparison.load_detail(position, masker)).collect()
}

struct EvidenceRenderer<'a> {
    masker: &'a Masker,
}

impl EvidenceRenderer<'_> {
    /// Adds the groups of `endpoint` to `batches`, repeating its description in each batch they
    /// span.
    fn add_endpoint(
        &self,
        endpoint: &EndpointReport,
        exchanges: &[ExchangeDetail],
        batches: &mut Vec<Batch>,
    ) {
        let section = json!({
            "endpoint": self.mask_and_truncate(&endpoint.endpoint, MAX_NAME_CHARS),
            "requests": endpoint.counts.total,
            "requests_compared": endpoint.counts.verified_count(),
            "requests_changed": endpoint.counts.changed,
            "groups": [],
            "exchanges": exchanges.iter().map(|it| self.render_exchange(it)).collect::<Value>(),
        });
        for (index, group) in
            endpoint.groups.iter().filter(|group| needs_judgment(group)).enumerate()
        {
            if let Some(full) = batches.last().filter(|batch| batch.is_full()) {
                batches.push(Batch::new(full.group_numbers.end));
            }
            let batch = batches.last_mut().expect("`batches` is never empty");
            if index == 0 || batch.endpoints.is_empty() {
                batch.byte_count += section.to_string().len();
                batch.endpoints.push(section.clone());
            }
            let group = self.render_group(batch.group_numbers.end, group, endpoint);
            batch.group_numbers.end += 1;
            batch.byte_count += group.to_string().len();
            let section_groups =
                batch.endpoints.last_mut().and_then(|it| it["groups"].as_array_mut());
            section_groups.expect("a section has a `groups` array").push(group);
        }
    }

    fn render_group(&self, number: usize, group: &ChangeGroup, endpoint: &EndpointReport) -> Value {
        let examples = sample::select_examples(&group.examples, MAX_VALUE_CHARS).into_iter();
        json!({
            "group_id": format_group_id(number),
            "severity": group.severity,
            "kind": group.kind,
            "pattern": self.mask_and_truncate(&group.pattern, MAX_NAME_CHARS),
            "requests_affected": group.count,
            "share": endpoint.counts.format_percentage(group.count),
            "examples": examples.map(|it| self.render_example(it)).collect::<Value>(),
        })
    }

    fn render_example(&self, example: &Example) -> Value {
        // Mask before truncating, or a partial credential could remain.
        let mask_value = |value: &Option<Box<RawValue>>| {
            let json = self.masker.mask_known_secrets(value.as_ref()?.get()).into_owned();
            RawValue::from_string(json).ok()
        };
        let (before, after) = (mask_value(&example.before), mask_value(&example.after));
        let [before, after] =
            Example { before, after, ..example.clone() }.format_values(MAX_VALUE_CHARS);
        let body = example.request_body.as_ref();
        json!({
            "request": self.mask_and_truncate(&example.request, MAX_NAME_CHARS),
            "request_body": body.map(|body| self.mask_and_truncate(body.get(), MAX_REQUEST_BODY_CHARS)),
            "path": self.mask_and_truncate(&example.path, MAX_NAME_CHARS),
            "before": before,
            "after": after,
        })
    }

    fn render_exchange(&self, detail: &ExchangeDetail) -> Value {
        let request = &detail.before.request;
        let response = |response: &Response| {
            let body = self.render_body(&response.headers, &response.body, MAX_VALUE_CHARS);
            json!({ "status": response.status, "body": body })
        };
        let mut exchange = json!({
            "outcome": detail.outcome,
            "request": self.mask_and_truncate(&format!("{} {}", request.method, request.path), MAX_NAME_CHARS),
            "request_body": self.render_body(&request.headers, &request.body, MAX_REQUEST_BODY_CHARS),
            "before": response(&detail.before.response),
        });
        if let Some(after) = detail.after.as_ref().filter(|_| !detail.changes.is_empty()) {
            exchange["after"] = response(&after.response);
        }
        exchange
    }

    fn render_body(&self, headers: &Headers, body: &Body, max_chars: usize) -> Option<String> {
        let bytes =
            decompress_body(headers, body.bytes()).ok().filter(|bytes| !bytes.is_empty())?;
        let content_type = headers.get("content-type");
        Some(match MediaKind::detect(content_type, &bytes) {
            MediaKind::Binary => format!("({} bytes that are not text)", bytes.len()),
            _ => self.mask_and_truncate(&http::decode_text(&bytes, content_type), max_chars),
        })
    }

    fn mask_and_truncate(&self, text: &str, max_chars: usize) -> String {
        truncate_text(&self.masker.mask_known_secrets(text), max_chars)
    }
}
