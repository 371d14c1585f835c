//! Detects the delimiter and header of a CSV file.

use std::collections::HashSet;

use csv::ByteRecord;

use super::rows::{RowReader, is_blank};
use super::{CsvError, RowError};

/// How many rows are read to find the delimiter and the header.
const SAMPLE_ROWS: usize = 32;

pub struct CsvLayout<'a> {
    pub delimiter: u8,
    pub header: ByteRecord,
    /// The name of each header column; an empty string for an unnamed column.
    pub column_names: Vec<String>,
    /// The rows after the header.
    pub rows: RowReader<'a>,
}

impl<'a> CsvLayout<'a> {
    /// Returns `None` if `text` contains no cell.
    pub fn detect(text: &'a str, delimiter: Option<u8>) -> Result<Option<Self>, CsvError> {
        // `fs.read` rejects a binary file, but a version 0.1 journal may contain one.
        if text.contains('\0') {
            return Err(CsvError::Binary);
        }
        let (declared, start) = parse_separator_line(text).unzip();
        let start = start.unwrap_or(0);
        let delimiter = delimiter.or(declared).unwrap_or_else(|| detect_delimiter(text));
        let title_count = count_title_rows(RowReader::new(text, start, delimiter))?;
        let mut rows = RowReader::new(text, start, delimiter);
        let mut header = ByteRecord::new();
        for _ in 0..=title_count {
            if !rows.read_row(&mut header)? {
                return Ok(None);
            }
        }
        let column_names: Vec<_> =
            header.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
        let mut seen = HashSet::new();
        if let Some(duplicate) =
            column_names.iter().find(|name| !name.is_empty() && !seen.insert(*name))
        {
            return Err(
                rows.build_error(&header, RowError::DuplicateColumn { column: duplicate.clone() })
            );
        }
        Ok(Some(Self { delimiter, header, column_names, rows }))
    }

    /// Whether the header has a space after each delimiter, which indicates padded cells.
    pub fn has_padded_cells(&self) -> bool {
        let mut remaining_cells =
            self.header.iter().skip(1).filter(|cell| !cell.is_empty()).peekable();
        remaining_cells.peek().is_some() && remaining_cells.all(|cell| cell.starts_with(b" "))
    }
}

/// Returns the delimiter that Excel's `sep=;` line declares, and the length of that line.
fn parse_separator_line(text: &str) -> Option<(u8, usize)> {
    let line = text.split(['\r', '\n']).next()?;
    let (prefix, rest) = line.trim_start_matches(['\u{feff}', '"']).split_at_checked(4)?;
    let (&delimiter, padding) = rest.as_bytes().split_first()?;
    let is_declaration = prefix.eq_ignore_ascii_case("sep=")
        && delimiter.is_ascii()
        && padding.iter().all(|byte| *byte == delimiter || b"\" ".contains(byte));
    is_declaration.then_some((delimiter, line.len()))
}

/// Picks the delimiter with the fewest rows whose width differs from the header's, then the fewest
/// title rows. A comma is more likely to occur in a cell than a tab or semicolon, so it loses ties.
fn detect_delimiter(text: &str) -> u8 {
    let score = |delimiter| {
        let widths: Vec<_> = read_sample_rows(&mut RowReader::new(text, 0, delimiter))
            .iter()
            .map(ByteRecord::len)
            .collect();
        let title_count = widths.iter().position(|width| *width > 1)?;
        let matching_count = widths.iter().filter(|width| **width == widths[title_count]).count();
        let single_cell_count = widths.iter().filter(|width| **width == 1).count();
        let mismatch_count = widths.len() - title_count - matching_count;
        (title_count == 0 || matching_count * 2 > single_cell_count)
            .then_some(((mismatch_count, title_count), delimiter))
    };
    let candidates = b"\t;,|".iter().copied().filter_map(score);
    candidates.min_by_key(|(score, _)| *score).map_or(b',', |(_, delimiter)| delimiter)
}

/// Stops at the first error, which the full parse reports later.
fn read_sample_rows(rows: &mut RowReader) -> Vec<ByteRecord> {
    let next = || {
        let mut row = ByteRecord::new();
        rows.read_row(&mut row).ok()?.then_some(row)
    };
    std::iter::from_fn(next).take(SAMPLE_ROWS).collect()
}

/// Counts the title rows, which have one non-blank cell and precede the header.
fn count_title_rows(mut rows: RowReader) -> Result<usize, CsvError> {
    let sample = read_sample_rows(&mut rows);
    let count_non_blank = |row: &ByteRecord| row.iter().filter(|cell| !is_blank(cell)).count();
    let Some(title_count @ 1..) = sample.iter().position(|row| count_non_blank(row) > 1) else {
        return Ok(0);
    };
    let (first, last, header) = (&sample[0], &sample[title_count - 1], &sample[title_count]);
    let has_blank_line_before_header =
        rows.compute_line_number(header) > rows.compute_line_number(last) + 1;
    // Data frame exports have an unnamed index column.
    if !has_blank_line_before_header && is_blank(&first[0]) && !is_blank(&sample[1][0]) {
        return Ok(0);
    }
    let is_number = |cell| str::from_utf8(cell).is_ok_and(|cell| cell.parse::<f64>().is_ok());
    let is_comment = |row: &ByteRecord| row[0].starts_with(b"# ");
    if has_blank_line_before_header
        || sample[..title_count].iter().all(is_comment)
        || (last.len() == header.len() && !header.iter().any(is_number))
    {
        return Ok(title_count);
    }
    let cause = RowError::AmbiguousTitle {
        wider_line: rows.compute_line_number(header),
        cell_count: count_non_blank(header),
    };
    Err(rows.build_error(first, cause))
}
