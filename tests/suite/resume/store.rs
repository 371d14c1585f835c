//! Tests the run store: I/O failures, corruption, pruning and permissions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::{CommandOutput, Reply, Sandbox, Server};

fn build_two_posts_flow(server: &Server) -> String {
    format!(
        "name: two\nsteps:\n  - {{id: a, http.post: '{0}/a'}}\n  - {{id: b, http.post: '{0}/b'}}",
        server.url
    )
}

#[test]
fn unwritable_store_stops_run_before_first_write() {
    let (server, project) = (Server::with_replies("/", vec![]), Sandbox::new());
    project.write("flows/flow.yaml", build_two_posts_flow(&server));
    // Unlike a permission bit, a file in place of a directory also blocks the root user.
    project.write("a-file", "");
    for store in ["a-file", "a-file/runs"] {
        CommandOutput::capture(
            project.command(&["run", "flows/flow.yaml"]).env("BROWSERFLOW_STORE", store),
        )
        .assert_exit_code(2)
        .assert_output_contains("run store");
    }
    assert_eq!(server.request_lines(), [""; 0]);
}

#[test]
fn full_disk_stops_run_before_next_write_and_resume_completes_it() {
    let server = Server::start(|request| Reply::text(request.target.repeat(60_000)));
    let project = Sandbox::new();
    let post = format!("{{id: post, http.post: '{}/${{{{ item }}}}'}}", server.url);
    let flow = format!(
        "name: big\nsteps:\n  - {{id: each, for_each: {{over: '[range(40)]', output: item, steps: [{post}]}}}}"
    );
    project.write("flows/flow.yaml", flow);
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        r#"ulimit -f 6000; exec "$0" run flows/flow.yaml"#,
        env!("CARGO_BIN_EXE_browserflow"),
    ]);
    CommandOutput::capture(shell.current_dir(project.root()))
        .assert_exit_code(2)
        .assert_output_contains("cannot write to the run store");
    let sent_count = server.request_lines().len();
    assert!((1..40).contains(&sent_count), "{sent_count}");

    let last_step = format!("each[{}]/post", sent_count - 1);
    let first_attempt = project.resume_last_run(&[]);
    // A periodic commit may have stored the last response just before the disk filled.
    if first_attempt.code != Some(0) {
        first_attempt.assert_exit_code(3).assert_output_contains(&last_step);
        project.resume_last_run(&["--assume-done", &last_step]).assert_success();
    }
    assert_eq!(
        server.request_lines(),
        (0..40).map(|item| format!("POST /{item}")).collect::<Vec<_>>()
    );
}

#[test]
fn corrupt_run_resends_nothing_and_other_runs_are_still_listed() {
    let server = Server::start(|request| {
        Reply::json("{}").status(if request.path() == "/b" { 400 } else { 200 })
    });
    let project = Sandbox::new();
    project.record("name: healthy\nsteps: [{id: a, transform: '1'}]", &[]).assert_success();
    project.record(&build_two_posts_flow(&server), &[]).assert_run_fails(1, "http_status");
    let file = format!("store/runs/{}.redb", project.get_last_run_id());
    let original = fs::read(project.path(&file)).unwrap();
    let mut corrupt_variants =
        vec![Vec::new(), original[..original.len() / 2].to_vec(), vec![7; original.len()]];
    for page in
        (0..original.len()).step_by(4096).filter(|offset| original[*offset..][..64] != [0; 64])
    {
        for (range, byte) in [(0..4096, 0), (2..40, 0xff), (100..101, b'#')] {
            corrupt_variants.push(original.clone());
            corrupt_variants.last_mut().unwrap()[page..][range].fill(byte);
        }
    }
    let mut rejected_count = 0;
    for bytes in corrupt_variants {
        project.write(&file, bytes);
        project
            .run(&["runs", "list"])
            .assert_success()
            .assert_output_contains("healthy")
            .assert_output_excludes("panicked");
        let output = project.resume_last_run(&[]).assert_output_excludes("panicked");
        // Corruption of an unused page has no effect.
        if output.code != Some(1) {
            output.assert_exit_code(2).assert_output_contains("damaged");
            rejected_count += 1;
        }
    }
    assert!(rejected_count > 3);
    assert_eq!(server.request_lines().iter().filter(|line| *line == "POST /a").count(), 1);
}

