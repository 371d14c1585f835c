//! Decodes one kind of escaping, and maps decoded byte ranges back to the source.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// All characters except the unreserved characters of a URL.
pub const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MAX_ENTITY_LENGTH: usize = 34;
/// MIME and PEM wrap base64 at 76 and 64 characters, and Ruby at 60.
const MIN_WRAPPED_LINE_LENGTH: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    Percent,
    /// JSON escapes, plus `\xNN` and `\'` from JavaScript and Python.
    Backslash,
    Entity,
    /// Line breaks inside wrapped base64.
    LineWrap,
}

pub struct DecodedText {
    pub bytes: Vec<u8>,
    /// For each escape, in order: its range in `bytes` and its range in the source.
    escapes: Vec<(Range<usize>, Range<usize>)>,
}

impl Escape {
    pub const ALL: [Self; 4] = [Self::Percent, Self::Backslash, Self::Entity, Self::LineWrap];

    /// Returns `None` if `source` contains no escape of this kind.
    pub fn decode(self, source: &[u8]) -> Option<DecodedText> {
        let escape_byte = match self {
            Self::Percent => b'%',
            Self::Backslash => b'\\',
            Self::Entity => b'&',
            Self::LineWrap => b'\n',
        };
        let mut decoded = DecodedText { bytes: Vec::new(), escapes: Vec::new() };
        let (mut copied_end, mut unescaped) = (0, Vec::new());
        for offset in memchr::memchr_iter(escape_byte, source) {
            unescaped.clear();
            if offset < copied_end {
                continue;
            }
            let Some(escape) = self.parse_at(source, offset, &mut unescaped) else { continue };
            decoded.bytes.extend_from_slice(&source[copied_end..escape.start]);
            let start = decoded.bytes.len();
            decoded.bytes.extend_from_slice(&unescaped);
            copied_end = escape.end;
            decoded.escapes.push((start..decoded.bytes.len(), escape));
        }
        (copied_end > 0).then(|| {
            decoded.bytes.extend_from_slice(&source[copied_end..]);
            decoded
        })
    }

    pub fn unescape(self, source: &[u8]) -> Vec<u8> {
        self.decode(source).map_or_else(|| source.to_vec(), |decoded| decoded.bytes)
    }

    pub fn encode(self, text: &str) -> String {
        match self {
            Self::Percent => utf8_percent_encode(text, URL_RESERVED).to_string(),
            Self::Backslash => {
                let quoted = serde_json::Value::from(text).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
            Self::Entity => html_escape::encode_quoted_attribute(text).into_owned(),
            Self::LineWrap => text.to_owned(),
        }
    }

    /// Parses the escape whose escape byte is at `offset`. Returns its range in `source`, and
    /// appends the decoded bytes to `unescaped`.
    pub fn parse_at(
        self,
        source: &[u8],
        offset: usize,
        unescaped: &mut Vec<u8>,
    ) -> Option<Range<usize>> {
        let rest = &source[offset..];
        let length = match self {
            Self::Percent => {
                unescaped.push(parse_hex(rest.get(1..3)?)? as u8);
                3
            }
            Self::Backslash => {
                let (character, length) = parse_backslash_escape(rest)?;
                unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                length
            }
            Self::Entity => {
                let end = rest.iter().take(MAX_ENTITY_LENGTH).position(|&byte| byte == b';')?;
                let entity = str::from_utf8(&rest[..=end]).ok()?;
                if entity[1..].contains('&') {
                    return None;
                }
                let text = parse_numeric_entity(entity).map_or_else(
                    || html_escape::decode_html_entities(entity),
                    |character| character.to_string().into(),
                );
                unescaped.extend_from_slice(text.as_bytes());
                (text != entity).then_some(entity.len())?
            }
            Self::LineWrap => {
                let start = offset - usize::from(source[..offset].ends_with(b"\r"));
                let line = &source[start.checked_sub(MIN_WRAPPED_LINE_LENGTH)?..start];
                return line.iter().all(|&byte| is_base64(byte)).then_some(start..offset + 1);
            }
        };
        Some(offset..offset + length)
    }
}

impl DecodedText {
    /// Maps `range` in the decoded bytes to the source, widened to whole escapes.
    pub fn to_source_range(&self, range: Range<usize>) -> Range<usize> {
        let map_byte = |offset: usize| {
            let preceding_count =
                self.escapes.partition_point(|(decoded, _)| decoded.start <= offset);
            match self.escapes[..preceding_count].last() {
                Some((decoded, source)) if offset < decoded.end => source.clone(),
                Some((decoded, source)) => {
                    let offset = source.end + offset - decoded.end;
                    offset..offset + 1
                }
                None => offset..offset + 1,
            }
        };
        map_byte(range.start).start..map_byte(range.end - 1).end
    }
}

/// Whether `byte` is in the standard or the URL-safe base64 alphabet.
pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

fn parse_hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, &digit| Some(sum << 4 | char::from(digit).to_digit(16)?))
}

/// Unlike `html_escape`, accepts control characters, which a secret may contain.
fn parse_numeric_entity(entity: &str) -> Option<char> {
    let number = entity.strip_prefix("&#")?.strip_suffix(';')?;
    let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |hex| (hex, 16));
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}

fn parse_backslash_escape(escape: &[u8]) -> Option<(char, usize)> {
    let character = match *escape.get(1)? {
        byte @ (b'"' | b'\'' | b'\\' | b'/') => byte.into(),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'x' => return Some((char::from_u32(parse_hex(escape.get(2..4)?)?)?, 4)),
        b'u' => {
            let parse_code_unit =
                |offset: usize| parse_hex(escape.get(offset..offset + 6)?.strip_prefix(b"\\u")?);
            let units = [parse_code_unit(0)? as u16, parse_code_unit(6).unwrap_or(0) as u16];
            let character = char::decode_utf16(units).next()?.unwrap_or('\u{fffd}');
            return Some((character, 6 * character.len_utf16()));
        }
        _ => return None,
    };
    Some((character, 2))
}
