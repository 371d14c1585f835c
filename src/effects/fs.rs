//! The file system capability: its calls and replies.

use serde::{Deserialize, Serialize};

use super::{CallError, Payload};
use crate::util::text::Charset;

/// File system access. Paths are relative to the project root.
pub trait Fs {
    fn read(&self, call: &FileRead) -> Result<FileReply, CallError>;

    /// Returns the file size in bytes, or 0 if the file does not exist. An append journals it with
    /// its intent.
    fn file_size(&self, path: &str) -> Result<u64, CallError>;

    /// Returns once the write is durable. Idempotent: a replacement is atomic, and an append that
    /// already began at `offset` is completed, not truncated or duplicated.
    fn write(&self, call: &FileWrite, offset: u64) -> Result<(), CallError>;
}

/// A read of a whole file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileRead {
    /// The path as the flow gives it, normally relative to the project root.
    pub path: String,
    /// Keep the bytes unchanged, for an upload. Otherwise the content is decoded to UTF-8.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub raw: bool,
    /// The encoding of a file without a byte order mark. `None` means UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) encoding: Option<Charset>,
}

impl FileRead {
    /// The WHATWG name of the step's `encoding`, for a file without a byte order mark. `None` means
    /// UTF-8.
    pub fn encoding_name(&self) -> Option<&str> {
        self.encoding.as_ref().map(|charset| charset.encoding().name())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileReply {
    /// The redacted content, or `None` if the file does not exist.
    pub content: Option<Payload>,
    /// The names of the secrets that were masked as `{secret:NAME}`, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "masked")]
    pub masked_secrets: Vec<String>,
}

/// A replacement of a file, or an append to one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileWrite {
    /// The path as the flow gives it, normally relative to the project root.
    pub path: String,
    /// What happens to the existing content.
    pub mode: WriteMode,
    /// The bytes to write.
    pub content: Payload,
    /// If set, `content` is UTF-8 and is written in this encoding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) encoding: Option<Charset>,
}

impl FileWrite {
    /// The WHATWG name of the step's `encoding`. If set, `content` is UTF-8 and must be converted.
    pub fn encoding_name(&self) -> Option<&str> {
        self.encoding.as_ref().map(|charset| charset.encoding().name())
    }
}

/// How a write treats an existing file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WriteMode {
    /// Replaces the content.
    Replace,
    /// Appends to the content.
    Append,
    /// The content is CSV with a header. Only the rows are appended to an existing file, using its
    /// column order and delimiter.
    AppendCsv,
}
