//! Tests against the third-party json-server for false positives and false negatives.

use super::*;
use crate::support::tools::find_tool;

/// Returns, for each change, a JSON pointer into the build config, the new value and the expected
/// finding.
fn list_injected_changes() -> [(&'static str, Value, &'static str); 10] {
    [
        ("/data/posts/0/views", json!(11), "GET /posts/{id} value_changed $.views"),
        ("/data/posts/0/views", json!("10"), "GET /posts/{id} type_changed $.views"),
        ("/data/posts/1/title", json!(null), "GET /posts type_changed $[*].title"),
        ("/data/posts/0/tags", json!(["b", "a"]), "GET /posts/{id} order_changed $.tags#order"),
        ("/data/profile", json!({"name": "Ann"}), "GET /profile field_removed $.since"),
        (
            "/data/profile",
            json!({"name": "Ann", "since": "2020-01-01", "bio": ""}),
            "GET /profile field_added $.bio",
        ),
        ("/data/profile/since", json!("2020-01-02"), "GET /profile value_changed $.since"),
        ("/data/comments/0/postId", json!(2), "GET /posts/{id}/comments item_removed $[*]"),
        ("/settings/readOnly", json!(true), "POST /comments status_changed status"),
        ("/routes/~1latest", json!("/posts/1"), "GET /latest value_changed $.title"),
    ]
}

#[test]
fn unchanged_build_passes_20_times_and_all_ten_changes_are_detected() {
    let post = |id: u8| json!({"id": id, "title": format!("Post {id}"), "views": 10, "tags": ["a", "b"], "text": "word ".repeat(150)});
    let comments = json!([{"id": "first", "postId": 1, "text": "Hi"}, {"id": "second", "postId": 1, "text": "Yo"}]);
    let main = json!({
        "data": {"posts": [post(1), post(2)], "comments": comments, "profile": {"name": "Ann", "since": "2020-01-01"}},
        "settings": {"readOnly": false},
        "routes": {"/latest": "/posts/2"},
    });
    let changed = list_injected_changes().map(|(pointer, value, _)| {
        let mut build = main.clone();
        *build.pointer_mut(pointer).unwrap() = value;
        build
    });
    let builds = Value::from_iter([main.clone(), main].into_iter().chain(changed));
    let mut node = Command::new(find_tool("conda/bin/node"));
    node.arg(get_fixture_path("json-server.mjs")).arg(builds.to_string());
    let mut node = ChildProcess::start(node.env("NODE_PATH", find_tool("node_modules")));
    let (base, unchanged) = (node.read_next_url(), node.read_next_url());

    let sandbox = record_traffic(&base, |recorder| {
        for path in [
            "/posts",
            "/posts/1",
            "/posts?_page=1&_limit=1",
            "/posts/1/comments",
            "/profile",
            "/latest",
            "/posts/9",
        ] {
            recorder.send_request(&format!("GET {path}"), &[("accept-encoding", "gzip")], "");
        }
        // json-server generates a random id when ids are strings.
        let id =
            recorder.post("/comments", json!({"postId": 2, "text": "New"})).get_string_field("id");
        recorder.send_request(
            &format!("PATCH /comments/{id}"),
            &[JSON_CONTENT_TYPE],
            r#"{"text": "Edited"}"#,
        );
        recorder.get(&format!("/comments/{id}"));
        recorder.get("/comments");
        recorder.send_request(&format!("DELETE /comments/{id}"), &[], "");
    });
    let check = |target: &str| {
        let reset = format!("curl -sX POST {base}/reset {target}/reset");
        run_check(&sandbox, target, &["--base", &base, "--reset", &reset, "--allow-writes", "*"])
    };
    for _ in 0..20 {
        assert_verified(check(&unchanged), 12);
    }
    for (pointer, _, expected) in list_injected_changes() {
        let actual = list_changes(&check(&node.read_next_url()).assert_exit_code(1));
        assert!(
            actual.iter().any(|change| change.starts_with(&format!("{expected} x"))),
            "{pointer}: {actual:#?}"
        );
    }
}
