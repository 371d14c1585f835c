//! Tests reading and writing snapshot files.

use std::io::Write;
use std::process::Stdio;

use super::*;
use crate::support::{Reply, Server};

fn build_three_samples(last_body: &str) -> [Sample; 3] {
    [build_json_sample(r#""é""#), build_json_sample("2"), build_json_sample(last_body)]
}

#[test]
fn snapshot_parsing_ignores_encoding_and_formatting() {
    let sandbox = create_project(&build_three_samples("3"), &build_three_samples("4"));
    let (original, expected) =
        (serialize_snapshot(&build_three_samples("3")), run_json_diff(&sandbox));
    let with_bom = format!("\u{feff}{}", original.replace('\n', "\r\n"));
    let variants: [Vec<u8>; 6] = [
        with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        with_bom.into(),
        format!("\n{}", original.replace('\n', "\n \t\n\n")).into(),
        original.trim_end().into(),
        original
            .replace(r#"{"id""#, r#"{ "new": [1], "id""#)
            .replace(r#""headers":{}"#, r#""headers":[]"#)
            .replace("content-type", "Content-Type")
            .into(),
    ];
    let server = Server::start(|_| Reply::json("1"));
    for variant in variants {
        sandbox.write("old.jsonl", variant);
        assert_eq!(run_json_diff(&sandbox), expected);
        // `traffic check` reads sequentially, and `traffic diff` by offset.
        let args = ["traffic", "check", "-s", "old.jsonl", "-t", &server.url, "--format", "json"];
        assert_eq!(sandbox.run(&args).parse_json()["total"], 3);
    }
}

#[test]
fn snapshot_can_be_read_from_pipe() {
    let sandbox = create_project(&build_three_samples("3"), &[]);
    let mut command = sandbox.command(&["traffic", "diff", "old.jsonl", "/dev/stdin"]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(serialize_snapshot(&build_three_samples("4")).as_bytes())
        .unwrap();
    CommandOutput::from(child.wait_with_output().unwrap())
        .assert_exit_code(1)
        .assert_output_contains("1 changed, 2 unchanged");
}

#[test]
fn corrupt_line_is_reported_with_file_and_line_number() {
    let original = serialize_snapshot(&build_three_samples("3"));
    let lines: Vec<_> = original.lines().collect();
    for file in ["old.jsonl", "new.jsonl"] {
        for corrupt_line in [
            &lines[1].as_bytes()[..60],
            b"{\"id\":\"r9\"}",
            b"<<<<<<< HEAD",
            b"{\"id\":\"r1\",\"x\":\"\xff\"}",
        ] {
            let sandbox = create_project(&build_three_samples("3"), &build_three_samples("3"));
            sandbox.write(
                file,
                [lines[0].as_bytes(), b"", corrupt_line, lines[2].as_bytes()].join(&b'\n'),
            );
            run_diff(&sandbox, &[])
                .assert_exit_code(2)
                .assert_output_contains(&format!("{file}, line 3: "));
        }
    }
    Sandbox::new()
        .run(&["traffic", "diff", "no.jsonl", "no.jsonl"])
        .assert_exit_code(2)
        .assert_output_contains("cannot read no.jsonl");
}

#[test]
fn only_truncated_last_line_is_skipped() {
    let complete = serialize_snapshot(&build_three_samples(r#"["é",-1.5e3,true]"#));
    let sandbox = create_project(&[], &build_three_samples("3"));
    let last_line_offset = complete.trim_end().rfind('\n').unwrap() + 1;
    sandbox.write("old.jsonl", &complete[..complete.len() - 2]);
    run_diff(&sandbox, &[])
        .assert_success()
        .assert_output_contains("old.jsonl, line 3: the last line is truncated");
    sandbox.write("old.jsonl", format!("{}oops", &complete[..last_line_offset]));
    run_diff(&sandbox, &[]).assert_exit_code(2).assert_output_contains("line 3");
}

#[test]
fn report_is_independent_of_line_order_and_thread_count() {
    let build_pass = |changed: u32| -> Vec<_> {
        (0..1500)
            .map(|n| {
                build_json_sample(u32::from(n % 7 == 3) * changed)
                    .with_request_line(&format!("GET /e{}/{n}", n % 3))
            })
            .collect()
    };
    let sandbox = create_project(&build_pass(0), &build_pass(1));
    let expected = run_json_diff(&sandbox);
    assert_eq!(get_counts(&expected), [214, 1286, 0, 0, 0]);
    let text = sandbox.read("new.jsonl");
    let mut lines: Vec<_> = text.lines().collect();
    fastrand::Rng::with_seed(2).shuffle(&mut lines);
    sandbox.write("new.jsonl", lines.join("\n"));
    assert_eq!(run_json_diff(&sandbox.env("RAYON_NUM_THREADS", "7")), expected);
}

#[test]
fn duplicate_ids_are_paired_in_order_and_unknown_ids_are_reported() {
    let sandbox = Sandbox::new();
    let line = |text: &str| serialize_snapshot(&[build_json_sample(text)]);
    sandbox.write("old.jsonl", line("1") + &line("2"));
    sandbox.write("new.jsonl", line("9").replace("r0", "other") + &line("1") + &line("2"));
    run_diff(&sandbox, &[])
        .assert_success()
        .assert_output_contains("2 unchanged")
        .assert_output_contains("1 request that the baseline lacks");
}
