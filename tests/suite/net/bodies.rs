//! Tests of response compression, charsets and downloads.

use std::fs;

use flate2::Compression;
use flate2::read::{DeflateEncoder, ZlibEncoder};
use serde_json::{Value, json};

use super::{TOKEN, TOKEN_DECLARATION, compress_gzip, create_sandbox_with_token, read_all};
use crate::support::{Reply, Sandbox, Server};

/// Serves each of `replies` to a flow and returns the decoded bodies.
fn fetch_bodies(replies: Vec<Reply>) -> Value {
    let count = replies.len();
    let server = Server::start(move |request| {
        replies[request.target[1..].parse::<usize>().unwrap()].clone()
    });
    create_sandbox_with_token().run_and_verify(&format!(
        "
- id: each
  for_each:
    over: '[range({count})]'
    steps:
      - {{id: get, http.get: '{}/${{{{ item }}}}'}}
    output: steps.get.body
{TOKEN_DECLARATION}",
        server.url
    ))
}

fn compress_with_each_coding(uncompressed: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
    let brotli = |uncompressed| read_all(brotli::CompressorReader::new(uncompressed, 4096, 5, 22));
    let (left, right) = uncompressed.split_at(uncompressed.len() / 2);
    let gzipped = compress_gzip(uncompressed);
    vec![
        ("GZIP", gzipped.clone()),
        ("gzip", [compress_gzip(left), compress_gzip(right)].concat()),
        ("deflate", read_all(ZlibEncoder::new(uncompressed, Compression::fast()))),
        ("deflate", read_all(DeflateEncoder::new(uncompressed, Compression::fast()))),
        ("br", brotli(uncompressed)),
        ("zstd", zstd::encode_all(uncompressed, 1).unwrap()),
        ("gzip, br", brotli(&gzipped)),
    ]
}

#[test]
fn each_content_coding_is_decoded_and_echoed_secret_is_redacted() {
    let uncompressed = json!({"echo": format!("Bearer {TOKEN}")}).to_string();
    let mut encoded_bodies = compress_with_each_coding(uncompressed.as_bytes());
    encoded_bodies.push(("identity", uncompressed.into()));
    let build_reply =
        |(coding, body)| Reply::new("application/json", body).header("content-encoding", coding);
    let expected = vec![json!({"echo": "Bearer {secret:token}"}); encoded_bodies.len()];
    assert_eq!(
        fetch_bodies(encoded_bodies.into_iter().map(build_reply).collect()),
        json!(expected)
    );
}

#[test]
fn truncated_compressed_body_is_parse_error() {
    let uncompressed: String = (0..2000).map(|number| number.to_string()).collect();
    for (coding, mut body) in compress_with_each_coding(uncompressed.as_bytes()) {
        body.truncate(body.len() - 20);
        let reply = Reply::new("text/plain", body).header("content-encoding", coding);
        let server = Server::start(move |_| reply.clone());
        let step = format!("http.get: '{}'", server.url);
        Sandbox::new().assert_step_fails(
            &step,
            "parse",
            "corrupt_compressed_body",
            &format!("not valid {coding} data"),
        );
    }
}

#[test]
fn empty_body_with_content_encoding_is_accepted() {
    let reply = Reply::new("text/plain", "").header("content-encoding", "gzip");
    assert_eq!(fetch_bodies(vec![reply]), json!([""]));
}

#[test]
fn text_is_decoded_with_declared_charset() {
    let shift_jis = |text: &str| encoding_rs::SHIFT_JIS.encode(text).0.into_owned();
    let meta = r#"<meta charset="Shift_JIS">価格"#;
    let equiv = r#"<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=x-sjis">価格"#;
    let xml = r#"<?xml version="1.0" encoding="Shift_JIS"?><p>価格</p>"#;
    let utf16: Vec<_> = "\u{feff}価格".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let bodies = fetch_bodies(vec![
        Reply::new("text/html", shift_jis(meta)),
        Reply::new("text/html", shift_jis(equiv)),
        Reply::new("application/rss+xml", shift_jis(xml)),
        Reply::new("text/plain; Charset=\"shift_jis\"", shift_jis("価格")),
        Reply::new("text/html; charset=utf-8", meta),
        Reply::new("text/plain; charset=iso-8859-1", utf16),
        Reply::new("application/octet-stream", "価格"),
        Reply::new("application/json", "\u{feff}\"価格\""),
    ]);
    assert_eq!(bodies, json!([meta, equiv, xml, "価格", meta, "価格", "価格", "価格"]));
}

#[test]
fn utf8_secret_in_non_utf8_page_is_redacted() {
    let server = Server::start(|_| Reply::new("text/html; charset=latin1", "<p>geheimes-paßwort"));
    let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_TOKEN", "geheimes-paßwort");
    let output = sandbox
        .run_and_verify(&format!("- {{id: a, http.get: '{}'}}\n{TOKEN_DECLARATION}", server.url));
    assert_eq!(output["body"], "<p>{secret:token}");
}

fn download_body(reply: Reply) -> (Sandbox, Vec<u8>) {
    let server = Server::start(move |_| reply.clone());
    let sandbox = create_sandbox_with_token();
    let step = format!("- {{id: a, http.get: {{url: '{}', save: out/file}}}}", server.url);
    sandbox.run_and_verify(&format!("{step}\n{TOKEN_DECLARATION}"));
    assert_eq!(fs::read_dir(sandbox.temp_directory()).unwrap().count(), 0);
    let saved = fs::read(sandbox.path("out/file")).unwrap();
    (sandbox, saved)
}

#[test]
fn download_preserves_bytes() {
    let large: Vec<u8> = (0..3_000_000_u32).map(|number| (number % 251) as u8).collect();
    assert!(download_body(Reply::new("application/zip", large.clone())).1 == large);
    let gzipped = Reply::new("image/png", compress_gzip(&large)).header("content-encoding", "gzip");
    assert!(download_body(gzipped).1 == large);

    let latin1 = b"caf\xe9;password=open\r\n".to_vec();
    assert_eq!(download_body(Reply::new("text/csv; charset=latin1", latin1.clone())).1, latin1);
    let archive =
        Reply::new("application/x-gzip", compress_gzip(b"tar")).header("content-encoding", "gzip");
    assert_eq!(download_body(archive).1, compress_gzip(b"tar"));
}

#[test]
fn large_text_download_is_redacted() {
    let generate_lines = |secret: &str| format!("{}{secret}\n", "row\n".repeat(5000)).repeat(120);
    let (sandbox, saved) = download_body(Reply::new("text/csv", generate_lines(TOKEN)));
    assert!(saved == generate_lines("{secret:token}").as_bytes());
    sandbox.assert_no_file_contains(TOKEN);
}
