//! Parses the `Expires` attribute of a cookie, by RFC 6265 section 5.1.1.

use std::ops::RangeInclusive;

use jiff::civil::DateTime;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// The result is in UTC, regardless of the time zone in `text`.
pub fn parse_cookie_date(text: &str) -> Option<DateTime> {
    let is_delimiter = |c| matches!(c, '\t' | ' '..='/' | ';'..='@' | '['..='`' | '{'..='~');
    let (mut time, mut day, mut month, mut year) = (None, None, None, None);
    for token in text.split(is_delimiter) {
        if let (None, Some(parsed)) = (time, parse_time(token)) {
            time = Some(parsed);
        } else if let (None, Some((parsed, _))) = (day, parse_digits(token, 1..=2)) {
            day = Some(parsed as i8);
        } else if let (None, Some(parsed)) = (month, parse_month(token)) {
            month = Some(parsed);
        } else if let (None, Some((parsed, _))) = (year, parse_digits(token, 2..=4)) {
            year = Some(parsed);
        }
    }
    let year = match year? {
        year @ 0..70 => year + 2000,
        year @ 70..100 => year + 1900,
        year @ 1601.. => year,
        _ => return None,
    };
    let [hour, minute, second] = time?;
    DateTime::new(year, month?, day?, hour, minute, second, 0).ok()
}

fn parse_time(token: &str) -> Option<[i8; 3]> {
    let (hour, rest) = parse_digits(token, 1..=2)?;
    let (minute, rest) = parse_digits(rest.strip_prefix(':')?, 1..=2)?;
    let (second, _) = parse_digits(rest.strip_prefix(':')?, 1..=2)?;
    Some([hour, minute, second].map(|field| field as i8))
}

fn parse_month(token: &str) -> Option<i8> {
    let prefix = token.get(..3)?;
    MONTHS.iter().position(|name| prefix.eq_ignore_ascii_case(name)).map(|index| index as i8 + 1)
}

/// Returns the leading number of `token` and the remainder, if its length is within `digit_count`.
fn parse_digits(token: &str, digit_count: RangeInclusive<usize>) -> Option<(i16, &str)> {
    let (digits, rest) = token.split_at(token.bytes().take_while(u8::is_ascii_digit).count());
    digit_count.contains(&digits.len()).then_some((digits.parse().ok()?, rest))
}
