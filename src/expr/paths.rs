//! Reads, updates and deletes the values at jq paths.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use jaq_core::path::Opt;
use jaq_core::val::Range as Bounds;
use jaq_core::{ValT, ValX};
use jaq_std::ValT as _;

use super::arithmetic::{make_items_mut, make_members_mut};
use super::budget::{self, AbortReason};
use super::error::{EvalError, raise_error};
use super::json::{self, JqError, JqResult, JqValue, KeyRequirement};
use super::number;
use crate::util::suggest::suggest_name;
use crate::util::value::{self, Map, Value, ValueExt};

/// Identified by pointer, so that user data with the same content is not mistaken for it.
static ASSUMED_OUTPUT: LazyLock<Value> =
    LazyLock::new(|| value::new_object([("assumed", Value::Bool(true))]));

/// Returns `{assumed: true}`, the output of an assumed write. Reading any other key is an error.
pub fn get_assumed_output() -> Value {
    ASSUMED_OUTPUT.clone()
}

type ResultStream<T> = Box<dyn Iterator<Item = JqResult<T>>>;

impl JqValue {
    /// Yields lazily, so that `first(.[])` does not copy a large array.
    fn map_entries<T: 'static>(self, map_entry: fn(&Self, usize, &Value) -> T) -> ResultStream<T> {
        if !matches!(self.value, Value::Arr(_) | Value::Obj(_)) {
            return Box::new(std::iter::once(self.raise_type_error("array or object")));
        }
        Box::new((0..).map_while(move |index| {
            let item = match &self.value {
                Value::Obj(members) => members.get_index(index)?.1,
                other => other.as_array()?.get(index)?,
            };
            budget::charge_recursive_step().ok()?;
            Some(Ok(map_entry(&self, index, item)))
        }))
    }

    fn handle_missing_key(&self, key: &Self) -> JqResult {
        match (&self.value, key.key_requirement) {
            (Value::Obj(members), _) if matches!(&*ASSUMED_OUTPUT, Value::Obj(assumed) if Arc::ptr_eq(assumed, members)) => {
                Err(budget::abort_evaluation(AbortReason::AssumedOutputRead).into())
            }
            (Value::Null, _) if self.is_unset => Ok(self.wrap_child(Value::Null)),
            (_, KeyRequirement::Optional) | (Value::Null, KeyRequirement::RequiredUnlessNull) => {
                Ok(self.wrap_child(Value::Null))
            }
            (Value::Obj(members), _) => {
                budget::charge_work(members.len())?;
                match suggest_name(key.require_string()?, members.keys().filter_map(Value::as_str))
                {
                    Some(suggestion) => raise_error(EvalError::MisspelledKey {
                        key: key.to_string(),
                        suggestion: suggestion.to_string(),
                    }),
                    None => raise_error(EvalError::MissingKey {
                        key: key.to_string(),
                        container: self.to_string(),
                    }),
                }
            }
            (Value::Arr(items), _) => {
                raise_error(EvalError::MissingIndex { index: key.to_string(), length: items.len() })
            }
            _ => raise_error(EvalError::MissingKey {
                key: key.to_string(),
                container: "null".to_owned(),
            }),
        }
    }

    /// Returns the slice bounds of a `{start, end}` key.
    fn to_slice_bounds(&self) -> [Self; 2] {
        ["start", "end"]
            .map(|key| self.wrap_child(self.value.get_member(key).cloned().unwrap_or_default()))
    }

    /// Returns the start index of each occurrence of `part` in this array.
    pub fn find_subarray_indices(&self, part: &[Value]) -> JqResult {
        let windows = self.require_array()?.windows(part.len().max(1)).enumerate();
        let is_match =
            |window: &[Value]| window.iter().zip(part).all(|(a, b)| json::is_equal(a, b));
        let found = windows.filter(|(_, window)| !part.is_empty() && is_match(window));
        Ok(found.map(|(index, _)| Self::from(index)).collect())
    }
}

/// Converts `index` to an array index. A negative `index` counts back from `length`.
fn resolve_index(index: &JqValue, length: usize) -> JqResult<Option<usize>> {
    let index = index.require_float()?.trunc();
    let from_start = if index < 0.0 { index + length as f64 } else { index };
    Ok((from_start >= 0.0).then_some(from_start as usize))
}

fn resolve_slice_range(bounds: Bounds<&JqValue>, length: usize) -> JqResult<Range<usize>> {
    let resolve_bound = |bound: Option<&JqValue>, default: usize, round: fn(f64) -> f64| {
        let Some(bound) = bound.filter(|bound| !bound.is_null()) else {
            return Ok(default);
        };
        let index = bound.require_float()?;
        let from_start = if index < 0.0 { index + length as f64 } else { index };
        JqResult::Ok((round(from_start) as usize).min(length))
    };
    let start = resolve_bound(bounds.start, 0, f64::floor)?;
    Ok(start..resolve_bound(bounds.end, length, f64::ceil)?.max(start))
}

