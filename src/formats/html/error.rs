//! The errors of the `extract` step.

use serde::Serialize;

use super::document::{MAX_ATTRIBUTES, MAX_NESTING};
use super::selector::{MAX_BYTES, MAX_PARENTHESES, get_syntax_hint};
use super::{BASE_STEP_LIMIT, Field, MAX_WORK_PER_PAGE_BYTE};

/// An [`ExtractCause`] with the field and match in which it occurred.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}{}", match_numbers.iter().map(|number| format!(", in match {number}")).collect::<String>())]
pub(crate) struct ExtractError {
    pub cause: ExtractCause,
    /// The path of field names from the root. Empty if the error concerns the whole page.
    pub field_path: Vec<String>,
    /// For each enclosing field with `all`, innermost first, the match that failed. Starts at 1.
    pub match_numbers: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub(crate) enum ExtractCause {
    #[error("no element matches `{selector}`")]
    NoMatch { selector: String },
    #[error(
        "only hidden elements match `{selector}`; to read them, set `hidden: true` on the field"
    )]
    OnlyHiddenMatches { selector: String },
    #[error("the matched <{element}> has no `{attribute}` attribute")]
    MissingAttribute { element: String, attribute: String },
    #[error("the selector is empty")]
    EmptySelector,
    #[error(
        "`{selector}` is not a CSS selector that can be matched on a recorded page{}",
        get_syntax_hint(selector)
    )]
    InvalidSelector { selector: String },
    #[error("the selector is over the limit of {MAX_BYTES} bytes or {MAX_PARENTHESES} parentheses")]
    SelectorTooLarge,
    #[error(
        "`from` may be HTML or XML, since it has {syntax}, and the fields differ between them; \
         set `as: html` or `as: xml`"
    )]
    AmbiguousMarkup {
        #[serde(skip)]
        syntax: String,
    },
    #[error("`from` may be HTML, or XML that is not well formed; set `as: html` or `as: xml`")]
    MalformedMarkup,
    #[error("the XML is not well formed at line {line}: {reason}")]
    InvalidXml {
        line: usize,
        /// In bytes. It distinguishes errors on one line.
        offset: usize,
        #[serde(skip)]
        reason: String,
    },
    #[error("the page's nesting is over the limit of {MAX_NESTING} elements")]
    PageNestingLimit,
    #[error("a tag is over the limit of {MAX_ATTRIBUTES} attributes")]
    AttributeLimit,
    #[error("the page's unclosed tags are over the limit of one element a byte")]
    UnclosedTagLimit,
    #[error(
        "the selectors are over the limit of {BASE_STEP_LIMIT} steps and {MAX_WORK_PER_PAGE_BYTE} \
         a byte of the page; `~`, `:has` and nested `:is` take the most"
    )]
    SelectorWorkLimit,
    #[error(
        "the fields are over the limit of reading the page {MAX_WORK_PER_PAGE_BYTE} times; use \
         selectors whose matches do not contain each other"
    )]
    FieldWorkLimit,
}

impl ExtractCause {
    pub fn is_limit_exceeded(&self) -> bool {
        matches!(
            self,
            Self::PageNestingLimit
                | Self::AttributeLimit
                | Self::UnclosedTagLimit
                | Self::SelectorWorkLimit
                | Self::FieldWorkLimit
        )
    }
}

impl From<ExtractCause> for ExtractError {
    fn from(cause: ExtractCause) -> Self {
        Self { cause, field_path: Vec::new(), match_numbers: Vec::new() }
    }
}

impl ExtractError {
    pub(super) fn with_parent_field(mut self, field: &Field) -> Self {
        self.field_path.insert(0, field.name.clone());
        self
    }

    pub(super) fn with_match_number(mut self, number: usize) -> Self {
        // A limit applies to the whole page.
        if !self.cause.is_limit_exceeded() {
            self.match_numbers.push(number);
        }
        self
    }
}
