//! Performs a call through a driver: commits its intent, then attempts and retries it.

use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, UNIX_EPOCH};

use futures::future::{self, Either};

use super::ExecutionError;
use super::block::StepFrame;
use super::request::StepRequest;
use super::session::PageState;
use super::step_errors::EngineError;
use crate::effects::{
    Call, CallContext, CallError, Capabilities, ErrorKind, Rejection, RejectionCause, Reply,
    WriteMode, is_transient,
};
use crate::formats::http::RetryPolicy;
use crate::journal::{CallOutcome, EffectStarted, Event, StepPath};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// A longer `Retry-After` disables the retry.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60 * 60);

impl StepFrame<'_, '_> {
    /// `checkpoint` and `in_doubt` come from an attempt by an earlier process.
    pub async fn call_live(
        &self,
        request: &mut StepRequest<'_>,
        mut checkpoint: Option<u64>,
        mut in_doubt: bool,
    ) -> Result<(Reply, CallOutcome), ExecutionError> {
        let capabilities = self.run.capabilities.ok_or(ExecutionError::EndOfJournal)?;
        if request.declared.is_write {
            self.require_write_permission(self.path, &request.call, request.declared.is_login)
                .await?;
        }
        self.store_with_blobs(&mut request.call, &request.encoded)?;
        let mut attempt_count = 0;
        loop {
            let mut reply =
                match self.run.session.restore_for_call(self, capabilities, &request.call).await? {
                    PageState::Available => {
                        self.attempt_call(capabilities, request, &mut checkpoint).await?
                    }
                    PageState::Lost => Reply::Error(CallError::not_sent(EngineError::PageLost)),
                };
            self.add_rejection(request, &mut reply);
            attempt_count += 1;
            let outcome = match request.classify_reply(&reply) {
                // A later definite failure does not show whether an earlier attempt took effect.
                CallOutcome::Failed if in_doubt => CallOutcome::InDoubt,
                outcome => outcome,
            };
            in_doubt = outcome == CallOutcome::InDoubt;
            self.record_effect(request, &mut reply, outcome, false)?;
            if outcome == CallOutcome::Done {
                self.run.session.track_live_call(self, request, &reply);
            }
            let may_retry =
                outcome == CallOutcome::Failed || (in_doubt && self.is_repeatable(request));
            let Some(delay) = may_retry
                .then(|| self.compute_retry_delay(capabilities, request, &reply, attempt_count))
                .flatten()
            else {
                return Ok((reply, outcome));
            };
            self.run.options.observer.on_retry(
                self.path,
                &reply.to_step_error(&request.call, request.declared).message,
                delay,
            );
            self.run_interruptibly(capabilities.clock.sleep(delay)).await?;
        }
    }

    fn add_rejection(&self, request: &StepRequest, reply: &mut Reply) {
        let Some(rejection) = self.run.observe_login(request, reply) else { return };
        match reply {
            Reply::Http(reply) => reply.rejection = Some(rejection.into()),
            Reply::Page(page) => page.rejection = Some(rejection.into()),
            // The rejection explains why an action did not find its target.
            Reply::Error(error)
                if !rejection.cause.is_expected(
                    request.declared.is_logout,
                    request.declared.accepted_statuses,
                ) =>
            {
                let mut combined = rejection.cause.to_step_error(&request.call);
                combined.message += &format!("; {}", error.cause);
                combined.params.insert("cause".to_owned(), error.cause.code.clone());
                *error.cause = combined;
                error.may_have_taken_effect &= rejection.may_have_taken_effect;
            }
            _ => {}
        }
    }

    pub async fn require_write_permission(
        &self,
        step: &StepPath,
        call: &Call,
        is_login: bool,
    ) -> Result<(), ExecutionError> {
        match self
            .run_interruptibly(self.run.options.observer.confirm_write(step, call, is_login))
            .await?
        {
            true => Ok(()),
            false => Err(ExecutionError::WriteDenied {
                step: step.to_owned(),
                call: Box::new(call.clone()),
            }),
        }
    }

    async fn attempt_call(
        &self,
        capabilities: &Capabilities,
        request: &StepRequest<'_>,
        checkpoint: &mut Option<u64>,
    ) -> Result<Reply, ExecutionError> {
        if checkpoint.is_none() {
            match create_checkpoint(capabilities, &request.call) {
                Ok(initial) => *checkpoint = initial,
                Err(error) => return Ok(Reply::Error(error)),
            }
        }
        self.commit_intent(request, *checkpoint).await?;
        let policy = &self.step.policy;
        let context = CallContext {
            step: self.path,
            timeout: policy.timeout.unwrap_or(DEFAULT_TIMEOUT),
            is_write: request.declared.is_write,
            is_idempotent: policy.is_idempotent,
            key_generation: checkpoint.unwrap_or(0),
            tab: &self.scope.tab,
            allowed_hosts: &self.scope.allowed_hosts,
        };
        let call = self.run.session.apply_renewed_tokens(&request.call);
        let pending_reply = dispatch_call(capabilities, &call, context, *checkpoint);
        // Do not cancel an in-flight write: its outcome would be unknown.
        let reply = if request.declared.is_write {
            pending_reply.await
        } else {
            self.run_interruptibly(pending_reply).await?
        };
        Ok(reply.unwrap_or_else(Reply::Error))
    }

