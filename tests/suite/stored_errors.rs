//! Checks that recorded failures still replay after their messages are reworded.

use std::fs;

use serde_json::{Value, json};

use crate::stored::copy_stored_project;
use crate::support::Sandbox;

/// Version 0.1 recorded it. Its flow has one tolerated failure per error code, and posts all of
/// their messages.
const JOURNAL: &str = "fix/errors.journal.json";

fn copy_project() -> Sandbox {
    copy_stored_project("tests/stored/1-errors")
}

fn read_step_errors(project: &Sandbox, journal: &str) -> Vec<Value> {
    let journal: Value = serde_json::from_str(&project.read(journal)).unwrap();
    let failures =
        journal["events"].as_array().unwrap().iter().filter(|event| event["type"] == "step_failed");
    failures.map(|event| event["error"].clone()).collect()
}

/// Writes an edited journal, with the digest line that its content requires.
fn write_with_digest(project: &Sandbox, journal: &str, text: &str) {
    let lines = text.rsplit_once("\"digest\": ").unwrap().0;
    let digest = blake3::hash(lines.as_bytes());
    project.write(journal, format!("{lines}\"digest\": \"blake3:{digest}\"}}\n"));
}

#[test]
fn stored_files_are_unchanged() {
    let bytes: Vec<u8> =
        copy_project().list_files().iter().flat_map(|file| fs::read(file).unwrap()).collect();
    assert_eq!(
        blake3::hash(&bytes).to_hex().as_str(),
        "f110e4fd7ded55757418501af44ec625a703834c07e3ba34355192028440a740"
    );
}

#[test]
fn format_1_failures_verify_with_their_recorded_messages() {
    let project = copy_project();
    project.run(&["replay", JOURNAL, "--verify"]).assert_success();
    project.run(&["replay", JOURNAL]).assert_exit_code(1).assert_output_contains("step `last`");
}

