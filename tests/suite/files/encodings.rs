//! Tests that file encodings are never guessed and characters are never replaced.

use std::fs;

use serde_json::json;

use super::{TOKEN, create_sandbox_with_token, encode_utf16, encode_windows_1252};
use crate::support::Sandbox;

#[test]
fn invalid_bytes_error_names_line_and_encoding_option() {
    let sandbox = Sandbox::new();
    let mut unpaired = encode_utf16("a\nb\n");
    unpaired.extend([0x3d, 0xd8, b'c', 0]);
    for (bytes, arguments, expected) in [
        (encode_windows_1252("a\r\nb\r\nc\r\nGrüße"), "", "line 4 is not valid UTF-8"),
        (encode_windows_1252("a\rGrüße\rb"), ", as: csv", "line 2 is not valid UTF-8"),
        (["\u{feff}\u{fffd}\n".as_bytes(), b"\xe9"].concat(), "", "line 2 is not valid UTF-8"),
        (unpaired, "", "line 3 is not valid UTF-16LE"),
        (b"a\n\x82".to_vec(), ", encoding: sjis", "line 2 is not valid Shift_JIS"),
    ] {
        sandbox.write("data", bytes);
        let step = format!("fs.read: {{path: data{arguments}}}");
        sandbox.assert_step_fails(
            &step,
            "file",
            "file_encoding_mismatch",
            &format!("{expected}; set `encoding`"),
        );
    }
}

#[test]
fn binary_file_is_not_read_as_text_in_any_encoding() {
    let sandbox = Sandbox::new();
    let files: [&[u8]; 4] =
        [b"\xff\xd8\xff\xe0\0\x10JFIF\0", b"%PDF-1.4\n1 0 obj\n", b"GIF89a\x01\0\x01\0", b"h\0i\0"];
    for bytes in files {
        sandbox.write("data", bytes);
        for arguments in ["", ", as: json", ", encoding: latin1"] {
            let step = format!("fs.read: {{path: data{arguments}}}");
            sandbox.assert_step_fails(&step, "file", "binary_file", "the file is binary");
        }
    }
    assert_eq!(
        sandbox.run_and_verify("- {id: a, fs.read: {path: data, encoding: utf-16le}}"),
        "hi"
    );
    sandbox.write("data", "id\n1\n2\0\n");
    sandbox.assert_step_fails("fs.read: data", "file", "binary_file", "line 3 has a NUL");
    sandbox.write("data", "a\x01b\x1b[0m\x1a");
    assert_eq!(sandbox.run_and_verify("- {id: a, fs.read: data}"), "a\x01b\x1b[0m\x1a");
}

#[test]
fn write_append_and_read_use_given_encoding() {
    let encode = |encoding: &'static encoding_rs::Encoding, text| encoding.encode(text).0.to_vec();
    for (label, name, expected) in [
        ("cp1252", "€ Noël", encode_windows_1252("n\n€ Noël\n€ Noël\n")),
        ("Shift_JIS", "価格", encode(encoding_rs::SHIFT_JIS, "n\n価格\n価格\n")),
        ("utf-16", "😀", encode_utf16("n\n😀\n😀\n")),
    ] {
        for first_appends in [false, true] {
            let (sandbox, file) = (Sandbox::new(), format!("path: rows.csv, encoding: {label}"));
            let output = sandbox.run_and_verify(&format!(
                "- {{id: a, fs.write: {{{file}, append: {first_appends}, csv: {{n: {name}}}}}}}\n\
                 - {{id: b, fs.write: {{{file}, append: true, csv: {{n: {name}}}}}}}\n\
                 - {{id: c, fs.read: {{{file}}}}}"
            ));
            assert_eq!(output, json!([{"n": name}, {"n": name}]));
            assert_eq!(fs::read(sandbox.path("rows.csv")).unwrap(), expected);
        }
    }
}

#[test]
fn unencodable_character_fails_without_changing_file() {
    let sandbox = Sandbox::new();
    sandbox.write("old.txt", "old\n");
    for (label, character) in [("cp1252", 'Ł'), ("iso-8859-1", '€'), ("ascii", 'é'), ("sjis", '¥')]
    {
        for file in ["old.txt", "old.txt, append: true", "new.txt", "new.txt, append: true"] {
            let step =
                format!("fs.write: {{path: {file}, encoding: {label}, text: \"a\\n{character}\"}}");
            sandbox.assert_step_fails(
                &step,
                "file",
                "unencodable_content",
                &format!("line 2 of the content has '{character}'"),
            );
        }
    }
    assert_eq!(sandbox.read("old.txt"), "old\n");
    assert!(!sandbox.path("new.txt").exists());
}

#[test]
fn append_does_not_mix_encodings() {
    let sandbox = Sandbox::new();
    for ascii_line_count in [0, 100_000] {
        let bytes = encode_windows_1252(&format!("n\n{}Noël\n", "x\n".repeat(ascii_line_count)));
        sandbox.write("rows.csv", &bytes);
        for content in ["csv: {n: Zoë}", "text: Zoë"] {
            let step = format!("fs.write: {{path: rows.csv, append: true, {content}}}");
            let expected = format!("line {} is not valid UTF-8", ascii_line_count + 2);
            sandbox.assert_step_fails(&step, "file", "file_encoding_mismatch", &expected);
        }
        assert_eq!(fs::read(sandbox.path("rows.csv")).unwrap(), bytes);
    }
}

#[test]
fn unknown_encoding_label_is_compile_error() {
    let step = "- {id: a, fs.read: {path: data, encoding: ansi}}";
    Sandbox::new()
        .record_steps(step)
        .assert_exit_code(2)
        .assert_output_contains("unknown encoding `ansi`");
}

#[test]
fn secret_is_masked_when_read_with_wrong_encoding() {
    let sandbox = create_sandbox_with_token("app.conf", format!("k={TOKEN}"));
    let steps = "- {id: a, fs.read: {path: app.conf, encoding: utf-16le}}\nsecrets: {token: {}}";
    let output = sandbox.run_and_verify(steps);
    let bytes: Vec<_> =
        output.as_str().unwrap().encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(bytes, b"k={secret:token}");
}

#[test]
fn flows_inputs_settings_and_secrets_must_be_unicode() {
    let flow = "name: n\ninputs: {city: {type: string}}\nsecrets: {token: {file: token.txt}}\n\
                steps: [{id: a, transform: inputs.city}]";
    let files = [
        ("flow.yaml", flow),
        ("inputs.yaml", "city: Ulm"),
        ("browserflow.toml", ""),
        ("token.txt", TOKEN),
    ];
    for (legacy_name, content) in files {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(name, content)| sandbox.write(name, content));
        sandbox.write(legacy_name, encode_windows_1252(&format!("#\n# Köln\n{content}")));
        let output = sandbox.run(&["run", "flow.yaml", "--inputs", "inputs.yaml"]);
        output
            .assert_exit_code(2)
            .assert_output_contains(legacy_name)
            .assert_output_contains("line 2 is not valid UTF-8");
    }
}