    /// Write-ahead rule: a write is sent only after its intent and all earlier events are durable.
    async fn commit_intent(
        &self,
        request: &StepRequest<'_>,
        checkpoint: Option<u64>,
    ) -> Result<(), ExecutionError> {
        let Some(sink) =
            self.run.options.sink.filter(|_| request.declared.is_write || checkpoint.is_some())
        else {
            return Ok(());
        };
        sink.append(Event::EffectStarted(EffectStarted {
            step: self.path.to_owned(),
            call_id: request.id.to_event_field(self.path),
            is_write: request.declared.is_write,
            request_digest: request.encoded.digest,
            checkpoint,
        }))?;
        if request.declared.is_write {
            if !self.scope.tab.is_empty() {
                // Let the other parallel items append their intents, so that they share one commit.
                yield_once().await;
            }
            sink.commit().await?;
        }
        Ok(())
    }

    /// Returns `None` if the step has no attempts left or the failure is not transient.
    fn compute_retry_delay(
        &self,
        capabilities: &Capabilities,
        request: &StepRequest,
        reply: &Reply,
        attempt_count: u32,
    ) -> Option<Duration> {
        let retry = self.step.policy.retry.filter(|retry| attempt_count < retry.attempts)?;
        let policy = RetryPolicy {
            initial_backoff: retry.backoff,
            max_retry_after: MAX_RETRY_AFTER,
            is_backoff_minimum: true,
        };
        let backoff = policy.compute_delay(attempt_count, None)?;
        match reply {
            _ if let Some(Rejection { cause, .. }) =
                reply.get_unexpected_rejection(request.declared) =>
            {
                matches!(cause, RejectionCause::Status { status, .. } if is_transient(*status))
                    .then_some(backoff)
            }
            Reply::Http(reply) if is_transient(reply.status) => {
                let now = UNIX_EPOCH + Duration::from_millis(now_ms(capabilities));
                policy.compute_delay(attempt_count, reply.headers.parse_retry_after(now))
            }
            Reply::Page(_) => Some(backoff),
            Reply::Error(error) => matches!(
                error.cause.kind,
                ErrorKind::Network | ErrorKind::Timeout | ErrorKind::Browser
            )
            .then_some(backoff),
            _ => None,
        }
    }

    pub async fn run_interruptibly<T>(
        &self,
        operation: impl Future<Output = T>,
    ) -> Result<T, ExecutionError> {
        match future::select(self.run.options.observer.wait_for_interrupt(), pin!(operation)).await
        {
            Either::Left(_) => Err(ExecutionError::Interrupted),
            Either::Right((output, _)) => Ok(output),
        }
    }
}

fn create_checkpoint(capabilities: &Capabilities, call: &Call) -> Result<Option<u64>, CallError> {
    match call {
        Call::FileWrite(write) if write.mode != WriteMode::Replace => {
            capabilities.fs.file_size(&write.path).map(Some)
        }
        Call::Sleep { ms } => Ok(Some(now_ms(capabilities).saturating_add(*ms))),
        Call::FileWrite(_)
        | Call::Http(_)
        | Call::Ai(_)
        | Call::Browser(_)
        | Call::FileRead(_)
        | Call::Now { .. }
        | Call::RandomUuid {}
        | Call::RandomInt { .. } => Ok(None),
    }
}

pub async fn dispatch_call(
    capabilities: &Capabilities,
    call: &Call,
    context: CallContext<'_>,
    checkpoint: Option<u64>,
) -> Result<Reply, CallError> {
    let checkpoint = checkpoint.unwrap_or(0);
    Ok(match call {
        Call::Http(call) => Reply::Http(capabilities.net.send(call, context).await?),
        Call::Ai(call) => capabilities.net.query_model(call, context).await?,
        Call::Browser(call) => Reply::Page(capabilities.browser.perform(call, context).await?),
        Call::FileRead(call) => Reply::File(capabilities.fs.read(call)?),
        Call::FileWrite(call) => {
            capabilities.fs.write(call, checkpoint).map(|()| Reply::Done {})?
        }
        Call::Now { zone } => Reply::Time(capabilities.clock.now(zone.as_deref())?),
        Call::Sleep { ms } => {
            let remainder_ms = checkpoint.saturating_sub(now_ms(capabilities)).min(*ms);
            capabilities.clock.sleep(Duration::from_millis(remainder_ms)).await;
            Reply::Done {}
        }
        Call::RandomUuid {} => Reply::Uuid(capabilities.random.generate_uuid()),
        Call::RandomInt { low, high } => Reply::Int(capabilities.random.generate_int(*low, *high)),
    })
}

fn now_ms(capabilities: &Capabilities) -> u64 {
    capabilities.clock.now_unix_ms().max(0) as u64
}

async fn yield_once() {
    let mut has_yielded = false;
    future::poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
