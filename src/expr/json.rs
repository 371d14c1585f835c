//! The value type for jaq: a [`Value`] whose operations are charged to the budget.

use std::cmp::Ordering;
use std::fmt;

use bytes::Bytes;

use super::budget::{self, AbortReason};
use super::number;
use crate::util::value::{self, MAX_DEPTH, Map, Num, Value, ValueExt};

pub type JqError = jaq_core::Error<JqValue>;
pub type JqResult<T = JqValue> = Result<T, JqError>;

#[derive(Clone, Debug, Default)]
pub(crate) struct JqValue {
    pub value: Value,
    /// An upper bound on the outer nesting levels that the expression built. Deeper levels came
    /// from a variable and need no validation.
    pub built_depth: u16,
    /// Inside `path(..)`, the length of the path to this value plus one; otherwise zero.
    pub path_depth: u16,
    /// Whether a lookup with this value as the key fails if the key is missing.
    pub key_requirement: KeyRequirement,
    /// Marks the null that is `previous` in round 0, or a member of it. Indexing it yields null.
    pub is_unset: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum KeyRequirement {
    #[default]
    Optional,
    Required,
    /// Required in an object or array, but null may be indexed: an earlier key had a `?`.
    RequiredUnlessNull,
}

impl From<AbortReason> for JqError {
    /// The budget stores the reason, so the error only needs to unwind the evaluation.
    fn from(_: AbortReason) -> Self {
        Self::new(JqValue::default())
    }
}

impl JqValue {
    /// Wraps a scalar, or a value that is known to be valid JSON within the limits.
    pub fn from_valid(value: Value) -> Self {
        Self { value, ..Self::default() }
    }

    /// Wraps an array or object of which the expression built at most `built_depth` levels.
    pub fn with_built_depth(value: Value, built_depth: u16) -> Self {
        // Dropping and comparing are recursive, so the depth is checked as a value grows.
        let built_depth = match usize::from(built_depth) > MAX_DEPTH {
            true => measure_value(&value).map_or(built_depth, |metrics| metrics.depth.max(1)),
            false => built_depth,
        };
        Self { value, built_depth, ..Self::default() }
    }

    pub fn from_items(items: Vec<Value>, built_depth: u16) -> Self {
        Self::with_built_depth(Value::Arr(items.into()), built_depth)
    }

    pub fn from_members(members: impl IntoIterator<Item = (Self, Self)>) -> Self {
        let mut built_depth = 0;
        let members = members.into_iter().map(|(key, member)| {
            built_depth = member.built_depth.max(built_depth);
            (key.value, member.value)
        });
        let members: Map = members.collect();
        Self::with_built_depth(Value::obj(members), built_depth + 1)
    }

    pub fn from_text(text: &str) -> Self {
        text.to_owned().into()
    }

    /// Wraps `value`, which is an item or member of `self`.
    pub fn wrap_child(&self, value: Value) -> Self {
        let is_container = matches!(value, Value::Arr(_) | Value::Obj(_));
        let built_depth = if is_container { self.built_depth.saturating_sub(1) } else { 0 };
        Self {
            value,
            built_depth,
            path_depth: self.increment_path_depth(),
            key_requirement: KeyRequirement::Optional,
            is_unset: self.is_unset,
        }
    }

    /// Enforces a path length limit: jaq drops paths recursively, and null can be indexed forever.
    pub fn increment_path_depth(&self) -> u16 {
        if usize::from(self.path_depth) > 4 * MAX_DEPTH {
            budget::abort_evaluation(AbortReason::NestingLimit);
        }
        self.path_depth.saturating_add(u16::from(self.path_depth > 0))
    }

    pub fn raise_type_error<T>(&self, expected_type: &'static str) -> JqResult<T> {
        Err(JqError::typ(self.clone(), expected_type))
    }

    pub fn require_string(&self) -> JqResult<&str> {
        let text = self.value.as_str().map_or_else(|| self.raise_type_error("string"), Ok)?;
        budget::charge_byte_read(text.len())?;
        Ok(text)
    }

    pub fn require_array(&self) -> JqResult<&[Value]> {
        let items = self.value.as_array().map_or_else(|| self.raise_type_error("array"), Ok)?;
        budget::charge_work(items.len())?;
        Ok(items)
    }

    pub fn require_number(&self) -> JqResult<&Num> {
        match &self.value {
            Value::Num(number) => {
                budget::charge_work(count_excess_digits(number))?;
                Ok(number)
            }
            _ => self.raise_type_error("number"),
        }
    }

