//! Selects the value to capture from a step's output.

use std::fmt::Write;

use percent_encoding::percent_decode_str;

use super::VaultError;
use crate::effects::{Capture, PathKey};
use crate::util::value::{self, Value, ValueExt};

const MAX_LISTED_KEYS: usize = 12;

/// Builds the `.cookies` object. Values are percent-decoded, as forms and headers expect them.
pub fn build_cookies_object<'a>(cookies: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    let decode = |text| value::new_string(&percent_decode_str(text).decode_utf8_lossy());
    Value::obj(cookies.map(|(name, text)| (value::new_string(name), decode(text))).collect())
}

/// The error message contains keys and types, but never a value.
pub fn select_value<'a>(capture: &Capture, output: &'a Value) -> Result<&'a str, VaultError> {
    let get_name = || capture.secret_name.local_name().to_owned();
    let (mut value, mut path) = (output, String::new());
    for key in &capture.path {
        let (next, _) = match key {
            PathKey::Index(index) => {
                (value.as_array().and_then(|items| items.get(*index)), write!(path, "[{index}]"))
            }
            // Header names are stored in lowercase.
            PathKey::Key(key) if path == ".headers" => {
                (value.get_member(&key.to_ascii_lowercase()), write!(path, ".{key}"))
            }
            PathKey::Key(key) => (value.get_member(key), write!(path, ".{key}")),
        };
        value = next.ok_or_else(|| VaultError::CapturePathNotFound {
            secret: get_name(),
            path: path.clone(),
            parent: describe_parent(value),
        })?;
    }
    match value.as_str() {
        Some("") => Err(VaultError::CaptureValueEmpty { secret: get_name(), path }),
        Some(text) => Ok(text),
        None => Err(VaultError::CaptureValueNotString {
            secret: get_name(),
            path,
            actual_type: value.type_name().to_string(),
        }),
    }
}

fn describe_parent(parent: &Value) -> String {
    match (parent.as_object(), parent.as_array()) {
        (Some(members), _) => {
            let keys: Vec<_> =
                members.keys().filter_map(Value::as_str).take(MAX_LISTED_KEYS).collect();
            let ellipsis = if members.len() > MAX_LISTED_KEYS { ", ..." } else { "" };
            format!("the keys there are [{}{ellipsis}]", keys.join(", "))
        }
        (_, Some(items)) => format!("the list there has a length of {}", items.len()),
        _ => format!("the value there is of type {}", parent.type_name()),
    }
}