#[test]
fn format_1_failure_with_changed_parameter_diverges() {
    for (step, old, new) in [
        ("expected_boolean", r#"when: "steps.data.count""#, r#"when: "steps.data.text""#),
        ("assert_plain", "count > 5", "count > 6"),
        ("assert_message", "bad order; total", "bad order, total"),
        ("until", r#""max": 2"#, r#""max": 3"#),
        ("no_match", ".price\"", ".cost\""),
        ("missing_key", "object.total", "object.amount"),
        ("raised", "stop; now", "stop"),
        ("bad_json", r#""data/bad.json""#, r#"{"path": "data/bad.json", "as": "yaml"}"#),
        ("csv_row", r#""csv": "${{ steps.data.list }}""#, r#""csv": "${{ [steps.data.text] }}""#),
        (
            "tool_input",
            r#""count": "${{ steps.data.text }}""#,
            r#""count": "${{ steps.data.page }}""#,
        ),
    ] {
        let project = copy_project();
        project.edit("flows/errors.yaml", old, new);
        let output = project.run(&["replay", JOURNAL, "--verify"]);
        output.assert_exit_code(1).assert_output_contains(&format!("step `{step}`"));
    }
}

#[test]
fn update_adds_codes_to_format_1_failures_and_keeps_their_messages() {
    let project = copy_project();
    let recorded = read_step_errors(&project, JOURNAL);
    project.edit("flows/errors.yaml", "count: 3,", "count: 3, unused: 0,");
    project.run(&["replay", JOURNAL, "--update"]).assert_success();
    project.run(&["replay", JOURNAL, "--verify"]).assert_success();
    let updated = read_step_errors(&project, JOURNAL);
    let list_messages =
        |errors: &[Value]| errors.iter().map(|error| error["message"].clone()).collect::<Vec<_>>();
    assert_eq!(list_messages(&updated), list_messages(&recorded));
    // Journals store these, so a change of the list breaks them.
    let format_identity =
        |error: &Value| format!("{} {} {}\n", error["kind"], error["code"], error["params"]);
    insta::assert_snapshot!("error_codes", updated.iter().map(format_identity).collect::<String>());
}

#[test]
fn replay_compares_code_and_parameters_but_not_message() {
    let project = Sandbox::new();
    project.record_steps("- {id: divide, transform: 7 / 0}").assert_exit_code(1);
    let journal = "fix/flow.journal.json";
    assert_eq!(
        read_step_errors(&project, journal),
        [
            json!({"kind": "expression", "code": "division_by_zero", "params": {"dividend": "7"}, "message": "cannot divide 7 by zero"})
        ]
    );
    let original = project.read(journal);
    let verify_with = |old: &str, new: &str| {
        write_with_digest(&project, journal, &original.replace(old, new));
        project.verify()
    };
    verify_with("division_by_zero", "no_value").assert_exit_code(1);
    verify_with(r#""dividend":"7""#, r#""dividend":"8""#).assert_exit_code(1);
    verify_with("cannot divide 7 by zero", "an earlier wording").assert_success();
    project
        .run(&["replay", journal])
        .assert_exit_code(1)
        .assert_output_contains("an earlier wording");
}

#[test]
fn failure_with_changed_cause_diverges() {
    let flow = "
- {id: input, on_error: continue, tool: check@1.0.0, with: {code: '${{ \"c\" }}'}}
- {id: parse, on_error: continue, fs.read: {path: broken.txt, as: json}}
- {id: delimiter, on_error: continue, fs.read: {path: broken.txt, as: csv, delimiter: ';'}}
- {id: row, on_error: continue, fs.write: {path: rows.csv, csv: '${{ [1] }}'}}";
    let tool = "name: check\nversion: 1.0.0\ninputs: {code: {type: string, enum: [a, b]}}\nsteps: [{id: a, transform: '1'}]";
    for (step, file, old, new) in [
        ("input", "flows/tools/check@1.0.0.yaml", "type: string, enum: [a, b]", "type: integer"),
        ("input", "flows/tools/check@1.0.0.yaml", "[a, b]", "[a, d]"),
        ("parse", "flows/flow.yaml", "as: json", "as: yaml"),
        ("delimiter", "flows/flow.yaml", "';'", "','"),
        ("row", "flows/flow.yaml", "[1]", "[\"x\"]"),
    ] {
        let project = Sandbox::new();
        project.write("broken.txt", "]a;b,c,d\n1;2;3,4\n");
        project.write("flows/tools/check@1.0.0.yaml", tool);
        project.run_and_verify(flow);
        project.edit(file, old, new);
        project.verify().assert_exit_code(1).assert_output_contains(&format!("step `{step}`"));
    }
}

#[test]
fn reworded_failure_is_kept_for_renamed_tool_step_and_is_no_difference() {
    let (project, journal) = (Sandbox::new(), "fix/flow.journal.json");
    let tool = "flows/tools/divide@1.0.0.yaml";
    project.write(
        tool,
        "name: divide\nversion: 1.0.0\nsteps: [{id: old, on_error: continue, transform: 7 / 0}]",
    );
    project
        .record_steps("- {id: a, tool: divide@1.0.0}\n- {id: b, transform: 8 / 0}")
        .assert_exit_code(1);
    let original = project.read(journal);
    // The Tool's output contains the message, so its digest changes too.
    let compute_digest = |message: &str| {
        blake3::hash(
            json!({"error": {"kind": "expression", "message": message}}).to_string().as_bytes(),
        )
        .to_hex()
    };
    let reworded = original
        .replace("cannot divide 7 by zero", "earlier")
        .replace(&*compute_digest("cannot divide 7 by zero"), &compute_digest("earlier"));
    write_with_digest(&project, journal, &reworded);
    project.edit(tool, "id: old", "id: new");
    project.verify().assert_success();

    write_with_digest(&project, journal, &original);
    write_with_digest(
        &project,
        "fix/other.journal.json",
        &original.replace("cannot divide 8 by zero", "earlier"),
    );
    project.run(&["diff", journal, "fix/other.journal.json"]).assert_success();
}
