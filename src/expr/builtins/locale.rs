//! The `parse_number` builtin: parses a number or price in the format of a locale.

use crate::expr::error::{EvalError, raise_error};
use crate::expr::json::{JqResult, JqValue};
use crate::expr::number::is_currency_symbol;
use crate::util::value::{self, Value, canonicalize_number};

/// A locale's number format. Spaces are valid thousands separators in every locale.
struct NumberFormat {
    decimal_separator: char,
    thousands_separators: &'static str,
    /// Groups before the last may have two digits, as in `1,29,900`.
    has_lakh_grouping: bool,
    example: &'static str,
    locales: &'static str,
}

const NUMBER_FORMATS: [NumberFormat; 5] = [
    NumberFormat {
        decimal_separator: '.',
        thousands_separators: ",",
        has_lakh_grouping: false,
        example: "1,299.50",
        locales: "en ja zh ko he th ms fil sw ga mt es-mx es-us es-pe es-419",
    },
    NumberFormat {
        decimal_separator: '.',
        thousands_separators: ",",
        has_lakh_grouping: true,
        example: "1,29,900.50",
        locales: "hi bn ta te mr gu en-in",
    },
    NumberFormat {
        decimal_separator: ',',
        thousands_separators: ".",
        has_lakh_grouping: false,
        example: "1.299,50",
        locales: "de es it pt nl tr id da el ro vi hr sl sr ca is",
    },
    NumberFormat {
        decimal_separator: ',',
        thousands_separators: "",
        has_lakh_grouping: false,
        example: "1 299,50",
        locales: "fr ru pl cs sk sv nb nn no fi uk hu bg lt lv et",
    },
    NumberFormat {
        decimal_separator: '.',
        thousands_separators: "'’",
        has_lakh_grouping: false,
        example: "1'299.50",
        locales: "de-ch it-ch de-li",
    },
];

/// Unit abbreviations, other than three-letter currency codes.
const UNITS: &str = "% kr kr. zł Kč Ft lei лв лв. руб руб. грн Rs Rs. Rp RM R Fr. TL 円 元 원 đ";
/// Currencies whose prices have no fraction.
const ZERO_DECIMAL_CURRENCIES: [&str; 7] = ["¥", "￥", "円", "JPY", "₩", "원", "KRW"];

pub fn parse_number(input: JqValue, locale: &str) -> JqResult {
    let tag = locale.to_lowercase().replace('_', "-");
    let number_format = |tag: &str| {
        NUMBER_FORMATS
            .iter()
            .find(|number_format| number_format.locales.split(' ').any(|t| t == tag))
    };
    let Some(number_format) = number_format(&tag).or_else(|| number_format(tag.split('-').next()?))
    else {
        return raise_error(EvalError::UnknownLocale { locale: locale.to_string() });
    };
    if let Value::Num(_) = input.value {
        return Ok(input);
    }
    match number_format.normalize_number(input.require_string()?) {
        Some(digits) => Ok(JqValue::from_valid(value::parse_number(&canonicalize_number(&digits)))),
        None => raise_error(EvalError::InvalidLocaleNumber {
            input: input.to_string(),
            locale: locale.to_string(),
            example: number_format.example,
        }),
    }
}

impl NumberFormat {
    /// Converts `text` to JSON number syntax, except that the result may have leading zeros.
    fn normalize_number(&self, text: &str) -> Option<String> {
        let text = text.trim();
        let parenthesized = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let text = parenthesized.unwrap_or(text);
        let first_digit = text.find(|c: char| c.is_ascii_digit())?;
        let end = text.rfind(|c: char| c.is_ascii_digit())? + 1;
        let before_digits = &text[..first_digit];
        let before = match before_digits.strip_suffix(self.decimal_separator) {
            Some(before) if !is_unit(before_digits.trim()) => before,
            _ => before_digits,
        };
        let (number, after) = (&text[before.len()..end], &text[end..]);

        let signs = ['-', '−', '+'];
        let is_negative = parenthesized.is_some() || before.contains(['-', '−']);
        let has_at_most_one_sign =
            before.matches(signs).count() + usize::from(parenthesized.is_some()) <= 1;
        let prefix = before.trim_matches(|c: char| c.is_whitespace() || signs.contains(&c));
        // `20,-` is a price with no cents.
        let no_cents =
            after.strip_prefix(self.decimal_separator).and_then(|s| s.strip_prefix(['-', '–']));
        let suffix = no_cents.unwrap_or(after).trim();

        let (integer_part, fraction) =
            number.split_once(self.decimal_separator).unwrap_or((number, ""));
        let groups: Vec<_> = integer_part
            .split(|c| {
                " \u{a0}\u{202f}\u{2009}".contains(c) || self.thousands_separators.contains(c)
            })
            .collect();
        let is_all_digits = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
        let is_valid = has_at_most_one_sign
            && is_unit(prefix)
            && is_unit(suffix)
            && groups.iter().chain([&fraction]).all(is_all_digits)
            && self.has_valid_grouping(&groups)
            && !(fraction.len() == 3
                && self.is_likely_thousands_group(integer_part, prefix, suffix));
        is_valid.then(|| {
            format!("{}0{}.{fraction}0", if is_negative { "-" } else { "" }, groups.concat())
        })
    }

    fn has_valid_grouping(&self, groups: &[&str]) -> bool {
        let [first, middle @ .., last] = groups else { return true };
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && middle
                .iter()
                .all(|group| group.len() == 3 || (self.has_lakh_grouping && group.len() == 2))
            && last.len() == 3
    }

    /// Whether three apparent decimals are more likely another locale's thousands group, as in
    /// `$1,299` parsed as German. Decided by the currency's position, or by its having no decimals.
    fn is_likely_thousands_group(&self, integer_part: &str, prefix: &str, suffix: &str) -> bool {
        let foreign_affix = if self.decimal_separator == ',' { prefix } else { suffix };
        (1..=3).contains(&integer_part.len())
            && !integer_part.starts_with('0')
            && (!matches!(foreign_affix, "" | "%")
                || ZERO_DECIMAL_CURRENCIES
                    .iter()
                    .any(|unit| prefix.contains(unit) || suffix.contains(unit)))
    }
}

/// Whether `text` is empty, a currency or `%`. Other words, such as `k`, may scale the amount.
fn is_unit(text: &str) -> bool {
    let letters = text.trim_matches(|c: char| is_currency_symbol(c) || c == ' ');
    let is_code = letters.bytes().all(|byte| byte.is_ascii_uppercase())
        && match letters.len() {
            0 | 3 => true,
            1 | 2 => text.starts_with(letters) && text.ends_with(is_currency_symbol),
            _ => false,
        };
    is_code || UNITS.split(' ').any(|unit| unit == text)
}
