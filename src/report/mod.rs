//! Renders results as text, JSON, Markdown, JUnit and HTML.

pub mod escape;
pub mod flows;
pub mod formatting;
pub mod junit;
pub mod page;
pub mod style;
pub mod traffic;

use std::path::Path;

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReportFormat {
    #[default]
    Text,
    Markdown,
    Json,
    Junit,
    Html,
}

impl ReportFormat {
    /// Returns the format for the extension of `path`.
    pub fn from_extension(path: &Path) -> Option<Self> {
        Some(match &*path.extension()?.to_str()?.to_ascii_lowercase() {
            "txt" => Self::Text,
            "md" | "markdown" => Self::Markdown,
            "json" => Self::Json,
            "xml" | "junit" => Self::Junit,
            "html" | "htm" => Self::Html,
            _ => return None,
        })
    }
}

pub fn render_json(report: &impl Serialize) -> String {
    escape::sanitize_json(
        &serde_json::to_string_pretty(report).expect("a report serializes to JSON"),
    )
}
