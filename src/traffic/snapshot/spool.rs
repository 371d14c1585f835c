//! Encrypted temporary storage for unmasked exchanges.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::rand::SystemRandom;

use super::{Exchange, SnapshotError};
use crate::util::environment::Environment;

/// On-disk storage for exchanges, indexed by position and readable only by this process.
///
/// Responses are compared before masking, but unmasked data must not reach the disk in plaintext.
/// The file is therefore unnamed, and encrypted with a key that exists only in memory. Any thread
/// may write and read, in any order.
pub struct Spool {
    file: File,
    /// The directory of `file`, for error messages.
    directory: PathBuf,
    key: LessSafeKey,
    index: RwLock<SpoolIndex>,
}

#[derive(Default)]
struct SpoolIndex {
    /// The offset and length at each position.
    entries: Vec<Option<(u64, usize)>>,
    end_offset: u64,
}

impl Spool {
    pub fn new(environment: &Environment) -> Result<Self, SnapshotError> {
        let directory = environment.temp_directory();
        match generate_key().and_then(|key| Ok((key, tempfile::tempfile_in(&directory)?))) {
            Ok((key, file)) => Ok(Self { file, directory, key, index: RwLock::default() }),
            Err(source) => Err(SnapshotError::Spool { directory, source }),
        }
    }

    /// Returns the highest occupied position plus one.
    pub fn len(&self) -> usize {
        self.index.read().unwrap_or_else(PoisonError::into_inner).entries.len()
    }

    pub fn put(&self, position: usize, exchange: &Exchange) -> Result<(), SnapshotError> {
        let write_exchange = || {
            let mut json = Vec::with_capacity(exchange.response.body.bytes().len() + 1024);
            serde_json::to_writer(&mut json, exchange)?;
            self.put_bytes(position, json)
        };
        write_exchange().map_err(|source| self.to_error(source))
    }

    /// Returns `None` if `position` is unoccupied.
    pub fn get(&self, position: usize) -> Result<Option<Exchange>, SnapshotError> {
        let read_exchange = || {
            let Some(json) = self.get_bytes(position)? else { return Ok(None) };
            Ok(Some(serde_json::from_str(str::from_utf8(&json).map_err(io::Error::other)?)?))
        };
        read_exchange().map_err(|source| self.to_error(source))
    }

    /// Like [`Spool::get`], but fails if `position` is unoccupied.
    pub fn get_required(&self, position: usize) -> Result<Exchange, SnapshotError> {
        self.get(position)?.ok_or_else(|| self.to_error(io::ErrorKind::NotFound.into()))
    }

    fn to_error(&self, source: io::Error) -> SnapshotError {
        SnapshotError::Spool { directory: self.directory.clone(), source }
    }

    pub(super) fn put_bytes(&self, position: usize, mut bytes: Vec<u8>) -> io::Result<()> {
        let length = bytes.len() + AES_256_GCM.tag_len();
        let offset = {
            let mut index = self.index.write().unwrap_or_else(PoisonError::into_inner);
            if index.entries.len() <= position {
                index.entries.resize(position + 1, None);
            }
            let offset = index.end_offset;
            index.entries[position] = Some((offset, length));
            index.end_offset += length as u64;
            offset
        };
        (self.key.seal_in_place_append_tag(derive_nonce(offset), Aad::empty(), &mut bytes))
            .map_err(to_encryption_error)?;
        self.file.write_all_at(&bytes, offset)
    }

    pub(super) fn get_bytes(&self, position: usize) -> io::Result<Option<Vec<u8>>> {
        let index = self.index.read().unwrap_or_else(PoisonError::into_inner);
        let Some(&Some((offset, length))) = index.entries.get(position) else { return Ok(None) };
        drop(index);
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset)?;
        let plaintext = self.key.open_in_place(derive_nonce(offset), Aad::empty(), &mut bytes);
        let length = plaintext.map_err(to_encryption_error)?.len();
        bytes.truncate(length);
        Ok(Some(bytes))
    }
}

fn generate_key() -> io::Result<LessSafeKey> {
    let secret =
        ring::rand::generate::<[u8; 32]>(&SystemRandom::new()).map_err(to_encryption_error)?;
    UnboundKey::new(&AES_256_GCM, &secret.expose())
        .map(LessSafeKey::new)
        .map_err(to_encryption_error)
}

/// Each offset is written only once, so nonces are unique.
fn derive_nonce(offset: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..8].copy_from_slice(&offset.to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}

fn to_encryption_error(_: ring::error::Unspecified) -> io::Error {
    io::Error::other("the encryption of a temporary file failed")
}
