//! Parses CSV into an array of objects.

use bytes::BytesMut;
use csv::ByteRecord;

use super::formula::get_escape_length;
use super::layout::CsvLayout;
use super::rows::is_blank;
use super::{CsvError, RowError};
use crate::util::value::{self, Value};

/// Rows share buffers of this size, which avoids an allocation per cell.
const BLOCK_BYTES: usize = 1 << 16;

/// Returns one object of strings per data row. Detects the delimiter if `delimiter` is `None`.
pub fn parse_csv(text: &str, delimiter: Option<u8>) -> Result<Value, CsvError> {
    let Some(mut layout) = CsvLayout::detect(text, delimiter)? else {
        return Ok(Value::Arr(Vec::new().into()));
    };
    let has_padded_cells = layout.has_padded_cells();
    let is_named = |column: &usize| !layout.column_names[*column].is_empty();
    let mut columns: Vec<_> = (0..layout.column_names.len()).filter(is_named).collect();
    let build_key = |name: &str| value::new_string(&name[get_escape_length(name.as_bytes())..]);
    let keys: Vec<_> = layout.column_names.iter().map(|name| build_key(name)).collect();
    let mut objects = Vec::new();
    let mut block = BytesMut::with_capacity(BLOCK_BYTES);
    let mut row = ByteRecord::new();
    while layout.rows.read_row(&mut row)? {
        // A data frame's unnamed index column gets the empty string as its key.
        if objects.is_empty() && columns.first() != Some(&0) && !is_blank(&row[0]) {
            columns.insert(0, 0);
        }
        check_row_columns(&layout, &columns, &row)?;
        if has_padded_cells {
            row.trim();
        }
        block.extend_from_slice(row.as_slice());
        let cells = block.split().freeze();
        let build_cell = |column| {
            let range = row.range(column).unwrap_or_default();
            Value::utf8_str(cells.slice(range.start + get_escape_length(&row[column])..range.end))
        };
        objects.push(Value::obj(
            columns.iter().map(|&column| (keys[column].clone(), build_cell(column))).collect(),
        ));
    }
    Ok(Value::Arr(objects.into()))
}

/// Rejects a `row` that lacks one of `columns` or has a value in any other column.
fn check_row_columns(
    layout: &CsvLayout,
    columns: &[usize],
    row: &ByteRecord,
) -> Result<(), CsvError> {
    let get_header_line = || layout.rows.compute_line_number(&layout.header);
    let width = columns.last().map_or(0, |last| last + 1);
    if row.len() < width {
        let cause = RowError::MissingCells {
            cell_count: row.len(),
            header_line: get_header_line(),
            column_count: width,
        };
        return Err(layout.rows.build_error(row, cause));
    }
    let is_unexpected =
        |index: &usize| !is_blank(&row[*index]) && columns.binary_search(index).is_err();
    if row.len() > columns.len()
        && let Some(unexpected_index) = (0..row.len()).find(is_unexpected)
    {
        let cause = RowError::UnnamedColumn {
            column_number: unexpected_index + 1,
            header_line: get_header_line(),
        };
        return Err(layout.rows.build_error(row, cause));
    }
    Ok(())
}
