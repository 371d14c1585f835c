//! The portable journal file: one JSON document with one event or blob per line. `docs/formats.md`
//! specifies it.

mod read;
mod write;

use std::borrow::Cow;

pub use read::{is_journal, read, read_start};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
pub use write::write;

pub(super) const MAX_FILE_MIB: u64 = 16 * 1024;
pub(super) const MAX_LINE_MIB: u64 = 256;

const RUN_PREFIX: &str = r#""run": "#;
const EVENTS_OPEN: &str = r#""events": ["#;
const EVENTS_CLOSE: &str = "],";
const BLOBS_OPEN: &str = r#""blobs": {"#;
const BLOBS_CLOSE: &str = "},";

/// The only line, apart from the digest line, that differs between two recordings of the same data.
#[derive(Serialize, Deserialize)]
struct RunLine {
    id: String,
    started_unix_ms: i64,
    /// For each event, the milliseconds since the run started.
    timings_ms: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Blob<'a> {
    /// The exact bytes, if they are a single line of JSON.
    Json(#[serde(borrow)] &'a RawValue),
    Text(Cow<'a, str>),
    Base64(String),
    Artifact {
        size: u64,
    },
}

/// Formats the last line, which contains the digest of all preceding lines.
fn format_digest_line(hasher: &blake3::Hasher) -> String {
    format!(r#""digest": "{}"}}"#, crate::util::value::Digest::from(hasher.finalize()))
}
