//! Dispatches a step's call to the journal or to a driver, and interprets the reply.

use super::block::StepFrame;
use super::replay::ReplySource;
use super::request::{StepRequest, get_rejection_hint};
use super::{ExecutionError, Mode};
use crate::effects::{Call, CallDeclaration, Capture, JournalPayload, Payload, Reply, SecretName};
use crate::flow::plan::CallPolicy;
use crate::journal::{CallId, CallOutcome, EffectRecorded, Event, JournalError};
use crate::util::text::truncate_for_message;

impl StepFrame<'_, '_> {
    /// Performs the step's main call, as a read or a write according to its `mode`.
    pub async fn perform_call(&mut self, call: Call) -> Result<Reply, ExecutionError> {
        self.perform_call_with(call, self.step.policy.is_write, &[]).await
    }

    /// Returns the reply if its outcome is `Done`, and an error otherwise.
    pub async fn perform_call_with(
        &mut self,
        call: Call,
        is_write: bool,
        accepted_statuses: &[u16],
    ) -> Result<Reply, ExecutionError> {
        let CallPolicy { is_login, is_logout, .. } = self.step.policy;
        let declared = CallDeclaration { is_write, is_login, is_logout, accepted_statuses };
        let (encoded, id) = (call.encode(), self.next_call_id());
        let mut request = StepRequest { call, id, encoded, declared };
        self.call_count += 1;
        self.scope.tool.iter().for_each(|tool_scope| tool_scope.increment_call_count());
        let source = match &self.run.replay {
            Some(replay) => replay.select_reply_source(self, &request)?,
            None => ReplySource::FIRST_ATTEMPT,
        };
        let (reply, outcome) = match source {
            ReplySource::Live { checkpoint, in_doubt } => {
                Box::pin(self.call_live(&mut request, checkpoint, in_doubt)).await?
            }
            ReplySource::Recorded { mut reply, outcome, is_amended, is_new } => {
                if is_new || !matches!(self.run.options.mode, Mode::Resume(..)) {
                    self.store_with_blobs(&mut request.call, &request.encoded)?;
                    self.record_effect(&request, &mut reply, outcome, is_amended)?;
                }
                if self.run.capabilities.is_some() && outcome == CallOutcome::Done {
                    self.run.observe_login(&request, &reply);
                    self.run.session.track_recorded_call(self, &request, &reply);
                }
                (reply, outcome)
            }
        };
        reply.masked_secrets().iter().for_each(|name| self.masks.add(name));
        match outcome {
            CallOutcome::Done => Ok(reply),
            _ => Err(self.build_call_error(&request, &reply, outcome)),
        }
    }

    fn next_call_id(&self) -> Box<CallId> {
        match &self.scope.tool {
            Some(tool) => tool.call_scope.join_ordinal(tool.next_ordinal()),
            None => self.path.as_call_scope().join_ordinal(self.call_count),
        }
    }

    /// Returns the step's captures with qualified secret names. Each loop item and Tool has its own
    /// namespace.
    pub fn qualify_captures(&self) -> Vec<Capture> {
        let qualify_name = |name: &SecretName| match self.scope.resolve_secret_name(name) {
            Some(qualified_name) => qualified_name.to_owned(),
            None if self.scope.tool.is_some() => name.with_scope(&self.next_call_id()),

            None => name.with_scope(&self.scope.path),
        };
        let captures = self.step.policy.captures.iter();
        captures
            .map(|capture| Capture {
                secret_name: qualify_name(&capture.secret_name),
                path: capture.path.clone(),
            })
            .collect()
    }

    /// Makes the secrets from [`StepFrame::qualify_captures`] available to later steps.
    pub fn bind_captures(&mut self, captures: Vec<Capture>) {
        let names = self.step.policy.captures.iter().map(|capture| capture.secret_name.to_string());
        let bindings = names.zip(captures).map(|(name, capture)| (name, capture.secret_name));
        self.new_secret_bindings =
            bindings.filter(|(name, _)| self.scope.resolve_secret_name(name).is_none()).collect();
    }

    /// Whether sending the request twice has the same effect as sending it once.
    pub fn is_repeatable(&self, request: &StepRequest) -> bool {
        !request.declared.is_write
            || request.declared.is_login
            || self.step.policy.is_idempotent
            || request.call.is_always_idempotent()
    }

    pub fn store_with_blobs(
        &self,
        call_or_reply: &mut impl JournalPayload,
        encoded: &Payload,
    ) -> Result<(), ExecutionError> {
        let Some(sink) = self.run.options.sink else { return Ok(()) };
        call_or_reply.payloads_mut().into_iter().try_for_each(|payload| sink.put(payload))?;
        Ok(sink.put(encoded)?)
    }

    pub fn record_effect(
        &self,
        request: &StepRequest,
        reply: &mut Reply,
        outcome: CallOutcome,
        is_amended: bool,
    ) -> Result<(), ExecutionError> {
        let Some(sink) = self.run.options.sink else { return Ok(()) };
        let encoded = reply.encode();
        self.store_with_blobs(reply, &encoded)?;
        Ok(sink.append(Event::EffectRecorded(EffectRecorded {
            step: self.path.to_owned(),
            call_id: request.id.to_event_field(self.path),
            is_write: request.declared.is_write,
            request_digest: request.encoded.digest,
            result_digest: encoded.digest,
            outcome,
            is_amended,
        }))?)
    }

    fn build_call_error(
        &self,
        request: &StepRequest,
        reply: &Reply,
        outcome: CallOutcome,
    ) -> ExecutionError {
        let error = reply.to_step_error(&request.call, request.declared);
        let hint = match reply {
            Reply::Error(error) => error.hint.clone(),
            _ if let Some(rejection) = reply.get_unexpected_rejection(request.declared) => {
                get_rejection_hint(&rejection.cause)
            }
            Reply::Http(reply) if !reply.is_binary && (1..1 << 20).contains(&reply.body.size()) => {
                let body = reply.body.bytes().unwrap_or_default();
                let words: Vec<_> =
                    str::from_utf8(&body).unwrap_or_default().split_whitespace().collect();
                Some(format!("response body: {}", truncate_for_message(&words.join(" "))))
            }
            _ => None,
        };
        match self.build_error(error).with_hint(hint) {
            ExecutionError::Failed(failure) if outcome == CallOutcome::InDoubt => {
                ExecutionError::InDoubt { failure, is_repeatable: self.is_repeatable(request) }
            }
            execution_error => execution_error,
        }
    }

    /// Builds the error for a reply whose kind does not match its call, which implies a corrupt
    /// journal.
    pub fn build_reply_mismatch_error(&self) -> ExecutionError {
        JournalError::ReplyMismatch { step: self.path.to_string() }.into()
    }
}