impl ValT for JqValue {
    fn from_num(text: &str) -> JqResult {
        number::from_text(text).map_or_else(
            || raise_error(EvalError::InvalidNumber { input: text.to_owned() }),
            |n| Ok(Self::from_valid(n)),
        )
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(members: I) -> JqResult {
        let mut key_check = Ok(());
        let object = Self::from_members(members.into_iter().inspect(|(key, _)| {
            if let Err(error) = key.try_as_utf8_bytes() {
                key_check = Err(error);
            }
        }));
        key_check.map(|()| object)
    }

    fn key_values(self) -> ResultStream<(Self, Self)> {
        self.map_entries(|parent, index, item| {
            let key = parent.value.as_object().and_then(|members| members.get_index(index));
            let key = key.map_or_else(|| index.into(), |(key, _)| Self::from_valid(key.clone()));
            (key, parent.wrap_child(item.clone()))
        })
    }

    fn values(self) -> ResultStream<Self> {
        self.map_entries(|parent, _, item| parent.wrap_child(item.clone()))
    }

    fn index(self, key: &Self) -> JqResult {
        let child_value = match (&self.value, &key.value) {
            (Value::Obj(members), Value::TStr(name)) => {
                budget::charge_byte_read(name.len())?;
                members.get(&key.value)
            }
            (Value::Arr(items), Value::Num(_)) => {
                resolve_index(key, items.len())?.and_then(|item_index| items.get(item_index))
            }
            (Value::Null, Value::TStr(_) | Value::Num(_)) => None,
            (Value::Arr(_), Value::Arr(part)) => return self.find_subarray_indices(part),
            (Value::Null | Value::Arr(_) | Value::TStr(_), Value::Obj(_)) => {
                let [start, end] = key.to_slice_bounds();
                return self.range(Some(&start)..Some(&end));
            }
            _ => return Err(JqError::index(self, key.clone())),
        };
        child_value.map_or_else(
            || self.handle_missing_key(key),
            |child_value| Ok(self.wrap_child(child_value.clone())),
        )
    }

    fn range(self, bounds: Bounds<&Self>) -> JqResult {
        let slice = match &self.value {
            Value::Null => self.wrap_child(Value::Null),
            Value::Arr(items) => {
                let items = &items[resolve_slice_range(bounds, items.len())?];
                budget::charge_work(items.len())?;
                Self::from_items(items.to_vec(), self.built_depth)
            }
            Value::TStr(_) => {
                let text = self.require_string()?;
                let chars = resolve_slice_range(bounds, text.chars().count())?;
                budget::charge_work(chars.end / 8)?;
                let to_byte_offset = |char_index| {
                    text.char_indices()
                        .nth(char_index)
                        .map_or(text.len(), |(to_byte_offset, _)| to_byte_offset)
                };
                self.as_sub_str(
                    &text.as_bytes()[to_byte_offset(chars.start)..to_byte_offset(chars.end)],
                )
            }
            _ => return self.raise_type_error("array or string"),
        };
        Ok(Self { path_depth: self.increment_path_depth(), ..slice })
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        match &self.value {
            Value::Arr(_) => {
                let update = |item: JqResult| item.ok().and_then(|item| update(item).next());
                self.values().filter_map(update).collect()
            }
            Value::Obj(_) => {
                let mut members = Vec::new();
                for entry in self.key_values() {
                    let (key, member) = entry?;
                    members.extend(update(member).next().transpose()?.map(|new| (key, new)));
                }
                Ok(Self::from_members(members))
            }
            _ => opt.fail(self, |scalar| JqError::typ(scalar, "array or object").into()),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        mut self,
        key: &Self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let mut built_depth = self.built_depth.max(1);
        let child_depth = self.built_depth.saturating_sub(1);
        let mut replace = |old: Value| -> ValX<'a, Option<Value>, Self> {
            let new =
                update(Self { value: old, built_depth: child_depth, ..Self::default() }).next();
            Ok(new.transpose()?.map(|new| {
                built_depth = built_depth.max(new.built_depth + 1);
                new.value
            }))
        };
        match (&self.value, &key.value) {
            (Value::Null, Value::TStr(_)) => self.value = Value::obj(Map::default()),
            (Value::Null, Value::Num(_)) => self.value = Value::Arr(Arc::default()),
            _ => {}
        }
        match (&mut self.value, &key.value) {
            (Value::Obj(members), Value::TStr(name)) => {
                budget::charge_byte_read(name.len()).map_err(JqError::from)?;
                let members = make_members_mut(members).map_err(JqError::from)?;
                let member = members.entry(key.value.clone()).or_default();
                match replace(std::mem::take(member))? {
                    Some(new) => *member = new,
                    None => {
                        budget::charge_work(members.len()).map_err(JqError::from)?;
                        members.shift_remove(&key.value);
                    }
                }
            }
            (Value::Arr(items), Value::Num(_)) => {
                let Some(item_index) = resolve_index(key, items.len())? else {
                    return Ok(raise_error(EvalError::IndexBeforeStart {
                        index: key.to_string(),
                    })?);
                };
                let items = make_items_mut(items).map_err(JqError::from)?;
                let old = items.get_mut(item_index).map(std::mem::take).unwrap_or_default();
                set_item(items, item_index, replace(old)?).map_err(JqError::from)?;
            }
            (Value::Null | Value::Arr(_), Value::Obj(_)) => {
                let [start, end] = key.to_slice_bounds();
                return self.map_range(Some(&start)..Some(&end), opt, update);
            }
            _ => return opt.fail(self, |value| JqError::index(value, key.clone()).into()),
        }
        Ok(Self::with_built_depth(self.value, built_depth))
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        bounds: Bounds<&Self>,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let items = match &self.value {
            Value::Null => &[],
            Value::Arr(_) => self.require_array()?,
            _ => return opt.fail(self, |value| JqError::typ(value, "array").into()),
        };
        let span = resolve_slice_range(bounds, items.len())?;
        let build_array = |items: &[Value]| Self::from_items(items.to_vec(), self.built_depth);
        let new = update(build_array(&items[span.clone()])).next().transpose()?;
        let new = new.unwrap_or_else(|| build_array(&[]));
        new.require_array()?;
        Ok(((build_array(&items[..span.start]) + new)? + build_array(&items[span.end..]))?)
    }

    fn as_bool(&self) -> bool {
        self.value.as_bool()
    }

    fn into_string(self) -> Self {
        match self.value {
            Value::TStr(_) => self,
            _ => self.to_json().unwrap_or_default().into(),
        }
    }
}

fn set_item(items: &mut Vec<Value>, index: usize, new: Option<Value>) -> Result<(), AbortReason> {
    match new {
        Some(new) if index < items.len() => items[index] = new,
        Some(new) => {
            budget::charge_item_write(index - items.len(), index)?;
            items.resize(index, Value::Null);
            items.push(new);
        }
        None if index < items.len() => {
            budget::charge_work(items.len() - index)?;
            items.remove(index);
        }
        None => {}
    }
    Ok(())
}

/// Deletes all `paths` at once, so that no deletion shifts another's index. Preserves key order.
pub fn delete_paths(target: &Value, paths: &[&[Value]]) -> JqResult<Option<Value>> {
    budget::charge_recursive_step()?;
    budget::charge_work(paths.len())?;
    if paths.iter().any(|path| path.is_empty()) {
        return Ok(None);
    }
    let mut subpaths_by_index: BTreeMap<usize, Vec<&[Value]>> = BTreeMap::new();
    for path in paths {
        let key = JqValue::from_valid(path[0].clone());
        let to_single_range = |item_index: Option<usize>| {
            item_index.map_or(0..0, |item_index| item_index..item_index.saturating_add(1))
        };
        let indices = match (target, &key.value) {
            (Value::Null, _) => 0..0,
            (Value::Obj(members), Value::TStr(_)) => {
                to_single_range(members.get_index_of(&key.value))
            }
            (Value::Arr(items), Value::Num(_)) => {
                to_single_range(resolve_index(&key, items.len())?)
            }
            (Value::Arr(items), Value::Obj(_)) => {
                let [start, end] = key.to_slice_bounds();
                let span = resolve_slice_range(Some(&start)..Some(&end), items.len())?;
                budget::charge_work(span.len())?;
                if let Some(index) = path.get(1) {
                    let item_index =
                        resolve_index(&JqValue::from_valid(index.clone()), span.len())?;
                    if let Some(item_index) =
                        item_index.and_then(|item_index| span.clone().nth(item_index))
                    {
                        subpaths_by_index.entry(item_index).or_default().push(&path[2..]);
                    }
                    continue;
                }
                span
            }
            _ => return Err(JqError::index(JqValue::from_valid(target.clone()), key)),
        };
        indices.for_each(|item_index| {
            subpaths_by_index.entry(item_index).or_default().push(&path[1..])
        });
    }
    let delete_in_child = |item_index: usize, item: &Value| match subpaths_by_index.get(&item_index)
    {
        Some(paths) => delete_paths(item, paths).transpose(),
        None => Some(budget::charge_work(1).map(|()| item.clone()).map_err(JqError::from)),
    };
    Ok(Some(match target {
        Value::Arr(items) => {
            let items = items
                .iter()
                .enumerate()
                .filter_map(|(item_index, item)| delete_in_child(item_index, item));
            items.collect::<JqResult<_>>()?
        }
        Value::Obj(members) => {
            let members = members.iter().enumerate().filter_map(|(item_index, (key, member))| {
                Some(delete_in_child(item_index, member)?.map(|member| (key.clone(), member)))
            });
            Value::obj(members.collect::<JqResult<_>>()?)
        }
        _ => target.clone(),
    }))
}
