//! Tests edits that change the behaviour of a live run without changing any request's bytes.

use super::{CHEAP_JOURNAL, FLOW, create_watch_project, run_replay};
use crate::support::{Reply, Sandbox, Server};

#[test]
fn changed_step_mode_fails_verification_until_updated() {
    for (step, mode) in [("notify", "read"), ("quote", "write")] {
        let project = create_watch_project();
        project.edit(FLOW, &format!("id: {step}"), &format!("id: {step}\n    mode: {mode}"));
        run_replay(&project, &[CHEAP_JOURNAL, "--verify"])
            .assert_exit_code(1)
            .assert_output_contains(step)
            .assert_output_contains("$.mode");
        run_replay(&project, &[CHEAP_JOURNAL, "--update"])
            .assert_success()
            .assert_output_contains("$.mode")
            .assert_output_excludes("amended");
        let report = project.run(&["inspect", CHEAP_JOURNAL, "--format", "json"]).parse_json();
        assert!(report["steps"].as_array().unwrap().iter().all(|step| step["amended"] == false));
        run_replay(&project, &[CHEAP_JOURNAL, "--verify"]).assert_success();
    }
}

/// Records `steps`, then verifies each permutation in `orders`. A permutation must fail with its
/// reason, or pass if the reason is `None`.
fn check_step_orders(steps: &[&str], orders: &[(&[usize], Option<&str>)]) {
    let server = Server::start(|request| match request.path() {
        "/login" => Reply::html("in").header("set-cookie", "session=1"),
        _ => Reply::html("<p>page</p>"),
    });
    let build_flow = |order: &[usize]| {
        let lines = order.iter().map(|index| format!("\n  - {{id: s{index}, {}}}", steps[*index]));
        format!("name: order\noutput: 1\nsteps:{}", lines.collect::<String>())
            .replace("URL", &server.url)
    };
    let project = Sandbox::new();
    project.record(&build_flow(&Vec::from_iter(0..steps.len())), &[]).assert_success();
    for (order, reason) in orders {
        project.write("flows/flow.yaml", build_flow(order));
        match reason {
            Some(reason) => project
                .verify()
                .assert_exit_code(1)
                .assert_output_contains("was reordered")
                .assert_output_contains(reason),
            None => project.verify().assert_success(),
        };
    }
}

#[test]
fn reads_may_be_reordered_except_across_login_or_sleep() {
    check_step_orders(
        &["mode: read, http.post: URL/login", "http.get: URL/a", "http.get: URL/b", "sleep: 1ms"],
        &[(&[0, 2, 1, 3], None), (&[1, 0, 2, 3], Some("cookies")), (&[0, 1, 3, 2], Some("sleeps"))],
    );
}

#[test]
fn browser_step_must_continue_on_recorded_page() {
    let [a, b, c] = ["a", "b", "c"].map(|path| format!("browser: [{{goto: URL/{path}}}]"));
    let page_changed = Some("another page");
    check_step_orders(
        &[&a, &b, &c, "browser: [{wait: p}]"],
        &[(&[1, 0, 2, 3], None), (&[0, 2, 1, 3], page_changed), (&[0, 1, 3, 2], page_changed)],
    );
}
