//! Runs blocking work inline, or off the thread that executes runs.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::thread;

use futures::channel::oneshot;

/// Equal to the main thread's stack, so that a flow's recursion limit is the same on every thread.
pub const STACK_BYTES: usize = 8 << 20;

pub type BlockingTask = Box<dyn FnOnce() + Send>;

/// Where the runtime performs disk I/O, compilation and verification.
#[derive(Clone, Debug, Default)]
pub enum BlockingExecutor {
    /// On other threads, so that runs that share a thread do not stall each other.
    #[default]
    Background,
    /// On the calling thread, which saves two context switches per commit. For a host with one run.
    Inline,
    /// When the receiver chooses, which makes the interleavings of `Background` deterministic.
    #[cfg(test)]
    Queue(mpsc::Sender<BlockingTask>),
}

impl BlockingExecutor {
    /// Runs `work`, which may recurse deeply. In the background it gets a new thread.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        self.dispatch(spawn_thread, work).await
    }

    /// Like [`BlockingExecutor::run`], for frequent I/O. Uses Tokio's blocking pool if there is one.
    pub async fn run_io<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let spawn = |task| match tokio::runtime::Handle::try_current() {
            Ok(handle) => drop(handle.spawn_blocking(task)),
            Err(_) => spawn_thread(task),
        };
        self.dispatch(spawn, work).await
    }

    async fn dispatch<T: Send + 'static>(
        &self,
        spawn: fn(BlockingTask),
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if let Self::Inline = self {
            return work();
        }
        let (sender, receiver) = oneshot::channel();
        let task = Box::new(move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(work)))));
        match self {
            #[cfg(test)]
            Self::Queue(queue) => queue.send(task).expect("the receiver outlives the run"),
            _ => spawn(task),
        }
        let result = receiver.await.expect("a Tokio runtime that has shut down polls no run");
        result.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

/// Runs `task` inline if no thread can be created.
fn spawn_thread(task: BlockingTask) {
    let (sender, receiver) = mpsc::channel::<BlockingTask>();
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    // A failure drops `receiver`, so `send` returns the task.
    _ = builder.spawn(move || receiver.into_iter().for_each(|task| task()));
    if let Err(mpsc::SendError(task)) = sender.send(task) {
        task();
    }
}
