//! Parses the inputs of a flow and validates them against their declared types.

mod error;

use std::path::Path;

use bytes::Bytes;
pub use error::{InputError, InputFileError};

use super::plan::{Flow, Input, InputType};
use super::source::read_text;
use crate::formats::yaml;
use crate::util::environment::Environment;
use crate::util::value::{self, Map, Value, ValueExt};

const MAX_FILE_MIB: u64 = 64;

/// Parses the inputs in `file`, overridden by `pairs` of the form `NAME=VALUE`. The result is in
/// declaration order.
pub fn parse_inputs(
    flow: &Flow,
    pairs: &[String],
    file: Option<&Path>,
    environment: &Environment,
) -> Result<Map, InputError> {
    let mut provided = match file {
        Some(file) => read_inputs_file(flow, file, environment).map_err(|source| {
            InputError::File { path: file.to_owned(), source: Box::new(source) }
        })?,
        None => Map::default(),
    };
    let mut seen_names = Vec::new();
    for pair in pairs {
        let (name, text) =
            pair.split_once('=').ok_or_else(|| InputError::MalformedPair { pair: pair.clone() })?;
        let input = find_declared_input(flow, name)?;
        if seen_names.contains(&name) {
            return Err(InputError::Duplicate { name: name.to_owned() });
        }
        seen_names.push(name);
        provided.insert(value::new_string(name), input.parse_value(text)?);
    }
    let names = flow.inputs.iter().map(|input| value::new_string(&input.name));
    Ok(names.filter_map(|name| provided.swap_remove_entry(&name)).collect())
}

/// Builds the `inputs` object for expressions from `provided` and the declared defaults.
pub fn bind_inputs(flow: &Flow, provided: &Map) -> Result<Value, InputError> {
    for name in provided.keys() {
        find_declared_input(flow, name.as_str().unwrap_or_default())?;
    }
    let mut bound = Map::default();
    let mut missing = Vec::new();
    for input in &flow.inputs {
        let name = value::new_string(&input.name);
        match provided.get(&name).or(input.default.as_ref()) {
            Some(value) => {
                input.validate_value(value)?;
                bound.insert(name, input.kind.normalize_value(value));
            }
            None => missing.push(input.name.clone()),
        }
    }
    match missing.is_empty() {
        true => Ok(Value::obj(bound)),
        false => Err(InputError::Missing { names: missing }),
    }
}

fn find_declared_input<'f>(flow: &'f Flow, name: &str) -> Result<&'f Input, InputError> {
    flow.inputs.iter().find(|input| input.name == name).ok_or_else(|| {
        let name = name.to_owned();
        if flow.secrets.iter().any(|secret| secret.name == name) {
            return InputError::IsSecret { name };
        }
        let declared = flow.inputs.iter().map(|input| input.name.clone()).collect();
        InputError::Unknown { name, flow: flow.name.clone(), declared }
    })
}

fn read_inputs_file(
    flow: &Flow,
    file: &Path,
    environment: &Environment,
) -> Result<Map, InputFileError> {
    let text = read_text(file, MAX_FILE_MIB, environment)
        .map_err(|source| InputFileError::Read { source })?;
    // JSON is a subset of YAML, and the YAML parser rejects duplicate keys in both.
    let root = yaml::parse(&text)?;
    if root.is_null() {
        return Err(InputFileError::Empty);
    }
    let entries = root.entries().ok_or(InputFileError::NotMapping)?;
    let parse_entry = |(key, node): &(yaml::Node, yaml::Node)| {
        let input = find_declared_input(flow, key.scalar_text())?;
        let value = input.kind.convert_node(node);
        input.validate_value(&value).map(|()| (value::new_string(&input.name), value))
    };
    let parse_entry_with_line = |entry| {
        parse_entry(entry).map_err(|source| InputFileError::Entry { line: entry.0.line, source })
    };
    entries.iter().map(parse_entry_with_line).collect()
}

impl InputType {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Describes the accepted values, for a message.
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Number => "a number",
            Self::Integer => "an integer",
            Self::Boolean => "`true` or `false`",
            Self::Array => "an array",
            Self::Object => "an object",
        }
    }

    /// Converts `node` by the declared type, not by its quoting: for a string input, `1.10` and
    /// `true` are strings.
    pub(super) fn convert_node(self, node: &yaml::Node) -> Value {
        match node.as_scalar() {
            Some(text) if self == Self::String && !node.is_null() => value::new_string(text),
            Some(text) if matches!(self, Self::Number | Self::Integer) => {
                yaml::parse_number(text).unwrap_or_else(|| node.to_value())
            }
            _ => node.to_value(),
        }
    }

    /// Removes any `.0` or exponent from an integer.
    fn normalize_value(self, value: &Value) -> Value {
        match (self, value) {
            (Self::Integer, Value::Num(_)) => {
                value::parse_number(&value::canonicalize_number(&value::to_json(value)))
            }
            _ => value.clone(),
        }
    }

    fn accepts_value(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Integer, Value::Num(_)) => is_integral(&value::to_json(value)),
            _ => self.name() == value.type_name(),
        }
    }
}

/// Checks the digits, because an integer can be too large for any primitive type.
fn is_integral(number: &str) -> bool {
    let canonical = value::canonicalize_number(number);
    !canonical.contains('.') && !canonical.contains("e-")
}

impl Input {
    /// Parses the `VALUE` of a `NAME=VALUE` pair.
    fn parse_value(&self, text: &str) -> Result<Value, InputError> {
        let parsed = match self.kind {
            InputType::String => None,
            InputType::Number | InputType::Integer => yaml::parse_number(text.trim()),
            InputType::Boolean => text.trim().to_lowercase().parse().ok().map(Value::Bool),
            InputType::Array | InputType::Object => {
                Some(value::parse(&Bytes::from(text.to_owned())).map_err(|source| {
                    InputError::InvalidJson { name: self.name.clone(), expected: self.kind, source }
                })?)
            }
        };
        let value = parsed.unwrap_or_else(|| value::new_string(text));
        self.validate_value(&value).map(|()| value)
    }

    /// Accepts null only if the default is null.
    pub(super) fn validate_value(&self, value: &Value) -> Result<(), InputError> {
        if matches!((value, &self.default), (Value::Null, Some(Value::Null))) {
            return Ok(());
        }
        if !self.kind.accepts_value(value) {
            return Err(InputError::TypeMismatch {
                name: self.name.clone(),
                expected: self.kind,
                actual: format_preview(value),
            });
        }
        let is_equal_to_value =
            |choice| value::to_canonical_json(choice) == value::to_canonical_json(value);
        if !self.choices.is_empty() && !self.choices.iter().any(is_equal_to_value) {
            return Err(InputError::NotInEnum {
                name: self.name.clone(),
                choices: self.choices.iter().map(format_preview).collect(),
                actual: format_preview(value),
            });
        }
        Ok(())
    }
}

fn format_preview(value: &Value) -> String {
    const MAX_BYTES: usize = 80;
    let json = value::to_json(value);
    match json.len() > MAX_BYTES {
        true => format!("{}…", &json[..json.floor_char_boundary(MAX_BYTES)]),
        false => json,
    }
}
