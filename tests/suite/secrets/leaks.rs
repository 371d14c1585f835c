//! Sends a secret in every position that can carry one, has a server echo it in every encoding and
//! compression, and searches for it in everything that the program wrote or printed.
//!
//! For a feature that sends, receives or stores bytes, add a step to [`HTTP_STEPS`],
//! [`BROWSER_STEPS`] or [`FAILING_STEPS`], or a command to [`COMMANDS`].

use std::io::Write;

use aho_corasick::AhoCorasick;
use data_encoding::BASE64;
use proptest::prelude::*;
use serde_json::json;

use super::create_project_without_keyring;
use crate::support::echoes::{
    self, arbitrary_secret, encode_percent, list_encodings, list_leak_patterns,
};
use crate::support::{
    CommandOutput, ReceivedRequest, Reply, Sandbox, Server, create_proptest_config,
};

/// `SECRET` is replaced with a reference to the secret. The path segments select the response in
/// [`build_echo_reply`]. Every request under `/with` must contain the secret.
const HTTP_STEPS: &[&str] = &[
    "http.get: URL/with/json/gzip/${{ secrets.key }}",
    "http.get: {url: URL/with/text/br, query: {q: SECRET}}",
    "http.get: {url: URL/with/html/zstd, headers: {x-custom: SECRET}}",
    "http.post: {url: URL/with/json/deflate, json: {a: [SECRET]}}",
    "http.post: {url: URL/with/utf16, form: {a: SECRET}}",
    "http.put: {url: URL/with/html, body: SECRET}",
    "http.post: {url: URL/with/json, multipart: {a: SECRET}}",
    "http.get: {url: URL/with/text/gzip, auth: {basic: {user: ann, password: SECRET}}}",
    "http.get: {url: URL/with/untyped, auth: {bearer: SECRET}}",
    "http.get: {url: URL/with/redirect, query: {q: SECRET}}",
    "http.get: {url: URL/with/fragment_redirect, query: {q: SECRET}}",
    "http.get: URL/text#${{ secrets.key }}",
    "http.get: {url: URL/json/gzip, save: out/saved.json}",
    "http.get: {url: URL/utf16, save: out/saved.txt}",
    "http.get: {url: URL/large/gzip, save: out/large.txt}",
    "http.get: URL/large",
    "http.get: {url: URL/with/bad_encoding, query: {q: SECRET}}",
    "fs.write: {path: out/copy.json, json: '${{ steps.s0.status }}'}",
    "on_error: continue\n    http.get: {url: URL/with/refuse, query: {q: SECRET}}",
    "on_error: continue\n    http.get: {url: URL/with/hang_up, query: {q: SECRET}}",
];

const BROWSER_STEPS: &[&str] = &[
    "mode: read
    browser:
      - goto: URL/form
      - fill: {target: '#a', value: SECRET}
      - eval: '[document.querySelector(\"#a\").value, document.title]'
      - screenshot: out/form.png",
    "mode: read
    browser:
      - click: '#go'
      - wait: '#echoes'
      - download: {target: '#file', path: out/download.txt}",
    "browser:\n      - goto: URL/with/html/gzip?q=${{ secrets.key }}",
    "on_error: continue
    timeout: 2s
    browser:
      - wait: '#never'",
    "on_error: continue
    timeout: 1s
    browser:
      - wait: '[data-never=\"${{ secrets.key }}\"]'",
    "on_error: continue
    mode: read
    browser:
      - eval: 'throw new Error(\"${{ secrets.key }}\")'",
    "on_error: continue
    browser:
      - goto: URL/with/hang_up?q=${{ secrets.key }}",
];

/// Steps that use the secret and fail the run.
const FAILING_STEPS: &[&str] = &[
    "http.get: {url: URL/with/refuse, query: {q: SECRET}}",
    "http.post: {url: URL/with/hang_up, query: {q: SECRET}}",
    "http.get: {url: URL/with/loop, query: {q: SECRET}}",
    "http.get: {url: URL/with/bad_redirect, query: {q: SECRET}}",
    "http.get: {url: 'http://127.0.0.1:1/', query: {q: SECRET}}",
    "http.get: SECRET",
];

/// Commands to run after each recording. `RUN` is replaced with the run id.
const COMMANDS: &[&str] = &["replay RUN", "runs list", "runs export RUN"];

const FORM: &str = r#"<form action="/with/html" method="get">
<input id="a" name="a" oninput="document.title = shown.textContent = this.value">
<button id="go">Go</button></form><p id="shown"></p>"#;

