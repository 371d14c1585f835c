//! Looks up payloads by digest. They stay on disk until a step needs one.

use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::JournalError;
use crate::effects::Payload;
use crate::util::environment::Environment;
use crate::util::files::write_atomically;
use crate::util::value::Digest;

/// A payload larger than this is stored in a separate artifact file.
pub const MAX_INLINE_BLOB_BYTES: u64 = 1 << 20;

pub trait BlobStore: Send + Sync {
    /// Returns `None` if the journal has no such blob. A returned payload matches `digest`.
    fn get(&self, digest: &Digest) -> Result<Option<Payload>, JournalError>;

    /// A lower bound on the bytes that the blobs occupy in a journal file.
    fn min_size_bytes(&self) -> u64 {
        0
    }
}

/// The location of each blob. Inline blobs are keyed by half of the digest, which halves the memory
/// use of a long run. The full digest is verified on read.
#[derive(Default)]
pub struct BlobIndex {
    inline: IndexMap<[u8; 16], (u64, u32), RandomState>,
    artifacts: IndexMap<Digest, Payload, RandomState>,
}

impl BlobIndex {
    pub fn add_inline(&mut self, digest: &Digest, location: u64, length: u32) {
        self.inline.insert(digest.to_prefix_bytes(), (location, length));
    }

    pub fn inline_bytes(&self) -> u64 {
        self.inline.values().map(|&(_, length)| u64::from(length)).sum()
    }

    /// Verifies the artifact immediately, so that a missing or modified one is always reported.
    pub fn add_artifact(
        &mut self,
        digest: Digest,
        directory: &ArtifactDirectory,
        environment: &Environment,
    ) -> Result<(), JournalError> {
        let path = directory.path(&digest);
        match environment.check_path(&path).and_then(Payload::from_file) {
            Ok(payload) if payload.digest == digest => {
                self.artifacts.insert(digest, payload);
                Ok(())
            }
            Ok(_) => Err(JournalError::CorruptArtifact { path }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(JournalError::MissingArtifact { path })
            }
            Err(error) => Err(JournalError::Read { path, source: error.into() }),
        }
    }

    /// Loads a blob. `read` returns the bytes of an inline blob, given its location and length.
    pub fn get(
        &self,
        digest: &Digest,
        read: impl FnOnce(u64, usize) -> io::Result<Bytes>,
    ) -> Result<Option<Payload>, JournalError> {
        let Some(&(location, length)) = self.inline.get(&digest.to_prefix_bytes()) else {
            return Ok(self.artifacts.get(digest).cloned());
        };
        match read(location, length as usize).map(Payload::new) {
            Ok(payload) if payload.digest == *digest => Ok(Some(payload)),
            Ok(_) => Err(JournalError::CorruptBlob { digest: *digest }),
            Err(error) => Err(JournalError::unreadable_blob(digest, error)),
        }
    }
}

/// The directory of a journal's large payloads. Each file is named after its digest.
pub struct ArtifactDirectory(pub PathBuf);

impl ArtifactDirectory {
    /// Returns `NAME.artifacts`, the sibling of `NAME.journal.json` or `NAME.redb`.
    pub fn for_journal(file: &Path) -> Self {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        Self(file.with_file_name(format!("{}.artifacts", stem.trim_end_matches(".journal"))))
    }

    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.0.join(digest.to_hex())
    }

    pub fn save(&self, payload: &Payload, mode: u32) -> io::Result<()> {
        write_atomically(&self.path(&payload.digest), mode, |out| {
            io::copy(&mut payload.reader()?, out).map(drop)
        })
    }
}
