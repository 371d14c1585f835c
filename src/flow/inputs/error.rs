//! The errors of parsing and binding the inputs of a flow.

use std::io;
use std::path::PathBuf;

use crate::flow::diagnostics::{FlowError, format_name_list};
use crate::flow::plan::InputType;
use crate::formats::yaml::YamlError;
use crate::util::value::ParseError;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("expected an input as NAME=VALUE, got `{pair}`")]
    MalformedPair { pair: String },
    #[error("input `{name}` is set twice")]
    Duplicate { name: String },
    #[error("{}", FlowError::from_unknown_name("input", name, declared.iter().map(String::as_str))
        .with_fallback_help(format!("`{flow}` has no inputs")))]
    Unknown { name: String, flow: String, declared: Vec<String> },
    #[error("unknown input `{name}`; it is a secret, which comes from the environment or keyring")]
    IsSecret { name: String },
    #[error("missing input{} {}", if names.len() == 1 { "" } else { "s" }, format_name_list(names, "and"))]
    Missing { names: Vec<String> },
    /// `actual` is truncated JSON.
    #[error("input `{name}` must be {}, not {actual}", expected.describe())]
    TypeMismatch { name: String, expected: InputType, actual: String },
    /// `choices` and `actual` are truncated JSON.
    #[error("input `{name}` must be one of {}, not {actual}", choices.join(", "))]
    NotInEnum { name: String, choices: Vec<String>, actual: String },
    #[error("input `{name}` must be {} in JSON: {source}", expected.describe())]
    InvalidJson { name: String, expected: InputType, source: ParseError },
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: Box<InputFileError> },
}

impl InputError {
    /// If a value was rejected, returns the input's name, its type or choices, and the value.
    pub fn to_rejected_value(&self) -> Option<[String; 3]> {
        match self {
            Self::TypeMismatch { name, expected, actual } => {
                Some([name.clone(), expected.name().to_owned(), actual.clone()])
            }
            Self::NotInEnum { name, choices, actual } => {
                Some([name.clone(), format!("[{}]", choices.join(", ")), actual.clone()])
            }
            _ => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum InputFileError {
    #[error("cannot read it: {source}")]
    Read { source: io::Error },
    #[error(transparent)]
    Yaml(#[from] YamlError),
    #[error("the file is empty; write `{{}}` for no inputs")]
    Empty,
    #[error("expected a mapping from each input's name to its value")]
    NotMapping,
    #[error("line {line}: {source}")]
    Entry { line: u32, source: InputError },
}
