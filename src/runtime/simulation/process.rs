//! One simulated process, which hosts the runtime as the CLI does: it starts or resumes the run,
//! then verifies it.

use std::collections::VecDeque;
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};

use super::capabilities::SimulatedCapabilities;
use super::disk::SimulatedDisk;
use super::store::{RUN_ID, SimulatedStore};
use super::violation::Violation;
use crate::engine::ExecutionError;
use crate::runtime::{
    self, BlockingExecutor, CompiledFlow, FlowSelection, JournalRef, LiveOptions, ReplayVerdict,
    ResumeError, ResumeRequest, Resumption, RuntimeContext, StartOptions, VerificationOptions,
};
use crate::store::RunStore;
use crate::util::value::{self, Digest, Value};

pub struct SimulatedProcess<'a> {
    pub flow: &'a CompiledFlow,
    pub capabilities: &'a Rc<SimulatedCapabilities>,
    pub disk: &'a SimulatedDisk,
    /// Otherwise blocking work is deferred, and other parallel items run in the meantime.
    pub is_inline: bool,
    /// Resume with the same flow as a replacement, which always checks it against the journal.
    pub replaces_flow: bool,
}

impl SimulatedProcess<'_> {
    /// Returns the flow's output if the run succeeded and its journal verified.
    pub fn run(&self, rng: &mut fastrand::Rng) -> Result<Option<Value>, Violation> {
        let environment = self.flow.project.environment.clone();
        let store = match SimulatedStore::open(self.disk.clone(), &environment) {
            Ok(store) => Arc::new(store),
            Err(error) => {
                return self.fail_unless_faulted(error.into());
            }
        };
        self.capabilities.enable_random_commits(&store);
        let (sender, receiver) = mpsc::channel();
        let executor =
            if self.is_inline { BlockingExecutor::Inline } else { BlockingExecutor::Queue(sender) };
        let context = RuntimeContext { environment, executor, store: Some(store.clone()) };
        let mut future = pin!(self.execute_and_verify(&context, &store));
        let mut tasks = VecDeque::new();
        for _ in 0..1_000_000 {
            if let Poll::Ready(result) =
                future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return result;
            }
            tasks.extend(receiver.try_iter());
            // Half of the indices are out of range, which delays every task by one more poll.
            if let Some(task) = tasks.remove(rng.usize(..2 * tasks.len().max(1))) {
                task();
            }
        }
        Err(Violation::Hangs)
    }

    async fn execute_and_verify(
        &self,
        context: &RuntimeContext,
        store: &Arc<SimulatedStore>,
    ) -> Result<Option<Value>, Violation> {
        let run = if store.has_run() {
            match self.resume(context, store).await.map_err(Box::new)? {
                Resumption::Ready(run) => *run,
                Resumption::AlreadySucceeded(run) => {
                    return match run.verdict {
                        Ok(ReplayVerdict::Same(Ok(output))) => Ok(Some(output)),
                        _ => Err(Violation::NotReplayable),
                    };
                }
            }
        } else if self.capabilities.collect_writes().is_empty() {
            let options = StartOptions { live: self.build_options(), ..StartOptions::default() };
            runtime::start_run(context, self.flow.clone(), options).await.map_err(Box::new)?
        } else {
            return Err(Violation::UnjournaledWrite);
        };
        let output = match run.execute(&**self.capabilities).await.execution.result {
            Ok(output) => Some(output),
            Err(ExecutionError::Failed(_) | ExecutionError::InDoubt { .. }) => None,
            Err(ExecutionError::Interrupted) => return Ok(None),
            Err(error @ ExecutionError::Journal(_)) => {
                return self.fail_unless_faulted(Violation::Stopped(error));
            }
            Err(other) => return Err(Violation::Stopped(other)),
        };
        // A failed run is also complete, and its replay must fail in the same way.
        let journals = vec![JournalRef::Run(RUN_ID.to_owned())];
        let report =
            runtime::verify(context, journals, VerificationOptions::new(FlowSelection::OnDisk))
                .await;
        if report.totals.passed != 1 {
            return Err(Violation::NotVerified { report: serde_json::json!(report) });
        }
        let end = store.read_run(RUN_ID)?.end.unwrap();
        let digest = output
            .as_ref()
            .map(|output| Digest::compute(value::to_canonical_json(output).as_ref()));
        match end.output_digest == digest {
            true => Ok(output),
            false => Err(Violation::UnjournaledOutput),
        }
    }

    /// Resolves each in-doubt write as an operator would, by checking whether it was applied.
    async fn resume(
        &self,
        context: &RuntimeContext,
        store: &Arc<SimulatedStore>,
    ) -> Result<Resumption, ResumeError> {
        let mut request = ResumeRequest {
            run_id: RUN_ID.to_owned(),
            replacement_flow: self.flow.file.clone().filter(|_| self.replaces_flow),
            ..ResumeRequest::default()
        };
        loop {
            let writes = match runtime::resume_run(
                context,
                store.clone(),
                request.clone(),
                self.build_options(),
            )
            .await
            {
                Err(ResumeError::UnresolvedWrites { writes }) => writes,
                result => return result,
            };
            let applied_writes = self.capabilities.collect_writes();
            for write in writes {
                let was_applied = applied_writes.contains_key(&**write.step);
                if was_applied { &mut request.assume_done } else { &mut request.retry }
                    .insert(write.step);
            }
        }
    }

    fn build_options(&self) -> LiveOptions {
        LiveOptions { capabilities: self.capabilities.to_overrides(), ..LiveOptions::default() }
    }

    fn fail_unless_faulted(&self, violation: Violation) -> Result<Option<Value>, Violation> {
        if self.disk.has_faulted() { Ok(None) } else { Err(violation) }
    }
}
