//! The file system driver, restricted to the project and the allowed directories.

mod append;
mod error;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bytes::Bytes;
use encoding_rs::Encoding;
use error::FileError;

use crate::drivers::error::{ResourceError, add_context};
use crate::drivers::secrets::{MaskedNames, Vault};
use crate::effects::{CallError, FileRead, FileReply, FileWrite, Fs, Payload, WriteMode};
use crate::formats::http::{self, MediaKind};
use crate::util::limits::{Limits, MIB};
use crate::util::{files, path_sandbox, text};

pub struct FsDriver {
    root: PathBuf,
    allowed_directories: Vec<PathBuf>,
    limits: Limits,
    vault: Rc<Vault>,
    /// The resolved paths of files that the flow has read with a secret masked.
    redacted_paths: RefCell<HashSet<PathBuf>>,
    /// The lengths returned for appends that have not started, and so need no resumption.
    pending_append_offsets: RefCell<HashMap<PathBuf, u64>>,
    /// Files whose entire content an append has validated in the given encoding.
    validated_encodings: RefCell<HashSet<(PathBuf, &'static Encoding)>>,
}

impl Fs for FsDriver {
    fn read(&self, call: &FileRead) -> Result<FileReply, CallError> {
        let to_call_error = |error| self.create_error("read", &call.path, error);
        let path = self.resolve_path(&call.path).map_err(to_call_error)?;
        let Some(bytes) = self.read_file(&path).map_err(to_call_error)? else {
            return Ok(FileReply { content: None, masked_secrets: Vec::new() });
        };
        let mut masked = MaskedNames::default();
        if call.raw {
            if let Some(secret) = self.find_secret(&bytes) {
                return Err(self.create_error(
                    "send",
                    &call.path,
                    FileError::SecretInUpload { secret },
                ));
            }
            return Ok(FileReply {
                content: Some(Payload::new(bytes)),
                masked_secrets: Vec::new(),
            });
        }
        let redact =
            |bytes: Bytes, masked: &mut MaskedNames| match self.vault.redact_file(&bytes, masked) {
                Cow::Borrowed(_) => bytes,
                Cow::Owned(redacted) => redacted.into(),
            };
        // A wrong `encoding` would make a secret unrecognizable, so redact the undecoded bytes too.
        let bytes = if call.encoding.is_some() { redact(bytes, &mut masked) } else { bytes };
        let text = text::decode_as(&bytes, call.encoding.as_ref())
            .map_err(|error| to_call_error(error.into()))?;
        let content = redact(text::share_bytes(&bytes, text), &mut masked);
        if !masked.names().is_empty() {
            self.redacted_paths.borrow_mut().insert(path);
        }
        Ok(FileReply { content: Some(Payload::new(content)), masked_secrets: masked.names() })
    }

    fn file_size(&self, flow_path: &str) -> Result<u64, CallError> {
        let to_call_error = |error| self.create_error("write", flow_path, error);
        let path = self.resolve_path(flow_path).map_err(to_call_error)?;
        let length = get_regular_file_length(&path).map_err(to_call_error)?.unwrap_or(0);
        self.pending_append_offsets.borrow_mut().insert(path, length);
        Ok(length)
    }

    fn write(&self, call: &FileWrite, offset: u64) -> Result<(), CallError> {
        let to_call_error = |error| self.create_error("write", &call.path, error);
        let path = self.resolve_path(&call.path).map_err(to_call_error)?;
        let relative_path = path.strip_prefix(&self.root).unwrap_or(&path);
        if relative_path.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            return Err(to_call_error(FileError::PathInGitDirectory));
        }
        let prepare = || {
            let length = get_regular_file_length(&path)?;
            if relative_path.parent().is_some_and(|directory| directory.starts_with("out")) {
                files::create_ignored_directory(&self.root.join("out"))?;
            }
            Ok(length.is_some())
        };
        let exists = prepare().map_err(to_call_error)?;
        match call.mode {
            WriteMode::Replace => self.replace_file(&path, call),
            WriteMode::Append | WriteMode::AppendCsv => {
                let is_first_attempt =
                    self.pending_append_offsets.borrow_mut().remove(&path) == Some(offset);
                self.append_to_file(&path, call, (!is_first_attempt).then_some(offset), exists)
            }
        }
    }
}

impl FsDriver {
    /// `allowed_directories` are accessible in addition to the project. All paths are absolute.
    pub fn new(
        project_root: PathBuf,
        allowed_directories: Vec<PathBuf>,
        limits: Limits,
        vault: Rc<Vault>,
    ) -> Self {
        let canonicalize_path = |directory: PathBuf| directory.canonicalize().unwrap_or(directory);
        Self {
            root: canonicalize_path(project_root),
            allowed_directories: allowed_directories.into_iter().map(canonicalize_path).collect(),
            limits,
            vault,
            redacted_paths: RefCell::default(),
            pending_append_offsets: RefCell::default(),
            validated_encodings: RefCell::default(),
        }
    }

    /// Redacts `error`, which may quote the file's header.
    fn create_error(&self, verb: &str, path: &str, error: FileError) -> CallError {
        let prefix = format!("cannot {verb} `{path}`");
        let cause = add_context(error, &prefix, [("path", path.to_owned())]);
        CallError::not_sent(self.vault.redact_error(cause))
    }