fn build_echo_reply(request: &ReceivedRequest, secret: &str) -> Reply {
    let has_segment = |name: &str| request.path().split('/').any(|segment| segment == name);
    let mut echoes = list_encodings(secret);
    echoes.extend([request.target.clone(), request.body_text()]);
    echoes.extend(request.headers.iter().map(|(_, value)| value.to_owned()));
    let text = echoes.join("\n");
    let redirect = |location: &str| Reply::text("").status(302).header("location", location);
    let (content_type, body) = match () {
        () if has_segment("form") => return Reply::html(FORM),
        () if has_segment("hang_up") => return Reply::close_connection(),
        () if has_segment("redirect") => {
            return redirect(&format!("/text?next={}", encode_percent(secret)));
        }
        () if has_segment("fragment_redirect") => {
            let encoded = encode_percent(secret);
            return redirect(&format!(
                "/text/{encoded}?next={}#{encoded}",
                encode_percent(&request.target)
            ));
        }
        () if has_segment("loop") => return redirect(&request.target),
        () if has_segment("bad_redirect") => {
            return redirect(&format!("http://[{}", encode_percent(secret)));
        }
        () if has_segment("bad_encoding") => {
            return Reply::text("?").header("content-encoding", secret);
        }
        () if has_segment("json") => {
            ("application/json", json!({ secret: echoes }).to_string().into())
        }
        () if has_segment("html") => {
            let link = "<a id=file href=/text download>file</a>";
            let text = html_escape::encode_quoted_attribute(&text);
            let page = format!("{link}<p id=echoes title=\"{text}\">{text}</p>");
            ("text/html; charset=utf-8", page.into())
        }
        () if has_segment("utf16") => (
            "text/plain; charset=utf-16le",
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        () if has_segment("large") => {
            ("text/plain", format!("{text}{}{text}", "\t".repeat(1_100_000)).into())
        }
        () if has_segment("untyped") => ("application/octet-stream", text.into()),
        () => ("text/plain; charset=utf-8", text.into_bytes()),
    };
    let coding = ["gzip", "deflate", "br", "zstd"].into_iter().find(|coding| has_segment(coding));
    Reply::new(content_type, compress_body(coding, body))
        .header("content-encoding", coding.unwrap_or("identity"))
        .header("x-plain", secret)
        .header(
            "x-encoded",
            &format!("{} {}", encode_percent(secret), BASE64.encode(secret.as_bytes())),
        )
        .status(if has_segment("refuse") { 403 } else { 200 })
}

fn compress_body(coding: Option<&str>, body: Vec<u8>) -> Vec<u8> {
    let (mut compressed, level) = (Vec::new(), flate2::Compression::fast());
    let mut encoder: Box<dyn Write> = match coding {
        Some("gzip") => Box::new(flate2::write::GzEncoder::new(&mut compressed, level)),
        Some("deflate") => Box::new(flate2::write::ZlibEncoder::new(&mut compressed, level)),
        Some("br") => Box::new(brotli::CompressorWriter::new(&mut compressed, 4096, 1, 18)),
        Some(_) => Box::new(zstd::Encoder::new(&mut compressed, 1).unwrap().auto_finish()),
        None => return body,
    };
    encoder.write_all(&body).unwrap();
    drop(encoder);
    compressed
}

/// Returns whether `request` contains `secret` in a form that the server can decode.
fn contains_secret(request: &ReceivedRequest, secret: &str) -> bool {
    let decode = |text: &str| {
        percent_encoding::percent_decode_str(&text.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned()
    };
    let mut candidates =
        vec![decode(&request.target), request.body_text(), decode(&request.body_text())];
    candidates.extend(request.headers.iter().map(|(_, value)| value.to_owned()));
    candidates.iter().any(|candidate| {
        candidate.contains(secret)
            || candidate.contains(&echoes::escape_json(secret))
            || *candidate == format!("Basic {}", BASE64.encode(format!("ann:{secret}").as_bytes()))
    })
}

struct LeakFixture {
    project: Sandbox,
    server: Server,
    secret: String,
    leak_patterns: AhoCorasick,
}

impl LeakFixture {
    fn new(secret: &str) -> Self {
        let project = create_project_without_keyring().env("BROWSERFLOW_SECRET_KEY", secret);
        let echoed = secret.to_owned();
        let server = Server::start(move |request| build_echo_reply(request, &echoed));
        let leak_patterns = AhoCorasick::new(list_leak_patterns(secret)).unwrap();
        Self { project, server, secret: secret.to_owned(), leak_patterns }
    }

    /// Runs `steps` and then [`COMMANDS`], and asserts that no output or file contains the secret.
    /// `exit_codes` lists the accepted exit codes of the run.
    fn run_and_scan(&self, steps: &[&str], exit_codes: &[i32]) -> CommandOutput {
        let mut flow = "name: leaks\nsecrets:\n  key: {}\nsteps:\n".to_owned();
        for (index, step) in steps.iter().enumerate() {
            let step =
                step.replace("SECRET", "'${{ secrets.key }}'").replace("URL", &self.server.url);
            flow.push_str(&format!("  - id: s{index}\n    {step}\n"));
        }
        flow.push_str("output: steps\n");
        let output = self.project.record(&flow, &[]);
        assert!(
            output.code.is_some_and(|code| exit_codes.contains(&code)),
            "{}",
            output.combined_output()
        );

        self.assert_no_leak("the run's output", output.combined_output().as_bytes());
        let id = self.project.get_last_run_id();
        for command in COMMANDS {
            let command = command.replace("RUN", &id);
            let output = self.project.run(&command.split(' ').collect::<Vec<_>>());
            assert!(
                matches!(output.code, Some(0 | 1)) || exit_codes != [0],
                "{command}: {}",
                output.combined_output()
            );
            self.assert_no_leak(&command, output.combined_output().as_bytes());
        }
        for file in self.project.list_files() {
            let mut content = std::fs::read(&file).unwrap();
            self.assert_no_leak(&file.display().to_string(), &content);
            content.retain(|&byte| byte != 0);
            self.assert_no_leak(&format!("{} as UTF-16", file.display()), &content);
        }
        output
    }

    fn assert_no_leak(&self, location: &str, content: &[u8]) {
        if let Some(matched) = self.leak_patterns.find(content) {
            let context = &content
                [matched.start().saturating_sub(150)..content.len().min(matched.end() + 60)];
            panic!(
                "{:?} leaked into {location}: {}",
                self.secret,
                String::from_utf8_lossy(context)
            );
        }
    }

    fn assert_succeeds_without_leak(&self, steps: &[&str]) {
        self.run_and_scan(steps, &[0]).assert_output_contains("{secret:key}");
        let requests = self.server.requests();
        let secret_requests: Vec<_> =
            requests.iter().filter(|request| request.path().starts_with("/with/")).collect();
        assert!(!secret_requests.is_empty());
        for request in secret_requests {
            assert!(
                contains_secret(request, &self.secret),
                "{:?} is not in {request:?}",
                self.secret
            );
        }
        self.project.verify().assert_success();
    }
}

#[test]
fn secret_with_reserved_characters_does_not_leak() {
    let fixture = LeakFixture::new("s3/cr+et!x");
    fixture.assert_succeeds_without_leak(HTTP_STEPS);
    assert!(
        fixture.project.read("out/saved.json").starts_with(r#"{"{secret:key}":["{secret:key}","#)
    );
}

#[test]
fn file_error_does_not_leak_secret_in_its_parameters() {
    let secret = "Xk29fQ7mB4zLp81w";
    let project = create_project_without_keyring().env("BROWSERFLOW_SECRET_KEY", secret);
    project.write("rows.csv", format!("name,{secret}\n"));
    let flow = "name: leaks\nsecrets:\n  key: {}\nsteps:\n  \
                - {id: a, fs.write: {path: rows.csv, append: true, csv: {price: 1}}}\n";
    let output = project.record(flow, &[]).assert_exit_code(1);
    output.assert_output_contains("{secret:key}").assert_output_excludes(secret);
    std::fs::remove_file(project.path("rows.csv")).unwrap();
    project.assert_no_file_contains(secret);
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { max_shrink_iters: 0, ..create_proptest_config(5) })]

    #[test]
    fn http_steps_do_not_leak_secret(secret in arbitrary_secret()) {
        LeakFixture::new(&secret).assert_succeeds_without_leak(HTTP_STEPS);
    }

    #[test]
    fn failing_steps_do_not_leak_secret(secret in arbitrary_secret()) {
        let planted = LeakFixture::new(&secret);
        for step in FAILING_STEPS {
            // An in-doubt write exits with code 3.
            planted.run_and_scan(&[step], &[1, 3]);
        }
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { max_shrink_iters: 0, ..create_proptest_config(2) })]

    #[test]
    fn browser_steps_do_not_leak_secret(secret in arbitrary_secret()) {
        LeakFixture::new(&secret).assert_succeeds_without_leak(BROWSER_STEPS);
    }
}
