//! Reads the journal or the summary of a run from its database.

use std::io;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use redb::{ReadOnlyTable, ReadableTable};

use super::database::{Header, ROWS, RunFile, SharedDatabase};
use super::frames::{self, Frame};
use crate::effects::Payload;
use crate::journal::{
    ArtifactDirectory, BlobIndex, BlobStore, Event, EventOrderError, FORMAT_VERSION, Journal,
    JournalBuilder, JournalError,
};
use crate::store::{RunState, RunSummary, StoreError};
use crate::util::value::Digest;

type Rows = ReadOnlyTable<u32, &'static [u8]>;
type ReadResult<T> = Result<T, ReadError>;

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error(transparent)]
    Transaction(#[from] redb::TransactionError),
    #[error(transparent)]
    Table(#[from] redb::TableError),
    #[error(transparent)]
    Storage(#[from] redb::StorageError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    EventOrder(#[from] EventOrderError),
    #[error(transparent)]
    Artifact(JournalError),
    #[error("row {row_number} is missing")]
    MissingRow { row_number: u32 },
    #[error("the checksum of row {row_number} does not match")]
    ChecksumMismatch { row_number: u32 },
    #[error("its format must be in 1..={FORMAT_VERSION}, got {format}")]
    UnknownFormat { format: u64 },
}

impl ReadError {
    fn into_store_error(self, file: &RunFile) -> StoreError {
        match self {
            Self::Artifact(error) => StoreError::Artifact(error),
            Self::UnknownFormat { format } if format > FORMAT_VERSION => {
                StoreError::NewerFormat { id: file.run_id(), format }
            }
            other => file.build_corruption_error(other),
        }
    }
}

/// Returns the run's journal and the next row number.
pub fn read_journal(
    database: SharedDatabase,
    file: &RunFile,
) -> Result<(Journal, u32), StoreError> {
    build_journal(database, file).map_err(|error| error.into_store_error(file))
}

fn build_journal(database: SharedDatabase, file: &RunFile) -> ReadResult<(Journal, u32)> {
    let rows = database.begin_read()?.open_table(ROWS)?;
    let Header { format, run } = read_header(&rows)?;
    let artifacts = ArtifactDirectory::for_journal(&file.path);
    let (mut builder, mut index) = (JournalBuilder::default(), BlobIndex::default());
    let last = read_last_row_number(&rows)?;
    for row_number in 1..=last {
        with_frames(&rows, row_number, |frames| {
            for frame in frames {
                match frame {
                    Frame::Event { elapsed_ms, json } => {
                        builder.push(Event::parse(json)?, elapsed_ms)?
                    }
                    Frame::Blob { digest, offset, length } => {
                        index.add_inline(
                            &digest,
                            u64::from(row_number) << 32 | offset as u64,
                            length as u32,
                        );
                    }
                    Frame::Artifact(digest) => index
                        .add_artifact(digest, &artifacts, &file.environment)
                        .map_err(ReadError::Artifact)?,
                }
            }
            Ok(())
        })?;
    }
    drop(rows);
    let blobs = StoredBlobs { database, index, row_cache: Default::default() };
    Ok((Journal { format, ..builder.finish(run, Box::new(blobs))? }, last + 1))
}

pub fn read_summary(file: &RunFile) -> Result<RunSummary, StoreError> {
    let mut summary =
        build_summary(&file.open_for_reading()?).map_err(|error| error.into_store_error(file))?;
    if summary.state == RunState::Killed && file.try_lock_exclusive()?.is_none() {
        summary.state = RunState::Running;
    }
    Ok(summary)
}

fn build_summary(database: &SharedDatabase) -> ReadResult<RunSummary> {
    let rows = database.begin_read()?.open_table(ROWS)?;
    let run = read_header(&rows)?.run;
    let last = read_last_row_number(&rows)?;
    let Some((Event::RunStarted(start), _)) = find_boundary_event(&rows, 1..=last, false)? else {
        return Err(EventOrderError::RunNotStarted.into());
    };
    let (status, duration_ms) = match find_boundary_event(&rows, (1..=last).rev(), true)? {
        Some((Event::RunFinished(end), elapsed_ms)) => (Some(end.status), elapsed_ms),
        other => (None, other.map_or(0, |(_, elapsed_ms)| elapsed_ms)),
    };
    let state = RunState::from_status(start.dry_run, status);
    Ok(RunSummary { run, flow: start.name, state, duration_ms })
}

/// Returns the first event, or the last if `from_end`, of the first row in `row_numbers` that has
/// any.
fn find_boundary_event(
    rows: &Rows,
    row_numbers: impl Iterator<Item = u32>,
    from_end: bool,
) -> ReadResult<Option<(Event, u64)>> {
    for row_number in row_numbers {
        let event = with_frames(rows, row_number, |frames| {
            let mut events = frames.into_iter().filter_map(|frame| match frame {
                Frame::Event { elapsed_ms, json } => Some((json, elapsed_ms)),
                _ => None,
            });
            let boundary = if from_end { events.next_back() } else { events.next() };
            boundary.map(|(json, elapsed_ms)| Ok((Event::parse(json)?, elapsed_ms))).transpose()
        })?;
        if event.is_some() {
            return Ok(event);
        }
    }
    Ok(None)
}

fn read_header(rows: &Rows) -> ReadResult<Header> {
    let header: Header = serde_json::from_slice(
        rows.get(0)?.ok_or(ReadError::MissingRow { row_number: 0 })?.value(),
    )?;
    match header.format {
        1..=FORMAT_VERSION => Ok(header),
        format => Err(ReadError::UnknownFormat { format }),
    }
}

fn read_last_row_number(rows: &Rows) -> ReadResult<u32> {
    Ok(rows.last()?.map_or(0, |(row_number, _)| row_number.value()))
}

fn with_frames<T>(
    rows: &Rows,
    row_number: u32,
    visit: impl FnOnce(Vec<Frame>) -> ReadResult<T>,
) -> ReadResult<T> {
    let row = rows.get(row_number)?.ok_or(ReadError::MissingRow { row_number })?;
    visit(frames::parse_row(row.value()).ok_or(ReadError::ChecksumMismatch { row_number })?)
}

struct StoredBlobs {
    database: SharedDatabase,
    index: BlobIndex,
    /// A direct-mapped cache of recently read rows, indexed by row number. The next blob is usually
    /// in one of them.
    row_cache: [Mutex<Option<(u32, Bytes)>>; 8],
}

impl StoredBlobs {
    /// Uses one transaction per read, because a long one would prevent a writer from reusing pages.
    fn read_blob(&self, location: u64, length: usize) -> Result<Option<Bytes>, redb::Error> {
        let (row_number, offset) = ((location >> 32) as u32, location as u32 as usize);
        let cache_entry = &self.row_cache[row_number as usize % self.row_cache.len()];
        let mut cache_entry = cache_entry.lock().unwrap_or_else(PoisonError::into_inner);
        if cache_entry.as_ref().is_none_or(|(cached_number, _)| *cached_number != row_number) {
            let row = self.database.begin_read()?.open_table(ROWS)?.get_owned(row_number)?;
            *cache_entry = row.map(|row| (row_number, Bytes::copy_from_slice(row.value())));
        }
        Ok(cache_entry
            .as_ref()
            .and_then(|(_, row)| row.get(offset..offset + length))
            .map(Bytes::copy_from_slice))
    }
}

impl BlobStore for StoredBlobs {
    fn get(&self, digest: &Digest) -> Result<Option<Payload>, JournalError> {
        self.index.get(digest, |location, length| {
            self.read_blob(location, length)
                .map_err(io::Error::other)?
                .ok_or(io::ErrorKind::NotFound.into())
        })
    }

    fn min_size_bytes(&self) -> u64 {
        self.index.inline_bytes()
    }
}
