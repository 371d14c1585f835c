//! The failures that the engine computes, and therefore computes again in a replay.

use std::fmt;

use serde::Serialize;

use crate::effects::{CodedError, ErrorKind, StepError};
use crate::expr::EvalError;
use crate::flow::DurationError;
use crate::flow::inputs::InputError;
use crate::formats::csv::CsvError;
use crate::formats::html::{ExtractCause, ExtractError};
use crate::formats::yaml::YamlError;
use crate::util::limits::format_limit_error;
use crate::util::text::truncate_for_message;
use crate::util::value::{self, MAX_DEPTH, ParseError, Value, ValueExt};

#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub enum EngineError {
    #[error("`{key}` must be true or false, got {actual}")]
    ExpectedBoolean {
        key: &'static str,
        #[serde(flatten)]
        actual: ActualValue,
    },
    #[error(
        "`{key}` must be an integer{}, got {actual}",
        minimum.map(|minimum| format!(" of {minimum} or more")).unwrap_or_default()
    )]
    ExpectedInteger {
        key: &'static str,
        minimum: Option<i64>,
        #[serde(flatten)]
        actual: ActualValue,
    },
    #[error("`{key}` must be a list, got {actual}")]
    ExpectedList {
        key: &'static str,
        #[serde(flatten)]
        actual: ActualValue,
    },
    #[error("`{key}` must be an object, got {actual}")]
    ExpectedObject {
        key: &'static str,
        #[serde(flatten)]
        actual: ActualValue,
    },
    #[error("a value in a template must be a string, number or boolean, got {0}")]
    ExpectedScalar(ActualValue),
    #[error("outside quotes, a value in a JSON body must be JSON, as `tojson` gives, got {0}")]
    ExpectedJson(ActualValue),
    #[error("`from` must be HTML or XML text, such as a step's `.html` or `.body`, got {0}")]
    ExpectedMarkup(ActualValue),
    #[error("{source}")]
    InvalidDuration {
        text: String,
        #[serde(skip)]
        source: DurationError,
    },
    #[error("{source}")]
    InvalidToolInput {
        input: Option<String>,
        /// The type's name, or the choices.
        expected: Option<String>,
        actual: Option<String>,
        #[serde(skip)]
        source: Box<InputError>,
    },
    #[error(
        "a value after the start of a URL is percent-encoded, so it cannot be the path; follow a \
         link with `${{{{ LINK | resolve_url(BASE) }}}}`"
    )]
    UrlValueIsPath,
    #[error("a value creates a `.` or `..` segment in this URL, which would change its path")]
    UrlDotSegment,
    #[error("the path segment `{expression}` is empty, so the write would be sent without it")]
    EmptyPathSegment { expression: String },
    #[error(
        "{} {cause}, so the write would be sent without it",
        name.as_ref().map_or("`query`".to_owned(), |name| format!("the `query` value `{name}`"))
    )]
    AbsentQueryValue { name: Option<String>, cause: Absence },
    #[error(
        "{}{}",
        format_assertion(message.as_deref(), condition.as_deref()),
        operands.iter().map(|(text, value)| format!("; {text} is {value}")).collect::<String>()
    )]
    AssertionFailed {
        /// The step's own `message`.
        message: Option<String>,
        /// The expression, if there is no `message`.
        condition: Option<String>,
        /// The text and value of each operand.
        operands: Vec<(String, String)>,
    },
    #[error("this would send the mask {{secret:{secret}}} instead of the secret")]
    MaskInRequest { secret: String },
    #[error("a secret cannot be used here")]
    SecretNotAllowed,
    #[error("the step that captures the secret `{secret}` was skipped or failed")]
    SecretNotCaptured { secret: String },
    #[error("{path} contains the secret `{secret}`, so it can be neither journaled nor sent")]
    SecretInUpload { path: String, secret: String },
    #[error(
        "{path} contains a secret that was masked when it was read; overwriting it would lose that"
    )]
    OverwritesSecret { path: String },
    #[error("the file {path} does not exist")]
    FileNotFound { path: String },
    #[error("{path}: {source}")]
    InvalidFileContent {
        path: String,
        #[serde(flatten)]
        source: ContentError,
    },
    #[error("{source}")]
    InvalidCsvRow {
        #[serde(flatten)]
        source: CsvError,
    },
    #[error("the model's response is not JSON: {text:?}")]
    ModelResponseNotJson { text: String },
    #[error(
        "the model's response does not match `schema`{}: {reason}",
        pointer.as_ref().map(|pointer| format!(" at {pointer}")).unwrap_or_default()
    )]
    ModelResponseMismatch {
        pointer: Option<String>,
        #[serde(skip)]
        reason: String,
    },
    #[error(
        "the response's JSON nesting is over the limit of {MAX_DEPTH} levels at line {line}, column {column}"
    )]
    ResponseNestingLimit { line: usize, column: usize },
    #[error("{}", format_limit_error(&format!("the number of items ({count})"), "loop_rounds", *limit))]
    ItemLimit { count: u64, limit: u64 },
    #[error("{}", format_limit_error(&format!("`max` ({count})"), "loop_rounds", *limit))]
    RoundLimit { count: u64, limit: u64 },
    #[error("{}", format_limit_error(&format!("`parallel` ({count})"), "parallel", *limit))]
    ParallelLimit { count: u64, limit: u64 },
    #[error("`until` is still false after {rounds} rounds")]
    UntilNotReached { rounds: usize },
    #[error(
        "the browser crashed, and the page that this step continues on is lost; start the step \
         with `goto`"
    )]
    PageLost,
}

