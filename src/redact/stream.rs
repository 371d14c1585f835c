//! Scrubs a text that is too large to keep in memory, in chunks.

use super::scrubber::{MaskedNames, Scrubber};
use super::search::find_secrets;
use super::spans;
use super::utf16::Utf16Text;

/// Bytes scrubbed at once. Smaller input is treated exactly like an in-memory text.
const CHUNK_BYTES: usize = 1 << 20;
/// Bytes retained for the next chunk, so that a field's value is scanned with its name.
const OVERLAP_BYTES: usize = 1 << 16;
/// Upper bound on the escaped length of one byte of a secret, as in `\\u0026#x26;`.
const MAX_ESCAPE_EXPANSION: usize = 64;

/// Call `push` for each chunk and then `finish`, and write the returned bytes in order.
pub struct StreamScrubber {
    /// `None` for a local file, in which only known values are redacted.
    content_type: Option<String>,
    pending: Vec<u8>,
    /// Set if the text is UTF-16. `pending` then contains its UTF-8 transcoding.
    utf16: Option<Utf16Text>,
    /// Rescans the output of `utf16` as raw bytes, in case it was misdetected as UTF-16.
    raw_scrubber: Option<Box<Self>>,
    /// `None` until the first chunk is scrubbed.
    syntax: Option<Syntax>,
}

#[derive(Clone, Copy)]
enum Syntax {
    Text,
    Json { in_string: bool },
}

impl StreamScrubber {
    /// For a download: redacts known values and well-known fields.
    pub fn for_response(content_type: &str) -> Self {
        Self { content_type: Some(content_type.to_owned()), ..Self::for_file() }
    }

    /// For a local file: redacts only known values.
    pub fn for_file() -> Self {
        Self {
            content_type: None,
            pending: Vec::new(),
            utf16: None,
            raw_scrubber: None,
            syntax: None,
        }
    }

    pub fn push(
        &mut self,
        scrubber: &mut Scrubber,
        chunk: &[u8],
        masked: &mut MaskedNames,
    ) -> Vec<u8> {
        match &mut self.utf16 {
            Some(utf16) => self.pending.extend(utf16.transcode_to_utf8(chunk)),
            None => self.pending.extend_from_slice(chunk),
        }
        let overlap = OVERLAP_BYTES.max(scrubber.secrets.max_length * MAX_ESCAPE_EXPANSION);
        if self.pending.len() < CHUNK_BYTES.max(4 * overlap) {
            return Vec::new();
        }
        if self.syntax.is_none() && self.utf16.is_none() {
            self.utf16 = Utf16Text::detect(&self.pending);
            if self.utf16.is_some() {
                self.raw_scrubber =
                    Some(Self { syntax: Some(Syntax::Text), ..Self::for_file() }.into());
                let start = std::mem::take(&mut self.pending);
                return self.push(scrubber, &start, masked);
            }
        }
        // Split at a newline, which divides no word or field. Fall back to a comma or space.
        let max_split = self.pending.len() - overlap;
        let window = &self.pending[max_split - overlap..max_split];
        let separator = b"\n, ".iter().find_map(|&separator| memchr::memrchr(separator, window));
        self.flush_pending(
            scrubber,
            separator.map_or(max_split, |separator| max_split - overlap + separator + 1),
            masked,
        )
    }

    pub fn finish(mut self, scrubber: &mut Scrubber, masked: &mut MaskedNames) -> Vec<u8> {
        if self.syntax.is_none() && self.utf16.is_none() {
            return scrubber
                .scrub_buffer(self.content_type.as_deref(), &self.pending, masked)
                .into();
        }
        let mut rest = self.flush_pending(scrubber, self.pending.len(), masked);
        rest.extend(self.raw_scrubber.map(|it| it.finish(scrubber, masked)).unwrap_or_default());
        rest
    }

    /// Scrubs and returns the pending bytes before `split`, which is moved past a secret that spans
    /// it.
    fn flush_pending(
        &mut self,
        scrubber: &mut Scrubber,
        mut split: usize,
        masked: &mut MaskedNames,
    ) -> Vec<u8> {
        let text = &self.pending;
        let is_last = split == text.len();
        let syntax = *self.syntax.get_or_insert_with(|| detect_syntax(text));
        let mut secret_spans = Vec::new();
        if let Some(content_type) = &self.content_type {
            let start = match syntax {
                Syntax::Json { in_string: true } => {
                    text.len().min(spans::find_string_end(text, 0) + 1)
                }
                _ => 0,
            };
            secret_spans = scrubber.learn_field_spans(content_type, &text[start..]);
            for span in &mut secret_spans {
                span.range = start + span.range.start..start + span.range.end;
            }
        }
        secret_spans.extend(find_secrets(&scrubber.secrets, text));
        spans::normalize_spans(&mut secret_spans);
        if let Syntax::Json { in_string } = syntax {
            spans::clip_to_strings(text, in_string, &mut secret_spans);
        }
        // Redact the matches now, since the next chunk may not contain the field's name.
        let max_start = text.len() - (text.len() - split) / 2;
        secret_spans.retain(|span| span.range.start < max_start);
        split = split.max(secret_spans.last().map_or(0, |span| span.range.end));
        if let (Syntax::Json { in_string }, true) = (syntax, split < text.len()) {
            let string =
                spans::find_string_ranges(text, in_string).find(|string| split <= string.end);
            let string = string.filter(|string| string.start <= split);
            if let Some(string) = &string {
                split = spans::find_escape_or_byte(text, &mut string.start.clone(), split).start;
            }
            self.syntax = Some(Syntax::Json { in_string: string.is_some() });
        }
        let output = match &mut self.utf16 {
            Some(utf16) => utf16.flush_masked(&text[..split], secret_spans, is_last, masked),
            None => masked.mask_spans(&text[..split], &secret_spans).into_owned(),
        };
        self.pending.drain(..split);
        match &mut self.raw_scrubber {
            Some(raw_scrubber) => raw_scrubber.push(scrubber, &output, masked),
            None => output,
        }
    }
}

/// Returns `Json` if `prefix`, the first chunk, is valid JSON apart from being truncated.
fn detect_syntax(prefix: &[u8]) -> Syntax {
    let values = serde_json::Deserializer::from_slice(spans::strip_bom(prefix));
    let error = values.into_iter::<serde::de::IgnoredAny>().find_map(Result::err);
    match spans::starts_like_json(prefix) && error.is_none_or(|error| error.is_eof()) {
        true => Syntax::Json { in_string: false },
        false => Syntax::Text,
    }
}
