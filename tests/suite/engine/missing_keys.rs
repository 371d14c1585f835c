//! Tests that a missing key is an error in every expression, and that a write never silently omits
//! a query parameter.

use serde_json::json;

use super::run_steps;
use crate::support::{Reply, Sandbox, Server};

fn start_server() -> Server {
    Server::start(|_| Reply::json(r#"{"total": 7, "owner": null, "labels": [], "ids": [3, null]}"#))
}

#[test]
fn misspelled_key_fails_in_every_position() {
    let (project, server) = (Sandbox::new(), start_server());
    project.write(
        "flows/tools/echo@1.0.0.yaml",
        "name: echo\nversion: 1.0.0\ncapabilities: []\ninputs: {n: {type: number, default: null}}\n\
         steps: [{id: n, transform: inputs.n}]",
    );
    let body = "steps: [{id: one, transform: 1}]";
    for position in [
        "- {id: s, transform: {sum: KEY}}".to_owned(),
        "- {id: s, assert: 'false', message: 'x${{ KEY }}'}".to_owned(),
        "- {id: s, http.get: {url: URL/next, query: {n: '${{ KEY }}'}}}".to_owned(),
        "- {id: s, http.get: {url: URL/next, headers: {n: '${{ KEY }}'}}}".to_owned(),
        "- {id: s, fs.read: {path: absent.txt, default: '${{ KEY }}'}}".to_owned(),
        "- {id: s, tool: echo@1.0.0, with: {n: '${{ KEY }}'}}".to_owned(),
        format!("- {{id: s, for_each: {{over: [KEY], {body}}}}}"),
        format!("- {{id: s, for_each: {{over: [1], output: KEY, {body}}}}}"),
        format!("- {{id: s, repeat: {{max: 1, output: KEY, {body}}}}}"),
        "output: KEY".to_owned(),
    ] {
        let position = position.replace("KEY", "steps.get.body.totl");
        let steps = format!("\n- {{id: get, http.get: URL/cart}}\n{position}");
        run_steps(&project, &server, &steps)
            .assert_run_fails(1, "misspelled_key")
            .assert_output_contains(r#"did you mean "total"?"#);
    }
    assert!(
        server.request_lines().iter().all(|line| line == "GET /cart"),
        "{:?}",
        server.request_lines()
    );
}

#[test]
fn previous_allows_any_key_only_in_iteration_0() {
    let steps = "
- id: rounds
  repeat: {max: MAX, steps: [{id: round, transform: {seen: previous.cursor.next}}]}";
    let (project, server) = (Sandbox::new(), start_server());
    let first_iteration = run_steps(&project, &server, &steps.replace("MAX", "1")).assert_success();
    assert_eq!(first_iteration.parse_json(), json!([{"seen": null}]));
    run_steps(&project, &server, &steps.replace("MAX", "2"))
        .assert_run_fails(1, "missing_key")
        .assert_output_contains(r#"no key "cursor""#);
}

fn build_steps(step: &str, query: &str) -> String {
    let step = step.replace("ARGUMENTS", &format!("{{url: URL/carts, query: {query}}}"));
    format!(
        "\n- {{id: get, http.get: URL/cart}}\n- {{id: send, {}}}\n\
         inputs: {{note: {{type: string, default: null}}, tags: {{type: array, default: []}}}}",
        step.replace("BODY", "steps.get.body")
    )
}

#[test]
fn write_with_null_or_empty_query_parameter_is_not_sent() {
    let (project, server) = (Sandbox::new(), start_server());
    for (query, message) in [
        ("{owner: '${{ BODY.owner }}'}", "`owner` is null"),
        ("{owner: null}", "`owner` is null"),
        ("{owner: [1, '${{ BODY.owner }}']}", "`owner` is null"),
        ("{label: '${{ BODY.labels }}'}", "`label` is an empty list"),
        ("{id: '${{ BODY.ids }}'}", "`id` contains null"),
        ("{id: '${{ BODY.labels | map(select(.name? == 1)) | first }}'}", "`id` is null"),
        ("{id: '${{ inputs.note // BODY.owner }}'}", "`id` is null"),
        ("'${{ {note: inputs.note, owner: BODY.owner} }}'", "`owner` is null"),
        ("'${{ BODY.owner }}'", "`query` is null"),
    ] {
        for step in ["http.delete: ARGUMENTS", "mode: write, http.get: ARGUMENTS"] {
            run_steps(&project, &server, &build_steps(step, query))
                .assert_run_fails(1, "absent_query_value")
                .assert_output_contains(message);
        }
    }
    assert!(
        server.request_lines().iter().all(|line| line == "GET /cart"),
        "{:?}",
        server.request_lines()
    );
}

#[test]
fn write_with_empty_path_segment_is_not_sent() {
    let (project, server) = (Sandbox::new(), start_server());
    let run_step = |step: &str| {
        let steps = format!("\n- {{id: row, transform: {{id: '\"\"'}}}}\n- {{id: send, {step}}}");
        run_steps(&project, &server, &steps.replace("ID", "steps.row.id"))
    };
    for path in [
        "${{ ID }}",
        "${{ ID }}/lines",
        "${{ ID }}?all=1",
        "${{ ID }}${{ ID }}",
        "${{ ID? }}${{ ID }}/lines",
    ] {
        run_step(&format!("http.delete: 'URL/carts/{path}'"))
            .assert_run_fails(1, "empty_path_segment")
            .assert_output_contains("`steps.row.id` is empty");
    }
    run_step(r#"http.delete: '${{ "URL/carts/" }}${{ ID }}'"#)
        .assert_run_fails(1, "empty_path_segment")
        .assert_output_contains("`steps.row.id` is empty");
    run_step("http.put: 'URL/carts/${{ ID }}${{ 8 }}'").assert_success();
    run_step("http.get: 'URL/carts/${{ ID }}'").assert_success();
    run_step("http.put: 'URL/carts/${{ ID? }}'").assert_success();
    run_step("http.put: 'URL/carts/${{ ID }}7?to=/${{ ID }}'").assert_success();
    assert_eq!(
        server.request_lines(),
        ["PUT /carts/8", "GET /carts/", "PUT /carts/", "PUT /carts/7?to=/"]
    );
}

#[test]
fn optional_query_parameter_is_omitted() {
    let (project, server) = (Sandbox::new(), start_server());
    for (step, query, expected) in [
        ("http.get: ARGUMENTS", "{n: 1, owner: '${{ BODY.owner }}'}", "GET /carts?n=1"),
        (
            "http.put: ARGUMENTS",
            "{n: 2, a: '${{ inputs.note }}', b: '${{ inputs.tags }}'}",
            "PUT /carts?n=2",
        ),
        (
            "http.put: ARGUMENTS",
            "{a: '${{ BODY.owner? }}', id: '${{ BODY.ids? }}'}",
            "PUT /carts?id=3",
        ),
        ("http.put: ARGUMENTS", "{n: 4, a: '${{ (BODY.labels | first)? }}'}", "PUT /carts?n=4"),
        (
            "http.put: ARGUMENTS",
            "'${{ {n: 5, a: inputs.note, b: BODY.gone?.id} }}'",
            "PUT /carts?n=5",
        ),
        ("http.put: ARGUMENTS", "'${{ inputs }}'", "PUT /carts"),
    ] {
        run_steps(&project, &server, &build_steps(step, query)).assert_success();
        assert_eq!(server.request_lines().last().unwrap(), expected);
    }
}
