//! Tests runs that share a thread or a store.

use std::cell::Cell;
use std::fs;
use std::rc::Rc;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use futures::channel::oneshot;
use tempfile::TempDir;

use super::*;
use crate::effects::{CallContext, CallFuture, HttpCall, HttpReply, Net, Payload};
use crate::engine::NoopObserver;
use crate::journal::{Event, Journal, RunInfo};
use crate::store::{RunWriter, StoreError};
use crate::util::environment::Environment;

/// Counts requests, and responds with `body`.
#[derive(Default)]
struct CountingNet {
    request_count: Cell<u32>,
    body: String,
}

impl Net for CountingNet {
    fn send<'a>(&'a self, call: &'a HttpCall, _: CallContext<'a>) -> CallFuture<'a, HttpReply> {
        self.request_count.update(|count| count + 1);
        Box::pin(async { Ok(HttpReply::new(call, 200, self.body.clone())) })
    }
}

/// Blocks the first commit until its gate opens.
struct GatedWriter {
    inner: Arc<dyn RunWriter>,
    /// Reports that the commit is blocked, and receives the signal to continue.
    gate: Mutex<Option<(oneshot::Sender<()>, mpsc::Receiver<()>)>>,
}

impl RunWriter for GatedWriter {
    fn commit(&self) -> Result<(), StoreError> {
        if let Some((blocked_sender, gate)) = self.gate.lock().unwrap().take() {
            blocked_sender.send(()).unwrap();
            gate.recv_timeout(Duration::from_secs(120)).expect("the commit blocks the other run");
        }
        self.inner.commit()
    }

    fn run(&self) -> &RunInfo {
        self.inner.run()
    }

    fn put(&self, payload: &Payload) -> Result<(), StoreError> {
        self.inner.put(payload)
    }

    fn append(&self, event: Event) -> Result<(), StoreError> {
        self.inner.append(event)
    }

    fn is_backlogged(&self) -> bool {
        self.inner.is_backlogged()
    }

    fn drain_backlog(&self) -> Result<(), StoreError> {
        self.inner.drain_backlog()
    }

    fn start_periodic_commits(&self) -> Result<(), StoreError> {
        Ok(())
    }

    fn read_journal(&self) -> Result<Journal, StoreError> {
        self.inner.read_journal()
    }
}

async fn create_project(steps: &str) -> (TempDir, RuntimeContext, CompiledFlow) {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("browserflow.toml"), "").unwrap();
    fs::write(directory.path().join("flow.yaml"), format!("name: test\nsteps: {steps}")).unwrap();
    let context =
        RuntimeContext::new(Environment::new(directory.path()), BlockingExecutor::Background);
    let flow = compile_flow(&context, "flow.yaml".into()).await.unwrap();
    (directory, context, flow)
}

async fn start_with_net(
    context: &RuntimeContext,
    flow: &CompiledFlow,
    net: &Rc<CountingNet>,
) -> LiveRun {
    let mut options = StartOptions::default();
    options.live.capabilities.net = Some(net.clone());
    start_run(context, flow.clone(), options).await.unwrap()
}

const POST_STEPS: &str = "[{id: post, http.post: 'http://service.test/'}]";

#[tokio::test]
async fn blocked_commit_delays_its_own_write_but_no_other_run_on_the_thread() {
    let (_directory, context, flow) = create_project(POST_STEPS).await;
    let (blocked_net, other_net) = Default::default();
    let ((blocked_sender, blocked), (gate_sender, gate)) = (oneshot::channel(), mpsc::channel());
    let mut blocked_run = start_with_net(&context, &flow, &blocked_net).await;
    let writer = &mut blocked_run.prepared.sink.writer;
    *writer =
        Arc::new(GatedWriter { inner: writer.clone(), gate: Some((blocked_sender, gate)).into() });
    let run_other = async {
        blocked.await.unwrap();
        let report = start_with_net(&context, &flow, &other_net).await.execute(&NoopObserver).await;
        assert!(report.execution.result.is_ok());
        assert_eq!([blocked_net.request_count.get(), other_net.request_count.get()], [0, 1]);
        gate_sender.send(()).unwrap();
    };
    let (report, ()) = tokio::join!(blocked_run.execute(&NoopObserver), run_other);
    assert!(report.execution.result.is_ok());
    assert_eq!(blocked_net.request_count.get(), 1);
}

#[tokio::test]
async fn artifacts_saved_in_the_background_verify() {
    let steps = "[{id: a, http.get: 'http://service.test/'}, {id: b, transform: steps.a.body}]";
    let (_directory, context, flow) = create_project(steps).await;
    let net = Rc::new(CountingNet { body: "x".repeat(2 << 20), ..CountingNet::default() });
    let run = start_with_net(&context, &flow, &net).await;
    let journals = vec![JournalRef::Run(run.description().id.clone())];
    assert!(run.execute(&NoopObserver).await.execution.result.is_ok());
    let report = verify(&context, journals, VerificationOptions::new(FlowSelection::OnDisk)).await;
    assert_eq!(report.totals.passed, 1);
}

#[tokio::test]
async fn prune_keeps_a_locked_run() {
    let (_directory, context, flow) = create_project("[{id: a, assert: 1 == 2}]").await;
    let run = start_run(&context, flow.clone(), StartOptions::default()).await.unwrap();
    let request =
        ResumeRequest { run_id: run.description().id.clone(), ..ResumeRequest::default() };
    assert!(run.execute(&NoopObserver).await.execution.result.is_err());
    let store = context.open_store(&flow.project);
    let prune_all = async || {
        let options = PruneOptions { keep_count: 0, older_than: None, includes_resumable: true };
        let report = prune(&context, store.clone(), options).await.unwrap();
        (report.removed_count, report.total_count)
    };
    // Before its first commit, a resumed run is still listed as failed.
    let owner = resume_run(&context, store.clone(), request, LiveOptions::default()).await.unwrap();
    assert_eq!(prune_all().await, (0, 1));
    drop(owner);
    assert_eq!(prune_all().await, (1, 1));
}
