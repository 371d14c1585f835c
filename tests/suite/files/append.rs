//! Tests appending CSV rows.

use std::fs;

use super::{encode_utf16, encode_windows_1252};
use crate::support::Sandbox;

type Encoder = fn(&str) -> Vec<u8>;

const APPEND_STEP: &str =
    "fs.write: {path: rows.csv, append: true, csv: {name: 'Café; bar', price: 2}}";

#[test]
fn appended_row_matches_existing_dialect_and_encoding() {
    let old = "price;note;name\r\n1;très près;Thé";
    let new = format!("{old}\r\n2;;\"Café; bar\"\r\n");
    let sandbox = Sandbox::new();
    let encoders: [(Encoder, _); 4] = [
        (|text| text.into(), ""),
        (|text| format!("\u{feff}{text}").into(), "encoding: cp1252, "),
        (encode_utf16, ""),
        (encode_windows_1252, "encoding: cp1252, "),
    ];
    for (encode, encoding) in encoders {
        sandbox.write("rows.csv", encode(old));
        let step = APPEND_STEP.replace("append", &format!("{encoding}append"));
        sandbox.run_and_verify(&format!("- {{id: a, {step}}}"));
        assert_eq!(fs::read(sandbox.path("rows.csv")).unwrap(), encode(&new));
    }
}

#[test]
fn repeated_appends_write_header_once() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        sandbox.run_and_verify(&format!("- {{id: a, {APPEND_STEP}}}\n- {{id: b, {APPEND_STEP}}}"));
    }
    assert_eq!(sandbox.read("rows.csv"), format!("name,price\n{}", "Café; bar,2\n".repeat(4)));
}

#[test]
fn append_with_unknown_column_is_rejected() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "name,cost\n");
    sandbox.assert_step_fails(
        APPEND_STEP,
        "file",
        "csv_append_mismatch",
        "no column `price`; it has name, cost",
    );
    assert_eq!(sandbox.read("rows.csv"), "name,cost\n");
}