    pub fn require_float(&self) -> JqResult<f64> {
        self.require_number().map(number::to_float)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn to_json(&self) -> JqResult<String> {
        measure_value(&self.value)?;
        Ok(value::to_json(&self.value))
    }
}

fn count_excess_digits(number: &Num) -> usize {
    let digits = match number {
        Num::Dec(text) => text.len(),
        Num::BigInt(big) => big.bits() as usize / 3,
        Num::Int(_) | Num::Float(_) => 0,
    };
    digits.saturating_sub(20)
}

#[derive(Default)]
pub struct ValueMetrics {
    pub depth: u16,
    /// The approximate length as JSON. A shared subtree counts once per reference.
    pub byte_count: usize,
    pub has_non_finite: bool,
}

/// Traverses `value`, and aborts the evaluation if it exceeds the nesting or size limit.
pub fn measure_value(value: &Value) -> Result<ValueMetrics, AbortReason> {
    fn visit_value(
        value: &Value,
        parent_depth: u16,
        metrics: &mut ValueMetrics,
    ) -> Result<(), AbortReason> {
        budget::charge_work(1)?;
        metrics.byte_count += 2;
        match value {
            Value::Null | Value::Bool(_) => metrics.byte_count += 3,
            Value::Num(Num::Float(float)) => metrics.has_non_finite |= !float.is_finite(),
            Value::Num(number) => metrics.byte_count += count_excess_digits(number),
            Value::TStr(bytes) | Value::BStr(bytes) => metrics.byte_count += bytes.len(),
            Value::Arr(_) | Value::Obj(_) if usize::from(parent_depth) == MAX_DEPTH => {
                return Err(budget::abort_evaluation(AbortReason::NestingLimit));
            }
            Value::Arr(items) => {
                metrics.depth = metrics.depth.max(parent_depth + 1);
                items.iter().try_for_each(|item| visit_value(item, parent_depth + 1, metrics))?;
            }
            Value::Obj(members) => {
                metrics.depth = metrics.depth.max(parent_depth + 1);
                for (key, member) in members.iter() {
                    metrics.byte_count += get_string_bytes(key).map_or(0, Bytes::len) + 3;
                    visit_value(member, parent_depth + 1, metrics)?;
                }
            }
        }
        budget::check_size(metrics.byte_count)
    }
    let mut metrics = ValueMetrics::default();
    visit_value(value, 0, &mut metrics)?;
    budget::charge_byte_read(metrics.byte_count)?;
    Ok(metrics)
}

/// jq's total order, charged incrementally. The result is arbitrary once the budget is exhausted.
pub fn compare_values(left: &Value, right: &Value) -> Ordering {
    compare_recursively::<true>(left, right)
}

/// The same order without charging, for values that [`measure_value`] has already charged. Sorting
/// requires a consistent order.
pub fn compare_unmetered(left: &Value, right: &Value) -> Ordering {
    compare_recursively::<false>(left, right)
}

pub fn is_equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Arr(left), Value::Arr(right)) if left.len() != right.len() => false,
        (Value::Obj(left), Value::Obj(right)) if left.len() != right.len() => false,
        (Value::Num(Num::Float(float)), _) if float.is_nan() => false,
        _ => compare_values(left, right).is_eq(),
    }
}

fn compare_recursively<const METERED: bool>(left: &Value, right: &Value) -> Ordering {
    let exceeds_budget = |units: usize| METERED && budget::charge_work(units).is_err();
    fn find_first_difference(mut orderings: impl Iterator<Item = Ordering>) -> Ordering {
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }
    fn sort_members(members: &Map) -> Vec<(&Value, &Value)> {
        let mut sorted: Vec<_> = members.iter().collect();
        sorted.sort_unstable_by_key(|(key, _)| *key);
        sorted
    }
    if exceeds_budget(1) {
        return Ordering::Less;
    }
    match (left, right) {
        (Value::Num(left), Value::Num(right)) => {
            match exceeds_budget(count_excess_digits(left) + count_excess_digits(right)) {
                true => Ordering::Less,
                false => number::compare_numbers(left, right),
            }
        }
        (Value::TStr(left), Value::TStr(right))
            if METERED && budget::charge_byte_read(left.len().min(right.len())).is_err() =>
        {
            Ordering::Less
        }
        (Value::Arr(left), Value::Arr(right)) => {
            let pairs = left.iter().zip(right.iter());
            find_first_difference(
                pairs.map(|(left, right)| compare_recursively::<METERED>(left, right)),
            )
            .then(left.len().cmp(&right.len()))
        }
        (Value::Obj(left), Value::Obj(right)) if exceeds_budget(left.len() + right.len()) => {
            Ordering::Less
        }
        (Value::Obj(left), Value::Obj(right)) => {
            let (left, right) = (sort_members(left), sort_members(right));
            let pairs = || left.iter().zip(&right);
            find_first_difference(
                pairs().map(|(left, right)| compare_recursively::<METERED>(left.0, right.0)),
            )
            .then(left.len().cmp(&right.len()))
            .then_with(|| {
                find_first_difference(
                    pairs().map(|(left, right)| compare_recursively::<METERED>(left.1, right.1)),
                )
            })
        }
        _ => left.cmp(right),
    }
}

