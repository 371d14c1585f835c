//! Tests the `diff A B` command.

use serde_json::json;

use super::{CHEAP_JOURNAL, EXPENSIVE_JOURNAL, create_watch_project};
use crate::support::{Reply, Sandbox, Server};

#[test]
fn diff_reports_changes_by_step_and_field() {
    let output =
        create_watch_project().run(&["diff", CHEAP_JOURNAL, EXPENSIVE_JOURNAL]).assert_exit_code(1);
    let port = regex::Regex::new(r"127\.0\.0\.1:\d+").unwrap();
    insta::assert_snapshot!(port.replace_all(&output.stdout, "shop"));
}

#[test]
fn stored_run_equals_its_journal_file() {
    let project = create_watch_project();
    project
        .run(&["diff", EXPENSIVE_JOURNAL, &project.get_last_run_id()])
        .assert_success()
        .assert_output_contains("have no differences");
    project
        .run(&["diff", EXPENSIVE_JOURNAL, "none.json"])
        .assert_exit_code(2)
        .assert_output_contains("none.json");
}

#[test]
fn diff_ignores_date_header() {
    let build_reply =
        |day| Reply::text("a").header("date", &format!("Mon, 0{day} Jan 2027 10:00:00 GMT"));
    let server = Server::with_replies("/", vec![build_reply(1), build_reply(2)]);
    let step = format!("- {{id: a, http.get: '{}'}}", server.url);
    assert_eq!(list_differences(&Sandbox::new(), [&step, &step]), [""; 0]);
}

/// Records both flows in `steps` and returns `STEP PART PATH...` for each difference.
fn list_differences(project: &Sandbox, steps: [&str; 2]) -> Vec<String> {
    let [a, b] = steps.map(|steps| {
        project.record_steps(steps);
        project.get_last_run_id()
    });
    let report = project.run(&["diff", &a, &b, "--format", "json"]).parse_json();
    let differences = report["differences"].as_array().unwrap();
    assert_eq!(report["same"], json!(differences.is_empty()));
    let format_line = |it: &serde_json::Value| {
        let paths = it["changes"].as_array().unwrap().iter().map(|change| &change["path"]);
        let columns = [&it["step"], &it["part"]].into_iter().chain(paths);
        columns.map(|column| column.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    differences.iter().map(format_line).collect()
}

#[test]
fn diff_ignores_retries_but_reports_headers_and_failures() {
    let ok = || Reply::json("{}");
    let replies =
        vec![ok().status(503), ok(), ok(), ok(), ok().header("etag", "b"), ok(), ok().status(404)];
    let (server, project) = (Server::with_replies("/a", replies), Sandbox::new());
    let get = format!(
        "- {{id: get, retry: {{attempts: 2, backoff: 1ms}}, http.get: {}/a}}\noutput: steps.get.body",
        server.url
    );
    assert_eq!(list_differences(&project, [&get, &get]), [""; 0]);
    assert_eq!(list_differences(&project, [&get, &get]), ["get result $.headers.etag"]);
    assert_eq!(
        list_differences(&project, [&get, &get]),
        ["get result $.status", "get state $.state $.error", " state $.state $.error"]
    );
}

#[test]
fn diff_reports_added_removed_and_moved_steps() {
    let steps = |ids: &str| -> String {
        ids.chars().map(|id| format!("- {{id: {id}, transform: 1}}\n")).collect()
    };
    let actual = list_differences(&Sandbox::new(), [&steps("abcd"), &steps("cbde")]);
    assert_eq!(actual, ["a removed", "c moved", "e added"]);
}

#[test]
fn diff_of_long_pages_shows_only_changed_region() {
    let page =
        |price| Reply::html(format!("{0}<b>{price}</b>\n{0}", "<p>filler</p>\n".repeat(500)));
    let (server, project) =
        (Server::with_replies("/", vec![page("9.99"), page("8.49")]), Sandbox::new());
    let [a, b] = [(); 2].map(|()| {
        project.record_steps(&format!("- {{id: get, http.get: {}}}", server.url)).assert_success();
        project.get_last_run_id()
    });
    let output = project
        .run(&["diff", &a, &b])
        .assert_exit_code(1)
        .assert_output_contains("$.body, line 501");
    assert!(
        output
            .assert_output_contains("<b>9.99</b>")
            .assert_output_contains("<b>8.49</b>")
            .stdout
            .len()
            < 2000
    );
}
