//! Tests the serialization and rendering of diagnostics.

use super::TestProject;
use crate::flow::plan::{Position, SourceFile};
use crate::flow::render_excerpt;

#[test]
fn errors_serialize_to_json() {
    let project = TestProject::new();
    project
        .write("unknown-names.yaml", include_str!("../../../tests/wrong-flows/unknown-names.yaml"));
    let errors = project.compile("unknown-names.yaml").unwrap_err();
    let expected = serde_json::json!({
        "file": "unknown-names.yaml",
        "line": 8,
        "column": 23,
        "message": "unknown input `limt`",
        "help": "did you mean `limit`?",
    });
    assert_eq!(serde_json::to_value(errors).unwrap()[0], expected);
}

#[test]
fn excerpt_counts_columns_in_characters() {
    let source = SourceFile { path: "a.yaml".into(), tool: None, text: "one\né: two\n".into() };
    let excerpt = render_excerpt(&source, Position { line: 2, column: 4 });
    assert_eq!(excerpt, " --> a.yaml:2:4\n  |\n2 | é: two\n  |    ^");
}