impl PartialEq for JqValue {
    fn eq(&self, other: &Self) -> bool {
        is_equal(&self.value, &other.value)
    }
}

impl Eq for JqValue {}

impl PartialOrd for JqValue {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for JqValue {
    fn cmp(&self, other: &Self) -> Ordering {
        compare_values(&self.value, &other.value)
    }
}

/// Formats a truncated preview of the value for error messages.
impl fmt::Display for JqValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MAX_PREVIEW_CHARS: usize = 60;
        fn truncate_value(value: &Value, remaining: &mut usize) -> Value {
            *remaining = remaining.saturating_sub(1);
            match value {
                Value::TStr(bytes) => {
                    Value::utf8_str(bytes.slice(..bytes.len().min(4 * MAX_PREVIEW_CHARS)))
                }
                Value::Arr(items) => items
                    .iter()
                    .map_while(|item| (*remaining > 0).then(|| truncate_value(item, remaining)))
                    .collect(),
                Value::Obj(members) => {
                    let members = members.iter().map_while(|(key, member)| {
                        (*remaining > 0).then(|| {
                            (truncate_value(key, remaining), truncate_value(member, remaining))
                        })
                    });
                    Value::obj(members.collect())
                }
                _ => value.clone(),
            }
        }
        let text = value::to_json(&truncate_value(&self.value, &mut { MAX_PREVIEW_CHARS }));
        match text.char_indices().nth(MAX_PREVIEW_CHARS) {
            Some((end, _)) => write!(f, "{}...", &text[..end]),
            None => f.write_str(&text),
        }
    }
}

impl From<bool> for JqValue {
    fn from(boolean: bool) -> Self {
        Self::from_valid(Value::Bool(boolean))
    }
}

impl From<isize> for JqValue {
    fn from(integer: isize) -> Self {
        Self::from_valid(integer.into())
    }
}

impl From<usize> for JqValue {
    fn from(count: usize) -> Self {
        Self::from_valid(count.into())
    }
}

impl From<f64> for JqValue {
    fn from(float: f64) -> Self {
        Self::from_valid(Value::Num(number::from_float(float)))
    }
}

impl From<String> for JqValue {
    fn from(text: String) -> Self {
        // Exceeding the budget aborts the evaluation at its next term.
        let _ = budget::charge_byte_write(text.len(), text.len());
        Self::from_valid(Value::utf8_str(text))
    }
}

impl From<jaq_core::val::Range<Self>> for JqValue {
    fn from(range: jaq_core::val::Range<Self>) -> Self {
        let bounds = [("start", range.start), ("end", range.end)];
        Self::from_members(
            bounds.map(|(key, bound)| (Self::from_text(key), bound.unwrap_or_default())),
        )
    }
}

impl FromIterator<Self> for JqValue {
    fn from_iter<I: IntoIterator<Item = Self>>(source: I) -> Self {
        let (mut items, mut built_depth) = (Vec::new(), 0);
        for item in source {
            if budget::charge_item_write(1, items.len() + 1).is_err() {
                break;
            }
            built_depth = item.built_depth.max(built_depth);
            items.push(item.value);
        }
        Self::from_items(items, built_depth + 1)
    }
}

impl jaq_std::ValT for JqValue {
    fn into_seq<S: FromIterator<Self>>(self) -> Result<S, Self> {
        match self.require_array() {
            Ok(items) => Ok(items.iter().map(|item| self.wrap_child(item.clone())).collect()),
            Err(_) => Err(self),
        }
    }

    fn is_int(&self) -> bool {
        self.value.is_int()
    }

    fn as_isize(&self) -> Option<isize> {
        self.value.as_isize()
    }

    fn as_f64(&self) -> Option<f64> {
        self.require_float().ok()
    }

    fn is_utf8_str(&self) -> bool {
        self.value.is_utf8_str()
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        self.value.as_bytes().filter(|bytes| budget::charge_byte_read(bytes.len()).is_ok())
    }

    fn as_sub_str(&self, part: &[u8]) -> Self {
        Self::from_valid(self.value.as_sub_str(part))
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        Self::from_text(&String::from_utf8_lossy(bytes.as_ref()))
    }
}

/// Returns the bytes of a string without validating UTF-8 or charging the budget.
pub fn get_string_bytes(value: &Value) -> Option<&Bytes> {
    match value {
        Value::TStr(bytes) => Some(bytes),
        _ => None,
    }
}
