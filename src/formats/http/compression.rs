//! Decodes a `Content-Encoding`, enforcing a size limit.

use std::io::{self, BufRead, BufReader, Read, Write};

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

pub const MAX_CODINGS: usize = 5;
const BUFFER_BYTES: usize = 1 << 15;

#[derive(Debug, thiserror::Error)]
pub enum DecompressError {
    /// The caller adds the limit to the message, since it knows the setting.
    #[error("the body is too large once decompressed")]
    TooLarge,
    #[error("the body is not valid {coding} data, though its Content-Encoding says so")]
    Corrupt { coding: String },
    #[error("the body is compressed more often than the limit of {MAX_CODINGS} times")]
    TooManyCodings,
    /// Only from [`decompress_to`].
    #[error("cannot store the decompressed body: {0}")]
    Write(io::Error),
}

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

/// Whether `content_encoding` lists a supported compression coding.
pub fn is_compressed(content_encoding: &str) -> bool {
    parse_codings(content_encoding).next().is_some()
}

/// Decompresses `body` up to `max_bytes`. An uncompressed body is returned unchanged, at any size.
pub fn decompress(
    body: Bytes,
    content_encoding: &str,
    max_bytes: u64,
) -> Result<Bytes, DecompressError> {
    if !is_compressed(content_encoding) {
        return Ok(body);
    }
    let mut decompressed = Vec::new();
    decompress_to(&body[..], content_encoding, max_bytes, &mut decompressed)?;
    Ok(decompressed.into())
}

/// Like [`decompress`], in constant memory.
pub fn decompress_to(
    mut body: impl BufRead,
    content_encoding: &str,
    max_bytes: u64,
    writer: &mut dyn Write,
) -> Result<(), DecompressError> {
    let map_read_error = |error: io::Error| match error.kind() {
        io::ErrorKind::FileTooLarge => DecompressError::TooLarge,
        _ => DecompressError::Corrupt { coding: content_encoding.to_owned() },
    };
    // Responses to HEAD, and 204 and 304 responses, can declare a coding but have no body.
    if body.fill_buf().map_err(map_read_error)?.is_empty() {
        return Ok(());
    }
    if parse_codings(content_encoding).count() > MAX_CODINGS {
        return Err(DecompressError::TooManyCodings);
    }
    let mut reader: Box<dyn BufRead> = Box::new(body);
    for coding in parse_codings(content_encoding).rev() {
        // Limit each layer, since an inner layer can consume unbounded input without producing
        // output.
        let layer = LimitedReader {
            inner: coding.create_decoder(reader).map_err(map_read_error)?,
            remaining_bytes: max_bytes,
        };
        reader = Box::new(BufReader::with_capacity(BUFFER_BYTES, layer));
    }
    loop {
        let chunk = reader.fill_buf().map_err(map_read_error)?;
        let length = chunk.len();
        if length == 0 {
            return Ok(());
        }
        writer.write_all(chunk).map_err(DecompressError::Write)?;
        reader.consume(length);
    }
}

/// Ignores other names, such as `identity` or a misplaced `utf-8`, as browsers do.
fn parse_codings(content_encoding: &str) -> impl DoubleEndedIterator<Item = Coding> {
    const NAMES: [(&str, Coding); 5] = [
        ("gzip", Coding::Gzip),
        ("x-gzip", Coding::Gzip),
        ("deflate", Coding::Deflate),
        ("br", Coding::Brotli),
        ("zstd", Coding::Zstd),
    ];
    content_encoding.split(',').filter_map(|token| {
        let entry = NAMES.iter().find(|(name, _)| token.trim().eq_ignore_ascii_case(name));
        entry.map(|(_, coding)| *coding)
    })
}

impl Coding {
    fn create_decoder<'a>(
        self,
        mut input: Box<dyn BufRead + 'a>,
    ) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(input)),
            // Servers send `deflate` both with and without the zlib wrapper.
            Self::Deflate if has_zlib_header(input.fill_buf()?) => {
                Box::new(ZlibDecoder::new(input))
            }
            Self::Deflate => Box::new(DeflateDecoder::new(input)),
            Self::Brotli => Box::new(brotli::Decompressor::new(input, BUFFER_BYTES)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
        })
    }
}

fn has_zlib_header(prefix: &[u8]) -> bool {
    matches!(*prefix, [method, flags, ..]
        if method & 0x0f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

struct LimitedReader<R> {
    inner: R,
    remaining_bytes: u64,
}

impl<R: Read> Read for LimitedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.remaining_bytes =
            self.remaining_bytes.checked_sub(length as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(length)
    }
}
