//! Writes a portable journal file and its artifacts.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::{fs, str};

use foldhash::HashSet;
use serde_json::value::RawValue;

use super::{
    BLOBS_CLOSE, BLOBS_OPEN, Blob, EVENTS_CLOSE, EVENTS_OPEN, MAX_FILE_MIB, MAX_LINE_MIB,
    RUN_PREFIX, RunLine, format_digest_line,
};
use crate::effects::{Call, JournalPayload, Payload, Reply};
use crate::journal::{
    ArtifactDirectory, Event, FORMAT_VERSION, Journal, JournalError, MAX_INLINE_BLOB_BYTES,
    RunStarted,
};
use crate::util::files::{to_absolute_path, to_relative_path, write_atomically};
use crate::util::limits::MIB;
use crate::util::value::Digest;

/// Writes `journal` to `file` atomically. `flow_file` is the path of its flow.
pub fn write(journal: &Journal, file: &Path, flow_file: &Path) -> Result<(), JournalError> {
    let file = to_absolute_path(file);
    // If `file` is a symlink, the flow path is relative to the link target.
    let real_path = file.canonicalize().unwrap_or_else(|_| file.clone());
    let flow =
        to_relative_path(&to_absolute_path(flow_file), real_path.parent().unwrap_or(&real_path));
    let start = RunStarted { flow, local_options: None, ..journal.start.clone() };
    let artifacts = ArtifactDirectory::for_journal(&file);
    let mut written = HashSet::default();
    write_atomically(&file, 0o666, |out| {
        // Fail early instead of writing for minutes when the size limit is certain to be exceeded.
        check_size(journal.blobs.min_size_bytes())?;
        let writer = HashingWriter { out, hasher: blake3::Hasher::new(), line_start: 0 };
        let mut writer = BufWriter::with_capacity(1 << 16, writer);
        write_events(journal, &start, &mut writer)?;
        let mut blobs =
            BlobWriter { journal, out: &mut writer, artifacts: &artifacts, written: &mut written };
        blobs.write_all(&start)?;
        let mut writer = writer.into_inner().map_err(|error| error.into_error())?;
        let digest_line = format_digest_line(&writer.hasher);
        writeln!(writer, "{digest_line}")
    })
    .and_then(|()| remove_unused_artifacts(&artifacts, &written))
    .map_err(|error| JournalError::Write { path: file.clone(), source: error.into() })
}

fn write_events(journal: &Journal, start: &RunStarted, out: &mut impl Write) -> io::Result<()> {
    let mut timings_ms = Vec::new();
    journal.visit_events(start, &mut |_, elapsed_ms| {
        timings_ms.push(elapsed_ms);
        io::Result::Ok(())
    })?;
    let (id, started_unix_ms) = (journal.run.id.clone(), journal.run.started_unix_ms);
    write!(out, "{{\"format\": {FORMAT_VERSION},\n{RUN_PREFIX}")?;
    serde_json::to_writer(&mut *out, &RunLine { id, started_unix_ms, timings_ms })?;
    write!(out, ",\n{EVENTS_OPEN}")?;
    let mut separator = "\n";
    journal.visit_events(start, &mut |event, _| {
        out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
        serde_json::to_writer(&mut *out, &event).map_err(io::Error::from)
    })?;
    writeln!(out, "\n{EVENTS_CLOSE}")
}

/// Writes blobs in order of first reference, so that a changed blob stays on the same line.
struct BlobWriter<'a> {
    journal: &'a Journal,
    out: &'a mut dyn Write,
    artifacts: &'a ArtifactDirectory,
    written: &'a mut HashSet<[u8; 16]>,
}

