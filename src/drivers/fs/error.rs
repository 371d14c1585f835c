//! Errors of file calls.

use std::io;

use serde::Serialize;

use crate::drivers::error::ResourceError;
use crate::effects::{CodedError, ErrorKind};
use crate::util::text::{DecodeError, EncodeError};

#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub enum FileError {
    #[error("the path has no file name")]
    PathWithoutFileName,
    #[error("it leads outside the project")]
    PathNotAllowed,
    #[error("it is inside a `.git` directory")]
    PathInGitDirectory,
    #[error("it is a directory")]
    PathIsDirectory,
    #[error("it is not a regular file")]
    NotRegularFile,
    #[error(
        "{reason}; a request sends a file unchanged with `body: {{file: PATH}}` or `multipart`"
    )]
    BinaryFile { reason: String },
    #[error(
        "{reason}; set `encoding` to the file's, as in `encoding: windows-1252`, or save it as UTF-8"
    )]
    FileEncodingMismatch { reason: String },
    #[error("{reason}")]
    AppendToBinaryFile { reason: String },
    #[error("{reason}")]
    UnencodableContent { reason: String },
    #[error("{reason}")]
    CsvAppendMismatch { reason: String },
    #[error("permission denied")]
    FilePermissionDenied,
    #[error("{reason}")]
    FileIoFailed { reason: String },
    #[error(
        "it contains the secret `{secret}`, and a file that is sent is kept in the journal; take \
         the secret out of the file and send it as ${{{{ secrets.{secret} }}}}"
    )]
    SecretInUpload { secret: String },
    #[error("it contains a secret, which the flow saw only as a mask and so would erase")]
    OverwritesSecret,
    #[error(transparent)]
    #[serde(untagged)]
    Resource(ResourceError),
}

impl CodedError for FileError {
    fn kind(&self) -> ErrorKind {
        use FileError::*;
        match self {
            PathWithoutFileName
            | PathNotAllowed
            | PathInGitDirectory
            | PathIsDirectory
            | NotRegularFile
            | BinaryFile { .. }
            | FileEncodingMismatch { .. }
            | AppendToBinaryFile { .. }
            | UnencodableContent { .. }
            | CsvAppendMismatch { .. }
            | FilePermissionDenied
            | FileIoFailed { .. } => ErrorKind::File,
            SecretInUpload { .. } | OverwritesSecret => ErrorKind::Secret,
            Resource(error) => error.kind(),
        }
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::PermissionDenied => Self::FilePermissionDenied,
            io::ErrorKind::Other => Self::FileIoFailed { reason: error.to_string() },
            // The full message of an OS error may contain the path of a temporary file.
            kind => Self::FileIoFailed { reason: kind.to_string() },
        }
    }
}

impl From<DecodeError> for FileError {
    fn from(error: DecodeError) -> Self {
        let reason = error.to_string();
        match error {
            DecodeError::Binary { .. } | DecodeError::Pdf => Self::BinaryFile { reason },
            DecodeError::Malformed { .. } => Self::FileEncodingMismatch { reason },
        }
    }
}

impl From<EncodeError> for FileError {
    fn from(error: EncodeError) -> Self {
        Self::UnencodableContent { reason: error.to_string() }
    }
}
