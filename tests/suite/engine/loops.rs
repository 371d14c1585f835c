//! Tests `repeat`, `for_each` and retries, live and in replay.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;

use super::run_steps;
use crate::support::{Reply, Sandbox, Server};

#[test]
fn identical_requests_replay_their_own_responses() {
    let (request_count, project) = (AtomicUsize::new(0), Sandbox::new());
    let server =
        Server::start(move |_| Reply::json(request_count.fetch_add(1, Ordering::Relaxed) + 1));
    let steps = "
  - id: poll
    repeat:
      steps: [{id: get, http.get: URL}]
      output: '[loop.index, previous[2], steps.get.body]'
      until: steps.get.body % 3 == 0
      max: 5";
    let expected = json!([[0, null, 1], [1, 1, 2], [2, 2, 3]]);
    assert_eq!(run_steps(&project, &server, steps).assert_success().parse_json(), expected);
    assert_eq!(project.run(&["replay", "fix"]).assert_success().parse_json(), expected);

    let short = steps.replace("max: 5", "max: 1");
    run_steps(&project, &server, &short)
        .assert_run_fails(1, "until_not_reached")
        .assert_output_contains("still false after 1");
    assert_eq!(
        run_steps(&project, &server, &format!("{short}\n      on_max: stop"))
            .assert_success()
            .parse_json(),
        json!([[0, null, 5]])
    );
}

fn build_for_each_step(keys: &str) -> String {
    format!(
        "
  - id: each
    for_each:
      over: '[range(8)]'
      as: n
      steps: [{{id: get, http.get: 'URL/${{{{ n }}}}'}}]
      output: steps.get.body
      {keys}"
    )
}

#[test]
fn journal_is_independent_of_parallel_completion_order() {
    let (request_count, project) = (AtomicUsize::new(0), Sandbox::new());
    let server = Server::start(move |request| {
        let item: u64 = request.target[1..].parse().unwrap();
        let finish_order =
            if request_count.fetch_add(1, Ordering::Relaxed) < 8 { item } else { 8 - item };
        Reply::json(item).with_delay(Duration::from_millis(20 * finish_order))
    });
    let [first, second] = [(); 2].map(|()| {
        assert_eq!(
            run_steps(&project, &server, &build_for_each_step("parallel: 8"))
                .assert_success()
                .parse_json(),
            json!([0, 1, 2, 3, 4, 5, 6, 7])
        );
        project.read("fix/flow.journal.json")
    });
    assert_eq!(first.lines().count(), second.lines().count());
    assert_eq!(first.lines().zip(second.lines()).filter(|(a, b)| a != b).count(), 2);
}

#[test]
fn failure_stops_new_items_and_lowest_failed_index_is_reported() {
    let server = Server::start(|request| match request.path() {
        "/2" => Reply::text("").status(404),
        "/1" => Reply::text("").status(403).with_delay(Duration::from_millis(1500)),
        _ => Reply::json(0).with_delay(Duration::from_millis(1500)),
    });
    let project = Sandbox::new();
    run_steps(&project, &server, &build_for_each_step("parallel: 4"))
        .assert_run_fails(1, "http_status")
        .assert_output_contains("step `each[1]/get` failed")
        .assert_output_contains("403");
    assert_eq!(server.request_lines().len(), 4);
}

#[test]
fn failures_up_to_max_failures_are_tolerated_and_counted() {
    let server = Server::start(|request| {
        Reply::json(0).status(if matches!(request.path(), "/2" | "/5") { 404 } else { 200 })
    });
    let project = Sandbox::new();
    let output = run_steps(&project, &server, &build_for_each_step("max_failures: 2"))
        .assert_success()
        .assert_output_contains("2 tolerated failures");
    assert_eq!(
        output.parse_json()[5],
        json!({"error": {"kind": "status", "message": format!("GET {}/5 returned status 404", server.url)}})
    );
    run_steps(&project, &server, &build_for_each_step("max_failures: 1"))
        .assert_run_fails(1, "http_status")
        .assert_output_contains("step `each[2]/get` failed");
    assert_eq!(server.request_lines().len(), 8 + 6);
}

#[test]
fn loops_over_limits_are_rejected() {
    let (server, project) = (Server::start(|_| Reply::json(0)), Sandbox::new());
    project.write("browserflow.toml", "[limits]\nloop_rounds = 8\nparallel = 3");
    run_steps(&project, &server, &build_for_each_step("parallel: 3")).assert_success();
    run_steps(&project, &server, &build_for_each_step("parallel: 4"))
        .assert_run_fails(1, "parallel_limit")
        .assert_output_contains("raise `parallel`");
    run_steps(&project, &server, &build_for_each_step("").replace("range(8)", "range(9)"))
        .assert_run_fails(1, "item_limit")
        .assert_output_contains("raise `loop_rounds`");
    let repeat_step =
        "\n  - {id: r, repeat: {max: 1000000, until: 1 > 2, steps: [{id: a, transform: '1'}]}}";
    run_steps(&project, &server, repeat_step)
        .assert_run_fails(1, "round_limit")
        .assert_output_contains("raise `loop_rounds`");
    assert_eq!(server.request_lines().len(), 8);
}

#[test]
fn read_is_retried_and_replay_skips_backoff_and_sleep() {
    let server = Server::with_replies(
        "/flaky",
        vec![Reply::close_connection(), Reply::text("").status(503)],
    );
    let project = Sandbox::new();
    let steps = "
  - {id: get, http.get: URL/flaky, retry: {attempts: 3, backoff: 10ms}}
  - {id: nap, sleep: 10ms}";
    run_steps(&project, &server, steps).assert_success();
    assert_eq!(project.read("fix/flow.journal.json").matches(r#""outcome":"failed""#).count(), 2);
    project.edit("flows/flow.yaml", "sleep: 10ms", "sleep: 24h");
    project.verify().assert_exit_code(1).assert_output_contains("$.ms");
    project.run(&["replay", "fix", "--update"]).assert_success();
    project.verify().assert_success();
}
