//! Tests reading and writing project files.

mod append;
mod csv;
mod encodings;
mod paths;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Reply, Sandbox, Server};

const TOKEN: &str = "tok-0123456789";

fn encode_utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn encode_windows_1252(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into_owned()
}

fn create_sandbox_with_token(name: &str, content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_TOKEN", TOKEN);
    sandbox.write(name, content);
    sandbox
}

#[test]
fn each_format_parses_identically_in_any_encoding() {
    let city = "Zürich, très près";
    let files = [
        ("text", city.to_owned(), json!(city)),
        ("json", format!("{{\r\n\"city\": \"{city}\"\r\n}}"), json!({"city": city})),
        (
            "yaml",
            format!("city: {city}\r\nvalues: [Yes, No]\r\n"),
            json!({"city": city, "values": ["Yes", "No"]}),
        ),
        ("csv", format!("city,n\r\n\"{city}\",007\r\n"), json!([{"city": city, "n": "007"}])),
    ];
    let sandbox = Sandbox::new();
    for (format, text, expected) in files {
        for bytes in
            [format!("\u{feff}{text}").into(), encode_utf16(&text), encode_windows_1252(&text)]
        {
            sandbox.write("data", bytes);
            // A byte order mark overrides `encoding`.
            let step =
                format!("- {{id: a, fs.read: {{path: data, as: {format}, encoding: cp1252}}}}");
            assert_eq!(sandbox.run_and_verify(&step), expected);
        }
    }
}

#[test]
fn file_at_size_limit_is_read_and_larger_file_is_rejected() {
    let sandbox = Sandbox::new();
    sandbox.write("browserflow.toml", "[limits]\nfile_mib = 1\n");
    sandbox.write("data", "a".repeat(1 << 20));
    assert_eq!(
        sandbox.run_and_verify("- {id: a, fs.read: {path: data}}\noutput: steps.a | length"),
        1 << 20
    );
    fs::File::create(sandbox.path("data")).unwrap().set_len(1 << 36).unwrap();
    sandbox.assert_step_fails(
        "fs.read: {path: data}",
        "limit",
        "limit_exceeded",
        "1 MiB; raise `file_mib`",
    );
}

#[test]
fn overwrite_keeps_permissions_and_only_new_output_directory_gets_gitignore() {
    let sandbox = Sandbox::new();
    sandbox.write("own.txt", "a long old text");
    fs::set_permissions(sandbox.path("own.txt"), fs::Permissions::from_mode(0o600)).unwrap();
    let steps = "- {id: a, fs.write: {path: own.txt, text: new}}\n\
                 - {id: b, fs.write: {path: out/deep/er.txt, text: new}}";
    sandbox.run_and_verify(steps);
    assert_eq!([sandbox.read("own.txt"), sandbox.read("out/deep/er.txt")], ["new", "new"]);
    assert_eq!(fs::metadata(sandbox.path("own.txt")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(sandbox.read("out/.gitignore"), "*\n");
    fs::remove_file(sandbox.path("out/.gitignore")).unwrap();
    sandbox.run_and_verify(steps);
    assert!(!sandbox.path("out/.gitignore").exists());
}

#[test]
fn secret_in_file_is_masked_and_file_is_not_overwritten() {
    let content = encode_utf16(&format!("key={TOKEN}"));
    let sandbox = create_sandbox_with_token("app.conf", &content);
    let read = "- {id: a, fs.read: {path: app.conf}}\n";
    assert_eq!(
        sandbox.run_and_verify(&format!("{read}secrets: {{token: {{}}}}")),
        "key={secret:token}"
    );
    let write = "- {id: b, fs.write: {path: ./app.conf, text: new}}\n";
    sandbox
        .record_steps(&format!("{read}{write}secrets: {{token: {{}}}}"))
        .assert_run_fails(1, "overwrites_secret")
        .assert_output_contains("secret");
    assert_eq!(fs::read(sandbox.path("app.conf")).unwrap(), content);
    sandbox.assert_no_file_contains(TOKEN);
}

#[test]
fn text_file_containing_secret_is_neither_sent_nor_journaled() {
    let server = Server::start(|_| Reply::text("ok"));
    let sandbox = create_sandbox_with_token("app.conf", format!("key={TOKEN}"));
    let step =
        format!("http.post: {{url: '{}', multipart: {{f: {{file: app.conf}}}}}}", server.url);
    let output = sandbox.record_steps(&format!("- {{id: a, {step}}}\nsecrets: {{token: {{}}}}"));
    output
        .assert_run_fails(1, "secret_in_upload")
        .assert_output_contains("contains the secret `token`");
    assert_eq!(server.request_lines(), [""; 0]);
    fs::remove_file(sandbox.path("app.conf")).unwrap();
    sandbox.assert_no_file_contains(TOKEN);
}
