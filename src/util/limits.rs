//! Resource limits, configured by the `[limits]` table of `browserflow.toml`.

use serde::Deserialize;

/// Upper bounds on the work and memory that one flow can use.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    /// Size of an in-memory response, before and after decompression.
    pub response_mib: u64,
    /// Size of a response or browser download that is written to a file.
    pub download_mib: u64,
    /// Size of the rendered DOM of a page.
    pub page_mib: u64,
    /// Size of a file read by `fs.read` or sent in a request.
    pub file_mib: u64,
    /// Size of the result of one expression.
    pub expression_mib: u64,
    /// Number of terms evaluated by one expression.
    pub expression_work: u64,
    /// Number of items of one `for_each`, or iterations of one `repeat`.
    pub loop_rounds: u64,
    pub parallel: u64,
    pub redirects: u64,
}

pub const MIB: u64 = 1 << 20;

impl Default for Limits {
    fn default() -> Self {
        Self {
            response_mib: 128,
            download_mib: 4096,
            page_mib: 64,
            file_mib: 512,
            expression_mib: 512,
            expression_work: 100_000_000,
            loop_rounds: 2_000_000,
            parallel: 256,
            redirects: 20,
        }
    }
}

/// Formats the error message for a `subject` that exceeds `limit`, the value of `setting`.
pub fn format_limit_error(subject: &str, setting: &str, limit: u64) -> String {
    let unit = if setting.ends_with("_mib") { " MiB" } else { "" };
    format!(
        "{subject} is over the limit of {limit}{unit}; raise `{setting}` under [limits] in browserflow.toml"
    )
}
