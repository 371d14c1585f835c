//! Tests resuming runs that were killed or interrupted by a signal.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::{spawn_recording, stop_with_signal};
use crate::support::{Reply, Sandbox, Server, wait_until};

const POST_COUNT: usize = 150;

fn build_posts_flow(server: &Server, parallel: usize) -> String {
    let log = if parallel == 1 {
        "- {id: log, fs.write: {path: out/log.csv, append: true, csv: {n: '${{ item }}'}}}"
    } else {
        ""
    };
    format!(
        "name: many
steps:
  - id: each
    for_each:
      over: '[range({POST_COUNT})]'
      parallel: {parallel}
      output: item
      steps:
        - {{id: post, http.post: '{}/${{{{ item }}}}'}}
        {log}",
        server.url
    )
}

/// Runs the flow to completion, killing each process at a random time and resolving each in-doubt
/// write from the server's log.
fn run_with_random_kills(parallel: usize) -> Sandbox {
    let (server, project) = (Server::start(|_| Reply::json("{}")), Sandbox::new());
    let mut rng = fastrand::Rng::with_seed(parallel as u64);
    let mut child = spawn_recording(&project, &build_posts_flow(&server, parallel));
    let (mut kill_count, mut in_doubt_count) = (0, 0);
    let output = loop {
        let target_count = server.requests().len() + rng.usize(usize::from(kill_count == 0)..12);
        wait_until("more is sent", || {
            server.requests().len() >= target_count || child.try_wait().unwrap().is_some()
        });
        std::thread::sleep(Duration::from_micros(rng.u64(0..3000)));
        child.kill().unwrap();
        let result = crate::support::CommandOutput::from(child.wait_with_output().unwrap());
        server.wait_until_idle();
        let mut args = vec!["resume".to_owned(), project.get_last_run_id()];
        match result.code {
            Some(0) => break result.parse_json(),
            None => kill_count += 1,
            _ => {
                let result = result.assert_exit_code(3);
                for (step, url) in
                    result.stderr.lines().filter_map(|line| line.trim().split_once("  POST "))
                {
                    let was_received = server
                        .requests()
                        .iter()
                        .any(|request| url == format!("{}{}", server.url, request.target));
                    args.extend(
                        [if was_received { "--assume-done" } else { "--retry" }, step]
                            .map(String::from),
                    );
                    in_doubt_count += 1;
                }
            }
        }
        child = project.command(&[]).args(args).spawn().unwrap();
    };
    assert!(
        kill_count > 3 && in_doubt_count > 0,
        "only {kill_count} kills and {in_doubt_count} doubts"
    );
    let mut posted: Vec<usize> =
        server.requests().iter().map(|request| request.target[1..].parse().unwrap()).collect();
    posted.sort_unstable();
    assert_eq!(posted, Vec::from_iter(0..POST_COUNT));
    assert_eq!(output, json!(posted));
    project.verify().assert_success();
    project
}

#[test]
fn sequential_posts_and_appends_are_applied_once_across_kills() {
    let rows: Vec<_> = (0..POST_COUNT).map(|row| row.to_string()).collect();
    assert_eq!(
        run_with_random_kills(1).read("out/log.csv").lines().skip(1).collect::<Vec<_>>(),
        rows
    );
}

#[test]
fn parallel_posts_are_applied_once_across_kills() {
    run_with_random_kills(6);
}

/// Starts a server that delays its first `count` responses to `/slow` by 600 s.
fn start_stalling_server(count: usize) -> Server {
    let request_count = Arc::new(AtomicUsize::new(0));
    Server::start(move |request| match request.path() {
        "/slow" if request_count.fetch_add(1, Ordering::Relaxed) < count => {
            Reply::html("").with_delay(Duration::from_secs(600))
        }
        _ => Reply::html("<p>done"),
    })
}

fn wait_for_requests(server: &Server, line: &str, count: usize) {
    wait_until(line, || {
        server.request_lines().iter().filter(|actual| *actual == line).count() >= count
    });
}

