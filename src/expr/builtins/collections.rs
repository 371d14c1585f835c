//! Builtins for arrays and objects.

use jaq_core::box_iter::box_once;
use jaq_core::{Bind, Cv, Native, ValT, ValX, ValXs};

use super::{Builtin, functions};
use crate::expr::error::{EvalError, raise_error};
use crate::expr::interpreter::Jq;
use crate::expr::json::{self, JqError, JqResult, JqValue, compare_unmetered};
use crate::expr::{budget, paths};
use crate::util::value::{Value, ValueExt};

pub const FUNCTIONS: &[Builtin] = functions! {
    "length" => |input| get_length(input),
    "has" => |input, key| has_key(&input, &key),
    "contains" => |input, part| {
        if input.value.type_name() != part.value.type_name() {
            return raise_error(EvalError::ContainsTypeMismatch { input: input.to_string(), part: part.to_string() });
        }
        Ok(contains_value(&input.value, &part.value).into())
    },
    "indices" => |input, part| find_indices(&input, &part),
    "reverse" => |input| match &input.value {
        Value::Null => Ok(JqValue::from_iter([])),
        Value::TStr(_) => Ok(input.require_string()?.chars().rev().collect::<String>().into()),
        _ => Ok(JqValue::from_items(input.require_array()?.iter().rev().cloned().collect(), input.built_depth)),
    },
    "sort" => |input| {
        let mut items = input.require_array()?.to_vec();
        json::measure_value(&input.value)?;
        items.sort_by(compare_unmetered);
        Ok(JqValue::from_items(items, input.built_depth))
    },
    "bsearch" => |input, needle| {
        let items = input.value.as_array().map_or_else(|| input.raise_type_error("array"), Ok)?;
        let found = items.binary_search_by(|item| json::compare_values(item, &needle.value));
        Ok(found.map_or_else(|index| -1 - index as isize, |index| index as isize).into())
    },
    "to_entries" => |input| {
        let [key_name, value_name] = ["key", "value"].map(JqValue::from_text);
        let entry = |(key, item)| JqValue::from_members([(key_name.clone(), key), (value_name.clone(), item)]);
        input.key_values().map(|pair| pair.map(entry)).collect()
    },
    "from_entries" => |input| {
        let members = input.values().map(|entry| convert_entry_to_member(&entry?));
        Ok(JqValue::from_members(members.collect::<JqResult<Vec<_>>>()?))
    },
    "delpaths" => |input, paths| {
        let keys = paths.require_array()?.iter().map(Value::as_array).collect::<Option<Vec<_>>>();
        let keys = keys.map_or_else(|| paths.raise_type_error("array of paths"), Ok)?;
        Ok(JqValue::with_built_depth(paths::delete_paths(&input.value, &keys)?.unwrap_or_default(), input.built_depth))
    },
};

macro_rules! by_key {
    ($name:literal, $choose:expr) => {
        Builtin {
            name: $name,
            parameters: &[Bind::Fun(())],
            native: || Native::new(|call| apply_with_keys(call, $choose)),
        }
    };
}

pub const BY_KEY_FUNCTIONS: &[Builtin] = &[
    by_key!("sort_by", |keyed| sort_keyed_items(keyed).into_iter().map(|(_, item)| item).collect()),
    by_key!("group_by", |keyed| {
        let sorted = sort_keyed_items(keyed);
        let groups = sorted.chunk_by(|a, b| compare_unmetered(&a.0, &b.0).is_eq());
        groups
            .map(|group| group.iter().map(|(_, item)| item.clone()).collect::<JqValue>())
            .collect()
    }),
    by_key!("min_by", |keyed| {
        keyed.into_iter().min_by(|a, b| compare_unmetered(&a.0, &b.0)).unwrap_or_default().1
    }),
    by_key!("max_by", |keyed| {
        keyed.into_iter().max_by(|a, b| compare_unmetered(&a.0, &b.0)).unwrap_or_default().1
    }),
];

/// Pairs of the key array that the filter argument yields for an item, and that item.
type KeyedItems = Vec<(Value, JqValue)>;

