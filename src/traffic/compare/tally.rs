//! Aggregates case results by endpoint. Tallies of adjacent batches are merged in order, so the
//! report does not depend on thread scheduling.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::case::{CaseResult, CaseStatus};
use super::delta::{Delta, DiffLocation};
use super::rules::Expectation;
use crate::diff::ChangeKind;
use crate::traffic::endpoint;
use crate::traffic::report::{RequestCounts, Severity};
use crate::traffic::snapshot::Request;

/// Minimum sample positions kept per group, even if `max_examples` is 0, and for unchanged
/// requests.
const MIN_SAMPLES: usize = 3;

#[derive(Default)]
pub(super) struct Tally {
    pub endpoints: HashMap<String, EndpointTally>,
    pub skip_reasons: BTreeMap<String, usize>,
    pub missing_calls: BTreeMap<String, usize>,
    pub unrecorded_calls: BTreeMap<String, usize>,
    pub masked_rejection_count: usize,
    pub uncaptured_count: usize,
    pub oversized_count: usize,
    /// The text of each expectation that matched a change.
    pub matched_expectations: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct EndpointTally {
    pub counts: RequestCounts,
    pub has_expectation: bool,
    pub groups: BTreeMap<GroupKey, RequestSamples>,
    pub unchanged: RequestSamples,
    pub noise_patterns: BTreeSet<String>,
}

/// The field order defines the order of groups in the report.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct GroupKey {
    pub is_expected: bool,
    pub severity: Severity,
    pub is_non_status: bool,
    pub pattern: String,
    pub kind: ChangeKind,
    pub is_no_response: bool,
}

#[derive(Default)]
pub(super) struct RequestSamples {
    pub count: usize,
    /// The positions of the earliest requests.
    pub positions: Vec<usize>,
}

impl GroupKey {
    /// `expectations` are those that match the request.
    pub fn from_delta(delta: &Delta, status: &CaseStatus, expectations: &[&Expectation]) -> Self {
        let is_no_response = *status == CaseStatus::NoResponse;
        Self {
            is_expected: !is_no_response && expectations.iter().any(|it| it.matches_delta(delta)),
            severity: delta.severity,
            is_non_status: !matches!(delta.location, DiffLocation::Status),
            pattern: delta.format_pattern(),
            kind: delta.kind,
            is_no_response,
        }
    }
}

impl RequestSamples {
    fn add_position(&mut self, position: usize, max_samples: usize) {
        self.count += 1;
        if self.positions.len() < max_samples.max(MIN_SAMPLES) {
            self.positions.push(position);
        }
    }

    fn merge(&mut self, other: Self, max_samples: usize) {
        self.count += other.count;
        self.positions.extend(other.positions);
        self.positions.sort_unstable();
        self.positions.truncate(max_samples.max(MIN_SAMPLES));
    }
}

impl Tally {
    pub fn add_result(
        &mut self,
        position: usize,
        request: &Request,
        result: CaseResult,
        expectations: &[&Expectation],
        max_examples: usize,
    ) {
        let endpoint = self.endpoints.entry(endpoint::infer_endpoint(request)).or_default();
        endpoint.has_expectation |= !expectations.is_empty();
        endpoint.noise_patterns.extend(result.noise_patterns);
        let keys =
            result.deltas.iter().map(|it| GroupKey::from_delta(it, &result.status, expectations));
        for key in keys.collect::<BTreeSet<_>>() {
            endpoint.groups.entry(key).or_default().add_position(position, max_examples);
        }
        endpoint.counts.total += 1;
        match result.status {
            CaseStatus::Unchanged => endpoint.unchanged.add_position(position, MIN_SAMPLES),
            CaseStatus::Changed | CaseStatus::NoResponse => endpoint.counts.changed += 1,
            CaseStatus::Missing => endpoint.counts.missing += 1,
            CaseStatus::NotReproduced => endpoint.counts.not_reproduced += 1,
            CaseStatus::Skipped(reason) => {
                endpoint.counts.skipped += 1;
                *self.skip_reasons.entry(reason).or_default() += 1;
            }
        }
        add_counts(&mut self.missing_calls, result.missing_calls.into_iter().map(|it| (it, 1)));
        add_counts(
            &mut self.unrecorded_calls,
            result.unrecorded_calls.into_iter().map(|it| (it, 1)),
        );
        self.masked_rejection_count += usize::from(result.is_masked_request_rejected);
        self.uncaptured_count += usize::from(result.has_uncaptured_calls);
        self.oversized_count += usize::from(result.is_candidate_too_large);
        let matched = expectations
            .iter()
            .filter(|it| result.deltas.iter().any(|delta| it.matches_delta(delta)));
        self.matched_expectations.extend(matched.map(ToString::to_string));
    }

    pub fn merge(mut self, other: Self, max_examples: usize) -> Self {
        for (name, endpoint) in other.endpoints {
            self.endpoints.entry(name).or_default().merge(endpoint, max_examples);
        }
        add_counts(&mut self.skip_reasons, other.skip_reasons);
        add_counts(&mut self.missing_calls, other.missing_calls);
        add_counts(&mut self.unrecorded_calls, other.unrecorded_calls);
        self.masked_rejection_count += other.masked_rejection_count;
        self.uncaptured_count += other.uncaptured_count;
        self.oversized_count += other.oversized_count;
        self.matched_expectations.extend(other.matched_expectations);
        self
    }

    /// Removes and returns the endpoint tallies, keyed by name after slug merging and `rename`.
    pub fn take_endpoints(
        &mut self,
        max_examples: usize,
        rename: impl Fn(String) -> String,
    ) -> BTreeMap<String, EndpointTally> {
        let (names, tallies): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.endpoints).into_iter().unzip();
        let names = endpoint::merge_slugs(&names.iter().map(String::as_str).collect::<Vec<_>>());
        let mut merged = BTreeMap::<_, EndpointTally>::new();
        for (name, tally) in names.into_iter().zip(tallies) {
            merged.entry(rename(name)).or_default().merge(tally, max_examples);
        }
        merged
    }
}

impl EndpointTally {
    fn merge(&mut self, other: Self, max_examples: usize) {
        self.counts.merge(&other.counts);
        self.has_expectation |= other.has_expectation;
        self.unchanged.merge(other.unchanged, MIN_SAMPLES);
        self.noise_patterns.extend(other.noise_patterns);
        for (key, requests) in other.groups {
            self.groups.entry(key).or_default().merge(requests, max_examples);
        }
    }
}

fn add_counts(
    sums: &mut BTreeMap<String, usize>,
    counts: impl IntoIterator<Item = (String, usize)>,
) {
    counts.into_iter().for_each(|(name, count)| *sums.entry(name).or_default() += count);
}
