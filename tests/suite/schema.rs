//! Checks the output of `browserflow schema` with Python's `jsonschema`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::compile::manual::EXAMPLES;
use crate::support::{CommandOutput, Sandbox, parse_yaml, tools};

/// Validates `flows` against the schema. The output has one message per error and is empty if all
/// are valid.
fn validate_flows(flows: &[String]) -> CommandOutput {
    let sandbox = Sandbox::new();
    sandbox.write("schema.json", sandbox.run(&["schema"]).assert_success().stdout);
    let mut validator = Command::new(tools::find_tool("venv/bin/python"));
    validator.current_dir(sandbox.root()).args(["-W", "ignore", "-m", "jsonschema"]);
    for (index, text) in flows.iter().enumerate() {
        sandbox.write(&format!("{index}.json"), parse_yaml(text).to_string());
        validator.args(["--instance", &format!("{index}.json")]);
    }
    CommandOutput::capture(validator.args(["--error-format", "{error.message}\n", "schema.json"]))
}

#[test]
fn schema_accepts_every_example() {
    let in_manual = EXAMPLES.iter().filter(|example| !example.path.ends_with("pack.yaml"));
    let in_repository = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("flows"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "yaml"))
        .map(|path| fs::read_to_string(path).unwrap());
    let flows: Vec<_> = in_manual.map(|it| it.text.clone()).chain(in_repository).collect();
    validate_flows(&flows).assert_success();
}

#[test]
fn schema_rejects_flows_that_compiler_rejects() {
    let invalid_steps = [
        "{ id: a, transform: 1, whn: true }",
        "{ id: a, http.get: { url: 'http://a', heders: {} } }",
        "{ id: a, transform: 1, sleep: 1s }",
        "{ id: a, transform: 1, with: {} }",
        "{ id: A, transform: 1 }",
        "{ id: a, repeat: { max: 1, steps: [{ id: b, browser: [{ clck: a }] }] } }",
    ];
    for step in invalid_steps {
        let flow = format!("name: a\nsteps: [{step}]");
        let sandbox = Sandbox::new();
        sandbox.write("flow.yaml", &flow);
        sandbox.run(&["compile", "flow.yaml"]).assert_exit_code(2);
        validate_flows(&[flow]).assert_exit_code(1).assert_output_excludes("Traceback");
    }
    validate_flows(&["name: a\nsteps: []\noutptu: 1".into()])
        .assert_exit_code(1)
        .assert_output_contains("'outptu' was unexpected");
}
