//! Redacts UTF-16 text and preserves its encoding: it is searched as UTF-8, and only the masks are
//! encoded.

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};

use super::scrubber::MaskedNames;
use super::spans::{self, Span};

const SAMPLE_BYTES: usize = 1024;

pub struct Utf16Text {
    decoder: Decoder,
    /// The original bytes that were transcoded but not yet flushed.
    pending: Vec<u8>,
}

impl Utf16Text {
    /// Returns `None` unless `prefix` has a UTF-16 byte order mark or UTF-16's pattern of zero
    /// bytes.
    pub fn detect(prefix: &[u8]) -> Option<Self> {
        let bom_encoding = Encoding::for_bom(prefix).map(|(encoding, _)| encoding);
        let encoding = bom_encoding
            .or_else(|| detect_without_bom(&prefix[..prefix.len().min(SAMPLE_BYTES)]))?;
        let decoder = encoding.new_decoder_without_bom_handling();
        [UTF_16LE, UTF_16BE].contains(&encoding).then(|| Self { decoder, pending: Vec::new() })
    }

    pub fn transcode_to_utf8(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.pending.extend_from_slice(chunk);
        let capacity = self.decoder.max_utf8_buffer_length(chunk.len()).unwrap_or_default();
        let mut utf8 = String::with_capacity(capacity);
        let _ = self.decoder.decode_to_string(chunk, &mut utf8, false);
        utf8.into_bytes()
    }

    /// Returns the original bytes that correspond to `utf8`, with `secret_spans` masked. If
    /// `is_last`, flushes all pending bytes.
    pub fn flush_masked(
        &mut self,
        utf8: &[u8],
        mut secret_spans: Vec<Span>,
        is_last: bool,
        masked: &mut MaskedNames,
    ) -> Vec<u8> {
        let (mut utf8_offset, mut utf16_offset) = (0, 0);
        let mut to_utf16_offset = |offset: usize| {
            let utf16_length = |&byte: &u8| match byte {
                0x80..0xc0 => 0,
                0xf0.. => 4,
                _ => 2,
            };
            utf16_offset += utf8[std::mem::replace(&mut utf8_offset, offset)..offset]
                .iter()
                .map(utf16_length)
                .sum::<usize>();
            utf16_offset
        };
        for span in &mut secret_spans {
            span.range = to_utf16_offset(span.range.start)..to_utf16_offset(span.range.end);
        }
        let end = if is_last { self.pending.len() } else { to_utf16_offset(utf8.len()) };
        let to_bytes =
            if self.decoder.encoding() == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        let output = spans::replace_spans(&self.pending[..end], &secret_spans, |span, out| {
            out.extend(masked.insert_span(span).encode_utf16().flat_map(to_bytes));
        });
        let output = output.into_owned();
        self.pending.drain(..end);
        output
    }
}

/// In UTF-16, each ASCII character has a zero byte at the same parity. Other text has no zeros.
fn detect_without_bom(sample: &[u8]) -> Option<&'static Encoding> {
    let mut zero_counts = [0, 0];
    memchr::memchr_iter(0, sample).for_each(|offset| zero_counts[offset % 2] += 1);
    let has_zeros = |parity: usize| {
        zero_counts[parity] * 16 > sample.len() && zero_counts[parity] > 8 * zero_counts[1 - parity]
    };
    [(0, UTF_16BE), (1, UTF_16LE)]
        .into_iter()
        .find(|(parity, _)| has_zeros(*parity))
        .map(|(_, it)| it)
}
