//! Tests parsing and binding of flow inputs.

use super::TestProject;
use crate::flow::inputs::{self, parse_inputs};
use crate::util::value::to_json;

const FLOW: &str = "
name: typed
inputs:
  zip: { type: string }
  id: { type: integer }
  price: { type: number, default: 19.90 }
  version: { type: string, default: 1.10, enum: [1.10, Yes] }
  quiet: { type: boolean, default: false }
  tags: { type: array, default: null }
steps:
  - { id: all, transform: inputs }
";

/// Binds `pairs` and `file`, and returns the inputs as JSON or the error message.
fn bind_inputs(pairs: &[&str], file: Option<&[u8]>) -> String {
    let project = TestProject::new();
    project.write("flow.yaml", FLOW);
    project.write("inputs", file.unwrap_or_default());
    let flow = project.compile("flow.yaml").unwrap().flow;
    let pairs: Vec<_> = pairs.iter().map(ToString::to_string).collect();
    let supplied =
        parse_inputs(&flow, &pairs, file.map(|_| "inputs".as_ref()), &project.environment);
    let result = supplied.and_then(|supplied| inputs::bind_inputs(&flow, &supplied));
    result.map_or_else(|error| error.to_string(), |inputs| to_json(&inputs))
}

const EXPECTED_INPUTS: &str = r#"{"zip":"007","id":76159173374952512310,"price":19.90,"version":"1.10","quiet":false,"tags":null}"#;

#[test]
fn values_take_declared_type_and_keep_precision() {
    assert_eq!(bind_inputs(&["id=76159173374952512310", "zip=007"], None), EXPECTED_INPUTS);
    assert_eq!(
        bind_inputs(
            &["zip=a=b", "id=-5", "price=.5", "version=Yes", "quiet=True", "tags=[1.0]"],
            None
        ),
        r#"{"zip":"a=b","id":-5,"price":0.5,"version":"Yes","quiet":true,"tags":[1.0]}"#
    );
}

#[test]
fn integer_input_is_normalized() {
    let expected = bind_inputs(&["id=1200", "zip=007"], None);
    assert_eq!(bind_inputs(&["id=1.2e3", "zip=007"], None), expected);
    assert_eq!(bind_inputs(&["zip=007"], Some(br#"{"id": 1200.0}"#)), expected);
    assert_eq!(bind_inputs(&["zip=007"], Some(br#"{"id": "1200"}"#)), expected);
}

#[test]
fn input_file_is_independent_of_encoding_and_line_endings() {
    let yaml = "# Zürich\nzip: 007\nid: 76159173374952512310\nversion: 1.10\n";
    let json = "{\n\t\"zip\": \"007\",\n\t\"id\": 76159173374952512310\n}\n";
    for text in [yaml, json] {
        let with_bom = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for encoded in [utf16, with_bom.into_bytes(), text.into()] {
            assert_eq!(bind_inputs(&[], Some(&encoded)), EXPECTED_INPUTS);
        }
    }
    assert_eq!(
        bind_inputs(&["zip=007"], Some(b"zip: other\nid: 76159173374952512310")),
        EXPECTED_INPUTS
    );
}

#[test]
fn json_input_file_supports_surrogate_pair_escapes() {
    let bound = bind_inputs(&[], Some(br#"{"zip":"\ud83c\udfa7 \/","id":1}"#));
    assert!(bound.starts_with(r#"{"zip":"🎧 /","#), "{bound}");
}

#[test]
fn invalid_inputs_have_specific_error_messages() {
    for (pairs, message) in [
        (&[][..], "missing inputs `zip` and `id`"),
        (&["zip"], "expected an input as NAME=VALUE, got `zip`"),
        (&["zipp=1"], "unknown input `zipp`; did you mean `zip`?"),
        (&["zip=1", "zip=2"], "input `zip` is set twice"),
        (&["id=1.5"], "input `id` must be an integer, not 1.5"),
        (&["price=1,5"], r#"input `price` must be a number, not "1,5""#),
        (&["quiet=no"], r#"input `quiet` must be `true` or `false`, not "no""#),
        (&["tags={}"], "input `tags` must be an array, not {}"),
        (&["version=1.1"], r#"input `version` must be one of "1.10", "Yes", not "1.1""#),
    ] {
        assert_eq!(bind_inputs(pairs, None), message);
    }
    assert!(
        bind_inputs(&[], Some(b"id: 1\nzip:\n"))
            .ends_with("line 2: input `zip` must be a string, not null")
    );
    assert!(bind_inputs(&[], Some(b"")).contains("the file is empty"));
    assert!(bind_inputs(&[], Some(b"zip=007")).contains("expected a mapping"));
}
