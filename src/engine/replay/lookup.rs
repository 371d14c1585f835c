//! Decides, for each mode, whether the journal or a driver serves a call.

use super::{DivergenceKind, InDoubtWrite, ReplayState, ResumeOptions};
use crate::effects::{Call, CallError, Reply, hosts};
use crate::engine::block::StepFrame;
use crate::engine::request::StepRequest;
use crate::engine::{ExecutionError, Mode};
use crate::format_1;
use crate::journal::{CallOutcome, CallRecord, JournalError, RecordedStepState};

#[expect(clippy::large_enum_variant, reason = "a box would cost each replayed call an allocation")]
pub enum ReplySource {
    Recorded {
        reply: Reply,
        outcome: CallOutcome,
        is_amended: bool,
        /// The reply is not in the journal yet.
        is_new: bool,
    },
    /// A live call, with the state of any unfinished earlier attempt.
    Live { checkpoint: Option<u64>, in_doubt: bool },
}

impl ReplySource {
    pub const FIRST_ATTEMPT: Self = Self::Live { checkpoint: None, in_doubt: false };
}

impl ReplayState<'_> {
    pub fn select_reply_source(
        &self,
        frame: &StepFrame,
        request: &StepRequest,
    ) -> Result<ReplySource, ExecutionError> {
        // A rerun performs sleeps live, because they rate-limit its writes.
        if matches!(self.mode, Mode::Rerun(..))
            && (request.declared.is_write || matches!(request.call, Call::Sleep { .. }))
        {
            return Ok(ReplySource::FIRST_ATTEMPT);
        }
        let Some((index, _, record)) = self.journal.calls.get_full(&request.id) else {
            return self.handle_unrecorded_call(frame, request);
        };
        self.used_calls[index].set(true);
        let is_resume = matches!(self.mode, Mode::Resume(..) | Mode::PlanResume(..));
        let is_unchanged = record.last_attempt.request == request.encoded.digest
            || format_1::is_same_request(self.journal, is_resume, record, &request.call)?;
        if let Mode::Resume(_, _, options) | Mode::PlanResume(_, options) = self.mode
            && let Some(source) =
                self.select_resume_source(frame, request, index, is_unchanged, options)?
        {
            return Ok(source);
        }
        if !is_unchanged {
            self.amend_request(frame, request, record)?;
        } else if request.declared.is_write != record.is_write
            && !matches!(self.mode, Mode::Update(_) | Mode::Rerun(..))
        {
            return Err(
                self.build_divergence_error(self.diff_mode(frame, request.declared.is_write))
            );
        }
        let missing_result_error = || JournalError::MissingResult { step: frame.path.to_string() };
        let mut reply = self
            .journal
            .load_with_blobs(&record.last_attempt.result.ok_or_else(missing_result_error)?)?;
        self.check_order(frame, request, index, &reply)?;
        // `hosts` is not part of the request digest, but a live run would enforce it.
        if matches!(self.mode, Mode::Verify(_) | Mode::Update(_))
            && let Some(error) =
                hosts::find_forbidden_host(&frame.scope.allowed_hosts, &request.call, &reply)
        {
            reply = Reply::Error(CallError::not_sent(error));
        }
        // Whether a failed write is in doubt depends on earlier attempts and on the version that
        // recorded it.
        let outcome = match (request.classify_reply(&reply), record.last_attempt.outcome) {
            (
                CallOutcome::Failed | CallOutcome::InDoubt,
                recorded @ (CallOutcome::Failed | CallOutcome::InDoubt),
            ) if request.declared.is_write && record.is_write => recorded,
            (outcome, _) => outcome,
        };
        Ok(ReplySource::Recorded {
            reply,
            outcome,
            is_amended: record.is_amended || !is_unchanged,
            is_new: false,
        })
    }

    fn handle_unrecorded_call(
        &self,
        frame: &StepFrame,
        request: &StepRequest,
    ) -> Result<ReplySource, ExecutionError> {
        let owner =
            frame.scope.tool.as_ref().map_or(frame.path, |tool_scope| &tool_scope.root_path);
        match self.mode {
            Mode::Resume(..) | Mode::PlanResume(..) if !self.journal.is_step_final(owner) => {
                Ok(ReplySource::FIRST_ATTEMPT)
            }
            _ => {
                let difference = DivergenceKind::UnrecordedCall { call: request.call.summary() };
                Err(self.build_divergence_error(self.build_divergence(frame, difference)))
            }
        }
    }

    /// Decides how a resume handles a recorded call. Returns `None` to use the recorded result.
    fn select_resume_source(
        &self,
        frame: &StepFrame,
        request: &StepRequest,
        index: usize,
        is_same_request: bool,
        options: &ResumeOptions,
    ) -> Result<Option<ReplySource>, ExecutionError> {
        let record = &self.journal.calls[index];
        // A changed request keeps the idempotency key until the earlier one has definitely failed.
        let checkpoint =
            record.checkpoint.filter(|_| is_same_request || matches!(request.call, Call::Http(_)));
        if record.last_attempt.outcome == CallOutcome::InDoubt {
            let source = if options.assume_done.contains(frame.path) {
                let (reply, outcome) = (Reply::Assumed {}, CallOutcome::Done);
                Some(ReplySource::Recorded {
                    reply,
                    outcome,
                    is_amended: !is_same_request,
                    is_new: true,
                })
            } else if options.retry.contains(frame.path) {
                Some(ReplySource::Live { checkpoint, in_doubt: false })
            } else {
                (is_same_request && frame.is_repeatable(request)).then_some(ReplySource::Live {
                    checkpoint,
                    in_doubt: !request.declared.is_login,
                })
            };
            let call =
                self.journal.load_without_blobs::<Call>(&record.last_attempt.request)?.summary();
            self.in_doubt_writes.borrow_mut().push(InDoubtWrite {
                step: frame.path.to_owned(),
                call,
                is_resolved: source.is_some(),
            });
            return source.ok_or(ExecutionError::EndOfJournal).map(Some);
        }
        if self.is_call_required(record) {
            return Ok(None);
        }
        // The result of a read may have caused the step to fail, as with a file that was since
        // fixed.
        let is_failure_cause =
            matches!(self.journal.steps[record.step_index].state, RecordedStepState::Failed { .. })
                && self.journal.call_range(record.step_index).end == index + 1;
        Ok(match record.last_attempt.outcome {
            CallOutcome::Done if is_same_request && !is_failure_cause => None,
            _ if matches!(request.call, Call::Http(_)) => Some(ReplySource::Live {
                checkpoint: get_key_generation(record, is_same_request),
                in_doubt: false,
            }),
            _ => Some(ReplySource::Live {
                checkpoint: checkpoint.filter(|_| record.last_attempt.result.is_none()),
                in_doubt: false,
            }),
        })
    }

    /// Whether a resumed flow must make this call exactly as recorded.
    pub(super) fn is_call_required(&self, record: &CallRecord) -> bool {
        (record.is_write && record.last_attempt.outcome != CallOutcome::Failed)
            || self.journal.is_step_final(self.journal.step_path(record.step_index))
    }

    /// Only `--update` accepts a changed request, and only if the recorded reply remains valid for
    /// it.
    fn amend_request(
        &self,
        frame: &StepFrame,
        request: &StepRequest,
        record: &CallRecord,
    ) -> Result<(), ExecutionError> {
        let recorded: Call = self.journal.load_with_blobs(&record.last_attempt.request)?;
        let is_amendable = match (&recorded, &request.call) {
            (Call::Sleep { .. }, Call::Sleep { .. }) => true,
            _ if !(record.is_write && request.declared.is_write) => false,
            (Call::Http(old), Call::Http(new)) => {
                old.capture == new.capture && old.download == new.download
            }
            (Call::Browser(old), Call::Browser(new)) => {
                old.capture == new.capture && old.result_kinds().eq(new.result_kinds())
            }
            (Call::FileWrite(_), Call::FileWrite(_)) => true,
            _ => false,
        };
        let divergence = self.diff_request(frame, &recorded, &request.call, is_amendable)?;
        if !(is_amendable && matches!(self.mode, Mode::Update(_))) {
            return Err(self.build_divergence_error(divergence));
        }
        let mut amended = self.amended_in_tools.borrow_mut();
        if let Some(tool_scope) = &frame.scope.tool
            && amended.last().is_none_or(|(root_path, _)| *root_path != tool_scope.root_path)
        {
            amended.push((tool_scope.root_path.clone(), divergence));
        }
        Ok(())
    }

    /// Checks only offline modes, where the calls of `parallel` items run sequentially in journal
    /// order.
    fn check_order(
        &self,
        frame: &StepFrame,
        request: &StepRequest,
        index: usize,
        reply: &Reply,
    ) -> Result<(), ExecutionError> {
        if frame.run.capabilities.is_some() {
            return Ok(());
        }
        let is_write = request.declared.is_write || self.journal.calls[index].is_write;
        let conflict = self.order.borrow_mut().check_call(index, is_write, &request.call, reply);
        let Some((other, reason)) = conflict else { return Ok(()) };
        let other = self.journal.step_path(self.journal.calls[other].step_index).to_owned();
        Err(self.build_divergence_error(
            self.build_divergence(frame, DivergenceKind::Reordered { other_step: other, reason }),
        ))
    }
}

/// A changed write needs a new idempotency key: a server refuses a different request under the key
/// of a rejected one, or repeats the rejection.
fn get_key_generation(failed: &CallRecord, is_same_request: bool) -> Option<u64> {
    match failed.is_write && !is_same_request {
        true => Some(failed.checkpoint.unwrap_or(0) + 1),
        false => failed.checkpoint,
    }
}