#[test]
fn prune_keeps_resumable_runs() {
    let project = Sandbox::new();
    for passes in [true, false, true] {
        project.record(
            &format!("name: p\nsteps: [{{id: a, assert: 1 == {}}}]", u8::from(passes)),
            &[],
        );
    }
    let list_states = || {
        let runs = project.run(&["runs", "list", "--format", "json"]).assert_success().parse_json();
        runs.as_array()
            .unwrap()
            .iter()
            .map(|run| run["state"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    project
        .run(&["runs", "prune", "--older-than", "1h"])
        .assert_success()
        .assert_output_contains("deleted 0");
    project
        .run(&["runs", "prune", "--keep", "1"])
        .assert_success()
        .assert_output_contains("kept 1");
    assert_eq!(list_states(), ["succeeded", "failed"]);
    project.write(&format!("store/runs/{}.redb", project.get_last_run_id()), "corrupt");
    project.run(&["runs", "prune", "--all", "--older-than", "1h"]).assert_success();
    assert_eq!(list_states(), ["damaged", "failed"]);
    project.run(&["runs", "prune", "--all"]).assert_success();
    assert_eq!(list_states(), [""; 0]);
    project.run(&["runs", "last"]).assert_exit_code(2).assert_output_contains("no runs");
}

#[test]
fn store_is_private_git_ignored_and_relocatable() {
    let (server, project) =
        (Server::with_replies("/b", vec![Reply::text("").status(400)]), Sandbox::new());
    project.write("store/mine.txt", "");
    project.record(&build_two_posts_flow(&server), &[]).assert_run_fails(1, "http_status");
    let get_mode =
        |name: &str| fs::metadata(project.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [
            get_mode("store/runs"),
            get_mode(&format!("store/runs/{}.redb", project.get_last_run_id()))
        ],
        [0o700, 0o600]
    );
    assert!(
        project.path("store/runs/.gitignore").exists()
            && !project.path("store/.gitignore").exists()
    );

    let moved = Sandbox::new();
    for directory in ["store", "flows"] {
        fs::rename(project.path(directory), moved.path(directory)).unwrap();
    }
    moved.resume_last_run(&[]).assert_success();
    moved.verify().assert_success();
    let exported = moved.run(&["runs", "export"]).assert_success().stdout;
    moved.run(&["replay", exported.trim(), "--verify"]).assert_success();
}

/// Runs the command that follows `label` in the stderr of `output`, with a shell in `directory`.
fn run_printed_command(output: &CommandOutput, label: &str, directory: &Path) -> CommandOutput {
    let command = output.stderr.split_once(label).unwrap().1.lines().next().unwrap();
    let binary_directory = Path::new(env!("CARGO_BIN_EXE_browserflow")).parent().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(directory).env_clear().env("PATH", binary_directory);
    CommandOutput::capture(&mut shell)
}

#[test]
fn printed_commands_work_in_the_directory_of_another_project() {
    for store_variable in ["", "other store"] {
        let server = Server::with_replies(
            "/a",
            vec![Reply::text("").status(400), Reply::close_connection()],
        );
        let sandbox = Sandbox::new().env("BROWSERFLOW_STORE", store_variable);
        sandbox.write("ann's $shop/browserflow.toml", "");
        sandbox.write("ann's $shop/flow.yaml", build_two_posts_flow(&server));
        let failed = sandbox.run(&["run", "ann's $shop/flow.yaml"]).assert_exit_code(1);
        let in_doubt =
            run_printed_command(&failed, "that step with: ", &sandbox.root()).assert_exit_code(3);
        let unresolved =
            run_printed_command(&failed, "that step with: ", &sandbox.root()).assert_exit_code(3);
        run_printed_command(&unresolved, "if it was applied: ", &sandbox.root()).assert_success();
        run_printed_command(&in_doubt, "if it was applied: ", &sandbox.root())
            .assert_success()
            .assert_output_contains("already");
        assert_eq!(server.request_lines(), ["POST /a", "POST /a", "POST /b"]);
    }
}
