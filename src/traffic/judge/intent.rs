//! The author's description of a change, with an optional code diff.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use crate::util::limits::MIB;
use crate::util::resolved_path::ResolvedPath;

const MAX_FILE_MIB: u64 = 32;
const MAX_INTENT_CHARS: usize = 100_000;
const FILE_HEADER_PREFIX: &str = "\ndiff ";
const TRUNCATION_MARKER: &str = "\n…\n";

pub struct Intent {
    pub(super) text: String,
    pub(super) code_diff: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum IntentError {
    #[error("the intent is over the limit of {MAX_INTENT_CHARS} characters")]
    TooLong,
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("{path} is over the limit of {MAX_FILE_MIB} MiB")]
    FileTooLarge { path: PathBuf },
}

impl Intent {
    /// Returns `None` if `text` is blank, as a pull request description may be.
    pub fn new(text: &str, code_diff: Option<String>) -> Result<Option<Self>, IntentError> {
        let text = text.trim().replace("\r\n", "\n");
        if text.chars().count() > MAX_INTENT_CHARS {
            return Err(IntentError::TooLong);
        }
        Ok((!text.is_empty()).then_some(Self { text, code_diff }))
    }
}

/// Reads an intent or a code diff from a file or pipe. A diff may mix encodings, so invalid UTF-8
/// is replaced with U+FFFD.
pub fn read_text(path: &ResolvedPath) -> Result<String, IntentError> {
    let mut bytes = Vec::new();
    File::open(&path.absolute)
        .and_then(|file| file.take(MAX_FILE_MIB * MIB + 1).read_to_end(&mut bytes))
        .map_err(|source| IntentError::Read { path: path.name.clone(), source })?;
    if bytes.len() as u64 > MAX_FILE_MIB * MIB {
        return Err(IntentError::FileTooLarge { path: path.name.clone() });
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}

/// Truncates `diff` to `max_bytes`. The longest files are truncated first, so that a large lock
/// file does not displace source files.
pub fn truncate_diff(diff: &str, max_bytes: usize) -> String {
    let starts = diff.match_indices(FILE_HEADER_PREFIX).map(|(offset, _)| offset + 1);
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([diff.len()]).collect();
    let files: Vec<_> = bounds.windows(2).map(|ends| &diff[ends[0]..ends[1]]).collect();
    let mut sizes: Vec<_> = files.iter().map(|file| file.len()).collect();
    sizes.sort_unstable();
    let (mut remaining_bytes, mut bytes_per_file) = (max_bytes, max_bytes);
    for (index, size) in sizes.iter().enumerate() {
        bytes_per_file = remaining_bytes / (sizes.len() - index);
        if *size > bytes_per_file {
            break;
        }
        remaining_bytes -= size;
    }
    let mut truncated = String::new();
    for file in files {
        match bytes_per_file.checked_sub(TRUNCATION_MARKER.len()) {
            _ if file.len() <= bytes_per_file => truncated += file,
            Some(max_length) => {
                truncated.extend([&file[..file.floor_char_boundary(max_length)], TRUNCATION_MARKER])
            }
            None => {}
        }
    }
    truncated
}
