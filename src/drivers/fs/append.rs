//! Appends to a file in its existing encoding and format, and completes interrupted appends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use encoding_rs::Encoding;

use super::error::FileError;
use crate::effects::{FileWrite, WriteMode};
use crate::formats::csv;
use crate::util::text::{self, Charset, ChunkDecoder};

/// The read chunk size, which is also the length of the prefix that is searched for a CSV header.
const CHUNK_BYTES: u64 = 1 << 17;

/// Returns the bytes that remain to be appended to `file`. `resume_offset` is the file's length at
/// the time when an earlier attempt at this append may have started.
pub fn compute_remaining_bytes(
    file: &File,
    call: &FileWrite,
    resume_offset: Option<u64>,
) -> Result<Vec<u8>, FileError> {
    let length = file.metadata()?.len();
    if let Some(offset) = resume_offset.filter(|offset| *offset < length) {
        let expected = encode_append(file, offset, call)?;
        let appended = read_range(file, offset, length)?;
        if let Some(rest) = expected.strip_prefix(&appended[..]) {
            return Ok(rest.to_vec());
        }
        // Another process has also appended. Accept `expected` only at the start of a line.
        let line_feed = encode_text("\n", &read_charset(file, offset, call)?)?;
        let mut occurrences = memchr::memmem::find_iter(&appended, &expected);
        if occurrences.any(|index| index == 0 || appended[..index].ends_with(&line_feed)) {
            return Ok(Vec::new());
        }
    }
    encode_append(file, length, call)
}

/// Encodes the content of `call` for appending at offset `length`. Ignores bytes after `length`.
fn encode_append(file: &File, length: u64, call: &FileWrite) -> Result<Vec<u8>, FileError> {
    let content = call.content.bytes()?;
    if content.is_empty() {
        return Ok(Vec::new());
    } else if length == 0 {
        return encode_new_file(call);
    }
    let head = read_range(file, 0, length.min(CHUNK_BYTES))?;
    let charset = Charset::for_file(&head, call.encoding.as_ref());
    text::check_not_binary(&charset.encoding().decode(&head).0)
        .map_err(|error| FileError::AppendToBinaryFile { reason: error.to_string() })?;
    let head = ChunkDecoder::new(charset.encoding()).decode(&head, length <= CHUNK_BYTES)?;
    if call.mode != WriteMode::AppendCsv {
        return encode_text(decode_utf8(&content)?, &charset);
    }
    let tail = read_range(file, length.saturating_sub(2), length)?;
    let ends_with_newline = tail.ends_with(&encode_text("\n", &charset)?)
        || tail.ends_with(&encode_text("\r", &charset)?);
    let rows = csv::format_rows_for_append(&head, ends_with_newline, &content)
        .map_err(|error| FileError::CsvAppendMismatch { reason: error.to_string() })?;
    encode_text(decode_utf8(&rows)?, &charset)
}

pub fn encode_new_file(call: &FileWrite) -> Result<Vec<u8>, FileError> {
    let charset = Charset::for_file(&[], call.encoding.as_ref());
    charset.encode_file(decode_utf8(&call.content.bytes()?)?).map_err(FileError::from)
}

/// Returns the charset of the first `length` bytes of `file`.
pub fn read_charset(file: &File, length: u64, call: &FileWrite) -> Result<Charset, FileError> {
    Ok(Charset::for_file(&read_range(file, 0, length.min(3))?, call.encoding.as_ref()))
}

/// Checks that the first `length` bytes of `file` are valid in `encoding`.
pub fn validate_file(
    file: &File,
    length: u64,
    encoding: &'static Encoding,
) -> Result<(), FileError> {
    let mut decoder = ChunkDecoder::new(encoding);
    for start in (0..length).step_by(CHUNK_BYTES as usize) {
        let end = length.min(start + CHUNK_BYTES);
        decoder.decode(&read_range(file, start, end)?, end == length)?;
    }
    Ok(())
}

fn decode_utf8(content: &[u8]) -> io::Result<&str> {
    str::from_utf8(content).map_err(io::Error::other)
}

fn encode_text(text: &str, charset: &Charset) -> Result<Vec<u8>, FileError> {
    charset.encode(text).map_err(FileError::from)
}

fn read_range(file: &File, start: u64, end: u64) -> Result<Vec<u8>, FileError> {
    let mut bytes = vec![0; (end - start) as usize];
    file.read_exact_at(&mut bytes, start)?;
    Ok(bytes)
}
