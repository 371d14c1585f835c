//! Runs flows against httpbin and Datasette, and verifies each run after its server stops.

use serde_json::{Value, json};

use crate::support::{RealServer, Sandbox};

const PASSWORD: &str = "s3cr+et!x-long";

/// Runs `steps` with `BASE` replaced by the server's URL, stops `server`, verifies the journal and
/// returns the flow's output.
fn run_against_server(sandbox: &Sandbox, server: RealServer, steps: &str) -> Value {
    let output =
        sandbox.record_steps(&steps.replace("BASE", &server.url)).assert_success().parse_json();
    drop(server);
    sandbox.verify().assert_success();
    output
}

#[test]
fn httpbin_receives_each_method_and_body_type() {
    let sandbox = Sandbox::new();
    sandbox.write("note.txt", "héllo\r\n");
    let steps = r#"
- {id: get, http.get: {url: BASE/get, query: {q: "a b&é", tag: [x, y]}}}
- {id: head, http.head: BASE/get}
- {id: post, http.post: {url: BASE/post, json: {id: 7615917337495251231}}}
- {id: put, http.put: {url: BASE/put, form: {a: "1+1=2"}}}
- {id: patch, http.patch: {url: BASE/patch, body: plain}}
- {id: delete, http.delete: BASE/delete}
- {id: upload, http.post: {url: BASE/post, multipart: {kind: memo, note: {file: note.txt}}}}
- {id: teapot, http.get: {url: BASE/status/418, status: [418]}}
output:
  - steps.get.body.args
  - steps.head.status
  - steps.post.body.json
  - steps.put.body.form
  - steps.patch.body.data
  - steps.delete.status
  - steps.upload.body | .form + .files
  - steps.teapot.status"#;
    let expected = json!([
        {"q": "a b&é", "tag": ["x", "y"]}, 200, {"id": 7615917337495251231_u64}, {"a": "1+1=2"},
        "plain", 200, {"kind": "memo", "note": "héllo\r\n"}, 418,
    ]);
    assert_eq!(run_against_server(&sandbox, RealServer::start_httpbin(), steps), expected);
}

#[test]
fn httpbin_accepts_credentials_and_echoed_values_are_redacted() {
    let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_PW", PASSWORD);
    let steps = r#"
- id: basic
  http.get:
    url: BASE/basic-auth/ann/${{ secrets.pw }}
    auth: {basic: {user: ann, password: "${{ secrets.pw }}"}}
- {id: bearer, http.get: {url: BASE/bearer, auth: {bearer: "${{ secrets.pw }}"}}}
- {id: gzip, http.get: {url: BASE/gzip, headers: {x-key: "${{ secrets.pw }}"}}}
- {id: uuid, http.get: BASE/uuid, secrets: {session: .body.uuid}}
- {id: captured, http.get: {url: BASE/bearer, auth: {bearer: "${{ secrets.session }}"}}}
secrets: {pw: {}}
output:
  - steps.basic.body.authenticated
  - steps.bearer.body.token
  - steps.gzip.body.headers["X-Key"]
  - steps.captured.body.token"#;
    let expected = json!([true, "{secret:pw}", "{secret:pw}", "{secret:session}"]);
    assert_eq!(run_against_server(&sandbox, RealServer::start_httpbin(), steps), expected);
    sandbox.assert_no_file_contains(PASSWORD);
}

#[test]
fn httpbin_redirects_cookies_and_compression_are_handled() {
    let sandbox = Sandbox::new();
    let steps = r#"
- {id: relative, http.get: BASE/relative-redirect/3}
- {id: absolute, http.get: BASE/absolute-redirect/3}
- {id: kept, http.post: {url: "BASE/redirect-to?url=/post&status_code=307", json: [1]}}
- {id: set, http.get: "BASE/cookies/set?a=1&b=2"}
- {id: deleted, http.get: "BASE/cookies/delete?a"}
- {id: deflate, http.get: BASE/deflate}
- {id: brotli, http.get: BASE/brotli}
- {id: utf8, http.get: BASE/encoding/utf8}
- {id: image, http.get: {url: BASE/image/png, save: out/pig.png}}
- {id: chunks, http.get: {url: "BASE/stream-bytes/5000?seed=1&chunk_size=7", save: out/bytes}}
output:
  - steps.relative.status + steps.absolute.status
  - steps.kept.body.json
  - steps.set.body.cookies | keys
  - steps.deleted.body.cookies | keys
  - steps.deflate.body.deflated and steps.brotli.body.brotli
  - steps.utf8.body | contains("∮ E⋅da = Q")"#;
    let expected = json!([400, [1], ["a", "b"], ["b"], true, true]);
    assert_eq!(run_against_server(&sandbox, RealServer::start_httpbin(), steps), expected);
    assert!(std::fs::read(sandbox.path("out/pig.png")).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(std::fs::read(sandbox.path("out/bytes")).unwrap().len(), 5000);
}

/// Starts Datasette with 250 items. Items with an even id are lamps.
fn start_shop(sandbox: &Sandbox) -> RealServer {
    let sql = "
        create table items (id integer primary key, name text);
        with recursive n(id) as (select 1 union all select id + 1 from n where id < 250)
        insert into items select id, iif(id % 2, 'desk ', 'lamp ') || id from n;
        create virtual table items_fts using fts5(name, content=\"items\");
        insert into items_fts(items_fts) values ('rebuild');";
    RealServer::start_datasette(&sandbox.temp_directory(), sql)
}

#[test]
fn datasette_json_pages_are_merged_into_one_csv() {
    let sandbox = Sandbox::new();
    let steps = r#"
- id: pages
  repeat:
    steps:
      - id: page
        http.get: ${{ previous.next_url // "BASE/shop/items.json?_shape=objects" }}
    until: steps.page.body.next_url == null
    max: 10
    output: steps.page.body | {rows, next_url}
- {id: save, fs.write: {path: out/items.csv, csv: "${{ steps.pages | map(.rows) | add }}"}}
output: steps.pages | map(.rows | length)"#;
    assert_eq!(run_against_server(&sandbox, start_shop(&sandbox), steps), json!([100, 100, 50]));
    let csv = sandbox.read("out/items.csv");
    assert!(csv.starts_with("id,name\n1,desk 1\n") && csv.ends_with("\n250,lamp 250\n"), "{csv}");
}

#[test]
fn datasette_search_and_pagination_work_in_browser() {
    let sandbox = Sandbox::new();
    let steps = r##"
- id: first
  mode: read
  browser:
    - goto: BASE/shop/items
    - fill: {target: "#_search", value: lamp}
    - press: Enter
    - wait: {text: 125 rows}
- id: second
  mode: read
  browser:
    - click: {role: link, name: Next page}
    - wait: {text: lamp 250}
- {id: a, extract: {from: steps.first.html, fields: {names: {css: td.col-name, all: true}}}}
- {id: b, extract: {from: steps.second.html, fields: {names: {css: td.col-name, all: true}}}}
output: steps.a.names + steps.b.names"##;
    let lamps: Vec<_> = (1..=125).map(|number| format!("lamp {}", number * 2)).collect();
    assert_eq!(run_against_server(&sandbox, start_shop(&sandbox), steps), json!(lamps));
}
