//! Finds known secrets under layers of escaping and base64, by decoding the surrounding text.

use std::ops::Range;
use std::sync::LazyLock;

use data_encoding::{BASE64_NOPAD, Encoding};

use super::escapes::{Escape, is_base64};
use super::secret_set::SecretSet;
use super::spans::Span;

/// Maximum number of nested encodings.
const MAX_LAYERS: usize = 4;

/// Decodes both base64 alphabets, and accepts a slice from the middle of an encoded text.
static LENIENT_BASE64: LazyLock<Encoding> = LazyLock::new(|| {
    let mut specification = BASE64_NOPAD.specification();
    specification.check_trailing_bits = false;
    specification.translate.from.push_str("-_");
    specification.translate.to.push_str("+/");
    specification.encoding().expect("the specification is valid")
});

/// Returns the spans of all known secrets in `text`. They are unsorted and may overlap.
pub fn find_secrets(secrets: &SecretSet, text: &[u8]) -> Vec<Span> {
    let mut spans = Vec::new();
    if !secrets.is_empty() {
        SecretSearch { secrets, remaining_layers: MAX_LAYERS, matches_short_values: true }
            .search_all(text, &mut spans);
    }
    spans
}

#[derive(Clone, Copy)]
struct SecretSearch<'a> {
    secrets: &'a SecretSet,
    remaining_layers: usize,
    /// False in binary data, where a short value would match by chance.
    matches_short_values: bool,
}

impl SecretSearch<'_> {
    fn search_all(self, text: &[u8], matches: &mut Vec<Span>) {
        self.secrets.find_long(text, matches);
        if self.matches_short_values {
            self.secrets.find_short(text, matches);
        }
        let Some(remaining_layers) = self.remaining_layers.checked_sub(1) else { return };
        let inner = Self { remaining_layers, ..self };
        // Only a run of bytes from the secrets' alphabet and escape syntax can contain a secret.
        for run in
            find_runs(text, self.secrets.min_length + 1, |byte| self.secrets.is_in_alphabet(byte))
        {
            let first_new = matches.len();
            inner.search_escaped(&text[run.clone()], matches);
            inner.search_base64(&text[run.clone()], matches);
            map_ranges(&mut matches[first_new..], |range| {
                run.start + range.start..run.start + range.end
            });
        }
    }

    fn search_escaped(self, text: &[u8], matches: &mut Vec<Span>) {
        if text.iter().all(|&byte| is_base64(byte)) {
            return;
        }
        for decoded in Escape::ALL.iter().filter_map(|escape| escape.decode(text)) {
            let first_new = matches.len();
            self.search_all(&decoded.bytes, matches);
            map_ranges(&mut matches[first_new..], |range| decoded.to_source_range(range));
        }
    }

    fn search_base64(self, text: &[u8], matches: &mut Vec<Span>) {
        let min_length = (self.secrets.min_length * 4).div_ceil(3);
        for run in find_runs(text, min_length, is_base64) {
            let padding = text[run.end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
            // Other letters may precede the encoded text, so try all four alignments.
            for start in (run.start..=run.end - min_length).take(4) {
                let end = run.end - usize::from((run.end - start) % 4 == 1);
                let Ok(decoded) = LENIENT_BASE64.decode(&text[start..end]) else { continue };
                let is_text = str::from_utf8(&decoded)
                    .is_ok_and(|text| text.chars().all(|c| !c.is_control() || c.is_whitespace()));
                let first_new = matches.len();
                // Without padding, an ordinary word often decodes to one or two letters.
                let matches_short_values =
                    self.matches_short_values && is_text && (padding > 0 || decoded.len() > 3);
                Self { matches_short_values, ..self }.search_all(&decoded, matches);
                map_ranges(&mut matches[first_new..], |range| {
                    let last = start + (range.end * 4).div_ceil(3);
                    start + range.start * 4 / 3..if last == run.end { last + padding } else { last }
                });
            }
        }
    }
}

fn map_ranges(spans: &mut [Span], map_range: impl Fn(Range<usize>) -> Range<usize>) {
    for span in spans {
        span.range = map_range(span.range.clone());
    }
}

/// Returns the maximal runs of at least `min_length` bytes that satisfy `predicate`.
fn find_runs(
    text: &[u8],
    min_length: usize,
    predicate: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        loop {
            // Scanning backward from the earliest possible end skips most bytes of natural
            // language.
            let window = text.get(start..start + min_length)?;
            if let Some(mismatch_index) = window.iter().rposition(|&byte| !predicate(byte)) {
                start += mismatch_index + 1;
                continue;
            }
            let extra_length =
                text[start + min_length..].iter().take_while(|&&byte| predicate(byte)).count();
            let run = start..start + min_length + extra_length;
            start = run.end + 1;
            return Some(run);
        }
    })
}
