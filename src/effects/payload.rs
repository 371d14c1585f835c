//! Content-addressed bytes, held in memory or in a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::util::value::Digest;

/// The content of a file or body. A journal stores it once, so it is serialized as its digest.
#[derive(Clone, Debug)]
pub struct Payload {
    pub(crate) digest: Digest,
    pub(crate) content: PayloadContent,
}

#[derive(Clone)]
pub enum PayloadContent {
    Memory(Bytes),
    /// Too large for memory. A temporary file is deleted when its last payload is dropped.
    File {
        path: Arc<dyn AsRef<Path> + Send + Sync>,
        size: u64,
    },
    /// Deserialized from a digest. The journal loads the content later.
    Unloaded,
}

impl std::fmt::Debug for PayloadContent {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Content")
    }
}

impl Payload {
    pub(crate) fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { digest: Digest::compute(&bytes), content: PayloadContent::Memory(bytes) }
    }

    /// Hashes a completely written file. `path` is a `PathBuf`, or a `TempPath` that the payload
    /// then owns.
    pub(crate) fn from_file(path: impl AsRef<Path> + Send + Sync + 'static) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(File::open(&path)?)?;
        let content = PayloadContent::File { path: Arc::new(path), size: hasher.count() };
        Ok(Self { digest: hasher.finalize().into(), content })
    }

    /// The length in bytes.
    pub fn size(&self) -> u64 {
        match &self.content {
            PayloadContent::Memory(bytes) => bytes.len() as u64,
            PayloadContent::File { size, .. } => *size,
            PayloadContent::Unloaded => 0,
        }
    }

    /// Loads the whole content into memory.
    pub fn bytes(&self) -> io::Result<Bytes> {
        match &self.content {
            PayloadContent::Memory(bytes) => Ok(bytes.clone()),
            PayloadContent::File { path, .. } => std::fs::read(&**path).map(Bytes::from),
            PayloadContent::Unloaded => {
                Err(io::Error::other(format!("{} is not loaded", self.digest)))
            }
        }
    }

    /// Streams the content, which may be too large for memory.
    pub fn reader(&self) -> io::Result<Box<dyn Read + Send>> {
        match &self.content {
            PayloadContent::File { path, .. } => Ok(Box::new(File::open(&**path)?)),
            _ => Ok(Box::new(self.bytes()?.reader())),
        }
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.digest.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Digest::deserialize(deserializer)
            .map(|digest| Self { digest, content: PayloadContent::Unloaded })
    }
}