#[test]
fn signal_stops_run_cleanly_and_only_one_process_owns_run() {
    let (server, project) = (start_stalling_server(2), Sandbox::new());
    let flow = format!(
        "name: slow\nsteps:\n  - {{id: a, http.post: '{0}/a'}}\n  - {{id: wait, timeout: 10m, http.get: '{0}/slow'}}\n  - {{id: b, http.post: '{0}/b'}}",
        server.url
    );
    let child = spawn_recording(&project, &flow);
    wait_for_requests(&server, "GET /slow", 1);
    let id = project.get_last_run_id();
    project.run(&["runs", "list"]).assert_success().assert_output_contains("running");
    project.run(&["runs", "prune", "--all"]).assert_success().assert_output_contains("deleted 0");
    stop_with_signal(child, Signal::INT)
        .assert_exit_code(130)
        .assert_output_contains(&format!("browserflow resume {id}"));
    project
        .run(&["replay", &id, "--verify"])
        .assert_exit_code(2)
        .assert_output_contains("unfinished");
    assert!(!project.path("fix").exists());

    let child = project.command(&["resume", &id]).spawn().unwrap();
    wait_for_requests(&server, "GET /slow", 2);
    project.resume_last_run(&[]).assert_exit_code(2).assert_output_contains("another process");
    stop_with_signal(child, Signal::TERM).assert_exit_code(130);

    let children = [(); 2].map(|()| project.command(&["resume", &id]).spawn().unwrap());
    let exit_codes = children.map(|child| child.wait_with_output().unwrap().status.code());
    assert!(exit_codes.contains(&Some(0)), "{exit_codes:?}");
    assert_eq!(
        server.request_lines(),
        ["POST /a", "GET /slow", "GET /slow", "GET /slow", "POST /b"]
    );
    project.verify().assert_success();
}

#[test]
fn signal_does_not_cancel_in_flight_write() {
    let server = Server::start(|_| Reply::json("{}").with_delay(Duration::from_millis(700)));
    let project = Sandbox::new();
    let flow = format!(
        "name: w\nsteps:\n  - {{id: a, http.post: '{0}/a'}}\n  - {{id: nap, sleep: 2s}}",
        server.url
    );
    let child = spawn_recording(&project, &flow);
    wait_for_requests(&server, "POST /a", 1);
    stop_with_signal(child, Signal::INT).assert_exit_code(130);
    project.resume_last_run(&[]).assert_success();
    assert_eq!(server.request_lines(), ["POST /a"]);
}

#[test]
fn resumed_sleep_waits_only_remaining_time() {
    let project = Sandbox::new();
    let child = spawn_recording(&project, "name: nap\nsteps:\n  - {id: nap, sleep: 3s}");
    wait_until("the sleep is journaled", || {
        let exported = project.run(&["runs", "export", "--output", "out/now.journal.json"]);
        exported.code == Some(0) && project.read("out/now.journal.json").contains("effect_started")
    });
    stop_with_signal(child, Signal::KILL);
    std::thread::sleep(Duration::from_secs(3));
    let output = project.resume_last_run(&[]).assert_success();
    let step_line = output.stderr.lines().find(|line| line.contains("ok ")).unwrap();
    assert!(step_line.ends_with(" ms"), "{step_line}");
}

/// Counts processes whose command line contains the sandbox's temporary directory, as Chromium's
/// does.
fn count_browser_processes(project: &Sandbox) -> usize {
    let output =
        std::process::Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap();
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter(|line| line.contains(project.temp_directory().to_str().unwrap()))
        .count()
}

#[test]
fn browser_exits_when_run_ends() {
    let (server, project) = (start_stalling_server(2), Sandbox::new());
    let flow = format!(
        "name: b\nsteps:\n  - {{id: page, timeout: 10m, browser: [goto: '{}/slow']}}",
        server.url
    );
    let assert_cleaned_up = || {
        assert_eq!(
            (
                count_browser_processes(&project),
                fs::read_dir(project.temp_directory()).unwrap().count()
            ),
            (0, 0)
        )
    };

    let child = spawn_recording(&project, &flow);
    wait_for_requests(&server, "GET /slow", 1);
    assert!(count_browser_processes(&project) > 0);
    stop_with_signal(child, Signal::TERM).assert_exit_code(130);
    assert_cleaned_up();

    let child = project.command(&["resume", &project.get_last_run_id()]).spawn().unwrap();
    wait_for_requests(&server, "GET /slow", 2);
    stop_with_signal(child, Signal::KILL);
    wait_until("Chromium has exited", || count_browser_processes(&project) == 0);

    project.resume_last_run(&[]).assert_success();
    assert_eq!(count_browser_processes(&project), 0);
}
