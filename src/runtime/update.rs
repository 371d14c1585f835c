//! Rewrites journals for an intended change of their flows.

use super::batch::{self, VerificationOptions};
use super::verify::{build_mismatch, replay_journal};
use super::{
    ChangeAspect, CompiledFlow, JournalRef, Mismatch, Recording, ReplayError, ReplayVerdict,
    RuntimeContext, StepChanges, VerificationOutcome, VerificationReport, compare_journals,
    verify_journal,
};
use crate::diff::{self, Change, ChangeKind};
use crate::engine::{self, Divergence, Mode, NoopObserver};
use crate::journal::{
    self, Event, Journal, JournalError, JournalSink, MemorySink, RunStarted, StepPath,
};

/// Rewrites each journal that diverges, unless it must be recorded again.
pub async fn update(
    context: &RuntimeContext,
    journals: Vec<JournalRef>,
    options: VerificationOptions,
) -> VerificationReport {
    batch::check_journals(context, journals, options, |recording, flow, _| {
        update_journal_file(recording, flow)
    })
    .await
}

/// Does not modify a journal that passes and already references `flow`. Writes the updated journal
/// only if it verifies.
fn update_journal_file(
    old: &Recording,
    flow: &CompiledFlow,
) -> Result<VerificationOutcome, ReplayError> {
    let (environment, journal_ref) = (&flow.project.environment, old.journal_ref.clone());
    let Some(file) = old.journal_ref.file() else {
        return Err(ReplayError::UpdateOfRun { journal: journal_ref });
    };
    let Some(flow_file) = &flow.file else {
        return Err(ReplayError::UpdateWithoutFlow { journal: journal_ref });
    };
    let is_moved = old.flow_file.canonicalize().ok() != flow_file.canonicalize().ok();
    let is_renamed = old.journal.start.name != flow.plan.flow.name;
    // A directory may contain journals of many flows, and one selected flow must not claim them all.
    if is_moved
        && is_renamed
        && old.flow_file.is_file()
        && matches!(old.journal_ref, JournalRef::DiscoveredFile(_))
    {
        return Err(ReplayError::UpdateOfOtherFlow { journal: journal_ref });
    }
    if !is_moved && let ReplayVerdict::Same(_) = verify_journal(old, flow, &NoopObserver)? {
        return Ok(VerificationOutcome::Passed);
    }
    let to_failure = |mismatch| VerificationOutcome::Failed {
        divergence: Mismatch { is_updatable: false, ..mismatch },
    };
    let journal = match update_journal(old, flow)? {
        Ok(journal) => journal,
        Err(mismatch) => return Ok(to_failure(mismatch)),
    };
    let new = Recording::new(journal_ref, journal, flow_file.clone());
    if let ReplayVerdict::Differs(mismatch) = verify_journal(&new, flow, &NoopObserver)? {
        return Ok(to_failure(mismatch));
    }
    let mut differences = compare_journals(&old.journal, &new.journal)?.differences;
    differences.extend(
        super::declarations::find_declaration_changes(old, &flow.plan).into_iter().map(|edit| {
            let (step, changes) = (edit.step, edit.changes);
            StepChanges { step, aspect: ChangeAspect::Declaration, amended: false, changes }
        }),
    );
    if is_moved {
        let [before, after] = [&old.flow_file, flow_file]
            .map(|it| Some(diff::to_json_string(&environment.format_path(it))));
        let changes =
            vec![Change { path: "file".into(), kind: ChangeKind::ValueChanged, before, after }];
        let (step, aspect) = (StepPath::root().to_owned(), ChangeAspect::File);
        differences.insert(0, StepChanges { step, aspect, amended: false, changes });
    }
    journal::file::write(&new.journal, &environment.resolve_path(file), flow_file)?;
    Ok(VerificationOutcome::Updated { differences })
}

/// Returns the journal that `flow` would have produced, or a mismatch if it must be recorded again.
fn update_journal(
    recording: &Recording,
    flow: &CompiledFlow,
) -> Result<Result<Journal, Mismatch>, ReplayError> {
    let (old, sink) = (&recording.journal, MemorySink::default());
    let started = engine::embed_sources(&flow.plan, &sink).and_then(|sources| {
        let name = flow.plan.flow.name.clone();
        sink.append(Event::RunStarted(RunStarted { name, sources, ..old.start.clone() }))
    });
    started.map_err(JournalError::from)?;
    Ok(match replay_journal(recording, flow, Mode::Update(old), Some(&sink), &NoopObserver)? {
        ReplayVerdict::Differs(mismatch) => Err(mismatch),
        // A new failure is never an intended change.
        ReplayVerdict::Same(Err(failure)) if old.has_succeeded() => {
            Err(build_mismatch(recording, flow, Divergence::from_failure(&failure))?)
        }
        ReplayVerdict::Same(_) => Ok(sink.into_updated_journal(old.clone())?),
    })
}
