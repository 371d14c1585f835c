//! Reports for flow runs and replays.

pub mod annotations;
pub mod comparison;
pub mod inspection;
pub mod inspector;
mod markdown;
pub mod text;
pub mod verification;

use super::escape::{escape_ci_commands, sanitize_json};
pub use super::render_json;

/// For example, `1 step` or `3 steps`.
fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
