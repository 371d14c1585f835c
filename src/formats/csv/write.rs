//! Serializes objects as CSV, escaping cells that a spreadsheet would evaluate as formulas.

use std::borrow::Cow;

use csv::{ReaderBuilder, Terminator, Writer, WriterBuilder};
use indexmap::IndexSet;

use super::CsvError;
use super::formula::needs_formula_escape;
use super::layout::CsvLayout;
use crate::util::value::{self, Map, Value, ValueExt};

/// `rows` is an object or an array of objects. The header lists the keys in first-seen order.
pub fn serialize_csv(rows: &Value) -> Result<Vec<u8>, CsvError> {
    let rows = rows.as_array().unwrap_or(std::slice::from_ref(rows));
    let objects: Vec<_> =
        rows.iter().enumerate().map(require_object_row).collect::<Result<_, _>>()?;
    let mut keys = IndexSet::<_, foldhash::fast::RandomState>::default();
    objects.iter().for_each(|object| keys.extend(object.keys()));
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let mut writer = Writer::from_writer(Vec::new());
    writer.write_record(keys.iter().map(|key| format_cell(key)))?;
    for object in objects {
        writer.write_record(
            keys.iter().map(|key| object.get(*key).map(format_cell).unwrap_or_default()),
        )?;
    }
    finish_writer(writer)
}

/// Converts `csv`, the output of [`serialize_csv`], to the columns, delimiter and line endings of
/// the file that starts with `existing`. Includes the header if that file has none.
/// `has_trailing_newline` is whether the file ends with a line terminator.
pub fn format_rows_for_append(
    existing: &str,
    has_trailing_newline: bool,
    csv: &[u8],
) -> Result<Vec<u8>, CsvError> {
    let (terminator, line_end) = match existing.find(['\r', '\n']).map(|index| &existing[index..]) {
        Some(rest) if rest.starts_with("\r\n") => (Terminator::CRLF, "\r\n"),
        Some(rest) if rest.starts_with('\r') => (Terminator::Any(b'\r'), "\r"),
        _ => (Terminator::Any(b'\n'), "\n"),
    };
    let prefix = if has_trailing_newline || existing.is_empty() { "" } else { line_end };
    let Some(layout) = CsvLayout::detect(existing, None)? else {
        return Ok([prefix.as_bytes(), csv].concat());
    };
    let mut reader = ReaderBuilder::new().from_reader(csv);
    let mut source_indices = vec![None; layout.column_names.len()];
    for (source_index, name) in reader.headers()?.iter().enumerate() {
        let column = layout.column_names.iter().position(|column| column == name.trim());
        let column = column.ok_or_else(|| CsvError::UnknownColumn {
            column: name.to_owned(),
            existing_columns: layout.column_names.clone(),
        })?;
        if source_indices[column].replace(source_index).is_some() {
            return Err(CsvError::DuplicateKey { column: name.trim().to_owned() });
        }
    }
    let mut writer = WriterBuilder::new()
        .delimiter(layout.delimiter)
        .terminator(terminator)
        .from_writer(prefix.as_bytes().to_vec());
    for row in reader.byte_records() {
        let row = row?;
        writer.write_record(
            source_indices
                .iter()
                .map(|source_index| source_index.map_or(&[][..], |index| &row[index])),
        )?;
    }
    finish_writer(writer)
}

fn require_object_row((index, row): (usize, &Value)) -> Result<&Map, CsvError> {
    row.as_object().ok_or_else(|| CsvError::RowNotObject {
        row_number: index + 1,
        actual_type: row.type_name(),
    })
}

fn format_cell(value: &Value) -> Cow<'_, [u8]> {
    match value {
        Value::Null => Cow::default(),
        Value::TStr(text) | Value::BStr(text) if needs_formula_escape(text) => {
            [b"'", &text[..]].concat().into()
        }
        Value::TStr(text) | Value::BStr(text) => Cow::Borrowed(text),
        other => value::to_json(other).into_bytes().into(),
    }
}

fn finish_writer(writer: Writer<Vec<u8>>) -> Result<Vec<u8>, CsvError> {
    writer.into_inner().map_err(|error| csv::Error::from(error.into_error()).into())
}