impl BlobWriter<'_> {
    fn write_all(&mut self, start: &RunStarted) -> io::Result<()> {
        self.out.write_all(BLOBS_OPEN.as_bytes())?;
        let journal = self.journal;
        journal.visit_events(start, &mut |event, _| match event {
            Event::RunStarted(start) => {
                start
                    .sources
                    .iter()
                    .try_for_each(|source| self.write_required_blob(&source.digest))?;
                self.write_required_blob(&start.inputs_digest)
            }
            Event::EffectStarted(intent) => {
                self.write_call_or_reply::<Call>(&intent.request_digest)
            }
            Event::EffectRecorded(effect) => {
                self.write_call_or_reply::<Call>(&effect.request_digest)?;
                self.write_call_or_reply::<Reply>(&effect.result_digest)
            }
            Event::StepSucceeded(step) => self.write_output_blob(&step.output_digest),
            Event::RunFinished(end) => {
                end.output_digest.iter().try_for_each(|output| self.write_output_blob(output))
            }
            _ => Ok(()),
        })?;
        writeln!(self.out, "\n{BLOBS_CLOSE}")
    }

    fn write_call_or_reply<T: JournalPayload>(&mut self, digest: &Digest) -> io::Result<()> {
        if self.written.contains(&digest.to_prefix_bytes()) {
            return Ok(());
        }
        let payload = self.journal.load_payload(digest).map_err(io::Error::other)?;
        self.write_blob(&payload)?;
        let mut decoded: T = serde_json::from_slice(&payload.bytes()?)?;
        decoded
            .payloads_mut()
            .into_iter()
            .try_for_each(|payload| self.write_required_blob(&payload.digest))
    }

    fn write_required_blob(&mut self, digest: &Digest) -> io::Result<()> {
        match self.written.contains(&digest.to_prefix_bytes()) {
            true => Ok(()),
            false => self.write_blob(&self.journal.load_payload(digest).map_err(io::Error::other)?),
        }
    }

    /// Writes the output's blob if there is one. An output that is derived from a reply has none.
    fn write_output_blob(&mut self, digest: &Digest) -> io::Result<()> {
        if self.written.contains(&digest.to_prefix_bytes()) {
            return Ok(());
        }
        let stored = self.journal.blobs.get(digest).map_err(io::Error::other)?;
        stored.map_or(Ok(()), |payload| self.write_blob(&payload))
    }

    fn write_blob(&mut self, payload: &Payload) -> io::Result<()> {
        let separator = if self.written.is_empty() { "" } else { "," };
        self.written.insert(payload.digest.to_prefix_bytes());
        write!(self.out, "{separator}\n\"{}\": ", payload.digest)?;
        let size = payload.size();
        if size > MAX_INLINE_BLOB_BYTES {
            self.artifacts.save(payload, 0o666)?;
            // Prevent Git from converting an artifact's line endings on checkout.
            fs::write(self.artifacts.0.join(GIT_ATTRIBUTES), "* -text\n")?;
            return Ok(serde_json::to_writer(&mut *self.out, &Blob::Artifact { size })?);
        }
        Ok(serde_json::to_writer(&mut *self.out, &encode_blob(&payload.bytes()?))?)
    }
}

const GIT_ATTRIBUTES: &str = ".gitattributes";

fn encode_blob(bytes: &[u8]) -> Blob<'_> {
    let Ok(text) = str::from_utf8(bytes) else {
        return Blob::Base64(data_encoding::BASE64.encode(bytes));
    };
    let is_single_line = memchr::memchr2(b'\n', b'\r', bytes).is_none();
    match is_single_line.then(|| serde_json::from_str::<&RawValue>(text)) {
        Some(Ok(json)) if json.get().len() == text.len() => Blob::Json(json),
        _ => Blob::Text(text.into()),
    }
}

/// Removes the artifacts that only the replaced journal file referenced.
fn remove_unused_artifacts(
    artifacts: &ArtifactDirectory,
    used: &HashSet<[u8; 16]>,
) -> io::Result<()> {
    let Ok(entries) = fs::read_dir(&artifacts.0) else { return Ok(()) };
    let mut remaining_count = 0;
    for entry in entries {
        let name = entry?.file_name();
        match format!("blake3:{}", name.display()).parse::<Digest>() {
            Ok(digest) if !used.contains(&digest.to_prefix_bytes()) => {
                fs::remove_file(artifacts.path(&digest))?
            }
            _ => remaining_count += usize::from(name != GIT_ATTRIBUTES),
        }
    }
    if remaining_count == 0 { fs::remove_dir_all(&artifacts.0) } else { Ok(()) }
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes > MAX_FILE_MIB * MIB {
        Err(build_limit_error("the journal is", MAX_FILE_MIB))
    } else {
        Ok(())
    }
}

fn build_limit_error(subject: &str, limit_mib: u64) -> io::Error {
    io::Error::other(format!("{subject} over the limit of {limit_mib} MiB"))
}

/// Hashes the written bytes and rejects output that exceeds the reader's size limits.
struct HashingWriter<'a> {
    out: &'a mut dyn Write,
    hasher: blake3::Hasher,
    line_start: u64,
}

impl Write for HashingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let start = self.hasher.count();
        let line_end = start + memchr::memchr(b'\n', bytes).unwrap_or(bytes.len()) as u64;
        check_size(start + bytes.len() as u64)?;
        if line_end - self.line_start + 1 >= MAX_LINE_MIB * MIB {
            return Err(build_limit_error("the journal has a line", MAX_LINE_MIB));
        }
        let written = &bytes[..self.out.write(bytes)?];
        self.hasher.update(written);
        if let Some(end) = memchr::memrchr(b'\n', written) {
            self.line_start = start + end as u64 + 1;
        }
        Ok(written.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
