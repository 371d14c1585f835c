//! The result of a comparison, which serializes to the JSON report. All values are masked.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::diff::ChangeKind;
use crate::util::text::truncate_text;

pub const DEFAULT_EXAMPLES: usize = 2;
/// Limits on the number of groups and the length of each value in a finding.
const MAX_GROUPS_PER_FINDING: usize = 4;
const MAX_VALUE_CHARS: usize = 80;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    #[serde(flatten)]
    pub counts: RequestCounts,
    pub unchanged: usize,
    /// Patterns that varied between passes over the base, and were ignored as noise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise: Option<Vec<String>>,
    pub expect: Vec<String>,
    pub endpoints: Vec<EndpointReport>,
    /// One sentence per regression, followed by `notices`.
    pub findings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<JudgeSummary>,
    /// Warnings that do not describe a change.
    #[serde(skip)]
    pub notices: Vec<String>,
    /// Possible changes that could not be compared. The check cannot pass if there are any.
    #[serde(skip)]
    pub coverage_gaps: Vec<String>,
    /// Each skip reason with its request count.
    #[serde(skip)]
    pub skip_reasons: Vec<(String, usize)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Pass,
    Intended,
    Regression,
    /// No regression was found, but too little was verified to pass.
    Unverified,
}

/// Request counts. Apart from `total`, the categories are disjoint.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct RequestCounts {
    pub total: usize,
    pub changed: usize,
    pub missing: usize,
    pub skipped: usize,
    pub not_reproduced: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct EndpointReport {
    pub endpoint: String,
    #[serde(flatten)]
    pub counts: RequestCounts,
    /// Whether `expect` matches the endpoint and covers all its changes.
    pub expected: bool,
    pub groups: Vec<ChangeGroup>,
    /// Positions of a few unchanged requests, for `Comparison::load_detail`.
    #[serde(skip)]
    pub unchanged_samples: Vec<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ChangeGroup {
    pub severity: Severity,
    pub kind: ChangeKind,
    pub pattern: String,
    /// The number of requests with the change, not the number of occurrences.
    pub count: usize,
    pub expected: bool,
    pub examples: Vec<Example>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judgment: Option<Judgment>,
    /// Positions of a few requests with the change. Set even if `examples` is empty.
    #[serde(skip)]
    pub samples: Vec<usize>,
    /// Whether the target did not respond. This fails regardless of `expect` and the judge.
    #[serde(skip)]
    pub is_no_response: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Breaking,
    Behavior,
    Additive,
}

#[derive(Clone, Debug, Serialize)]
pub struct Example {
    pub id: String,
    /// The method and path.
    pub request: String,
    pub request_body: Option<Box<RawValue>>,
    pub path: String,
    /// `None` if the value is absent.
    pub before: Option<Box<RawValue>>,
    pub after: Option<Box<RawValue>>,
    /// The error message, if there was no response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct JudgeSummary {
    pub model: String,
    pub intent: String,
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Judgment {
    pub verdict: JudgeVerdict,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JudgeVerdict {
    Intended,
    Regression,
    Unclear,
}

impl Report {
    /// Computes `verdict` and `findings` from the groups. Call it again after adding judgments.
    pub fn compute_verdict(&mut self) {
        self.findings = self.endpoints.iter().filter_map(EndpointReport::format_finding).collect();
        self.verdict = match (self.findings.is_empty(), self.counts.changed) {
            (false, _) => Verdict::Regression,
            (true, 0) => Verdict::Pass,
            (true, _) => Verdict::Intended,
        };
        if let Some(reason) = self.find_inconclusive_reason() {
            self.verdict = Verdict::Unverified;
            self.findings.push(reason);
        }
        self.findings.extend(self.notices.iter().cloned());
    }

    /// Returns the reason if no regression was found but too little was verified to pass.
    pub fn find_inconclusive_reason(&self) -> Option<String> {
        let RequestCounts { total, skipped, not_reproduced, .. } = self.counts;
        let replayed = total - skipped;
        if self.verdict == Verdict::Regression {
            None
        } else if total == 0 {
            Some("Nothing was verified: the snapshot contains no requests.".to_owned())
        } else if self.counts.verified_count() == 0 {
            Some(format!(
                "Nothing was verified: of {}, {skipped} skipped and {not_reproduced} not reproduced.",
                format_request_count(total)
            ))
        } else if !self.coverage_gaps.is_empty() {
            Some(self.coverage_gaps.join(" "))
        } else {
            (not_reproduced * 2 > replayed).then(|| {
                format!(
                    "Too little was verified: {not_reproduced} of {replayed} replayed requests were not reproduced."
                )
            })
        }
    }
}

impl RequestCounts {
    pub fn unchanged_count(&self) -> usize {
        self.verified_count() - self.changed
    }

    /// Returns the number of requests whose responses were compared.
    pub fn verified_count(&self) -> usize {
        self.total - self.missing - self.skipped - self.not_reproduced
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.total += other.total;
        self.changed += other.changed;
        self.missing += other.missing;
        self.skipped += other.skipped;
        self.not_reproduced += other.not_reproduced;
    }

    /// Formats `count` as a percentage of `total`, never rounding a partial count to 0% or 100%.
    pub fn format_percentage(&self, count: usize) -> String {
        match 100.0 * count as f64 / self.total.max(1) as f64 {
            percent if count > 0 && percent < 0.1 => "<0.1%".to_owned(),
            percent if count < self.total && percent > 99.9 => ">99.9%".to_owned(),
            percent => format!("{percent:.1}%"),
        }
    }
}

impl EndpointReport {
    pub fn is_failure(&self) -> bool {
        self.counts.missing > 0 || self.groups.iter().any(ChangeGroup::is_failure)
    }

    /// Describes this endpoint's failures in one sentence. Returns `None` if there are none.
    pub fn format_finding(&self) -> Option<String> {
        let RequestCounts { total, changed, missing, .. } = self.counts;
        let failing: Vec<_> = self.groups.iter().filter(|group| group.is_failure()).collect();
        let mut parts: Vec<_> =
            failing.iter().take(MAX_GROUPS_PER_FINDING).map(|it| it.format_summary()).collect();
        if failing.len() > MAX_GROUPS_PER_FINDING {
            parts.push(format!("{} more", failing.len() - MAX_GROUPS_PER_FINDING));
        }
        if let Some(first) = parts.first_mut() {
            let percentage = self.counts.format_percentage(changed);
            *first = format!(
                "{changed} of {} changed ({percentage}): {first}",
                format_request_count(total)
            );
        }
        if missing > 0 {
            parts.push(format!("{} missing from the candidate", format_request_count(missing)));
        }
        self.is_failure().then(|| format!("{}: {}.", self.endpoint, parts.join("; ")))
    }
}

impl ChangeGroup {
    pub fn is_failure(&self) -> bool {
        let is_intended =
            self.judgment.as_ref().is_some_and(|it| it.verdict == JudgeVerdict::Intended);
        self.is_no_response || !(self.expected || is_intended)
    }

    fn format_summary(&self) -> String {
        let description = match self.kind {
            _ if self.is_no_response => "no response".to_owned(),
            ChangeKind::StatusChanged | ChangeKind::HeaderChanged | ChangeKind::BodyChanged => {
                format!("{} changed", self.pattern)
            }
            kind => format!("{} at {}", kind.label(), self.pattern),
        };
        let example = self.examples.first().map(|example| {
            let [before, after] = example.format_values(MAX_VALUE_CHARS);
            format!(", as in {before} -> {after}")
        });
        format!(
            "{description} in {}{}",
            format_request_count(self.count),
            example.unwrap_or_default()
        )
    }
}

impl Example {
    /// Formats the old and new values for display, each truncated to `max_chars`.
    pub fn format_values(&self, max_chars: usize) -> [String; 2] {
        let [before, after] = [&self.before, &self.after]
            .map(|value| value.as_deref().map_or("(absent)", RawValue::get));
        let after = self.error.as_deref().unwrap_or(after);
        let common_prefix_length =
            before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
        // Skip most of a long common prefix, so that the first difference is visible.
        let skipped_chars = if common_prefix_length + 10 > max_chars {
            common_prefix_length.saturating_sub(max_chars / 3)
        } else {
            0
        };
        [before, after].map(|value| match value.char_indices().nth(skipped_chars) {
            Some((start @ 1.., _)) => truncate_text(&format!("…{}", &value[start..]), max_chars),
            _ => truncate_text(value, max_chars),
        })
    }
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Breaking => "breaking",
            Self::Behavior => "behavior",
            Self::Additive => "additive",
        }
    }
}

pub fn format_request_count(count: usize) -> String {
    format!("{count} request{}", if count == 1 { "" } else { "s" })
}
