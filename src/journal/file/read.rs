//! Reads a portable journal file and verifies its digest.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::str;

use bytes::Bytes;

use super::{
    BLOBS_CLOSE, BLOBS_OPEN, Blob, EVENTS_CLOSE, EVENTS_OPEN, MAX_FILE_MIB, MAX_LINE_MIB,
    RUN_PREFIX, RunLine, format_digest_line,
};
use crate::effects::Payload;
use crate::journal::{
    ArtifactDirectory, BlobIndex, BlobStore, Event, FORMAT_VERSION, InvalidFileError, Journal,
    JournalBuilder, JournalError, RunInfo, RunStarted,
};
use crate::util::environment::Environment;
use crate::util::limits::MIB;
use crate::util::value::Digest;

const BOM: &[u8] = b"\xef\xbb\xbf";

enum ReadError {
    Io(io::Error),
    Invalid(InvalidFileError),
    Artifact(JournalError),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<InvalidFileError> for ReadError {
    fn from(error: InvalidFileError) -> Self {
        Self::Invalid(error)
    }
}

/// Reads and verifies a portable journal.
pub fn read(path: &Path, environment: &Environment) -> Result<Journal, JournalError> {
    read_and_verify(path, environment).map_err(|read_error| match read_error {
        ReadError::Io(error) => JournalError::Read { path: path.into(), source: error.into() },
        ReadError::Invalid(reason) => JournalError::InvalidFile { path: path.into(), reason },
        ReadError::Artifact(error) => error,
    })
}

/// Reads only the first event, which identifies the flow. Does not verify the digest.
pub fn read_start(path: &Path) -> Option<RunStarted> {
    let file = File::open(path).ok()?;
    let mut lines = HashingLineReader::new(&file);
    for _format_and_run in 0..2 {
        lines.read_line().ok()?;
    }
    lines.expect_line(EVENTS_OPEN).ok()?;
    match Event::parse(strip_trailing_comma(lines.read_line().ok()?)) {
        Ok(Event::RunStarted(start)) => Some(start),
        _ => None,
    }
}

/// Whether the file starts with a journal header of any format version. It may be truncated.
pub fn is_journal(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| read_format_version(&file).is_ok_and(|format| format.is_some()))
}

fn read_format_version(file: &File) -> io::Result<Option<u64>> {
    let mut head = [0; 64];
    let length = file.read_at(&mut head, 0)?;
    let mut head = head[..length].strip_prefix(BOM).unwrap_or(&head[..length]).to_vec();
    head.retain(|byte| !byte.is_ascii_whitespace());
    let number =
        head.strip_prefix(br#"{"format":"#).and_then(|rest| rest.split(|b| *b == b',').next());
    Ok(number.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok()))
}

fn read_and_verify(path: &Path, environment: &Environment) -> Result<Journal, ReadError> {
    let path = &environment.check_path(path)?;
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(InvalidFileError::NotAFile.into());
    }
    if metadata.len() > MAX_FILE_MIB * MIB {
        return Err(InvalidFileError::TooLarge.into());
    }
    let file = File::open(path)?;
    let format = match read_format_version(&file)? {
        Some(format @ 1..=FORMAT_VERSION) => format,
        Some(newer) if newer > FORMAT_VERSION => {
            return Err(InvalidFileError::NewerFormat { format: newer }.into());
        }
        _ => return Err(InvalidFileError::NotAJournal.into()),
    };
    let mut lines = HashingLineReader::new(&file);
    lines.read_line()?;
    let run =
        lines.read_line()?.strip_prefix(RUN_PREFIX.as_bytes()).ok_or(InvalidFileError::Corrupt)?;
    let run: RunLine =
        serde_json::from_slice(strip_trailing_comma(run)).or(Err(InvalidFileError::Corrupt))?;
    let builder = read_events(&mut lines, run.timings_ms)?;
    let (mut index, artifacts) = read_blobs(&mut lines)?;
    lines.verify_digest_line()?;
    let artifact_directory = ArtifactDirectory::for_journal(path);
    for digest in artifacts {
        index
            .add_artifact(digest, &artifact_directory, environment)
            .map_err(ReadError::Artifact)?;
    }
    let info = RunInfo { id: run.id, started_unix_ms: run.started_unix_ms };
    let journal = builder.finish(info, Box::new(FileBlobs { file, index }));
    Ok(Journal { format, ..journal.or(Err(InvalidFileError::Corrupt))? })
}

fn read_events(
    lines: &mut HashingLineReader,
    timings_ms: Vec<u64>,
) -> Result<JournalBuilder, ReadError> {
    lines.expect_line(EVENTS_OPEN)?;
    let mut builder = JournalBuilder::default();
    for elapsed_ms in timings_ms {
        let event = Event::parse(strip_trailing_comma(lines.read_line()?))
            .or(Err(InvalidFileError::Corrupt))?;
        builder.push(event, elapsed_ms).or(Err(InvalidFileError::Corrupt))?;
    }
    lines.expect_line(EVENTS_CLOSE)?;
    Ok(builder)
}

