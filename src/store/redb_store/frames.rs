//! The encoding of a database row: a checksum, then a sequence of event and blob frames. With one
//! row per event, storing would cost more than the recorded call.

use crate::journal::Event;
use crate::util::value::Digest;

const CHECKSUM_BYTES: usize = 32;
const EVENT_TAG: u8 = b'e';
const BLOB_TAG: u8 = b'b';
const ARTIFACT_TAG: u8 = b'a';

pub struct Row(Vec<u8>);

pub enum Frame<'a> {
    Event {
        elapsed_ms: u64,
        json: &'a [u8],
    },
    /// `offset` is the start of the blob's bytes within the row.
    Blob {
        digest: Digest,
        offset: usize,
        length: usize,
    },
    Artifact(Digest),
}

impl Default for Row {
    fn default() -> Self {
        Self(vec![0; CHECKSUM_BYTES])
    }
}

impl Row {
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn push_event(&mut self, event: &Event, elapsed_ms: u64) {
        self.push_frame(EVENT_TAG, |row| {
            row.extend(elapsed_ms.to_le_bytes());
            serde_json::to_writer(row, event).expect("serializing an event cannot fail");
        });
    }

    pub fn push_blob(&mut self, digest: &Digest, bytes: &[u8]) {
        self.push_frame(BLOB_TAG, |row| {
            row.extend(digest.0);
            row.extend_from_slice(bytes);
        });
    }

    pub fn push_artifact(&mut self, digest: &Digest) {
        self.push_frame(ARTIFACT_TAG, |row| row.extend(digest.0));
    }

    fn push_frame(&mut self, tag: u8, write_content: impl FnOnce(&mut Vec<u8>)) {
        self.0.extend([tag, 0, 0, 0, 0]);
        let start = self.0.len();
        write_content(&mut self.0);
        let length = (self.0.len() - start) as u32;
        self.0[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        let checksum = Digest::compute(&self.0[CHECKSUM_BYTES..]);
        self.0[..CHECKSUM_BYTES].copy_from_slice(&checksum.0);
        self.0
    }
}

/// Returns the frames of `row`, or `None` if it is corrupt.
pub fn parse_row(row: &[u8]) -> Option<Vec<Frame<'_>>> {
    let (checksum, mut rest) = row.split_first_chunk::<CHECKSUM_BYTES>()?;
    if Digest::compute(rest).0 != *checksum {
        return None;
    }
    let mut frames = Vec::new();
    while let Some((&[tag, length @ ..], after)) = rest.split_first_chunk::<5>() {
        let (content, after) = after.split_at_checked(u32::from_le_bytes(length) as usize)?;
        rest = after;
        frames.push(match tag {
            EVENT_TAG => {
                let (elapsed_ms, json) = content.split_first_chunk()?;
                Frame::Event { elapsed_ms: u64::from_le_bytes(*elapsed_ms), json }
            }
            BLOB_TAG => {
                let (digest, bytes) = content.split_first_chunk()?;
                let offset = row.len() - rest.len() - bytes.len();
                Frame::Blob { digest: Digest(*digest), offset, length: bytes.len() }
            }
            ARTIFACT_TAG => Frame::Artifact(Digest(content.try_into().ok()?)),
            _ => return None,
        });
    }
    Some(frames)
}
