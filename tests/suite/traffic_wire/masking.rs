//! Tests that secrets appear in no snapshot or report, regardless of encoding or location.

use encoding_rs::{Encoding, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::*;

/// Content types and body templates. `@` is the placeholder for the secret.
const FORMATS: [(&str, &str); 8] = [
    ("application/json", r#"{"user": {"apiKey": "@"}, "note": "kept"}"#),
    (
        "application/json",
        r#"{"query": "mutation { login(password: \"@\", note: \"kept\") { id } }"}"#,
    ),
    ("application/x-www-form-urlencoded", "note=kept&api_key=@"),
    ("application/xml", "<a><note>kept</note><Password>@</Password></a>"),
    ("application/x-ndjson", "{\"note\": \"kept\"}\n{\"access_token\": \"@\"}\n"),
    ("application/graphql", r#"mutation { pay(cardNumber: "@", note: "kept") { id } }"#),
    ("text/html", r#"<p>kept</p><input name="csrf_token" value="@">"#),
    (
        "multipart/form-data; boundary=b",
        "--b\r\nContent-Disposition: form-data; name=\"otp\"\r\n\r\n@\r\n--b\r\n\
         Content-Disposition: form-data; name=\"note\"\r\n\r\nkept\r\n--b--\r\n",
    ),
];

/// Starts a server that echoes the request body with each secret changed to a new value.
fn start_echo_server() -> Server {
    start_service(|request| {
        let content_type = request.headers.get("content-type").unwrap();
        let content_encoding = request.headers.get("content-encoding").unwrap();
        let body = decompress(content_encoding, &request.body);
        let body: Vec<_> =
            body.iter().map(|&byte| if byte == b'7' { b'8' } else { byte }).collect();
        Reply::new(content_type, compress(content_encoding, &body))
            .header("content-encoding", content_encoding)
    })
}

fn decompress(encoding: &str, compressed: &[u8]) -> Vec<u8> {
    let mut decoder: Box<dyn Read> = match encoding {
        "gzip" => Box::new(flate2::read::GzDecoder::new(compressed)),
        "deflate" => Box::new(flate2::read::ZlibDecoder::new(compressed)),
        "br" => Box::new(brotli::Decompressor::new(compressed, 4096)),
        "zstd" => Box::new(zstd::Decoder::new(compressed).unwrap()),
        _ => Box::new(compressed),
    };
    let mut plain = Vec::new();
    decoder.read_to_end(&mut plain).unwrap();
    plain
}

fn encode_text(text: &str, charset: &'static Encoding) -> Vec<u8> {
    match charset.name() {
        "UTF-16LE" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => charset.encode(text).0.into_owned(),
    }
}

/// Returns each request and response body in `file`, decompressed and decoded as text.
fn read_decoded_bodies(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let decode_body = |message: &Value| {
        let get_header = |name| message["headers"][name].as_str().unwrap_or_default();
        let body = &message["body"];
        let bytes = match (
            message["exact_body"].as_str().or(body["text"].as_str()),
            body["base64"].as_str(),
        ) {
            (Some(text), _) => text.into(),
            (_, Some(base64)) => data_encoding::BASE64.decode(base64.as_bytes()).unwrap(),
            _ => body["json"].to_string().into_bytes(),
        };
        let charset = get_header("content-type").split_once("charset=");
        let charset =
            charset.map_or(UTF_8, |(_, label)| Encoding::for_label(label.as_bytes()).unwrap());
        charset.decode(&decompress(get_header("content-encoding"), &bytes)).0.into_owned()
    };
    let exchanges = read_json_lines(sandbox, file);
    let messages =
        exchanges.iter().flat_map(|exchange| [&exchange["request"], &exchange["response"]]);
    messages.map(decode_body).collect()
}

#[test]
fn secrets_are_masked_in_every_format_compression_and_charset() {
    let charsets: [&'static Encoding; 5] = [UTF_8, WINDOWS_1252, SHIFT_JIS, UTF_16LE, UTF_16BE];
    let server = start_echo_server();
    let mut count = 0;
    let sandbox = record_traffic(&server.url, |recorder| {
        for (format_index, (content_type, template)) in FORMATS.into_iter().enumerate() {
            for (encoding_index, content_encoding) in
                ["identity", "gzip", "deflate", "br", "zstd"].into_iter().enumerate()
            {
                let is_multipart = content_type.starts_with("multipart");
                let charset = if is_multipart {
                    UTF_8
                } else {
                    charsets[(format_index + encoding_index) % 5]
                };
                count += 1;
                let text = template.replace('@', &format!("planted7x{count:03}"));
                let content_type = format!("{content_type}; charset={}", charset.name());
                let headers =
                    [("content-type", &*content_type), ("content-encoding", content_encoding)];
                recorder.send_request(
                    "POST /a",
                    &headers,
                    compress(content_encoding, &encode_text(&text, charset)),
                );
            }
        }
    });
    let stored = read_decoded_bodies(&sandbox, SNAPSHOT);
    assert_eq!(stored.len(), count * 2);
    for body in stored {
        assert!(
            !body.contains("planted") && body.contains("REDACTED") && body.contains("kept"),
            "{body}"
        );
    }
    sandbox.assert_no_file_contains("planted");
}

#[test]
fn secrets_are_masked_in_headers_queries_and_later_responses() {
    let server = start_service(|request| match request.path() {
        "/login" => Reply::json(json!({"accessToken": "planted-token-1"}))
            .header("set-cookie", "sid=planted-cookie-000001; HttpOnly"),
        _ => {
            Reply::text("saw planted-token-1, planted-key-2 and planted-cookie-000001 in the shop")
                .header("x-debug", "planted-header-3")
        }
    });
    let sandbox = Sandbox::new();
    sandbox.write(
        "echoproof.toml",
        "[sanitize]\nredact_headers = ['x-partner']\nredact_fields = ['*_iban']",
    );
    let recorder = Recorder::start(&sandbox, &server.url, &[]);
    let headers =
        [("X-Api-Key", "planted-header-3"), ("x-partner", "planted-4444"), JSON_CONTENT_TYPE];
    recorder.send_request(
        "POST /login?api_key=planted-key-2&page=2",
        &headers,
        r#"{"payerIban":"planted-5555"}"#,
    );
    recorder.get("/echo/planted-token-1");
    recorder.stop().assert_output_excludes("planted");
    sandbox.assert_no_file_contains("planted");
    for preserved in ["page=2", "HttpOnly", "in the shop"] {
        assert!(sandbox.read(SNAPSHOT).contains(preserved), "{preserved}");
    }
}

#[test]
fn corrupt_compressed_body_is_not_stored() {
    let mut truncated = compress("gzip", br#"{"password": "planted-123456"}"#);
    truncated.truncate(truncated.len() - 4);
    let server = start_service(move |_| {
        Reply::new(JSON_CONTENT_TYPE.1, truncated.clone()).header("content-encoding", "gzip")
    });
    let sandbox = record_traffic(&server.url, |recorder| drop(recorder.get("/a")));
    let body = read_json_lines(&sandbox, SNAPSHOT)[0]["response"]["body"]["text"].take();
    assert!(body.as_str().unwrap().contains("corrupt"));
}

#[test]
fn issued_and_echoed_secrets_are_masked_in_reports_and_saved_snapshot() {
    let start_build = |version: &'static str| {
        start_service(move |request| {
            let token = format!("planted-{version}-0001");
            let body = match request.path() {
                "/login" => json!({"token": token, "token_type": version}),
                _ => {
                    json!({"debug": format!("{version} {token} {:?}", request.headers.get("x-staging"))})
                }
            };
            let body = compress("br", body.to_string().as_bytes());
            Reply::new(JSON_CONTENT_TYPE.1, body).header("content-encoding", "br")
        })
    };
    let (base, target) = (start_build("old"), start_build("new"));
    let sandbox = record_traffic(&base.url, |recorder| {
        recorder.post("/login", json!({}));
        recorder.get("/debug");
    });
    let sandbox = sandbox.env("STAGING", "planted-supplied-2");
    sandbox.write("browserflow.toml", "[replay]\nheaders = { x-staging = '${STAGING}' }");
    let mut flags = vec!["--base", &base.url, "--reset", "true", "--save", "new.jsonl"];
    flags.extend([
        "--output",
        "r.html",
        "--output",
        "r.md",
        "--output",
        "r.xml",
        "--allow-writes",
        "*",
    ]);
    let output = run_check(&sandbox, &target.url, &flags)
        .assert_exit_code(1)
        .assert_output_excludes("planted");
    assert!(
        list_changes(&output).contains(&"POST /login value_changed $.token_type x1".to_owned())
    );
    assert!(list_changes(&output).contains(&"GET /debug value_changed $.debug x1".to_owned()));
    assert!(read_decoded_bodies(&sandbox, "new.jsonl")[3].contains("new [REDACTED]"));
    sandbox.assert_no_file_contains("planted");
}
