//! Computes a word-level diff of two texts.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Bytes of context on each side of a change, and the maximum bytes of the change itself.
const CONTEXT_BYTES: usize = 40;
const MAX_CHANGE_BYTES: usize = 240;

/// A range of the old text and its replacement in the new text. Either may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub before: Range<usize>,
    pub after: Range<usize>,
    /// The 1-based line number in the old text.
    pub line: usize,
}

/// Words include the punctuation of tokens, numbers, times and URLs, so each is diffed as a unit.
pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
        || matches!(byte, b'-' | b'_' | b'+' | b'/' | b'.' | b':' | b'%' | 0x80..)
}

pub fn find_hunks(before: &str, after: &str) -> Vec<Hunk> {
    if before == after {
        return Vec::new();
    }
    let (prefix_length, suffix_length) = find_common_affixes(before.as_bytes(), after.as_bytes());
    let (before, after) =
        (&before[..before.len() - suffix_length], &after[..after.len() - suffix_length]);
    let (old, new) =
        (split_tokens(&before[prefix_length..]), split_tokens(&after[prefix_length..]));
    let has_word = |token: &str| is_word_byte(token.as_bytes()[0]);
    let has_same_structure = old.len() == new.len()
        && old.iter().zip(&new).all(|(old, new)| old == new || (has_word(old) && has_word(new)));
    let changed_ranges: Vec<(Range<usize>, Range<usize>)> = if has_same_structure {
        (0..old.len())
            .filter(|&index| old[index] != new[index])
            .map(|index| (index..index + 1, index..index + 1))
            .collect()
    } else {
        let operations = capture_diff_slices(Algorithm::Myers, &old, &new).into_iter();
        let changed = operations.filter(|operation| operation.tag() != DiffTag::Equal);
        changed.map(|operation| (operation.old_range(), operation.new_range())).collect()
    };
    let (mut line, mut counted_end) = (1, 0);
    let hunks = changed_ranges.into_iter().map(|(old_words, new_words)| {
        let range = to_byte_range(before, &old, old_words);
        let preceding = before.as_bytes().get(counted_end..range.start).unwrap_or_default();
        line += memchr::memchr_iter(b'\n', preceding).count();
        counted_end = counted_end.max(range.start);
        Hunk { before: range, after: to_byte_range(after, &new, new_words), line }
    });
    hunks.collect()
}

/// Returns the lengths of the common prefix and suffix, excluding any word that differs.
fn find_common_affixes(old: &[u8], new: &[u8]) -> (usize, usize) {
    let prefix_length = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let prefix_length = old[..prefix_length]
        .iter()
        .rposition(|&byte| !is_word_byte(byte))
        .map_or(0, |offset| offset + 1);
    let reversed_pairs = old[prefix_length..].iter().rev().zip(new[prefix_length..].iter().rev());
    let suffix = &old[old.len() - reversed_pairs.take_while(|(old, new)| old == new).count()..];
    (prefix_length, suffix.iter().skip_while(|&&byte| is_word_byte(byte)).count())
}

/// Splits `text` into words and single non-word characters.
fn split_tokens(text: &str) -> Vec<&str> {
    let mut offset = 0;
    let runs = text.as_bytes().chunk_by(|&a, &b| is_word_byte(a) && is_word_byte(b));
    runs.map(|run| {
        offset += run.len();
        &text[offset - run.len()..offset]
    })
    .collect()
}

fn to_byte_range(text: &str, words: &[&str], range: Range<usize>) -> Range<usize> {
    let offset = |index: usize| {
        words.get(index).map_or(text.len(), |word| word.as_ptr().addr() - text.as_ptr().addr())
    };
    offset(range.start)..offset(range.end)
}

/// Returns `range` of `text` with context from the same line, and `…` where it is truncated.
pub fn format_excerpt(text: &str, range: Range<usize>) -> String {
    let context_start = text.ceil_char_boundary(range.start.saturating_sub(CONTEXT_BYTES));
    let line_start =
        text[context_start..range.start].rfind('\n').map(|offset| context_start + offset + 1);
    let change_end = text.floor_char_boundary(range.end.min(range.start + MAX_CHANGE_BYTES));
    let context_end = text.floor_char_boundary(change_end + CONTEXT_BYTES);
    let line_end = text[change_end..context_end].find('\n').filter(|_| change_end == range.end);
    let ellipsis = |is_truncated: bool| if is_truncated { "…" } else { "" };
    format!(
        "{}{}{}",
        ellipsis(line_start.is_none() && context_start > 0),
        &text[line_start.unwrap_or(context_start)
            ..line_end.map_or(context_end, |offset| change_end + offset)],
        ellipsis(line_end.is_none() && context_end < text.len())
    )
}
