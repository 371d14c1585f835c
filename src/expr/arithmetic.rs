//! jq's operators on values, and the strict `<`, `<=`, `>` and `>=`.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::sync::Arc;

use bytes::BytesMut;
use jaq_core::ops::Math;
use jaq_std::ValT as _;

use super::budget::{self, AbortReason, MAX_DIGITS};
use super::error::{EvalError, raise_error};
use super::json::{self, JqError, JqResult, JqValue};
use super::number;
use crate::util::value::{Map, Num, Value, ValueExt};

/// Returns `items` for mutation. A shared array is cloned, which is charged to the budget.
pub fn make_items_mut(items: &mut Arc<Vec<Value>>) -> Result<&mut Vec<Value>, AbortReason> {
    budget::charge_work(if Arc::strong_count(items) > 1 { items.len() } else { 0 })?;
    Ok(Arc::make_mut(items))
}

pub fn make_members_mut(members: &mut Arc<Map>) -> Result<&mut Map, AbortReason> {
    budget::charge_work(if Arc::strong_count(members) > 1 { members.len() } else { 0 })?;
    Ok(Arc::make_mut(members))
}

fn apply_numeric_operation(
    left: &JqValue,
    right: &JqValue,
    operation: fn(Num, Num) -> Num,
) -> JqResult {
    let (left, right) = (left.require_number()?, right.require_number()?);
    let exceeds_digit_limit =
        |operand: &Num| matches!(operand, Num::Dec(text) if text.len() as u64 > MAX_DIGITS + 1);
    match operation(left.clone(), right.clone()) {
        Num::Float(float)
            if !float.is_finite() && (exceeds_digit_limit(left) || exceeds_digit_limit(right)) =>
        {
            Err(budget::abort_evaluation(AbortReason::DigitLimit).into())
        }
        Num::Float(float) => Ok(float.into()),
        Num::BigInt(big) if big.bits() as f64 > MAX_DIGITS as f64 * 10f64.log2() => {
            Err(budget::abort_evaluation(AbortReason::DigitLimit).into())
        }
        integer => {
            Ok(JqValue::from_valid(Value::Num(integer.as_isize().map_or(integer, Num::Int))))
        }
    }
}

impl Add for JqValue {
    type Output = JqResult;

    fn add(self, other: Self) -> JqResult {
        // `range` adds without evaluating a term, so only this charge bounds it.
        budget::charge_work(1)?;
        if let (Value::Num(_), Value::Num(_)) = (&self.value, &other.value) {
            return apply_numeric_operation(&self, &other, Num::add);
        }
        let built_depth = self.built_depth.max(other.built_depth).max(1);
        match (self.value, other.value) {
            (Value::Null, value) => {
                Ok(Self { value, built_depth: other.built_depth, ..Self::default() })
            }
            (value, Value::Null) => {
                Ok(Self { value, built_depth: self.built_depth, ..Self::default() })
            }
            (Value::TStr(left), Value::TStr(right)) => {
                let total = left.len() + right.len();
                budget::charge_byte_write(
                    if left.is_unique() { right.len() } else { total },
                    total,
                )?;
                let mut joined = BytesMut::from(*left);
                joined.extend_from_slice(&right);
                Ok(Self::from_valid(Value::utf8_str(joined)))
            }
            (Value::Arr(mut left), Value::Arr(right)) => {
                budget::charge_item_write(right.len(), left.len() + right.len())?;
                make_items_mut(&mut left)?.extend(right.iter().cloned());
                Ok(Self::with_built_depth(Value::Arr(left), built_depth))
            }
            (Value::Obj(mut left), Value::Obj(right)) => {
                budget::charge_item_write(right.len(), left.len() + right.len())?;
                let members = make_members_mut(&mut left)?;
                match Arc::try_unwrap(right) {
                    Ok(right) => members.extend(right),
                    Err(right) => members.extend(right.iter().map(|(k, v)| (k.clone(), v.clone()))),
                }
                Ok(Self::with_built_depth(Value::Obj(left), built_depth))
            }
            (left, right) => {
                Err(JqError::math(Self::from_valid(left), Math::Add, Self::from_valid(right)))
            }
        }
    }
}

impl Sub for JqValue {
    type Output = JqResult;

    fn sub(self, other: Self) -> JqResult {
        match (&self.value, &other.value) {
            (Value::Num(_), Value::Num(_)) => apply_numeric_operation(&self, &other, Num::sub),
            (Value::Arr(_), Value::Arr(excluded)) => {
                json::measure_value(&other.value)?;
                let mut excluded: Vec<_> = excluded.iter().collect();
                excluded.sort_unstable_by(|left, right| json::compare_unmetered(left, right));
                let is_retained = |item: &&Value| {
                    excluded.binary_search_by(|probe| json::compare_values(probe, item)).is_err()
                };
                Ok(Self::from_items(
                    self.require_array()?.iter().filter(is_retained).cloned().collect(),
                    self.built_depth,
                ))
            }
            _ => Err(JqError::math(self, Math::Sub, other)),
        }
    }
}

impl Mul for JqValue {
    type Output = JqResult;

