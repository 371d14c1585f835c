//! Builds a report from a tally, reloading the exchanges that are used as examples.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Comparison;
use super::redacted_view::RedactedView;
use super::tally::{EndpointTally, GroupKey, Tally};
use crate::redact::Masker;
use crate::traffic::report::{ChangeGroup, EndpointReport, Example, Report, format_request_count};
use crate::traffic::snapshot::{SkipReason, SnapshotError};

impl Comparison {
    pub(super) fn summarize_tally(
        &self,
        mut tally: Tally,
        max_examples: usize,
        masker: &Masker,
    ) -> Result<Report, SnapshotError> {
        let mask = |text: &str| masker.mask_text(text).into_owned();
        let tallies = tally.take_endpoints(max_examples, |name| mask(&name));
        let mut examples = self.build_examples(&tallies, max_examples, masker)?;
        let expect: Vec<_> = self.rules.settings.expect.iter().map(ToString::to_string).collect();
        let input_notices = self.notices.iter().map(|notice| format!("{notice}."));
        let oversized = (tally.oversized_count > 0).then(|| {
            let (count, description) = (
                format_request_count(tally.oversized_count),
                SkipReason::too_large("a response that"),
            );
            format!("For {count}, only the target returned {description}.")
        });
        let mut report = Report {
            notices: input_notices
                .chain(build_notices(&tally, &expect))
                .map(|it| mask(&it))
                .collect(),
            coverage_gaps: self.coverage_gaps.iter().chain(&oversized).map(|it| mask(it)).collect(),
            expect,
            skip_reasons: tally
                .skip_reasons
                .iter()
                .map(|(reason, count)| (mask(reason), *count))
                .collect(),
            ..Report::default()
        };
        let mut noise = Vec::new();
        for (name, tally) in tallies {
            report.counts.merge(&tally.counts);
            noise.extend(
                tally.noise_patterns.iter().map(|pattern| format!("{name} {}", mask(pattern))),
            );
            let groups = tally.groups.into_iter().map(|(key, requests)| ChangeGroup {
                examples: (requests.positions.iter())
                    .filter_map(|position| examples.get_mut(position)?.remove(&key))
                    .collect(),
                severity: key.severity,
                kind: key.kind,
                pattern: mask(&key.pattern),
                count: requests.count,
                expected: key.is_expected,
                judgment: None,
                samples: requests.positions,
                is_no_response: key.is_no_response,
            });
            let groups: Vec<_> = groups.collect();
            report.endpoints.push(EndpointReport {
                endpoint: name,
                counts: tally.counts,
                expected: tally.has_expectation && groups.iter().all(|group| group.expected),
                groups,
                unchanged_samples: tally.unchanged.positions,
            });
        }
        report.endpoints.sort_by_key(|it| (!it.is_failure(), std::cmp::Reverse(it.counts.changed)));
        report.unchanged = report.counts.unchanged_count();
        report.noise = self.rules.has_base.then_some(noise);
        report.compute_verdict();
        Ok(report)
    }

    /// Builds each group's examples, keyed by the position of their exchange.
    fn build_examples(
        &self,
        tallies: &BTreeMap<String, EndpointTally>,
        max_examples: usize,
        masker: &Masker,
    ) -> Result<HashMap<usize, HashMap<GroupKey, Example>>, SnapshotError> {
        let mut keys_by_position = BTreeMap::<usize, Vec<&GroupKey>>::new();
        for (key, requests) in tallies.values().flat_map(|tally| &tally.groups) {
            for &position in requests.positions.iter().take(max_examples) {
                keys_by_position.entry(position).or_default().push(key);
            }
        }
        // Process sequentially and in order, because the masker learns secrets as it runs.
        let mut reader = self.source.create_reader(masker);
        let examples = keys_by_position.into_iter().map(|(position, keys)| {
            let case = reader.read_case(position)?;
            let expectations = self.find_expectations(&case.recorded.request);
            let view = RedactedView::new(&case, &self.rules, masker);
            let first_deltas: HashMap<_, _> = (view.result.deltas.iter().rev())
                .map(|delta| {
                    (GroupKey::from_delta(delta, &view.result.status, &expectations), delta)
                })
                .collect();
            let example =
                |key: &GroupKey| Some((key.clone(), view.build_example(first_deltas.get(key)?)));
            Ok((position, keys.into_iter().filter_map(example).collect()))
        });
        examples.collect()
    }
}

fn build_notices(tally: &Tally, expect: &[String]) -> Vec<String> {
    let unmet = (expect.iter().filter(|it| !tally.matched_expectations.contains(*it)))
        .map(|it| format!("The expected change `{it}` was not seen."));
    let missing = tally.missing_calls.iter().map(|(call, count)| {
        format!(
            "Neither build made the recorded call {call} ({}); check that both send their calls through the outbound proxy.",
            format_request_count(*count)
        )
    });
    let unrecorded = tally.unrecorded_calls.iter().map(|(call, count)| {
        format!(
            "Both builds made the call {call}, which was never recorded ({}); record again.",
            format_request_count(*count)
        )
    });
    let rejected = (tally.masked_rejection_count > 0).then(|| {
        format!(
            "The service rejected {} in which a value was masked; supply it with `[replay] headers` or `[replay] fields` in browserflow.toml, or allow the login that issues it with --allow-writes.",
            format_request_count(tally.masked_rejection_count)
        )
    });
    let uncaptured = (tally.uncaptured_count > 0).then(|| {
        format!(
            "The outbound calls of {} were not compared, since the candidate's were not captured; replay with --outbound-proxy.",
            format_request_count(tally.uncaptured_count)
        )
    });
    missing.chain(unrecorded).chain(rejected).chain(uncaptured).chain(unmet).collect()
}
