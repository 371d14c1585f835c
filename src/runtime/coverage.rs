//! Computes which steps and `when` branches no journal reaches.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ptr;
use std::sync::{Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::{JournalRef, JournalVerification};
use crate::engine::{RunObserver, StepOutcome, StepReport};
use crate::flow::plan::{Block, Flow, Step};
use crate::flow::{FLOWS_DIRECTORY, ToolName, find_flow_files};
use crate::util::environment::Environment;
use crate::util::files::{to_absolute_path, to_relative_path};
use crate::util::value::Digest;

/// Coverage of the flows that the journals were verified against, and of their Tools.
#[derive(Default, Serialize)]
pub struct Coverage {
    pub steps: usize,
    pub steps_reached: usize,
    /// Two for each `when`.
    pub branches: usize,
    pub branches_reached: usize,
    /// Sorted by file and line.
    pub gaps: Vec<CoverageGap>,
    /// The project's other flows, if a directory of journals was given. Their steps are not
    /// counted.
    pub flows_without_journal: Vec<String>,
}

#[derive(Serialize)]
pub struct CoverageGap {
    pub file: String,
    pub line: u32,
    pub step: String,
    pub kind: CoverageGapKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CoverageGapKind {
    NeverReached,
    WhenNeverTrue,
    WhenNeverFalse,
}

#[derive(Clone, Copy, Default)]
struct StepHits {
    was_executed: bool,
    was_skipped: bool,
}

/// Records the steps of one replay, keyed by their address in its plan.
#[derive(Default)]
pub(super) struct CoverageObserver(RefCell<HashMap<*const Step, StepHits>>);

impl RunObserver for CoverageObserver {
    fn on_step_ended(&self, report: StepReport) {
        let mut steps = self.0.borrow_mut();
        let hits = steps.entry(ptr::from_ref(report.step)).or_default();
        match report.outcome {
            StepOutcome::Skipped => hits.was_skipped = true,
            _ => hits.was_executed = true,
        }
    }
}

struct StepCoverage {
    id: String,
    line: u32,
    has_when: bool,
    hits: StepHits,
}

/// The steps of each file, in source order. Journals may embed several versions of one path.
type CoverageByFile = BTreeMap<(String, Digest), Vec<StepCoverage>>;

#[derive(Default)]
pub(super) struct CoverageCollector(Mutex<CoverageByFile>);

impl CoverageCollector {
    pub fn add(&self, flow: &Flow, observer: CoverageObserver) {
        let (observed, mut visited) = (observer.0.into_inner(), HashSet::default());
        let mut flows = vec![flow];
        while let Some(flow) = flows.pop() {
            let mut steps = Vec::new();
            collect_steps(&flow.body, &mut steps);
            let tools = steps.iter().filter_map(|step| step.operation.called_tool());
            flows.extend(tools.filter(|tool| visited.insert(ptr::from_ref(*tool))));
            let file = (flow.source.path.clone(), Digest::compute(flow.source.text.as_bytes()));
            let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let entries = files
                .entry(file)
                .or_insert_with(|| steps.iter().map(create_step_coverage).collect());
            for (step_coverage, step) in entries.iter_mut().zip(steps) {
                let hits = observed.get(&ptr::from_ref(step)).copied().unwrap_or_default();
                step_coverage.hits.was_executed |= hits.was_executed;
                step_coverage.hits.was_skipped |= hits.was_skipped;
            }
        }
    }

    pub fn finish(self, journals: &[JournalVerification], environment: &Environment) -> Coverage {
        let mut coverage = Coverage {
            flows_without_journal: find_flows_without_journal(journals, environment),
            ..Coverage::default()
        };
        for ((file, _), steps) in self.0.into_inner().unwrap_or_else(PoisonError::into_inner) {
            for StepCoverage { id, line, has_when, hits } in steps {
                coverage.steps += 1;
                coverage.steps_reached += usize::from(hits.was_executed);
                if has_when {
                    coverage.branches += 2;
                    coverage.branches_reached +=
                        usize::from(hits.was_executed) + usize::from(hits.was_skipped);
                }
                let kind = match (hits.was_executed, hits.was_skipped) {
                    (false, false) => CoverageGapKind::NeverReached,
                    (false, true) => CoverageGapKind::WhenNeverTrue,
                    (true, false) if has_when => CoverageGapKind::WhenNeverFalse,
                    (true, _) => continue,
                };
                coverage.gaps.push(CoverageGap { file: file.clone(), line, step: id, kind });
            }
        }
        coverage
    }
}

fn find_flows_without_journal(
    journals: &[JournalVerification],
    environment: &Environment,
) -> Vec<String> {
    let verified_flows =
        journals.iter().filter_map(|it| Some((it.project_root.as_ref()?, it.flow.as_ref()?)));
    let verified_flows: HashSet<_> = verified_flows.collect();
    let discovered =
        journals.iter().filter(|it| matches!(it.journal, JournalRef::DiscoveredFile(_)));
    let roots: BTreeSet<_> = discovered.filter_map(|it| it.project_root.as_ref()).collect();
    let mut others = Vec::new();
    for root in roots {
        // The directory may not exist, since a project can keep its flows elsewhere.
        for file in find_flow_files(&root.join(FLOWS_DIRECTORY), environment).unwrap_or_default() {
            let path = to_relative_path(&to_absolute_path(&file), root);
            if ToolName::from_path(&path).is_none() && !verified_flows.contains(&(root, &path)) {
                others.push(path);
            }
        }
    }
    others
}

fn create_step_coverage(step: &&Step) -> StepCoverage {
    let has_when = step.when.is_some();
    StepCoverage {
        id: step.id.clone(),
        line: step.position.line,
        has_when,
        hits: StepHits::default(),
    }
}

fn collect_steps<'p>(block: &'p Block, steps: &mut Vec<&'p Step>) {
    for step in &block.steps {
        steps.push(step);
        if let Some(body) = step.operation.loop_body() {
            collect_steps(body, steps);
        }
    }
}