    fn mul(mut self, other: Self) -> JqResult {
        match (&mut self.value, &other.value) {
            (Value::Num(_), Value::Num(_)) => apply_numeric_operation(&self, &other, Num::mul),
            (Value::Num(_), Value::TStr(_)) => other.mul(self),
            (Value::TStr(text), Value::Num(_)) => {
                let repeat_count = other.require_float()?;
                if repeat_count < 0.0 || repeat_count.is_nan() {
                    return Ok(Self::default());
                }
                let total = text.len().saturating_mul(repeat_count as usize);
                budget::charge_byte_write(total, total)?;
                Ok(Self::from_valid(Value::utf8_str(text.repeat(repeat_count as usize))))
            }
            (Value::Obj(left), Value::Obj(right)) => {
                merge_objects(left, right)?;
                Ok(Self::with_built_depth(
                    self.value,
                    self.built_depth.max(other.built_depth).max(1),
                ))
            }
            _ => Err(JqError::math(self, Math::Mul, other)),
        }
    }
}

fn merge_objects(left: &mut Arc<Map>, right: &Map) -> Result<(), AbortReason> {
    budget::charge_item_write(right.len(), left.len() + right.len())?;
    let left = make_members_mut(left)?;
    for (key, new) in right {
        match (left.entry(key.clone()).or_default(), new) {
            (Value::Obj(old), Value::Obj(new)) => merge_objects(old, new)?,
            (old, new) => *old = new.clone(),
        }
    }
    Ok(())
}

impl Div for JqValue {
    type Output = JqResult;

    fn div(self, other: Self) -> JqResult {
        match (&self.value, &other.value) {
            (Value::Num(_), Value::Num(_)) if other.require_float()? == 0.0 => {
                fail_division_by_zero(&self)
            }
            (Value::Num(Num::Int(left)), Value::Num(Num::Int(right)))
                if left.checked_rem(*right) == Some(0) =>
            {
                Ok((left / right).into())
            }
            (Value::Num(_), Value::Num(_)) => apply_numeric_operation(&self, &other, Num::div),
            (Value::TStr(_), Value::TStr(_)) => {
                let to_substring = |to_substring: &str| self.as_sub_str(to_substring.as_bytes());
                Ok(match (self.require_string()?, other.require_string()?) {
                    ("", _) => Self::from_iter([]),
                    (text, "") => text.split_inclusive(|_| true).map(to_substring).collect(),
                    (text, separator) => text.split(separator).map(to_substring).collect(),
                })
            }
            _ => Err(JqError::math(self, Math::Div, other)),
        }
    }
}

impl Rem for JqValue {
    type Output = JqResult;

    fn rem(self, other: Self) -> JqResult {
        let truncate_operand = |operand: &Self| match operand.is_int() {
            true => Ok(operand.clone()),
            false => operand.require_float().map(|float| Self::from(float.trunc())),
        };
        match (&self.value, &other.value) {
            (Value::Num(_), Value::Num(_)) if other.require_float()?.trunc() == 0.0 => {
                fail_division_by_zero(&self)
            }
            (Value::Num(_), Value::Num(_)) => apply_numeric_operation(
                &truncate_operand(&self)?,
                &truncate_operand(&other)?,
                Num::rem,
            ),
            _ => Err(JqError::math(self, Math::Rem, other)),
        }
    }
}

fn fail_division_by_zero(dividend: &JqValue) -> JqResult {
    raise_error(EvalError::DivisionByZero { dividend: dividend.to_string() })
}

impl Neg for JqValue {
    type Output = JqResult;

    fn neg(self) -> JqResult {
        Ok(Self::from_valid(Value::Num(-self.require_number()?.clone())))
    }
}

/// Compares `left` and `right`. Fails on mixed types, NaN or two numeric strings, where jq's
/// ordering would probably hide a mistake.
pub fn compare_strict(left: &JqValue, operator: &str, right: &JqValue) -> JqResult<Ordering> {
    let format_comparison = || format!("{left} {operator} {right}");
    let (left_type, right_type) = (left.value.type_name(), right.value.type_name());
    let is_nan =
        |operand: &JqValue| matches!(operand.value, Value::Num(Num::Float(f)) if f.is_nan());
    if left_type != right_type {
        return raise_error(EvalError::ComparisonTypeMismatch {
            comparison: format_comparison(),
            left_type,
            right_type,
            is_convertible: is_number_and_numeric_string(left, right),
        });
    }
    if is_nan(left) || is_nan(right) {
        return raise_error(EvalError::ComparisonWithNan { comparison: format_comparison() });
    }
    if left_type == "string"
        && is_numeric_string(left.require_string()?)
        && is_numeric_string(right.require_string()?)
    {
        return raise_error(EvalError::ComparisonOfNumericStrings {
            comparison: format_comparison(),
        });
    }
    Ok(left.cmp(right))
}

/// `==` that fails on a number and a numeric string, such as a CSV cell, which are never equal.
pub fn is_equal_strict(left: &JqValue, operator: &str, right: &JqValue) -> JqResult<bool> {
    match is_number_and_numeric_string(left, right) {
        true => compare_strict(left, operator, right).map(Ordering::is_eq),
        false => Ok(left == right),
    }
}

fn is_number_and_numeric_string(left: &JqValue, right: &JqValue) -> bool {
    [(left, right), (right, left)].into_iter().any(|(number, text)| {
        matches!(number.value, Value::Num(_)) && text.value.as_str().is_some_and(is_numeric_string)
    })
}

/// Matches plain numbers such as `9.99` and formatted prices such as `$1,299.00`.
fn is_numeric_string(text: &str) -> bool {
    let trimmed =
        text.trim_matches(|c: char| c.is_whitespace() || c == '%' || number::is_currency_symbol(c));
    trimmed.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
        && number::from_text(&trimmed.replace(',', "")).is_some()
}
