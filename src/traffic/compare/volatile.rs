//! Detects values that are generated per response: UUIDs, ULIDs and date-times.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use regex::bytes::{Match, Regex, RegexBuilder};

use crate::util::identifier::{ULID_PATTERN, UUID_PATTERN};

static VOLATILE_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        UUID_PATTERN,
        r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?",
        r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun), \d\d[ -][A-Z][a-z]{2}[ -]\d{4} \d\d:\d\d:\d\d (?:GMT|[+-]\d{4})",
        ULID_PATTERN,
    ];
    RegexBuilder::new(&kinds.join("|")).unicode(false).build().expect("the pattern is valid")
});

/// Prefixes of zero values, such as the nil UUID and the epoch. A change to one is never noise.
const ZERO_VALUES: [&str; 5] =
    ["00000000-0000-0000-0000-", "1970-01-01", "0001-01-01", "0000-00-00", "Thu, 01 Jan 1970"];

/// Returns the volatile values in `text` with their byte offsets.
pub(super) fn find_volatile_values(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_inside_word = |candidate: &Match| {
        let adjacent_offsets = [candidate.start().wrapping_sub(1), candidate.end()];
        adjacent_offsets
            .iter()
            .any(|&offset| text.as_bytes().get(offset).is_some_and(u8::is_ascii_alphanumeric))
    };
    // The shortest volatile value is a 16-byte date-time without seconds.
    let matches = (text.len() >= 16).then(|| VOLATILE_PATTERN.find_iter(text.as_bytes()));
    let candidate =
        matches.into_iter().flatten().filter(move |candidate| !is_inside_word(candidate));
    candidate.map(|candidate| (candidate.start(), &text[candidate.range()])).filter(|(_, value)| {
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
        !is_number && !ZERO_VALUES.iter().any(|zero_value| value.starts_with(zero_value))
    })
}

/// Returns whether the texts differ only in volatile values for which `is_equivalent` is true.
pub(super) fn differs_only_in_volatile_values(
    before: &str,
    after: &str,
    is_equivalent: impl Fn(&str, &str) -> bool,
) -> bool {
    let (mut old_values, mut new_values) =
        (find_volatile_values(before), find_volatile_values(after));
    let (mut old_end, mut new_end) = (0, 0);
    loop {
        let (old_start, old, new_start, new) = match (old_values.next(), new_values.next()) {
            (Some((old_start, old)), Some((new_start, new))) => (old_start, old, new_start, new),
            (None, None) => return before[old_end..] == after[new_end..],
            _ => return false,
        };
        if before[old_end..old_start] != after[new_end..new_start]
            || !(old == new || is_equivalent(old, new))
        {
            return false;
        }
        (old_end, new_end) = (old_start + old.len(), new_start + new.len());
    }
}

/// Returns whether two volatile values have the same type and format.
pub(super) fn has_same_format(old: &str, new: &str) -> bool {
    match (old.contains(':'), new.contains(':')) {
        (true, true) => extract_time_format(old).eq(extract_time_format(new)),
        (false, false) => {
            let has_uppercase = |text: &str| text.bytes().any(|byte| byte.is_ascii_uppercase());
            let has_lowercase = |text: &str| text.bytes().any(|byte| byte.is_ascii_lowercase());
            old.len() == new.len()
                && !(has_uppercase(old) && has_lowercase(new)
                    || has_lowercase(old) && has_uppercase(new))
        }
        _ => false,
    }
}

/// Returns the punctuation and zone of `time`. Digits are omitted, because many programs trim
/// trailing zeros from fractional seconds.
fn extract_time_format(time: &str) -> impl Iterator<Item = u8> {
    let has_weekday_name = time.starts_with(|c: char| c.is_ascii_alphabetic());
    let is_format_byte =
        move |byte: &u8| !(byte.is_ascii_digit() || has_weekday_name && byte.is_ascii_alphabetic());
    time.bytes().filter(is_format_byte).map(|byte| if byte == b'+' { b'-' } else { byte })
}

/// Parses a date-time or Unix time in seconds. Returns the timestamp and its resolution, both in
/// ms.
pub(super) fn parse_timestamp(value: &str) -> Option<(i64, i64)> {
    if let Ok(seconds @ 1_000_000_000..4_000_000_000) = value.parse::<i64>() {
        return Some((seconds * 1000, 1000));
    }
    let parse_local = || Offset::UTC.to_timestamp(value.parse::<DateTime>().ok()?).ok();
    let parse_http = || Timestamp::try_from(httpdate::parse_http_date(value).ok()?).ok();
    let time = value.parse::<Timestamp>().ok().or_else(parse_local).or_else(parse_http)?;
    let has_seconds = value.as_bytes().get(16) == Some(&b':') || value.ends_with("GMT");
    Some((time.as_millisecond(), if has_seconds { 1000 } else { 60_000 }))
}
