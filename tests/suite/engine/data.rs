//! Tests that interpolated values and secrets are handled as data, live and in replay.

use serde_json::json;

use super::run_steps;
use crate::support::{Reply, Sandbox, Server};

#[test]
fn values_interpolated_into_url_are_escaped() {
    let server = Server::start(|_| {
        Reply::json(r#"{"id": 7615917337495251231, "name": "a/b?c=d&e #é", "up": ".."}"#)
    });
    let project = Sandbox::new();
    let steps = "
  - {id: a, http.get: URL}
  - id: b
    http.get:
      url: URL/${{ steps.a.body.id }}/${{ steps.a.body.name }}?x=1
      query: {q: '${{ steps.a.body.name }}', none: '${{ steps.a.body.absent? }}', n: [1, 2]}";
    run_steps(&project, &server, steps)
        .assert_success()
        .assert_output_contains("7615917337495251231");
    let name = "a%2Fb%3Fc%3Dd%26e%20%23%C3%A9";
    assert_eq!(
        server.request_lines()[1],
        format!("GET /7615917337495251231/{name}?x=1&q={name}&n=1&n=2")
    );

    for url in ["URL/a/${{ steps.a.body.up }}/b", "URL/a/.${{ steps.a.body.up[1:] }}"] {
        let steps = format!("\n  - {{id: a, http.get: URL}}\n  - {{id: b, http.delete: '{url}'}}");
        run_steps(&project, &server, &steps)
            .assert_run_fails(1, "url_dot_segment")
            .assert_output_contains("`..` segment");
    }
    assert!(server.request_lines().iter().all(|line| line.starts_with("GET")));
}

#[test]
fn values_interpolated_into_text_body_are_escaped() {
    let (server, project) = (Server::start(|_| Reply::json(json!("\"&<]]>"))), Sandbox::new());
    for (content_type, body, expected_body) in [
        ("application/json", r#"["\"@", ${{ [1] | tojson }}]"#, r#"["\"\"&<]]>", [1]]"#),
        ("application/x-www-form-urlencoded", "a=@", "a=%22%26%3C%5D%5D%3E"),
        ("text/xml", "<![CDATA[]]><a>@</a>", "<![CDATA[]]><a>&quot;&amp;&lt;]]&gt;</a>"),
        ("text/xml", "<![CDATA[@]]>", "<![CDATA[]]>\"&amp;&lt;]]&gt;<![CDATA[]]>"),
        ("text/xml", "@", "\"&<]]>"),
        ("text/xml", "@\n", "\"&<]]>\n"),
        ("text/plain", "a @", "a \"&<]]>"),
    ] {
        let body = body.replace('@', "${{ steps.a.body }}");
        let post = json!({"url": "URL", "headers": {"Content-Type": content_type}, "body": body});
        let steps = format!("\n  - {{id: a, http.get: URL}}\n  - {{id: b, http.post: {post}}}");
        run_steps(&project, &server, &steps).assert_success();
        assert_eq!(server.requests().last().unwrap().body_text(), expected_body);
    }
}

#[test]
fn misspelled_key_or_invalid_value_sends_no_write() {
    let (server, project) =
        (Server::start(|_| Reply::json(r#"{"price": "9.99", "none": null}"#)), Sandbox::new());
    for (keys, code) in [
        ("when: steps.a.body.prcie < 100, http.post: URL", "misspelled_key"),
        ("when: steps.a.body.price < 100, http.post: URL", "comparison_type_mismatch"),
        ("when: steps.a.body.price != 9.99, http.post: URL", "comparison_type_mismatch"),
        ("when: steps.a.body.price, http.post: URL", "expected_boolean"),
        (r#"http.post: 'URL${{ "/path" }}'"#, "url_value_is_path"),
        (r#"http.post: 'URL/api${{ "/path" }}'"#, "url_value_is_path"),
        (
            r#"http.post: {url: URL, headers: {content-type: application/json}, body: '[${{ "1,2" }}]'}"#,
            "expected_json",
        ),
        ("http.post: {url: URL, json: {price: '${{ steps.a.body.prcie }}'}}", "misspelled_key"),
        ("http.post: {url: URL, body: 'now ${{ steps.a.body.none }}'}", "expected_scalar"),
    ] {
        run_steps(
            &project,
            &server,
            &format!("\n  - {{id: a, http.get: URL}}\n  - {{id: b, {keys}}}"),
        )
        .assert_run_fails(1, code)
        .assert_output_contains("step `b` failed");
    }
    assert_eq!(server.request_lines(), ["GET /"; 9]);
}

#[test]
fn masked_value_is_not_sent_but_identical_literal_text_is() {
    let server = Server::start(|request| match request.path() {
        "/login" => Reply::json(json!({"access_token": "a-real-token-value"})),
        _ => Reply::json(json!({"text": "{secret:access_token} ${{ 1 }}"})),
    });
    let project = Sandbox::new();
    let build_steps = |value: &str| {
        format!(
            "
  - {{id: login, http.get: URL/login}}
  - {{id: page, http.get: URL/page}}
  - {{id: copy, transform: '{value}'}}
  - {{id: send, http.post: {{url: URL/send, json: ['${{{{ steps.copy }}}}']}}}}"
        )
    };
    run_steps(&project, &server, &build_steps("steps.login.body.access_token"))
        .assert_run_fails(1, "mask_in_request")
        .assert_output_contains("capture");
    run_steps(&project, &server, &build_steps("steps.page.body.text")).assert_success();
    let bodies: Vec<_> = server
        .requests()
        .iter()
        .filter(|request| request.method == "POST")
        .map(|request| request.body_text())
        .collect();
    assert_eq!(bodies, [r#"["{secret:access_token} ${{ 1 }}"]"#]);
}

#[test]
fn secret_reference_and_identical_literal_text_are_different_requests() {
    let server = Server::start(|_| Reply::json("{}"));
    let project = Sandbox::new().env("BROWSERFLOW_SECRET_KEY", "the-real-key");
    let steps =
        "\n  - {id: send, http.post: {url: URL, body: '${{ secrets.key }}'}}\nsecrets: {key: {}}";
    run_steps(&project, &server, steps).assert_success();
    project.edit("flows/flow.yaml", "secrets.key", r#""{secret:key}""#);
    project.verify().assert_exit_code(1).assert_output_contains("$.text");
}

#[test]
fn input_containing_secret_is_rejected() {
    let project = Sandbox::new().env("BROWSERFLOW_SECRET_KEY", "the-real-key");
    let flow = "name: t\ninputs: {note: {type: string}}\nsecrets: {key: {}}\nsteps: [{id: a, transform: inputs.note}]";
    project
        .record(flow, &["--input", "note=use the-real-key"])
        .assert_exit_code(2)
        .assert_output_contains("`key`")
        .assert_output_excludes("the-real-key");
    project.assert_no_file_contains("the-real-key");
}

#[test]
fn captured_secret_is_scoped_to_its_parallel_item() {
    let server = Server::start(|request| {
        Reply::json(json!({"key": format!("key-for-user-{}", &request.target[1..])}))
    });
    let steps = "
  - id: each
    for_each:
      over: '[range(4)]'
      parallel: 4
      steps:
        - {id: login, http.get: 'URL/${{ item }}', secrets: {key: .body.key}}
        - {id: nap, sleep: 50ms}
        - {id: send, http.post: {url: 'URL/${{ item }}', body: '${{ secrets.key }}'}}";
    run_steps(&Sandbox::new(), &server, steps)
        .assert_success()
        .assert_output_excludes("key-for-user");
    let posts: Vec<_> =
        server.requests().into_iter().filter(|request| request.method == "POST").collect();
    assert!(
        posts.len() == 4
            && posts
                .iter()
                .all(|request| request.body_text()
                    == format!("key-for-user-{}", &request.target[1..]))
    );
}

#[test]
fn clock_random_and_file_results_replay_as_recorded() {
    let (server, project) = (Server::start(|_| Reply::json("{}")), Sandbox::new());
    let steps = "
  - {id: now, clock.now: {zone: Asia/Tokyo}}
  - {id: uuid, random: uuid}
  - {id: die, random: {int: [1, 6]}}
  - {id: save, fs.write: {path: out/id.json, json: '${{ steps.uuid }}'}}
  - {id: load, fs.read: {path: out/id.json, as: json}}
output: steps";
    let result = run_steps(&project, &server, steps).assert_success();
    let output = result.parse_json();
    assert!(output["now"]["iso"].as_str().unwrap().ends_with("+09:00"));
    assert!((1..=6).contains(&output["die"].as_i64().unwrap()));
    assert_eq!(output["load"], output["uuid"]);
    std::fs::remove_dir_all(project.path("out")).unwrap();
    assert_eq!(project.run(&["replay", "fix"]).assert_success().stdout, result.stdout);
    assert!(!project.path("out").exists());
}
