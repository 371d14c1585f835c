//! Exact comparison and rounding of numbers, and normalization of computed results.

use std::cmp::Ordering;

use crate::util::value::{self, Num, NumberParts, Value, canonicalize_number};

/// An `f64` represents every integer up to this magnitude exactly.
const MAX_EXACT_FLOAT: f64 = (1u64 << 53) as f64;

pub fn to_float(number: &Num) -> f64 {
    jaq_std::ValT::as_f64(&Value::Num(number.clone())).unwrap_or(f64::NAN)
}

/// Converts an integral `float` to an integer, so that it prints as one and can index an array.
pub fn from_float(float: f64) -> Num {
    match float.fract() == 0.0 && float.abs() <= MAX_EXACT_FLOAT {
        true => Num::Int(float as isize),
        false => Num::Float(float),
    }
}

/// Parses digits with an optional sign, point and exponent, including forms that JSON forbids.
pub fn from_text(text: &str) -> Option<Value> {
    let is_decimal_byte = |byte: u8| byte.is_ascii_digit() || b"+-.eE".contains(&byte);
    if !text.bytes().all(is_decimal_byte) || text.parse::<f64>().is_err() {
        return None;
    }
    let text = text.strip_prefix('+').unwrap_or(text);
    let parse_json = |text: &str| value::parse(&text.as_bytes().to_vec().into()).ok();
    parse_json(text).or_else(|| parse_json(&Decimal::parse(text).to_canonical_string()))
}

/// Compares with full precision. NaN is less than all other numbers.
pub fn compare_numbers(left: &Num, right: &Num) -> Ordering {
    if let (Num::Int(left), Num::Int(right)) = (left, right) {
        return left.cmp(right);
    }
    let (left_float, right_float) = (to_float(left), to_float(right));
    let get_infinity_sign = |number: &Num| match number {
        Num::Float(float) if float.is_infinite() => float.signum() as i8,
        _ => 0,
    };
    match left_float.partial_cmp(&right_float) {
        None => right_float.is_nan().cmp(&left_float.is_nan()),
        Some(Ordering::Equal) => match (left, right) {
            (Num::Dec(left), Num::Dec(right)) if left == right => Ordering::Equal,
            (Num::Float(_), Num::Float(_)) => Ordering::Equal,
            _ if get_infinity_sign(left) != get_infinity_sign(right) => {
                get_infinity_sign(left).cmp(&get_infinity_sign(right))
            }
            _ => Decimal::from_number(left).compare(&Decimal::from_number(right)),
        },
        Some(ordering) => ordering,
    }
}

/// Rounds the decimal form of a finite `number` to `decimal_places`, half away from zero.
pub fn round_decimal(number: &Num, decimal_places: i64) -> Value {
    let mut decimal = Decimal::from_number(number);
    let retained_digits = decimal.exponent + i128::from(decimal_places);
    if retained_digits < 0 {
        decimal.digits.clear();
    } else if retained_digits < decimal.digits.len() as i128 {
        let should_round_up = decimal.digits.as_bytes()[retained_digits as usize] >= b'5';
        decimal.digits.truncate(retained_digits as usize);
        if should_round_up {
            decimal.increment();
        }
    }
    value::parse_number(&decimal.to_canonical_string())
}

/// `0.DIGITS` times ten to the power of `exponent`. `digits` has no leading or trailing zero.
struct Decimal {
    is_negative: bool,
    digits: String,
    exponent: i128,
}

impl Decimal {
    fn from_number(number: &Num) -> Self {
        Self::parse(&value::to_json(&Value::Num(number.clone())))
    }

    fn parse(text: &str) -> Self {
        let NumberParts { sign, integer_part, fraction, exponent } = NumberParts::split(text);
        let saturated_exponent = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
        let padded = [integer_part, fraction].concat();
        let leading_zeros = padded.len() - padded.trim_start_matches('0').len();
        Self {
            is_negative: !sign.is_empty(),
            digits: padded.trim_matches('0').to_owned(),
            exponent: i128::from(exponent.parse().unwrap_or(saturated_exponent))
                + integer_part.len() as i128
                - leading_zeros as i128,
        }
    }

    fn to_canonical_string(&self) -> String {
        let sign = if self.is_negative { "-" } else { "" };
        canonicalize_number(&format!("{sign}0.{}0e{}", self.digits, self.exponent)).into_owned()
    }

    /// Adds one to the last digit.
    fn increment(&mut self) {
        self.digits.truncate(self.digits.trim_end_matches('9').len());
        let last = self.digits.pop();
        self.exponent += i128::from(last.is_none());
        self.digits.push(char::from(last.unwrap_or('0') as u8 + 1));
    }

    fn signum(&self) -> i8 {
        i8::from(!self.digits.is_empty()) * if self.is_negative { -1 } else { 1 }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let magnitude = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.signum().cmp(&other.signum()).then(match self.signum() {
            0 => Ordering::Equal,
            1 => magnitude,
            _ => magnitude.reverse(),
        })
    }
}

pub fn is_currency_symbol(symbol: char) -> bool {
    matches!(symbol, '$' | '¢' | '£' | '¥' | '฿' | '￥' | '＄' | '\u{20a0}'..='\u{20cf}')
}
