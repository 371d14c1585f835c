//! Random access to the exchanges of a snapshot file.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;

use super::reader::{Line, parse_line};
use super::{Exchange, SnapshotError, SnapshotReader, Spool};
use crate::diff::pair_equal_items;
use crate::util::environment::Environment;
use crate::util::resolved_path::ResolvedPath;

const READ_AHEAD_BYTES: usize = 1 << 17;

/// A snapshot with only ids and offsets in memory. Lines are parsed on demand.
pub struct IndexedSnapshot {
    path: ResolvedPath,
    storage: Storage,
    entries: Vec<IndexEntry>,
    pub warning: Option<String>,
}

enum Storage {
    /// The file, and the offset of its text after any byte order mark.
    File(File, u64),
    /// A copy of input that does not support random access: a pipe or UTF-16 text.
    Copy(Box<Spool>),
}

struct IndexEntry {
    id: Box<str>,
    line_number: u64,
    offset: u64,
    length: usize,
}

/// A per-thread reader for an [`IndexedSnapshot`]. It reads ahead during sequential access.
pub struct Cursor<'a> {
    snapshot: &'a IndexedSnapshot,
    window: Vec<u8>,
    window_offset: u64,
    window_length: usize,
    next_position: usize,
}

impl IndexedSnapshot {
    pub fn open(path: &ResolvedPath, environment: &Environment) -> Result<Self, SnapshotError> {
        let to_read_error = |error| SnapshotError::from_read_error(path, error);
        let file = File::open(&path.absolute).map_err(to_read_error)?;
        let mut reader = SnapshotReader::new(path, file.try_clone().map_err(to_read_error)?);
        let storage = match find_utf8_text_offset(&file).map_err(to_read_error)? {
            Some(offset) => Storage::File(file, offset),
            None => Storage::Copy(Box::new(Spool::new(environment)?)),
        };
        let mut entries = Vec::new();
        while let Some(line) = reader.next_line()? {
            if let Storage::Copy(spool) = &storage {
                spool.put_bytes(entries.len(), line.bytes.to_owned()).map_err(to_read_error)?;
            }
            let (id, length) = (parse_exchange_id(path, &line)?.into(), line.bytes.len());
            entries.push(IndexEntry { id, line_number: line.number, offset: line.offset, length });
        }
        Ok(Self { path: path.clone(), storage, entries, warning: reader.warning() })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn cursor(&self) -> Cursor<'_> {
        let window = Vec::new();
        Cursor { snapshot: self, window, window_offset: 0, window_length: 0, next_position: 0 }
    }

    /// Returns, for each exchange, the position in `other` with the same id. Duplicate ids pair in
    /// order.
    pub fn pair_by_id(&self, other: &Self) -> Vec<Option<usize>> {
        let pairs = self.entries.iter().zip(&other.entries);
        let common_prefix_length = pairs.take_while(|(left, right)| left.id == right.id).count();
        let [left, right] = [self, other]
            .map(|snapshot| snapshot.entries[common_prefix_length..].iter().map(|entry| &entry.id));
        let rest = pair_equal_items(left, right)
            .into_iter()
            .map(|index| Some(common_prefix_length + index?));
        (0..common_prefix_length).map(Some).chain(rest).collect()
    }
}

/// Returns the offset after any byte order mark, or `None` unless `file` is a regular UTF-8 file.
fn find_utf8_text_offset(file: &File) -> io::Result<Option<u64>> {
    if !file.metadata()?.is_file() {
        return Ok(None);
    }
    let mut head = [0; 3];
    file.read_at(&mut head, 0)?;
    let (encoding, offset) = Encoding::for_bom(&head).unwrap_or((UTF_8, 0));
    Ok((encoding == UTF_8).then_some(offset as u64))
}

/// Extracts the id, without parsing the rest of `line` if it is the first field, as writers emit
/// it.
fn parse_exchange_id<'a>(
    path: &ResolvedPath,
    line: &Line<'a>,
) -> Result<Cow<'a, str>, SnapshotError> {
    #[derive(Deserialize)]
    struct OnlyId {
        id: String,
    }
    let leading_id = line
        .bytes
        .strip_prefix(b"{\"id\":")
        .and_then(|rest| <&str>::deserialize(&mut serde_json::Deserializer::from_slice(rest)).ok());
    match leading_id {
        Some(id) => Ok(id.into()),
        None => parse_line(path, line.number, line.bytes).map(|OnlyId { id }| id.into()),
    }
}

impl Cursor<'_> {
    pub fn read_exchange(&mut self, position: usize) -> Result<Exchange, SnapshotError> {
        let snapshot = self.snapshot;
        parse_line(
            &snapshot.path,
            snapshot.entries[position].line_number,
            self.read_line(position)?,
        )
    }

    /// Returns the UTF-8 text of the exchange at `position`, without its line terminator.
    pub fn read_line(&mut self, position: usize) -> Result<&[u8], SnapshotError> {
        let path = &self.snapshot.path;
        let line = self
            .read_bytes(position)
            .map_err(|error| SnapshotError::from_read_error(path, error))?;
        Ok(line.trim_ascii_end())
    }

    fn read_bytes(&mut self, position: usize) -> io::Result<&[u8]> {
        let (file, start) = match &self.snapshot.storage {
            Storage::File(file, start) => (file, start),
            Storage::Copy(spool) => {
                self.window = spool.get_bytes(position)?.unwrap_or_default();
                return Ok(&self.window);
            }
        };
        let IndexEntry { offset, length, .. } = self.snapshot.entries[position];
        let window_end = self.window_offset + self.window_length as u64;
        if offset < self.window_offset || offset + length as u64 > window_end {
            let read_length =
                length.max(if position == self.next_position { READ_AHEAD_BYTES } else { 0 });
            self.window.resize(self.window.len().max(read_length), 0);
            let bytes_read = file.read_at(&mut self.window[..read_length], start + offset)?;
            let rest = &mut self.window[bytes_read.min(length)..length];
            file.read_exact_at(rest, start + offset + bytes_read as u64)?;
            (self.window_offset, self.window_length) = (offset, bytes_read.max(length));
        }
        self.next_position = position + 1;
        Ok(&self.window[(offset - self.window_offset) as usize..][..length])
    }
}
