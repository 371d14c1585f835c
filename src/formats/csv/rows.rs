//! Reads the non-blank rows of a CSV file and computes their line numbers.

use std::io::{Chain, Read};

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::{CsvError, RowError};

/// A sentinel row appended to the input. The parser accepts an unclosed quote, which is detected
/// because the quoted cell then includes this row.
const SENTINEL_ROW: &[u8] = b"\n\0";

pub struct RowReader<'a> {
    text: &'a str,
    start: usize,
    reader: Reader<Chain<&'a [u8], &'static [u8]>>,
}

impl<'a> RowReader<'a> {
    /// Reads `text`, which must contain no NUL, from the byte offset `start`.
    pub fn new(text: &'a str, start: usize, delimiter: u8) -> Self {
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(text.as_bytes()[start..].chain(SENTINEL_ROW));
        Self { text, start, reader }
    }

    /// Reads the next non-blank row into `row`. Returns false at the end of the input.
    pub fn read_row(&mut self, row: &mut ByteRecord) -> Result<bool, CsvError> {
        while self.reader.read_byte_record(row)? {
            match row.as_slice() {
                [0] => break,
                [.., 0] => return Err(self.build_error(row, RowError::UnclosedQuote)),
                cells if is_blank(cells) => {}
                _ => return Ok(true),
            }
        }
        Ok(false)
    }

    /// Scans from the start of the text, so do not call it for every row.
    pub fn compute_line_number(&self, row: &ByteRecord) -> usize {
        let text = self.text.as_bytes();
        // The parser's position for a row is before the line terminators that precede it.
        let offset = self.start + row.position().map_or(0, |position| position.byte() as usize);
        let newline_bytes =
            text[offset..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        let count = |end| memchr::memchr_iter(end, &text[..offset + newline_bytes]).count();
        1 + count(b'\n').max(count(b'\r'))
    }

    pub fn build_error(&self, row: &ByteRecord, cause: RowError) -> CsvError {
        CsvError::InvalidRow { line: self.compute_line_number(row), cause }
    }
}

pub fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}