impl CodedError for EngineError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::ExpectedBoolean { .. }
            | Self::ExpectedInteger { .. }
            | Self::ExpectedList { .. }
            | Self::ExpectedObject { .. }
            | Self::ExpectedScalar(_)
            | Self::ExpectedJson(_)
            | Self::ExpectedMarkup(_)
            | Self::InvalidDuration { .. }
            | Self::InvalidToolInput { .. }
            | Self::UrlValueIsPath
            | Self::UrlDotSegment
            | Self::EmptyPathSegment { .. }
            | Self::AbsentQueryValue { .. }
            | Self::InvalidCsvRow { .. } => ErrorKind::Expression,
            Self::AssertionFailed { .. } => ErrorKind::Assert,
            Self::MaskInRequest { .. }
            | Self::SecretNotAllowed
            | Self::SecretNotCaptured { .. }
            | Self::SecretInUpload { .. }
            | Self::OverwritesSecret { .. } => ErrorKind::Secret,
            Self::FileNotFound { .. } => ErrorKind::File,
            Self::InvalidFileContent { .. } => ErrorKind::Parse,
            Self::ModelResponseNotJson { .. } | Self::ModelResponseMismatch { .. } => ErrorKind::Ai,
            Self::ResponseNestingLimit { .. }
            | Self::ItemLimit { .. }
            | Self::RoundLimit { .. }
            | Self::ParallelLimit { .. }
            | Self::UntilNotReached { .. } => ErrorKind::Limit,
            Self::PageLost => ErrorKind::Browser,
        }
    }
}

fn format_assertion(message: Option<&str>, condition: Option<&str>) -> String {
    match (message, condition) {
        (Some(message), _) => message.to_owned(),
        (None, Some(condition)) => format!("`{condition}` is false"),
        (None, None) => "the assertion is false".to_owned(),
    }
}

/// A value of the wrong type.
#[derive(Debug, Serialize)]
pub struct ActualValue {
    #[serde(rename = "type")]
    type_name: &'static str,
    /// The truncated JSON of a string, number or boolean.
    value: Option<String>,
}

impl From<&Value> for ActualValue {
    fn from(actual: &Value) -> Self {
        let is_scalar = !matches!(actual, Value::Null | Value::Arr(_) | Value::Obj(_));
        let value = is_scalar.then(|| truncate_for_message(&value::to_json(actual)));
        Self { type_name: actual.type_name(), value }
    }
}

impl fmt::Display for ActualValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.value, self.type_name) {
            (Some(value), type_name) => write!(f, "the {type_name} {value}"),
            (None, "array") => f.write_str("a list"),
            (None, "object") => f.write_str("an object"),
            (None, type_name) => f.write_str(type_name),
        }
    }
}

/// Why a query would lack a value.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    #[error("is null")]
    Null,
    #[error("is an empty list")]
    EmptyList,
    #[error("contains null")]
    NullItem,
}

/// The content of a file is invalid in its format.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "format", rename_all = "snake_case")]
pub enum ContentError {
    #[error(transparent)]
    Text(
        #[serde(skip)]
        #[from]
        std::str::Utf8Error,
    ),
    #[error("not valid JSON: {source}")]
    Json {
        line: usize,
        column: usize,
        #[serde(skip)]
        source: ParseError,
    },
    #[error("{source}")]
    Yaml {
        line: u32,
        column: u32,
        #[serde(skip)]
        source: Box<YamlError>,
    },
    #[error(transparent)]
    Csv(#[from] CsvError),
}

impl From<ParseError> for ContentError {
    fn from(source: ParseError) -> Self {
        Self::Json { line: source.line, column: source.column, source }
    }
}

impl From<YamlError> for ContentError {
    fn from(source: YamlError) -> Self {
        Self::Yaml { line: source.line, column: source.column, source: source.into() }
    }
}

impl CodedError for EvalError {
    fn kind(&self) -> ErrorKind {
        if self.is_limit_exceeded() { ErrorKind::Limit } else { ErrorKind::Expression }
    }
}

impl CodedError for ExtractCause {
    fn kind(&self) -> ErrorKind {
        if self.is_limit_exceeded() { ErrorKind::Limit } else { ErrorKind::Extract }
    }
}

impl From<ExtractError> for StepError {
    fn from(error: ExtractError) -> Self {
        let mut step_error = Self { message: error.to_string(), ..error.cause.into() };
        if !error.match_numbers.is_empty() {
            let numbers: Vec<_> = error.match_numbers.iter().map(usize::to_string).collect();
            step_error.params.insert("matches".to_owned(), numbers.join(","));
        }
        step_error
    }
}
