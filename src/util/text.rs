//! Decodes and encodes text files, and truncates text for messages. Encodings are never guessed.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("the file is binary, or UTF-16 without a byte order mark: line {line} has a NUL")]
    Binary { line: usize },
    #[error("the file is binary: it is a PDF")]
    Pdf,
    #[error("line {line} is not valid {}", encoding.name())]
    Malformed { line: usize, encoding: &'static Encoding },
}

#[derive(Debug, thiserror::Error)]
#[error("line {line} of the content has {character:?} (U+{:04X}), which {label} cannot encode", *character as u32)]
pub(crate) struct EncodeError {
    line: usize,
    character: char,
    label: String,
}

#[derive(Debug, thiserror::Error)]
#[error("unknown encoding `{label}`")]
pub(crate) struct UnknownEncodingError {
    label: String,
}

/// An encoding, identified by its label in the WHATWG Encoding Standard.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Charset {
    label: String,
    encoding: &'static Encoding,
}

impl TryFrom<String> for Charset {
    type Error = UnknownEncodingError;

    fn try_from(label: String) -> Result<Self, UnknownEncodingError> {
        match Encoding::for_label_no_replacement(label.as_bytes()) {
            Some(encoding) => Ok(Self { label: label.trim().to_ascii_lowercase(), encoding }),
            None => Err(UnknownEncodingError { label }),
        }
    }
}

impl From<Charset> for String {
    fn from(charset: Charset) -> Self {
        charset.label
    }
}

impl Charset {
    /// Returns the charset of a file that starts with `head`: the one that its byte order mark
    /// indicates, else `declared`, else UTF-8.
    pub fn for_file(head: &[u8], declared: Option<&Self>) -> Self {
        let encoding = match (Encoding::for_bom(head), declared) {
            (Some((bom_encoding, _)), _) => bom_encoding,
            (None, Some(declared)) => return declared.clone(),
            (None, None) => UTF_8,
        };
        Self { label: encoding.name().to_ascii_lowercase(), encoding }
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.encoding
    }

    /// Encodes `text` as the content of a new file. UTF-16 gets a byte order mark.
    pub fn encode_file(&self, text: &str) -> Result<Vec<u8>, EncodeError> {
        match [UTF_16LE, UTF_16BE].contains(&self.encoding) && !text.starts_with('\u{feff}') {
            true => self.encode(&format!("\u{feff}{text}")),
            false => self.encode(text),
        }
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u8>, EncodeError> {
        // encoding_rs decodes UTF-16 but cannot encode it.
        if self.encoding == UTF_16LE || self.encoding == UTF_16BE {
            let to_bytes =
                if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(to_bytes).collect());
        }
        self.encode_losslessly(text).ok_or_else(|| {
            let is_unmappable = |(_, character): &(usize, char)| {
                self.encode_losslessly(character.encode_utf8(&mut [0; 4])).is_none()
            };
            let (offset, character) = text.char_indices().find(is_unmappable).unwrap_or_default();
            let line = count_line_ends(&text[..offset]) + 1;
            EncodeError { line, character, label: self.label.clone() }
        })
    }

    /// Returns `None` unless `text` round-trips. Encoders substitute some characters, such as `\`
    /// for `¥` in Shift_JIS.
    fn encode_losslessly(&self, text: &str) -> Option<Vec<u8>> {
        let bytes = self.encoding.encode(text).0;
        // The standard maps ASCII and some ISO labels to a Windows code page, which is a superset.
        let code_page = self.encoding.name().strip_prefix("windows-");
        let is_within_label = match &*self.label {
            "ascii" | "us-ascii" | "ansi_x3.4-1968" => bytes.is_ascii(),
            label if code_page.is_some_and(|number| !label.contains(number)) => {
                !bytes.iter().any(|byte| (0x80..0xa0).contains(byte))
            }
            _ => true,
        };
        let is_lossless = self.encoding.decode_without_bom_handling(&bytes).0 == text;
        (is_within_label && is_lossless).then(|| bytes.into_owned())
    }
}

/// Decodes `bytes` as UTF-8, or in the encoding of their byte order mark, which is removed.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    decode_as(bytes, None)
}

/// Like [`decode`], but defaults to `declared` instead of UTF-8.
pub fn decode_as<'a>(
    bytes: &'a [u8],
    declared: Option<&Charset>,
) -> Result<Cow<'a, str>, DecodeError> {
    let encoding = declared.map_or(UTF_8, Charset::encoding);
    let (text, encoding, is_malformed) = encoding.decode(bytes);
    check_not_binary(&text)?;
    match is_malformed {
        false => Ok(text),
        // Decode again to find the line number of the error.
        true => ChunkDecoder::new(encoding).decode(bytes, true).map(Cow::Owned),
    }
}

/// Converts `text`, which was decoded from `bytes`, without copying if it borrows from `bytes`.
pub fn share_bytes(bytes: &Bytes, text: Cow<str>) -> Bytes {
    match text {
        Cow::Borrowed(text) => bytes.slice_ref(text.as_bytes()),
        Cow::Owned(text) => text.into(),
    }
}

/// Decodes a file chunk by chunk.
pub struct ChunkDecoder {
    decoder: Decoder,
    line: usize,
}

impl ChunkDecoder {
    pub fn new(encoding: &'static Encoding) -> Self {
        Self { decoder: encoding.new_decoder_with_bom_removal(), line: 1 }
    }

    pub fn decode(&mut self, chunk: &[u8], is_last: bool) -> Result<String, DecodeError> {
        let capacity = self.decoder.max_utf8_buffer_length_without_replacement(chunk.len());
        let mut text = String::with_capacity(
            capacity.expect("the decoded length of a chunk does not overflow usize"),
        );
        let (result, _) =
            self.decoder.decode_to_string_without_replacement(chunk, &mut text, is_last);
        self.line += count_line_ends(&text);
        match result {
            DecoderResult::InputEmpty => Ok(text),
            _ => Err(DecodeError::Malformed { line: self.line, encoding: self.decoder.encoding() }),
        }
    }
}

pub fn check_not_binary(decoded: &str) -> Result<(), DecodeError> {
    // A PDF can be pure ASCII, but contains byte offsets that any edit invalidates.
    if decoded.starts_with("%PDF-") {
        return Err(DecodeError::Pdf);
    }
    match decoded.find('\0') {
        Some(offset) => Err(DecodeError::Binary { line: count_line_ends(&decoded[..offset]) + 1 }),
        None => Ok(()),
    }
}

/// Counts line feeds, or carriage returns if `text` has no line feed.
fn count_line_ends(text: &str) -> usize {
    match text.matches('\n').count() {
        0 => text.matches('\r').count(),
        count => count,
    }
}

/// A [`DecodeError`] in a file that has no `encoding` option.
#[derive(Debug, thiserror::Error)]
#[error("{source}; save it as UTF-8")]
struct NotUtf8Error {
    source: DecodeError,
}

impl From<DecodeError> for std::io::Error {
    fn from(source: DecodeError) -> Self {
        Self::other(NotUtf8Error { source })
    }
}

/// Returns the runs of ASCII letters and digits in `text`.
pub fn split_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

pub fn truncate_text(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Truncates `text` for use in an error message.
pub fn truncate_for_message(text: &str) -> String {
    truncate_text(text, 200)
}
