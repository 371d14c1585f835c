//! The errors of evaluating an expression. Values in their fields are abbreviated JSON.

use std::cell::Cell;

use serde::Serialize;

use super::budget::MAX_DIGITS;
use super::json::{JqError, JqResult, JqValue};
use crate::util::limits::format_limit_error;
use crate::util::value::{MAX_DEPTH, ValueExt};

const OPTIONAL_HINT: &str = "add `?` or `// DEFAULT` if it may be missing";
const CONVERSION_HINT: &str = "with `tonumber` or `parse_number`";

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub(crate) enum EvalError {
    #[error("no key {key} in {container}; {OPTIONAL_HINT}")]
    MissingKey { key: String, container: String },
    #[error("no key {key}; did you mean \"{suggestion}\"?")]
    MisspelledKey { key: String, suggestion: String },
    #[error("no index {index} in an array of {length}; {OPTIONAL_HINT}")]
    MissingIndex { index: String, length: usize },
    #[error("index {index} is before the array's start")]
    IndexBeforeStart { index: String },
    #[error("cannot parse {input} as a number")]
    InvalidNumber { input: String },
    #[error("{input} is not a number in the locale \"{locale}\", which writes {example}")]
    InvalidLocaleNumber {
        input: String,
        locale: String,
        #[serde(skip)]
        example: &'static str,
    },
    #[error("unknown locale \"{locale}\"; give one such as \"en\" or \"de\"")]
    UnknownLocale { locale: String },
    #[error("cannot use {base} as a base URL: {source}")]
    InvalidBaseUrl {
        base: String,
        #[serde(skip)]
        source: url::ParseError,
    },
    #[error("cannot resolve {input} against {base}: {source}")]
    UnresolvableUrl {
        input: String,
        base: String,
        #[serde(skip)]
        source: url::ParseError,
    },
    #[error("cannot parse {input} as JSON: {reason}")]
    InvalidJsonText {
        input: String,
        #[serde(skip)]
        reason: String,
    },
    #[error("{input} is not {encoding}")]
    InvalidEncoding { input: String, encoding: &'static str },
    #[error("{input} decodes to binary data, or to text that is not UTF-8")]
    DecodedNotText { input: String },
    #[error("`{flag}` is not a regular expression flag")]
    InvalidRegexFlag { flag: char },
    #[error("{pattern} is not a valid regular expression: {reason}")]
    InvalidRegex {
        pattern: String,
        #[serde(skip)]
        reason: String,
    },
    #[error("{input} is not a time like \"2015-03-05T23:51:47Z\"")]
    InvalidTime { input: String },
    #[error("{input} does not match the format {format}: {reason}")]
    TimeFormatMismatch {
        input: String,
        format: String,
        #[serde(skip)]
        reason: String,
    },
    #[error("{seconds} is out of range as seconds since 1970")]
    TimeOutOfRange { seconds: String },
    #[error("cannot check whether {input} contains {part}")]
    ContainsTypeMismatch { input: String, part: String },
    #[error("cannot check whether {input} has the key {key}")]
    HasTypeMismatch { input: String, key: String },
    #[error("{input} has no length")]
    NoLength { input: String },
    #[error("cannot use {key_type} as the key of {entry}")]
    InvalidEntryKey { key_type: &'static str, entry: String },
    #[error("cannot divide {dividend} by zero")]
    DivisionByZero { dividend: String },
    #[error(
        "cannot compare {comparison}: the types differ ({left_type} and {right_type}){}",
        if *is_convertible { format!("; convert the string {CONVERSION_HINT}") } else { String::new() }
    )]
    ComparisonTypeMismatch {
        comparison: String,
        left_type: &'static str,
        right_type: &'static str,
        #[serde(skip)]
        is_convertible: bool,
    },
    #[error("cannot compare {comparison}: one side is NaN")]
    ComparisonWithNan { comparison: String },
    #[error(
        "cannot compare {comparison}: both are strings, which are ordered by character; convert \
         them {CONVERSION_HINT}"
    )]
    ComparisonOfNumericStrings { comparison: String },
    /// A string from `error(…)`, or a type error of jaq.
    #[error("{text}")]
    JqError { text: String },
    #[error("error: {value}")]
    JqErrorValue { value: String },
    #[error("the expression gave no value, and must give one; add `// null` if there may be none")]
    NoValue,
    #[error(
        "the expression gave several values ({first}, then {second}), and must give one; collect \
         them with `[ ]` or take one with `first( )`"
    )]
    MultipleValues { first: String, second: String },
    #[error("the result contains NaN or an infinity, which JSON cannot represent")]
    NonFiniteNumber,
    #[error("this step was assumed done, so its output is unknown; only `.assumed` can be read")]
    AssumedOutputRead,
    #[error("{}", format_limit_error("the expression's work", "expression_work", *limit))]
    ExpressionWorkLimit { limit: u64 },
    #[error("{}", format_limit_error("the expression's value", "expression_mib", *limit))]
    ExpressionSizeLimit { limit: u64 },
    #[error("the value's nesting is over the limit of {MAX_DEPTH} levels")]
    ValueNestingLimit,
    #[error("the expression's recursion is over the limit of its stack")]
    RecursionLimit,
    #[error("the integer is over the limit of {MAX_DIGITS} digits")]
    DigitLimit,
    #[error("the regular expression is over its backtracking limit")]
    BacktrackingLimit,
}

thread_local! {
    /// jaq carries an error as a value, which `catch` can read. This keeps its typed form.
    static LAST_RAISED: Cell<Option<EvalError>> = const { Cell::new(None) };
}

pub(super) fn raise_error<T>(error: EvalError) -> JqResult<T> {
    let raised = JqError::str(&error);
    LAST_RAISED.set(Some(error));
    Err(raised)
}

pub(super) fn clear_raised_error() {
    LAST_RAISED.take();
}

impl EvalError {
    pub fn is_limit_exceeded(&self) -> bool {
        matches!(
            self,
            Self::ExpressionWorkLimit { .. }
                | Self::ExpressionSizeLimit { .. }
                | Self::ValueNestingLimit
                | Self::RecursionLimit
                | Self::DigitLimit
                | Self::BacktrackingLimit
        )
    }

    /// Converts the value of an error that no `try` caught.
    pub(super) fn from_uncaught(thrown: &JqValue) -> Self {
        let Some(text) = thrown.value.as_str() else {
            return Self::JqErrorValue { value: thrown.to_string() };
        };
        // The last error that a builtin raised may have been caught, and another one thrown.
        let raised = LAST_RAISED.take().filter(|raised| raised.to_string() == text);
        raised.unwrap_or_else(|| Self::JqError { text: text.to_owned() })
    }
}
