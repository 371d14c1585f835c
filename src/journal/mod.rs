//! The record of a run: its events, the blobs that they reference, and the portable file format.

mod blobs;
mod builder;
mod error;
mod event;
pub mod file;
mod ids;
mod memory;

mod record;
mod to_events;

use std::io;

pub use blobs::{ArtifactDirectory, BlobIndex, BlobStore, MAX_INLINE_BLOB_BYTES};
pub use builder::JournalBuilder;
pub use error::{EventOrderError, InvalidFileError, JournalError};
pub use event::*;
use futures::future::LocalBoxFuture;
pub(crate) use ids::{CallId, CallScope, StepPath};
pub use memory::MemorySink;
pub use record::{Attempt, CallRecord, Journal, RecordedStepState, RunInfo, StepRecord};

use crate::effects::Payload;

/// The format version of the portable file and of the run store.
pub const FORMAT_VERSION: u64 = 2;

/// Receives the events and payloads that the engine produces.
pub trait JournalSink {
    /// Stores a payload that a later event will reference.
    fn put(&self, payload: &Payload) -> io::Result<()>;

    fn append(&self, event: Event) -> io::Result<()>;

    /// Completes once all earlier events and payloads are durable.
    fn commit(&self) -> LocalBoxFuture<'_, io::Result<()>>;

    /// Whether so much is buffered that the run must commit before its next step.
    fn is_backlogged(&self) -> bool {
        false
    }
}
