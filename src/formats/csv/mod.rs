//! Reads and writes CSV that is compatible with spreadsheet applications.

mod formula;
mod layout;
mod read;
mod rows;
#[cfg(test)]
mod tests;
mod write;

pub use read::parse_csv;
use serde::Serialize;
pub use write::{format_rows_for_append, serialize_csv};

/// The message includes the line number and the cause, but not the file path.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "csv_cause", rename_all = "snake_case")]
pub enum CsvError {
    #[error("it is not text, or is UTF-16 without a byte order mark; save it as CSV in UTF-8")]
    Binary,
    #[error("line {line} {cause}")]
    InvalidRow {
        line: usize,
        #[serde(flatten)]
        cause: RowError,
    },
    #[error("its header has no column `{column}`; it has {}", existing_columns.join(", "))]
    UnknownColumn { column: String, existing_columns: Vec<String> },
    #[error("two keys of a row name the column `{column}`")]
    DuplicateKey { column: String },
    #[error("a CSV row must be an object, but row {row_number} has the type {actual_type}")]
    RowNotObject { row_number: usize, actual_type: &'static str },
    #[error(transparent)]
    Library(
        #[serde(skip)]
        #[from]
        csv::Error,
    ),
}

/// Each message follows `line N`.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "row_cause", rename_all = "snake_case")]
pub enum RowError {
    #[error("opens a quote that is never closed")]
    UnclosedQuote,
    #[error("names the column `{column}` twice")]
    DuplicateColumn { column: String },
    #[error(
        "has {cell_count} {}, but the header on line {header_line} has {column_count}",
        if *cell_count == 1 { "cell" } else { "cells" }
    )]
    MissingCells { cell_count: usize, header_line: usize, column_count: usize },
    #[error(
        "has a value in column {column_number}, which the header on line {header_line} does not \
         name; quote a cell that contains the delimiter, name the column, or remove a title above \
         the real header"
    )]
    UnnamedColumn { column_number: usize, header_line: usize },
    #[error(
        "has one cell but line {wider_line} has {cell_count}; if it is a title above the header, \
         remove it or put an empty line under it; if it is the header of one column, quote the \
         cells or set `delimiter`"
    )]
    AmbiguousTitle { wider_line: usize, cell_count: usize },
}
