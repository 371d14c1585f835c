//! Decides whether the difference between two values of one request is noise.

use super::volatile::{self, differs_only_in_volatile_values, has_same_format};
use crate::redact::{REDACTED, REDACTED_IN_URL, contains_mask};

/// One value each from the reference, the candidate and the repeated base passes of a request.
pub(super) struct Sides<T> {
    pub before: T,
    pub after: T,
    pub baseline_repeats: Vec<T>,
}

impl<T> Sides<T> {
    pub fn map<'a, U>(&'a self, project: impl Fn(&'a T) -> U) -> Sides<U> {
        Sides {
            before: project(&self.before),
            after: project(&self.after),
            baseline_repeats: self.baseline_repeats.iter().map(project).collect(),
        }
    }

    /// Returns `None` unless `project` returns a value for both `before` and `after`.
    pub fn filter_map<'a, U>(&'a self, project: impl Fn(&'a T) -> Option<U>) -> Option<Sides<U>> {
        Some(Sides {
            before: project(&self.before)?,
            after: project(&self.after)?,
            baseline_repeats: self.baseline_repeats.iter().filter_map(project).collect(),
        })
    }
}

/// Noise detection rules for one request that do not rely on repeated base passes.
#[derive(Clone, Copy)]
pub(super) struct NoiseRules<'a> {
    pub auto_noise: bool,
    /// Whether all volatile values count as noise, because there is no repeated base pass.
    pub ignores_volatile_values: bool,
    /// Whether `before` and `after` come from a snapshot, in which a mask matches any value.
    pub is_masked: [bool; 2],
    pub clock: Option<ReplayTiming<'a>>,
}

/// Timing data for detecting clock values, which look stable if base passes run in the same second.
#[derive(Clone, Copy)]
pub(super) struct ReplayTiming<'a> {
    pub base_sent_ms: i64,
    pub target_responded_ms: i64,
    /// Returns whether the recording contains the given text.
    pub was_recorded: &'a dyn Fn(&str) -> bool,
}

impl NoiseRules<'_> {
    /// Returns whether masking accounts for the whole difference between `before` and `after`.
    pub fn is_masked_match(&self, before: &str, after: &str) -> bool {
        // A mask where the reference had no mask indicates a new secret, which is a change.
        let is_masked_further = || contains_mask(before) && matches_masked_text(after, before);
        (self.is_masked[0] && matches_masked_text(before, after))
            || (self.is_masked[1] && is_masked_further())
    }

    /// Returns whether the texts differ only in masks, clock values or volatile values.
    pub fn is_automatic_noise(&self, before: &str, after: &str) -> bool {
        self.is_masked_match(before, after)
            || self.is_clock_noise(before, after)
            || differs_only_in_volatile_values(before, after, |old, new| {
                has_same_format(old, new)
                    && (self.ignores_volatile_values || self.is_clock_noise(old, new))
            })
    }

    /// Returns whether the values are clock readings that advanced by at most the elapsed time.
    pub fn is_clock_noise(&self, before: &str, after: &str) -> bool {
        const TOLERANCE_MS: i64 = 2000;
        const MONTH_MS: i64 = 32 * 24 * 3_600_000;
        let Some(clock) = self.clock else { return false };
        let Some(((old, resolution_ms), (new, _))) =
            volatile::parse_timestamp(before).zip(volatile::parse_timestamp(after))
        else {
            return false;
        };
        // An expiry or a local time is offset from the current time by a multiple of 5 minutes.
        let offset_ms = old - clock.base_sent_ms;
        let is_relative_to_now = offset_ms.abs() < MONTH_MS
            && (offset_ms + resolution_ms + TOLERANCE_MS).rem_euclid(300_000)
                <= resolution_ms + 2 * TOLERANCE_MS;
        (1..=clock.target_responded_ms - clock.base_sent_ms + resolution_ms).contains(&(new - old))
            && (is_relative_to_now || !(clock.was_recorded)(before))
    }
}

fn matches_masked_text(masked: &str, other: &str) -> bool {
    let Some(mask) = [REDACTED, REDACTED_IN_URL].into_iter().find(|mask| masked.contains(mask))
    else {
        return false;
    };
    let mut literals = masked.split(mask).collect::<Vec<_>>().into_iter();
    let inner = (other.strip_prefix(literals.next().unwrap_or_default()))
        .and_then(|rest| rest.strip_suffix(literals.next_back().unwrap_or_default()));
    let rest = inner.and_then(|inner| {
        literals.try_fold(inner, |rest, project| Some(rest.split_once(project)?.1))
    });
    rest.is_some() && inner != Some("")
}

/// Returns whether `after` varies from `before` in the same way as `repeat` does. It must keep
/// their common prefix and suffix: `/orders/7` and `/orders/8` do not make `/login` noise.
pub(super) fn matches_variation(before: &str, repeat: &str, after: &str) -> bool {
    if after == repeat {
        return true;
    }
    if differs_only_in_volatile_values(before, repeat, has_same_format) {
        return differs_only_in_volatile_values(before, after, has_same_format);
    }
    if is_missing_or_truncated(before, repeat, after) {
        return false;
    }
    let is_word_char = |c: char| c.is_alphanumeric();
    let prefix = before.bytes().zip(repeat.bytes()).take_while(|(a, b)| a == b).count();
    let prefix = before[..before.floor_char_boundary(prefix)].trim_end_matches(is_word_char);
    let (old_rest, repeat_rest) = (&before[prefix.len()..], &repeat[prefix.len()..]);
    let suffix = old_rest.bytes().rev().zip(repeat_rest.bytes().rev()).take_while(|(a, b)| a == b);
    let suffix = &old_rest[old_rest.ceil_char_boundary(old_rest.len() - suffix.count())..];
    let suffix = suffix.trim_start_matches(is_word_char);
    // Ignore a prefix or suffix with no 3-letter word, since short matches are often coincidental.
    let has_word =
        |text: &str| text.split(|c: char| !c.is_alphabetic()).any(|word| word.len() >= 3);
    let prefix = prefix.trim_end_matches(|c: char| !c.is_alphabetic());
    !after.is_empty()
        && (!has_word(prefix) || after.starts_with(prefix))
        && (!has_word(suffix) || after.ends_with(suffix))
}

/// Returns whether `after` adds a null-like word, or is a token truncated to under half its length.
fn is_missing_or_truncated(before: &str, repeat: &str, after: &str) -> bool {
    const NULL_WORDS: [&str; 7] = ["undefined", "null", "None", "nil", "<nil>", "NaN", "[object"];
    const MIN_TOKEN_LENGTH: usize = 16;
    let has_null_word =
        |text: &str| text.split([' ', '/', '=']).any(|word| NULL_WORDS.contains(&word));
    let is_token =
        before.len() == repeat.len() && before.len() >= MIN_TOKEN_LENGTH && !before.contains(' ');
    (has_null_word(after) && !has_null_word(before) && !has_null_word(repeat))
        || (is_token && after.len() * 2 < before.len())
}