fn apply_with_keys<'a>(
    (mut context, input): Cv<'a, Jq>,
    operation: fn(KeyedItems) -> JqValue,
) -> ValXs<'a, JqValue> {
    let (key_filter, context) = context.pop_fun();
    let attach_keys = |item: &Value| -> ValX<'a, (Value, JqValue), JqValue> {
        let item = input.wrap_child(item.clone());
        let keys: JqValue =
            key_filter.run((context.clone(), item.clone())).collect::<Result<_, _>>()?;
        json::measure_value(&keys.value).map_err(JqError::from)?;
        Ok((keys.value, item))
    };
    let items = input.require_array().map_err(Into::into);
    box_once(items.and_then(|items| items.iter().map(attach_keys).collect()).map(operation))
}

fn sort_keyed_items(mut keyed: KeyedItems) -> KeyedItems {
    keyed.sort_by(|a, b| compare_unmetered(&a.0, &b.0));
    keyed
}

fn get_length(input: JqValue) -> JqResult {
    match &input.value {
        Value::Null => Ok(0usize.into()),
        Value::Num(_) if input.require_float()? < 0.0 => -input,
        Value::Num(_) => Ok(input),
        Value::TStr(_) => Ok(input.require_string()?.chars().count().into()),
        Value::Arr(items) => Ok(items.len().into()),
        Value::Obj(members) => Ok(members.len().into()),
        _ => raise_error(EvalError::NoLength { input: input.to_string() }),
    }
}

fn has_key(input: &JqValue, key: &JqValue) -> JqResult {
    Ok(JqValue::from(match (&input.value, &key.value) {
        (Value::Null, _) => false,
        (Value::Obj(members), Value::TStr(name)) => {
            budget::charge_byte_read(name.len())?;
            members.contains_key(&key.value)
        }
        (Value::Arr(items), Value::Num(_)) => {
            (0.0..items.len() as f64).contains(&key.require_float()?)
        }
        _ => {
            return raise_error(EvalError::HasTypeMismatch {
                input: input.to_string(),
                key: key.to_string(),
            });
        }
    }))
}

fn contains_value(container: &Value, part: &Value) -> bool {
    budget::charge_work(1).is_ok()
        && match (container, part) {
            (Value::TStr(container), Value::TStr(part)) => {
                budget::charge_byte_read(container.len() + part.len()).is_ok()
                    && memchr::memmem::find(container, part).is_some()
            }
            (Value::Arr(container), Value::Arr(parts)) => {
                parts.iter().all(|part| container.iter().any(|item| contains_value(item, part)))
            }
            (Value::Obj(container), Value::Obj(parts)) => parts.iter().all(|(key, part)| {
                container.get(key).is_some_and(|member| contains_value(member, part))
            }),
            _ => json::is_equal(container, part),
        }
}

/// String indices count characters, as slice bounds do.
fn find_indices(input: &JqValue, part: &JqValue) -> JqResult {
    match (&input.value, &part.value) {
        (Value::Null, _) => Ok(JqValue::default()),
        (Value::Arr(_), Value::Arr(part)) => input.find_subarray_indices(part),
        (Value::Arr(_), item) => input.find_subarray_indices(std::slice::from_ref(item)),
        _ => {
            let (text, part) = (input.require_string()?, part.require_string()?);
            let starts = text.char_indices().map(|(byte, _)| byte).enumerate();
            let starts = starts.take_while(|_| budget::charge_work(1 + part.len() / 64).is_ok());
            let found =
                starts.filter(|(_, offset)| !part.is_empty() && text[*offset..].starts_with(part));
            Ok(found.map(|(char_index, _)| JqValue::from(char_index)).collect())
        }
    }
}

fn convert_entry_to_member(entry: &JqValue) -> JqResult<(JqValue, JqValue)> {
    let members = entry.value.as_object().map_or_else(|| entry.raise_type_error("object"), Ok)?;
    let get_first_non_null = |names: &[&'static str]| {
        let found = names.iter().filter_map(|name| members.get(&Value::utf8_str(*name)));
        found.into_iter().find(|found| !matches!(found, Value::Null)).cloned().unwrap_or_default()
    };
    match get_first_non_null(&["key", "k", "name", "Name", "K", "Key"]) {
        key @ (Value::Null | Value::Arr(_) | Value::Obj(_)) => {
            raise_error(EvalError::InvalidEntryKey {
                key_type: key.type_name(),
                entry: entry.to_string(),
            })
        }
        key => Ok((
            JqValue::from_valid(key).into_string(),
            entry.wrap_child(get_first_non_null(&["value", "v", "Value"])),
        )),
    }
}
