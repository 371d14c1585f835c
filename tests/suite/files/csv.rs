//! Tests reading and writing CSV.

use serde_json::{Value, json};

use crate::support::Sandbox;

const READ_STEP: &str = "fs.read: {path: rows.csv, as: csv}";

fn create_sandbox_with_csv(csv: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", csv);
    sandbox
}

fn read_rows(csv: &str) -> Value {
    create_sandbox_with_csv(csv).run_and_verify(&format!("- {{id: a, {READ_STEP}}}"))
}

#[test]
fn csv_dialects_parse_to_same_rows() {
    let expected = json!([{"name": "Lamp", "price": "1,5"}, {"name": "Desk", "price": "20"}]);
    for csv in [
        "name,price\nLamp,\"1,5\"\nDesk,20",
        "\u{feff}name;price\r\n;\r\nLamp;1,5\r\n\r\nDesk;20\r\n;\r\n",
        "name\tprice\rLamp\t1,5\rDesk\t20\r",
        "sep=|\r\nname|price\r\nLamp|1,5\r\nDesk|20\r\n",
        ";;;;\n;name;;price;\n;Lamp;;1,5;\n;Desk;;20;\n",
        "name; price\nLamp; 1,5\nDesk; 20\n",
        "# Prices\n# of today\nname;price\nLamp;1,5\nDesk;20\n",
        "Prices, by item;\nname;price\nLamp;1,5\nDesk;20\n",
        "Prices\nof today\n\nname;price\nLamp;1,5\nDesk;20\n",
    ] {
        assert_eq!(read_rows(csv), expected, "{csv:?}");
    }
}

#[test]
fn single_name_header_is_not_treated_as_title() {
    assert_eq!(read_rows("url\na;b\nc\n"), json!([{"url": "a;b"}, {"url": "c"}]));
    assert_eq!(read_rows(",name\n0,Lamp\n"), json!([{"": "0", "name": "Lamp"}]));
    assert_eq!(read_rows("name,price\n"), json!([]));
    assert_eq!(read_rows(""), json!([]));
}

#[test]
fn malformed_or_ambiguous_csv_is_rejected_with_line_number() {
    for (csv, message) in [
        ("a,b,a\n1,2,3\n", "line 1 names the column `a` twice"),
        ("a,b\r\n\r\n\"x\r\ny\",2\r\n3\r\n", "line 5 has 1 cell, but the header on line 1 has 2"),
        ("a,b\n1,2\n1,2,3\n", "line 3 has a value in column 3"),
        ("a,b\n1,\"2\n3,4\n", "line 2 opens a quote that is never closed"),
        ("name\nSmith, Ann\nDoe, Bo\n", "line 1 has one cell but line 2 has 2; if it is a title"),
    ] {
        create_sandbox_with_csv(csv).assert_step_fails(
            READ_STEP,
            "parse",
            "invalid_file_content",
            message,
        );
    }
}

#[test]
fn formula_cells_are_escaped_on_write() {
    let sandbox = Sandbox::new();
    let rows = json!([
        {"a": "=SUM(A1)", "b": -5},
        {"b": "-5", "=c": "@x", "a": " +1+1"},
        {"a": "-2+3", "b": null, "=c": [1, "x"]},
    ]);
    sandbox.write("rows.json", rows.to_string());
    sandbox.run_and_verify(
        "- {id: a, fs.read: {path: rows.json, as: json}}\n\
         - {id: b, fs.write: {path: rows.csv, csv: '${{ steps.a }}'}}",
    );
    let expected = "a,b,'=c\n'=SUM(A1),-5,\n' +1+1,-5,'@x\n'-2+3,,\"[1,\"\"x\"\"]\"\n";
    assert_eq!(sandbox.read("rows.csv"), expected);
    assert_eq!(read_rows(expected)[1], json!({"a": " +1+1", "b": "-5", "=c": "@x"}));
}
