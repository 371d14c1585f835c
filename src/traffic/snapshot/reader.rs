//! Reads a snapshot sequentially, tolerating a truncated last line.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, de};

use super::{Exchange, SnapshotError};
use crate::util::limits::MIB;
use crate::util::resolved_path::ResolvedPath;

/// Large enough for an escaped request and response of the maximum recorded size.
pub const MAX_LINE_MIB: u64 = 256;

/// Iterates over a snapshot's exchanges in order, stopping after the first error.
pub struct SnapshotReader {
    path: ResolvedPath,
    source: BufReader<Box<dyn Read + Send>>,
    line: Vec<u8>,
    line_number: u64,
    /// Bytes read so far, excluding any byte order mark.
    bytes_read: u64,
    is_truncated: bool,
    has_failed: bool,
}

/// A non-blank line.
pub(super) struct Line<'a> {
    pub number: u64,
    pub offset: u64,
    pub bytes: &'a [u8],
}

impl SnapshotReader {
    pub fn open(path: &ResolvedPath) -> Result<Self, SnapshotError> {
        let file = File::open(&path.absolute)
            .map_err(|error| SnapshotError::from_read_error(path, error))?;
        Ok(Self::new(path, file))
    }

    /// Reads from `source`. `path` is used only in messages.
    pub fn new(path: &ResolvedPath, source: impl Read + Send + 'static) -> Self {
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self {
            path: path.clone(),
            source: BufReader::with_capacity(1 << 17, Box::new(decoded)),
            line: Vec::new(),
            line_number: 0,
            bytes_read: 0,
            is_truncated: false,
            has_failed: false,
        }
    }

    /// Returns a warning if the last line was truncated. Call it after reading to the end.
    pub fn warning(&self) -> Option<String> {
        let (path, line) = (&self.path, self.line_number);
        self.is_truncated
            .then(|| format!("{path}, line {line}: the last line is truncated, and is ignored"))
    }

    pub(super) fn next_line(&mut self) -> Result<Option<Line<'_>>, SnapshotError> {
        loop {
            self.line.clear();
            let offset = self.bytes_read;
            let mut bounded = self.source.by_ref().take(MAX_LINE_MIB * MIB + 1);
            let length = (bounded.read_until(b'\n', &mut self.line))
                .map_err(|error| SnapshotError::from_read_error(&self.path, error))?;
            if length == 0 {
                return Ok(None);
            }
            self.line_number += 1;
            self.bytes_read += length as u64;
            if length as u64 > MAX_LINE_MIB * MIB {
                let (path, line) = (self.path.name.clone(), self.line_number);
                return Err(SnapshotError::LineTooLong { path, line });
            }
            if self.line.trim_ascii_start().is_empty() {
                continue;
            }
            self.is_truncated = is_truncated_line(&self.line);
            let line = Line { number: self.line_number, offset, bytes: &self.line };
            return Ok((!self.is_truncated).then_some(line));
        }
    }
}

impl Iterator for SnapshotReader {
    type Item = Result<Exchange, SnapshotError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        let read_result = self.next_line().transpose()?.map(drop);
        let exchange =
            read_result.and_then(|()| parse_line(&self.path, self.line_number, &self.line));
        self.has_failed = exchange.is_err();
        Some(exchange)
    }
}

/// Returns whether `line` is an interrupted write: an incomplete object without a newline.
pub(super) fn is_truncated_line(line: &[u8]) -> bool {
    // Appending a digit makes truncation inside a number produce an EOF error too.
    let is_unexpected_eof = |text: &[u8]| {
        serde_json::from_slice::<de::IgnoredAny>(text).is_err_and(|error| error.is_eof())
    };
    !line.ends_with(b"\n")
        && line.starts_with(b"{")
        && (is_unexpected_eof(line) || is_unexpected_eof(&[line, b"0"].concat()))
}

pub(super) fn parse_line<'a, T: Deserialize<'a>>(
    path: &ResolvedPath,
    line_number: u64,
    line: &'a [u8],
) -> Result<T, SnapshotError> {
    let text = str::from_utf8(line).map_err(|error| SnapshotError::NotUtf8 {
        path: path.name.clone(),
        line: line_number,
        column: error.valid_up_to() + 1,
    })?;
    // Concatenated files can have a byte order mark at the start of any line.
    let text = text.trim_start_matches('\u{feff}').trim_ascii_end();
    serde_json::from_str(text).map_err(|source| SnapshotError::InvalidExchange {
        path: path.name.clone(),
        line: line_number,
        source,
    })
}
