//! Collects compile errors per file and renders them with a source excerpt.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::Serialize;

use super::plan::{Position, SourceFile};
use crate::util::suggest::suggest_name;

pub const MAX_ERRORS_PER_FILE: usize = 100;

/// All errors of a flow and its Tools. Displays as plain text.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Diagnostics {
    pub list: Vec<Diagnostic>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Diagnostic {
    pub file: String,
    /// 1-based; 0 if the error applies to the whole file.
    pub line: u32,
    pub column: u32,
    pub message: String,
    pub help: Option<String>,
    #[serde(skip)]
    line_text: String,
    /// The highlighted byte range of `line_text`.
    #[serde(skip)]
    caret: Range<usize>,
}

/// An error message and its help text, without a source location.
#[derive(Debug)]
pub struct FlowError {
    pub message: String,
    pub help: Option<String>,
}

impl FlowError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Reports that `name` is not one of the `known` names of its `category`, such as "input".
    pub fn from_unknown_name<'a>(
        category: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        const MAX_LISTED: usize = 24;
        let known: Vec<_> = known.into_iter().collect();
        let help = match suggest_name(name, known.iter().copied()) {
            Some(suggestion) => Some(format!("did you mean `{suggestion}`?")),
            None if known.is_empty() || known.len() > MAX_LISTED => None,
            None => Some(format!("expected {}", format_name_list(known, "or"))),
        };
        Self { message: format!("unknown {category} `{name}`"), help }
    }

    pub fn with_fallback_help(self, help: impl Into<String>) -> Self {
        Self { help: self.help.or(Some(help.into())), ..self }
    }
}

impl fmt::Display for FlowError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

/// Formats `names` as "`a`, `b` or `c`".
pub fn format_name_list(
    names: impl IntoIterator<Item = impl fmt::Display>,
    conjunction: &str,
) -> String {
    join_phrases(names.into_iter().map(|name| format!("`{name}`")).collect(), conjunction)
}

pub fn join_phrases(mut phrases: Vec<String>, conjunction: &str) -> String {
    let last = phrases.pop().unwrap_or_default();
    match phrases.is_empty() {
        true => last,
        false => format!("{} {conjunction} {last}", phrases.join(", ")),
    }
}

/// Collects the errors of one file.
#[derive(Default)]
pub struct DiagnosticCollector {
    errors: Vec<(Range<usize>, FlowError)>,
    redacted_spans: Vec<Range<usize>>,
}

impl DiagnosticCollector {
    pub fn add(&mut self, span: Range<usize>, error: FlowError) {
        // A YAML alias repeats the errors of its anchor.
        let is_duplicate = |(existing_span, existing): &(_, FlowError)| {
            *existing_span == span && existing.message == error.message
        };
        if !self.is_full() && !self.errors.iter().any(is_duplicate) {
            self.errors.push((span, error));
        }
    }

    /// Whether further errors are discarded, so that callers can skip computing suggestions.
    pub fn is_full(&self) -> bool {
        self.errors.len() >= MAX_ERRORS_PER_FILE
    }

    pub fn error_count(&self) -> usize {
        self.errors.len()
    }

    /// Masks `span`, which may contain a credential, in the source excerpts.
    pub fn redact_span(&mut self, span: Range<usize>) {
        self.redacted_spans.push(span);
    }

    pub fn into_diagnostics(mut self, source: &SourceFile) -> Vec<Diagnostic> {
        let mut redacted_text = source.text.clone().into_bytes();
        for span in &self.redacted_spans {
            redacted_text[span.clone()]
                .iter_mut()
                .filter(|byte| **byte != b'\n')
                .for_each(|b| *b = b'*');
        }
        let redacted_text = String::from_utf8_lossy(&redacted_text);
        let is_truncated = self.is_full();
        self.errors.sort_by_key(|(span, _)| span.start);
        let sorted_errors = self.errors.into_iter();
        let mut list: Vec<_> = sorted_errors
            .map(|(span, error)| locate_error(&source.path, &redacted_text, span, error))
            .collect();
        if is_truncated {
            let message = format!("stopped after {MAX_ERRORS_PER_FILE} errors in {}", source.path);
            list.push(Diagnostic::from_unlocated_error(&source.path, FlowError::new(message)));
        }
        list
    }
}

fn locate_error(file: &str, text: &str, span: Range<usize>, error: FlowError) -> Diagnostic {
    let start = text.floor_char_boundary(span.start.min(text.trim_end().len()));
    let line_start = text[..start].rfind('\n').map_or(0, |offset| offset + 1);
    let line_text = text[line_start..].split('\n').next().unwrap_or_default();
    let end = line_text.floor_char_boundary(span.end.max(start) - line_start);
    Diagnostic {
        line: memchr::memchr_iter(b'\n', &text.as_bytes()[..start]).count() as u32 + 1,
        column: text[line_start..start].chars().count() as u32 + 1,
        line_text: line_text.to_owned(),
        caret: start - line_start..end,
        ..Diagnostic::from_unlocated_error(file, error)
    }
}

impl Diagnostic {
    fn from_unlocated_error(file: &str, FlowError { message, help }: FlowError) -> Self {
        let (file, line_text) = (file.to_owned(), String::new());
        Self { file, line: 0, column: 0, message, help, line_text, caret: 0..0 }
    }
}

impl Diagnostics {
    pub(super) fn from_file_error(path: &Path, error: FlowError) -> Self {
        Self { list: vec![Diagnostic::from_unlocated_error(&path.to_string_lossy(), error)] }
    }

    /// Appends the errors of `other`, skipping duplicates from a Tool that both flows use.
    pub fn merge(&mut self, other: Self) {
        for diagnostic in other.list {
            if !self.list.contains(&diagnostic) {
                self.list.push(diagnostic);
            }
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if self.line > 0 {
            group =
                group.element(build_snippet(&self.file, self.line, &self.line_text, &self.caret));
        }
        let group = group.elements(self.help.iter().map(|help| Level::HELP.message(help)));
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rendered: Vec<_> = self.list.iter().map(Diagnostic::to_string).collect();
        f.write_str(&rendered.join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// Renders the `--> file:line:column` block for `position`, with its source line and a caret, and
/// without a trailing newline.
pub fn render_excerpt(source: &SourceFile, position: Position) -> String {
    let line =
        source.text.lines().nth(position.line.saturating_sub(1) as usize).unwrap_or_default();
    let mut starts = line.char_indices().map(|(start, _)| start);
    let start = starts.nth(position.column.saturating_sub(1) as usize).unwrap_or(line.len());
    let snippet = build_snippet(&source.path, position.line, line, &(start..start));
    Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)])
}

fn build_snippet<'a>(
    file: &'a str,
    line: u32,
    text: &'a str,
    caret: &Range<usize>,
) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let caret = AnnotationKind::Primary.span(caret.clone());
    Snippet::source(text).path(file).line_start(line as usize).annotation(caret)
}
