//! Adapts a store's blocking writer to the engine's awaitable sink.

use std::io;
use std::sync::Arc;

use futures::future::LocalBoxFuture;

use super::BlockingExecutor;
use crate::effects::Payload;
use crate::journal::{Event, JournalSink};
use crate::store::{RunWriter, StoreError};

pub struct StoreSink {
    pub writer: Arc<dyn RunWriter>,
    pub executor: BlockingExecutor,
}

impl StoreSink {
    /// An inline executor may block here, which frees a large payload before the step ends.
    fn finish_buffering(&self, result: Result<(), StoreError>) -> io::Result<()> {
        result.map_err(io::Error::other)?;
        match self.executor {
            BlockingExecutor::Inline if self.writer.is_backlogged() => {
                self.writer.drain_backlog().map_err(io::Error::other)
            }
            _ => Ok(()),
        }
    }
}

impl JournalSink for StoreSink {
    fn put(&self, payload: &Payload) -> io::Result<()> {
        self.finish_buffering(self.writer.put(payload))
    }

    fn append(&self, event: Event) -> io::Result<()> {
        self.finish_buffering(self.writer.append(event))
    }

    fn commit(&self) -> LocalBoxFuture<'_, io::Result<()>> {
        let writer = self.writer.clone();
        Box::pin(self.executor.run_io(move || writer.commit().map_err(io::Error::other)))
    }

    fn is_backlogged(&self) -> bool {
        !matches!(self.executor, BlockingExecutor::Inline) && self.writer.is_backlogged()
    }
}
