//! The protocols: what starting, resuming, verifying, updating, exporting and pruning mean.
//!
//! Every rule that prevents a duplicate write or a false green is here or below, so that all hosts
//! share it and the simulation tests it. Nothing here prints, handles signals or reads the process
//! environment.

mod batch;
mod compare;
mod compile;
mod context;
mod coverage;
mod declarations;
mod dry_run;
mod error;
mod executor;
mod export;
mod inspect;
mod list;
mod live_run;
mod preflight;
mod prune;
mod recording;
mod rerun;
mod resume;
#[cfg(test)]
mod simulation;
mod sink;
mod start;
#[cfg(test)]
mod tests;
mod traffic_check;
mod update;
mod verify;

pub use batch::{
    JournalVerification, VerificationOptions, VerificationOutcome, VerificationReport,
    VerificationTotals,
};
pub use compare::{ChangeAspect, JournalComparison, StepChanges, compare_journals};
pub use compile::{CompileError, CompiledFlow, FlowCache, FlowSelection, compile_flow};
pub use context::RuntimeContext;
pub use coverage::{Coverage, CoverageGap, CoverageGapKind};
pub use error::{ReplayError, StartError};
pub use executor::BlockingExecutor;
pub use export::{ExportError, SavedJournal, export};
pub use inspect::{
    ExactJson, Inspection, StepDetail, StepRow, StepState, build_step_detail, inspect_journal,
};
pub use list::{RunList, RunListEntry, list_runs};
pub use live_run::{LiveOptions, LiveRun, RunDescription, RunReport};
pub use preflight::SecretInSource;
pub use prune::{PruneOptions, PruneReport, prune};
pub use recording::{JournalRef, Recording, find_journals};
pub use rerun::rerun;
pub use resume::{CompletedRun, ResumeError, ResumeRequest, Resumption, resume_run};
pub use start::{StartOptions, start_run};
pub use traffic_check::{
    CheckError, CheckObserver, CheckOutcome, CheckRequest, DiffRequest, ReplayOutcome,
    ReplayRequest, ReportOptions, TrafficSettings, run_check, run_diff, run_replay,
};
pub use update::update;
pub use verify::{Mismatch, ReplayVerdict, verify, verify_journal, verify_recording};
