//! Renders a traffic report as JUnit XML.

use crate::report::escape::escape_line;
use crate::report::junit::{self, TestCase, TestOutcome, TestSuite};
use crate::traffic::report::Report;

/// Renders one test case per endpoint, plus an error case if too few requests were verified.
pub(super) fn render(report: &Report) -> String {
    let endpoints = report.endpoints.iter().map(|endpoint| {
        let outcome = match endpoint.format_finding() {
            Some(finding) => TestOutcome::Failed(finding),
            None if endpoint.counts.verified_count() == 0 => {
                TestOutcome::Skipped(super::describe_status(endpoint).1)
            }
            None => TestOutcome::Passed,
        };
        let groups = endpoint.groups.iter().flat_map(|group| {
            super::text::render_group(group, endpoint, |_, text| escape_line(text).into())
        });
        let lines: Vec<_> =
            [super::format_totals(&endpoint.counts)].into_iter().chain(groups).collect();
        let details = lines.join("\n");
        TestCase { name: endpoint.endpoint.clone(), time: None, outcome, details }
    });
    let coverage = report.find_inconclusive_reason().map(|reason| TestCase {
        name: "enough was verified".to_owned(),
        time: None,
        outcome: TestOutcome::Error(reason),
        details: super::collect_warnings(report).join("\n"),
    });
    junit::render(&[TestSuite {
        name: "traffic".to_owned(),
        cases: endpoints.chain(coverage).collect(),
    }])
}
