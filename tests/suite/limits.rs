//! Tests the default limits with memory and CPU time capped by `ulimit`. Module-specific limits are
//! tested with their modules.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use crate::support::{CommandOutput, Reply, Sandbox, Server};

const MIB: u64 = 1 << 20;

/// Runs the binary with a 3 GiB data segment limit and a 120 s CPU time limit.
fn run_with_ulimits(project: &Sandbox, args: &str) -> CommandOutput {
    run_with_memory_limit(3072, project, args)
}

fn run_with_memory_limit(memory_mib: u64, project: &Sandbox, args: &str) -> CommandOutput {
    let binary = project.command(&[]);
    let environment = binary.get_envs().map(|(name, value)| (name, value.unwrap()));
    let mut shell = Command::new("sh");
    shell
        .arg("-c")
        .arg(format!(r#"ulimit -d {}; ulimit -t 120; exec "$0" {args}"#, memory_mib * 1024));
    project.capture(
        shell.arg(binary.get_program()).current_dir(project.root()).env_clear().envs(environment),
    )
}

fn run_step(project: &Sandbox, step: &str) -> CommandOutput {
    let flow = format!("name: a\nsteps:\n  - {{id: a, {step}}}\noutput: steps.a | type");
    project.write("flow.yaml", flow);
    run_with_ulimits(project, "run flow.yaml")
}

fn build_nested_json(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

/// Creates a sparse file of `size_mib` MiB that contains `prefix` followed by zeros.
fn create_sparse_file(project: &Sandbox, name: &str, prefix: &str, size_mib: u64) {
    let mut file = File::create(project.path(name)).unwrap();
    file.write_all(prefix.as_bytes()).unwrap();
    file.set_len(size_mib * MIB).unwrap();
}

#[test]
fn deeply_nested_json_is_rejected_in_responses_files_and_inputs() {
    let server = Server::start(|request| {
        Reply::json(build_nested_json(request.path()[1..].parse().unwrap()))
    });
    let project = Sandbox::new();
    for (depth, is_too_deep) in [(250, false), (100_000, true)] {
        project.write("deep.json", build_nested_json(depth));
        let get = format!("http.get: '{}/{depth}'", server.url);
        for (step, code) in [
            (&*get, "response_nesting_limit"),
            ("fs.read: {path: deep.json}", "invalid_file_content"),
        ] {
            let output = run_step(&project, step);
            if is_too_deep {
                output.assert_run_fails(1, code).assert_output_contains("limit of 256");
            } else {
                output.assert_success().assert_output_contains("succeeded");
            }
        }
    }
    project.write(
        "flow.yaml",
        "name: a\ninputs: {list: {type: array}}\nsteps: [{id: a, transform: '1'}]",
    );
    project.write("inputs.json", format!(r#"{{"list": {}}}"#, build_nested_json(100_000)));
    run_with_ulimits(&project, "run flow.yaml --inputs inputs.json")
        .assert_exit_code(2)
        .assert_output_contains("limit");
}

#[test]
fn deeply_nested_json_in_traffic_is_compared() {
    let project = Sandbox::new();
    for (name, leaf) in [("a.jsonl", "1"), ("b.jsonl", "2")] {
        let body = build_nested_json(100_000).replace("[]", &format!("[{leaf}]"));
        project.write_snapshot(name, &["GET /deep"], &body);
    }
    run_with_ulimits(&project, "traffic diff a.jsonl a.jsonl").assert_success();
    run_with_ulimits(&project, "traffic diff a.jsonl b.jsonl")
        .assert_exit_code(1)
        .assert_output_contains("GET /deep");
    let har = format!(r#"{{"log": {{"pages": {}, "entries": []}}}}"#, build_nested_json(100_000));
    project.write("deep.har", har);
    let server = Server::start(|_| Reply::json("{}"));
    run_with_ulimits(&project, &format!("traffic check -s deep.har -t {}", server.url))
        .assert_exit_code(2)
        .assert_output_contains("deep.har");
}

#[test]
fn unbounded_expression_fails_at_limit() {
    let project = Sandbox::new();
    run_step(&project, "transform: 'def f: 1 + f; f'")
        .assert_run_fails(1, "recursion_limit")
        .assert_output_contains("recursion is over the limit");
    run_step(&project, r#"transform: '"x" * 1e12'"#)
        .assert_run_fails(1, "expression_size_limit")
        .assert_output_contains("raise `expression_mib`");
}

#[test]
fn oversized_files_are_rejected_without_being_read() {
    let project = Sandbox::new();
    create_sparse_file(&project, "huge.json", "{", 100_000);
    run_step(&project, "fs.read: {path: huge.json}")
        .assert_run_fails(1, "limit_exceeded")
        .assert_output_contains("raise `file_mib`");
    run_with_ulimits(&project, "run flow.yaml --inputs huge.json")
        .assert_exit_code(2)
        .assert_output_contains("limit of 64 MiB");
    run_with_ulimits(&project, "compile huge.json")
        .assert_exit_code(2)
        .assert_output_contains("limit of 8 MiB");
    run_with_ulimits(&project, "replay huge.json")
        .assert_exit_code(2)
        .assert_output_contains("limit of 16384 MiB");
    run_with_ulimits(&project, "traffic diff huge.json huge.json")
        .assert_exit_code(2)
        .assert_output_contains("limit of 256 MiB");
    create_sparse_file(&project, "line.json", "{\"format\": 1,\n", 10_000);
    run_with_ulimits(&project, "replay line.json")
        .assert_exit_code(2)
        .assert_output_contains("limit of 256 MiB");
}

#[test]
fn journal_with_long_lines_verifies_in_less_memory_than_its_size() {
    let server =
        Server::start(|request| Reply::text(request.target.clone() + &"a ".repeat(500_000)));
    let get = format!("{{id: get, http.get: '{}/${{{{ item }}}}'}}", server.url);
    let each = format!("{{over: '[range(200)]', steps: [{get}], output: steps.get.status}}");
    let project = Sandbox::new();
    project.record_steps(&format!("- {{id: each, for_each: {each}}}")).assert_success();
    run_with_memory_limit(180, &project, "replay fix --verify").assert_success();
}

#[test]
fn redacting_long_array_under_long_key_stays_within_memory_limit() {
    let body =
        format!(r#"{{"{}_secret": [{}"x"]}}"#, "a".repeat(100_000), r#""x","#.repeat(50_000));
    let (server, project) = (Server::start(move |_| Reply::json(&body)), Sandbox::new());
    project.write_snapshot("a.jsonl", &["GET /"], "{}");
    run_with_ulimits(&project, &format!("traffic replay -s a.jsonl -t {} -o b.jsonl", server.url))
        .assert_success();
    assert_eq!(project.read("b.jsonl").matches("[REDACTED]").count(), 50_001);
}

#[test]
fn attempts_durations_urls_and_compression_layers_are_bounded() {
    let server = Server::start(|request| match request.path() {
        "/layers" => Reply::text("x").header("content-encoding", &["gzip"; 1000].join(",")),
        _ => Reply::text("ok"),
    });
    let (project, url) = (Sandbox::new(), &server.url);
    run_step(&project, &format!("retry: {{attempts: 100}}, timeout: 3650d, http.get: '{url}'"))
        .assert_success();
    run_step(&project, &format!("retry: {{attempts: 1000000}}, http.get: '{url}'"))
        .assert_exit_code(2)
        .assert_output_contains("100");
    run_step(&project, "sleep: 99999d").assert_exit_code(2).assert_output_contains("3650");
    run_step(&project, &format!("http.get: '{url}/{}'", "a".repeat(60_000))).assert_success();
    run_step(&project, &format!("http.get: '{url}/{}'", "a".repeat(1_000_000)))
        .assert_run_fails(1, "url_too_long")
        .assert_output_contains("limit");
    run_step(&project, &format!("http.get: '{url}/layers'"))
        .assert_run_fails(1, "too_many_content_codings")
        .assert_output_contains("limit of 5");
}
