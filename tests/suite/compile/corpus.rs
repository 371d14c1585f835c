//! Checks each flow in `tests/wrong-flows` against the diagnostics in its `.stderr` file.
//!
//! `UPDATE_EXPECTED=1` rewrites those files; review their diff.

use std::fs;
use std::path::{Path, PathBuf};

use super::encode_windows_variants;
use crate::support::Sandbox;

fn get_corpus_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wrong-flows")
}

#[test]
fn each_invalid_flow_produces_expected_diagnostics() {
    let sandbox = Sandbox::new();
    let mut names = Vec::new();
    for file in walkdir::WalkDir::new(get_corpus_directory()).into_iter().map(Result::unwrap) {
        let name = file.path().strip_prefix(get_corpus_directory()).unwrap().to_str().unwrap();
        if name.ends_with(".yaml") {
            sandbox.write(name, fs::read(file.path()).unwrap());
            names.extend((file.depth() == 1).then(|| name.to_owned()));
        }
    }
    assert!(names.len() > 20);
    for name in names {
        let output =
            sandbox.run(&["compile", &name]).assert_exit_code(2).assert_output_excludes("hunter2");
        let expected = get_corpus_directory().join(&name).with_extension("stderr");
        if std::env::var_os("UPDATE_EXPECTED").is_some() {
            fs::write(&expected, &output.stderr).unwrap();
        }
        assert!(
            output.stderr == fs::read_to_string(expected).unwrap(),
            "{name}:\n{}",
            output.stderr
        );
    }
    assert!(!sandbox.path("browserflow.lock").exists());
}

#[test]
fn error_locations_are_independent_of_encoding_and_line_endings() {
    let sandbox = Sandbox::new();
    let flow = fs::read_to_string(get_corpus_directory().join("unknown-names.yaml")).unwrap();
    let expected = fs::read_to_string(get_corpus_directory().join("unknown-names.stderr")).unwrap();
    for encoded in encode_windows_variants(&flow) {
        sandbox.write("unknown-names.yaml", encoded);
        assert_eq!(sandbox.run(&["compile", "unknown-names.yaml"]).stderr, expected);
    }
}