    /// Resolves `flow_path` to a canonical path, and checks that a flow may access it.
    fn resolve_path(&self, flow_path: &str) -> Result<PathBuf, FileError> {
        if flow_path.is_empty() || flow_path.ends_with('/') {
            return Err(FileError::PathWithoutFileName);
        }
        let path = path_sandbox::resolve_path(&self.root, Path::new(flow_path))?;
        if !self
            .allowed_directories
            .iter()
            .chain([&self.root])
            .any(|directory| path.starts_with(directory))
        {
            return Err(FileError::PathNotAllowed);
        }
        Ok(path)
    }

    /// Returns `None` if the file does not exist.
    fn read_file(&self, path: &Path) -> Result<Option<Bytes>, FileError> {
        let Some(length) = get_regular_file_length(path)? else {
            return Ok(None);
        };
        let max_bytes = self.limits.file_mib.saturating_mul(MIB);
        let mut bytes = Vec::new();
        if length <= max_bytes {
            bytes.reserve_exact(length as usize);
            let file = open_no_follow(path, OpenOptions::new().read(true))?;
            file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
        }
        if length.max(bytes.len() as u64) > max_bytes {
            let (setting, limit) = ("file_mib", self.limits.file_mib);
            return Err(FileError::Resource(ResourceError::LimitExceeded {
                subject: "its size",
                setting,
                limit,
            }));
        }
        Ok(Some(bytes.into()))
    }

    /// Returns the name of a secret in `bytes`, if they are text.
    fn find_secret(&self, bytes: &[u8]) -> Option<String> {
        let mut masked = MaskedNames::default();
        if MediaKind::detect(None, bytes).is_text() {
            self.vault
                .redact_file(http::decode_text(bytes, Some("text/plain")).as_bytes(), &mut masked);
        }
        masked.names().into_iter().next()
    }

    fn replace_file(&self, path: &Path, call: &FileWrite) -> Result<(), CallError> {
        if self.redacted_paths.borrow().contains(path) {
            return Err(self.create_error("overwrite", &call.path, FileError::OverwritesSecret));
        }
        let to_call_error = |error| self.create_error("write", &call.path, error);
        let encoded = call.encoding.is_some().then(|| append::encode_new_file(call));
        let encoded = encoded.transpose().map_err(to_call_error)?.map(Payload::new);
        self.validated_encodings.borrow_mut().retain(|(validated, _)| validated != path);
        let mut is_content_written = false;
        let result = files::write_atomically(path, 0o666, |writer| {
            io::copy(&mut encoded.as_ref().unwrap_or(&call.content).reader()?, writer)?;
            writer.flush()?;
            is_content_written = true;
            Ok(())
        });
        result.map_err(|error| CallError {
            may_have_taken_effect: is_content_written,
            ..to_call_error(error.into())
        })
    }

    fn append_to_file(
        &self,
        path: &Path,
        call: &FileWrite,
        resume_offset: Option<u64>,
        exists: bool,
    ) -> Result<(), CallError> {
        let to_call_error = |error| self.create_error("append to", &call.path, error);
        let directory = path.parent().unwrap_or(path);
        let prepare = || {
            if !exists {
                // Content that cannot be encoded must not leave an empty file.
                append::encode_new_file(call)?;
                fs::create_dir_all(directory)?;
            }
            let file =
                open_no_follow(path, OpenOptions::new().read(true).append(true).create(true))?;
            let is_validated =
                |encoding| self.validated_encodings.borrow().contains(&(path.to_owned(), encoding));
            // ASCII is identical in UTF-8 and legacy encodings, so only non-ASCII content can mix
            // encodings.
            if !call.content.bytes()?.is_ascii() {
                let length = file.metadata()?.len().min(resume_offset.unwrap_or(u64::MAX));
                let encoding = append::read_charset(&file, length, call)?.encoding();
                if !is_validated(encoding) {
                    append::validate_file(&file, length, encoding)?;
                    self.validated_encodings.borrow_mut().insert((path.to_owned(), encoding));
                }
            }
            let remaining = append::compute_remaining_bytes(&file, call, resume_offset)?;
            Ok((file.metadata()?.len(), file, remaining))
        };
        let (length, mut file, remaining) = prepare().map_err(to_call_error)?;
        if let Err(error) = file.write_all(&remaining) {
            // Roll back, so that a full disk does not leave a partial row.
            let is_rolled_back = file.set_len(length).is_ok();
            return Err(CallError {
                may_have_taken_effect: !is_rolled_back,
                ..to_call_error(error.into())
            });
        }
        let is_new = !exists || resume_offset == Some(0);
        let sync_result = file.sync_data().and_then(|()| match is_new {
            true => File::open(directory)?.sync_all(),
            false => Ok(()),
        });
        sync_result.map_err(|error| CallError {
            may_have_taken_effect: true,
            ..to_call_error(error.into())
        })
    }
}

/// Returns `None` if `path` does not exist. Rejects a pipe or device without opening it, since that
/// could block forever.
fn get_regular_file_length(path: &Path) -> Result<Option<u64>, FileError> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(Some(metadata.len())),
        Ok(metadata) if metadata.is_dir() => Err(FileError::PathIsDirectory),
        Ok(_) => Err(FileError::NotRegularFile),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Neither follows a symlink nor blocks, in case the file was replaced after it was checked.
fn open_no_follow(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}
