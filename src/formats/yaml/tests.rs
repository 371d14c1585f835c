//! Tests YAML parsing.

use crate::formats::yaml;
use crate::util::value;

fn convert_to_json(text: &str) -> String {
    value::to_json(&yaml::parse_value(text).unwrap())
}

fn get_parse_error(text: &str) -> String {
    yaml::parse_value(text).unwrap_err().to_string()
}

#[test]
fn scalars_convert_losslessly() {
    assert_eq!(
        convert_to_json("[7615917337495251231000, 19.90, -1e3, .5, true, FALSE, ~, null]"),
        "[7615917337495251231000,19.90,-1e3,0.5,true,false,null,null]"
    );
    assert_eq!(
        convert_to_json("[Yes, No, on, 007, +49, 0x1F, 1_000, 1.2.0, 12:30, .inf, '1', !!str 2]"),
        r#"["Yes","No","on","007","+49","0x1F","1_000","1.2.0","12:30",".inf","1","2"]"#
    );
    assert_eq!(convert_to_json("1: a\ntrue:\n"), r#"{"1":"a","true":null}"#);
}

#[test]
fn document_markers_are_ignored() {
    for text in ["a: 1", "---\na: 1\n...\n", "# title\n---\na: 1\n---\n", "%YAML 1.2\n---\na: 1"] {
        assert_eq!(convert_to_json(text), r#"{"a":1}"#);
    }
    assert_eq!(convert_to_json("# nothing\n"), "null");
}

#[test]
fn explicit_keys_override_merged_keys() {
    assert_eq!(
        convert_to_json("- &a {x: 1, y: 2}\n- {<<: *a, y: 3}"),
        r#"[{"x":1,"y":2},{"x":1,"y":3}]"#
    );
}

#[test]
fn anchor_can_be_referenced_many_times() {
    let text = format!("- &a {{x: 1}}\n{}", "- *a\n".repeat(10_000));
    assert_eq!(convert_to_json(&text).matches(r#"{"x":1}"#).count(), 10_001);
}

#[test]
fn ambiguous_yaml_is_rejected_with_location() {
    assert_eq!(get_parse_error("a: 1\nb: 2\na: 3"), "duplicate key `a` at line 3, column 1");
    assert!(get_parse_error("a: 1\n---\na: 2").starts_with("a second document"));
    assert!(get_parse_error("&a [*a]").starts_with("an alias inside the value that it names"));
}
