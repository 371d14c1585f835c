//! The set of known secret values, and the search for their unencoded form.
//!
//! Values are added throughout a run, so the set uses no automaton that would need rebuilding. Each
//! value is stored as its last eight bytes, its length and a hash: insertion stays cheap as the set
//! grows, and a 4 KiB cookie uses as much memory as a 16-byte one.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::escapes::{Escape, is_base64};
use super::spans::{Label, Span};

/// A shorter value matches only as a whole word.
pub const MIN_SUBSTRING_LENGTH: usize = 8;
const FILTER_BITS_PER_SUFFIX: usize = 64;

pub struct SecretSet {
    labels: HashMap<u64, Label>,
    /// Interned label names, since a server may give one cookie a new value in every response.
    names: HashSet<Arc<str>>,
    /// The last eight bytes and the length of each long value.
    suffixes: BTreeSet<(u64, u32)>,
    /// A Bloom filter with one bit per suffix, which avoids a lookup in `suffixes` at most offsets.
    filter: Vec<u64>,
    /// Indexed by the last byte of a short value: a bit set of the lengths of such values.
    short_lengths: Option<Box<[u8; 256]>>,
    /// The bytes that can occur in a value in any supported encoding.
    alphabet: [bool; 256],
    pub min_length: usize,
    pub max_length: usize,
}

impl Default for SecretSet {
    fn default() -> Self {
        Self {
            labels: HashMap::default(),
            names: HashSet::default(),
            suffixes: BTreeSet::new(),
            filter: Vec::new(),
            short_lengths: None,
            alphabet: std::array::from_fn(|byte| {
                is_base64(byte as u8) || b"%\\&#;=\r\n".contains(&(byte as u8))
            }),
            min_length: usize::MAX,
            max_length: 0,
        }
    }
}

impl SecretSet {
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    pub fn contains(&self, value: &[u8]) -> bool {
        self.labels.contains_key(&hash_value(value))
    }

    pub fn is_in_alphabet(&self, byte: u8) -> bool {
        self.alphabet[usize::from(byte)]
    }

    /// Adds `value` and the variants that result when a server decodes, trims or transcodes it.
    pub fn add(&mut self, value: &[u8], mut label: Label) {
        label.name = self.names.get(&label.name).cloned().unwrap_or(label.name);
        self.names.insert(label.name.clone());
        self.insert(value, &label);
        if value.iter().all(|&byte| is_base64(byte)) {
            return;
        }
        let mut variants = vec![value.trim_ascii().to_vec()];
        variants.extend(Escape::ALL.map(|escape| escape.unescape(value)));
        if let Ok(text) = str::from_utf8(value) {
            let windows_1252 = encoding_rs::WINDOWS_1252;
            variants.extend([
                text.replace("\r\n", "\n").into_bytes(),
                text.replace("\r\n", "\n").replace('\n', "\r\n").into_bytes(),
                windows_1252.encode(text).0.into_owned(),
                windows_1252.decode_without_bom_handling(value).0.into_owned().into_bytes(),
                encoding_rs::mem::decode_latin1(value).into_owned().into_bytes(),
            ]);
        }
        let min_length = value.trim_ascii().len().min(MIN_SUBSTRING_LENGTH);
        for variant in
            variants.iter().filter(|variant| *variant != value && variant.len() >= min_length)
        {
            self.insert(variant, &label);
        }
    }

    fn insert(&mut self, value: &[u8], label: &Label) {
        if value.is_empty() {
            return;
        }
        // The smallest label wins, so the result is independent of the order of parallel steps.
        let stored_label = self.labels.entry(hash_value(value)).or_insert_with(|| label.clone());
        if label < stored_label {
            *stored_label = label.clone();
        }
        self.min_length = self.min_length.min(value.len());
        self.max_length = self.max_length.max(value.len());
        for &byte in value {
            self.alphabet[usize::from(byte)] = true;
        }
        if value.len() < MIN_SUBSTRING_LENGTH {
            let lengths = self.short_lengths.get_or_insert_with(|| Box::new([0; 256]));
            lengths[usize::from(normalize_byte(value[value.len() - 1]))] |= 1 << value.len();
            return;
        }
        let suffix =
            value[value.len() - 8..].iter().fold(0, |suffix, &byte| shift_suffix(suffix, byte));
        self.suffixes.insert((suffix, value.len() as u32));
        if self.suffixes.len() * FILTER_BITS_PER_SUFFIX <= self.filter.len() * 64 {
            return set_bit(&mut self.filter, suffix);
        }
        self.filter = vec![0; (self.filter.len() * 2).max(64)];
        for &(suffix, _) in &self.suffixes {
            set_bit(&mut self.filter, suffix);
        }
    }

