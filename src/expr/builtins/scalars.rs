//! Builtins for numbers and strings.

use jaq_core::ValT;
use jaq_std::ValT as _;

use super::{Builtin, functions, locale};
use crate::expr::budget::{self, AbortReason};
use crate::expr::error::{EvalError, raise_error};
use crate::expr::json::{JqResult, JqValue, get_string_bytes};
use crate::expr::number;
use crate::util::value::{self, Num, Value, ValueExt};

pub const FUNCTIONS: &[Builtin] = functions! {
    "type" => |input| Ok(JqValue::from_valid(Value::utf8_str(input.value.type_name()))),
    "tostring" => |input| Ok(input.into_string()),
    "tojson" => |input| Ok(input.to_json()?.into()),
    "fromjson" => |input| parse_json(&input),
    "tonumber" => |input| match &input.value {
        Value::Num(_) => Ok(input),
        _ => match number::from_text(input.require_string()?.trim()) {
            Some(number) => Ok(JqValue::from_valid(number)),
            None => raise_error(EvalError::InvalidNumber { input: input.to_string() }),
        },
    },
    "nan" => |_| Ok(f64::NAN.into()),
    "infinite" => |_| Ok(f64::INFINITY.into()),
    "isnan" => |input| Ok(input.require_float()?.is_nan().into()),
    "isinfinite" => |input| Ok(input.require_float()?.is_infinite().into()),
    "isnormal" => |input| Ok(input.require_float()?.is_normal().into()),
    "implode" => |input| {
        let character = |code: &Value| char::from_u32(code.to_i64()?.try_into().ok()?);
        let text: Option<String> = input.require_array()?.iter().map(character).collect();
        text.map_or_else(|| input.raise_type_error("array of code points"), |text| Ok(text.into()))
    },
    "ltrimstr" => |input, prefix| Ok(strip_affix(input, &prefix, |text, part| text.strip_prefix(part))),
    "rtrimstr" => |input, suffix| Ok(strip_affix(input, &suffix, |text, part| text.strip_suffix(part))),
    "join" => |input, separator| {
        let separator = if separator.is_null() { "" } else { separator.require_string()? };
        super::format::join_scalars(input, separator, |text, out| out.push_str(text))
    },
    "parse_number" => |input, name| locale::parse_number(input, name.require_string()?),
    "round_to" => |input, decimals| match (input.require_number()?, decimals.value.to_i64()) {
        (Num::Float(float), _) if !float.is_finite() => Ok(input),
        (number, Some(decimals)) => Ok(JqValue::from_valid(number::round_decimal(number, decimals))),
        (_, None) => decimals.raise_type_error("a whole number of decimal places"),
    },
    "resolve_url" => |input, base| {
        let parsed = url::Url::parse(base.require_string()?)
            .or_else(|error| raise_error(EvalError::InvalidBaseUrl { base: base.to_string(), source: error }))?;
        let url = parsed
            .join(input.require_string()?)
            .or_else(|error| raise_error(EvalError::UnresolvableUrl { input: input.to_string(), base: base.to_string(), source: error }))?;
        Ok(String::from(url).into())
    },
};

fn parse_json(input: &JqValue) -> JqResult {
    let bytes =
        get_string_bytes(&input.value).map_or_else(|| input.raise_type_error("string"), Ok)?;
    budget::charge_work(bytes.len() / 4)?;
    match value::parse(bytes) {
        Ok(parsed) => Ok(JqValue::from_valid(parsed)),
        Err(error) if error.is_too_deep => {
            Err(budget::abort_evaluation(AbortReason::NestingLimit).into())
        }
        Err(error) => raise_error(EvalError::InvalidJsonText {
            input: input.to_string(),
            reason: error.to_string(),
        }),
    }
}

/// Returns `input` unchanged if it or `affix` is not a string.
fn strip_affix(
    input: JqValue,
    affix: &JqValue,
    remove: for<'t> fn(&'t [u8], &[u8]) -> Option<&'t [u8]>,
) -> JqValue {
    let rest = get_string_bytes(&input.value)
        .zip(affix.as_bytes())
        .and_then(|(text, part)| remove(text, part));
    rest.map(|rest| input.as_sub_str(rest)).unwrap_or(input)
}