/// Returns the index of the inline blobs and the digests of the artifacts.
fn read_blobs(lines: &mut HashingLineReader) -> Result<(BlobIndex, Vec<Digest>), ReadError> {
    const KEY_LENGTH: usize = r#""blake3:": "#.len() + 64;
    lines.expect_line(BLOBS_OPEN)?;
    let (mut index, mut artifacts) = (BlobIndex::default(), Vec::new());
    loop {
        let offset = lines.offset;
        let line = lines.read_line()?;
        if line == BLOBS_CLOSE.as_bytes() {
            return Ok((index, artifacts));
        }
        let (key, blob) = strip_trailing_comma(line)
            .split_at_checked(KEY_LENGTH)
            .ok_or(InvalidFileError::Corrupt)?;
        let digest = str::from_utf8(&key[1..KEY_LENGTH - 3]).ok().and_then(|key| key.parse().ok());
        let digest = digest.ok_or(InvalidFileError::Corrupt)?;
        match blob.starts_with(br#"{"artifact""#) {
            true => artifacts.push(digest),
            false => index.add_inline(&digest, offset + KEY_LENGTH as u64, blob.len() as u32),
        }
    }
}

fn strip_trailing_comma(line: &[u8]) -> &[u8] {
    line.strip_suffix(b",").unwrap_or(line)
}

/// Reads lines without their terminators, and hashes them as if each ended in LF.
struct HashingLineReader<'a> {
    reader: BufReader<&'a File>,
    /// Lines read but not yet hashed. Hashing is several times faster on large chunks.
    unhashed: Vec<u8>,
    hasher: blake3::Hasher,
    offset: u64,
}

impl<'a> HashingLineReader<'a> {
    const CHUNK_BYTES: usize = 1 << 16;

    fn new(file: &'a File) -> Self {
        let reader = BufReader::with_capacity(Self::CHUNK_BYTES, file);
        Self { reader, unhashed: Vec::new(), hasher: blake3::Hasher::new(), offset: 0 }
    }

    fn read_line(&mut self) -> Result<&[u8], ReadError> {
        if let chunk_count @ 1.. = self.unhashed.len() / Self::CHUNK_BYTES {
            let length = chunk_count * Self::CHUNK_BYTES;
            self.hasher.update(self.unhashed.drain(..length).as_slice());
        }
        let start = self.unhashed.len();
        let length =
            (&mut self.reader).take(MAX_LINE_MIB * MIB).read_until(b'\n', &mut self.unhashed)?;
        if length as u64 == MAX_LINE_MIB * MIB {
            return Err(InvalidFileError::LineTooLong.into());
        }
        if !self.unhashed[start..].ends_with(b"\n") {
            return Err(InvalidFileError::Truncated.into());
        }
        if self.offset == 0 && self.unhashed.starts_with(BOM) {
            self.unhashed.drain(..BOM.len());
        }
        if self.unhashed[start..].ends_with(b"\r\n") {
            self.unhashed.remove(self.unhashed.len() - 2);
        }
        self.offset += length as u64;
        Ok(&self.unhashed[start..self.unhashed.len() - 1])
    }

    fn expect_line(&mut self, line: &str) -> Result<(), ReadError> {
        if self.read_line()? == line.as_bytes() {
            Ok(())
        } else {
            Err(InvalidFileError::Corrupt.into())
        }
    }

    fn verify_digest_line(mut self) -> Result<(), ReadError> {
        let expected = format_digest_line(self.hasher.update(&self.unhashed));
        let mut rest = Vec::new();
        self.reader.take(MIB).read_to_end(&mut rest)?;
        match rest.trim_ascii_end() {
            actual if actual == expected.as_bytes() => Ok(()),
            actual if expected.as_bytes().starts_with(actual) => {
                Err(InvalidFileError::Truncated.into())
            }
            _ => Err(InvalidFileError::Corrupt.into()),
        }
    }
}

struct FileBlobs {
    file: File,
    index: BlobIndex,
}

impl BlobStore for FileBlobs {
    fn get(&self, digest: &Digest) -> Result<Option<Payload>, JournalError> {
        self.index.get(digest, |offset, length| {
            let mut line = vec![0; length];
            self.file.read_exact_at(&mut line, offset)?;
            let line = Bytes::from(line);
            Ok(match serde_json::from_slice(&line)? {
                Blob::Json(json) => line.slice_ref(json.get().as_bytes()),
                Blob::Text(text) => text.into_owned().into(),
                Blob::Base64(text) => {
                    data_encoding::BASE64.decode(text.as_bytes()).map_err(io::Error::other)?.into()
                }
                Blob::Artifact { .. } => return Err(io::ErrorKind::InvalidData.into()),
            })
        })
    }
}