    /// Finds values of eight bytes or more.
    pub fn find_long(&self, text: &[u8], spans: &mut Vec<Span>) {
        if self.suffixes.is_empty() {
            return;
        }
        let mut suffix = 0;
        for (offset, &byte) in text.iter().enumerate() {
            suffix = shift_suffix(suffix, byte);
            let (word, bit) = locate_filter_bit(&self.filter, suffix);
            if self.filter[word] & bit != 0 {
                for &(_, length) in self.suffixes.range((suffix, 0)..=(suffix, u32::MAX)) {
                    if let Some(start) = (offset + 1).checked_sub(length as usize) {
                        self.push_if_secret(text, start, offset + 1, spans);
                    }
                }
            }
        }
    }

    /// Finds values of fewer than eight bytes, as whole words only.
    pub fn find_short(&self, text: &[u8], spans: &mut Vec<Span>) {
        let Some(lengths) = &self.short_lengths else { return };
        for (&last, end) in text.iter().zip(1..) {
            let lengths = lengths[usize::from(normalize_byte(last))];
            if lengths == 0 || splits_word(text, end) {
                continue;
            }
            for length in 1..MIN_SUBSTRING_LENGTH.min(end + 1) {
                if lengths & (1 << length) != 0 && !splits_word(text, end - length) {
                    self.push_if_secret(text, end - length, end, spans);
                }
            }
        }
    }

    fn push_if_secret(&self, text: &[u8], start: usize, end: usize, spans: &mut Vec<Span>) {
        if let Some(label) = self.labels.get(&hash_value(&text[start..end])) {
            spans.push(Span::new(start..end, label.clone()));
        }
    }
}

/// Maps a space to `+`, since form encoding makes them equivalent.
fn normalize_byte(byte: u8) -> u8 {
    if byte == b' ' { b'+' } else { byte }
}

fn shift_suffix(suffix: u64, byte: u8) -> u64 {
    suffix << 8 | u64::from(normalize_byte(byte))
}

fn hash_value(value: &[u8]) -> u64 {
    let normalized = match value.contains(&b' ') {
        true => Cow::Owned(value.iter().copied().map(normalize_byte).collect()),
        false => Cow::Borrowed(value),
    };
    FixedState::default().hash_one(&*normalized)
}

/// Returns the word index and bit mask for `suffix`. The length of `filter` is a power of two.
fn locate_filter_bit(filter: &[u64], suffix: u64) -> (usize, u64) {
    let mixed = (suffix ^ suffix >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed >> 32) as usize & (filter.len() - 1), 1 << (mixed >> 58))
}

fn set_bit(filter: &mut [u64], suffix: u64) {
    let (word, bit) = locate_filter_bit(filter, suffix);
    filter[word] |= bit;
}

fn splits_word(text: &[u8], offset: usize) -> bool {
    offset > 0
        && offset < text.len()
        && is_word_char_at(text, offset - 1)
        && is_word_char_at(text, offset)
}

/// Scripts from Thai (U+0E00) onward have no spaces between words, so their letters do not count as
/// word characters.
fn is_word_char_at(text: &[u8], offset: usize) -> bool {
    if text[offset].is_ascii() {
        return text[offset].is_ascii_alphanumeric() || text[offset] == b'_';
    }
    let start = (offset.saturating_sub(3)..=offset)
        .rfind(|&offset| text[offset] & 0xc0 != 0x80)
        .unwrap_or(offset);
    let chunk = text[start..text.len().min(start + 4)].utf8_chunks().next();
    let character = chunk.and_then(|chunk| chunk.valid().chars().next());
    character.is_some_and(|character| character.is_alphanumeric() && character < '\u{e00}')
}
