//! Tests valid but unusual JSON, from the response to the flow output.

use serde_json::json;

use crate::support::{Reply, Sandbox, Server};

#[test]
fn lone_surrogate_becomes_replacement_character() {
    let text =
        r#"{"k\uDC00": ["\ud83e", "\ud83e\n", "\ud83e\ud83e\udd80", "\udd80\ud83e", "\\ud83e"]}"#;
    let expected = json!({"k\u{fffd}": ["\u{fffd}", "\u{fffd}\n", "\u{fffd}🦀", "\u{fffd}\u{fffd}", "\\ud83e"]});
    let (sandbox, server) = (Sandbox::new(), Server::start(move |_| Reply::json(text)));
    sandbox.write("data.json", text);
    let output = sandbox.run_and_verify(&format!(
        "- {{id: get, http.get: '{}'}}\n- {{id: file, fs.read: data.json}}\n\
         - {{id: text, fs.read: {{path: data.json, as: text}}}}\n\
         output: [steps.get.body, steps.file, steps.text | fromjson]",
        server.url
    ));
    assert_eq!(output, json!([expected, expected, expected]));
}

#[test]
fn secrets_adjacent_to_lone_surrogate_are_masked_and_captured() {
    let (declared, issued, captured) = ("decl-5Fq81xLm", "iss-Zr40pWn7Kd", "cap-Tb62hYv9Qs");
    let body = format!(
        r#"{{"echo": "\ud83e{declared}\udd80", "access_token": "{issued}", "grant": "{captured}"}}"#
    );
    let server = Server::start(move |_| Reply::json(body.clone()));
    let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_OWN", declared);
    let output = sandbox.run_and_verify(&format!(
        "- {{id: get, http.get: '{}', secrets: {{grant: .body.grant}}}}\n\
         output: steps.get.body\nsecrets: {{own: {{}}}}",
        server.url
    ));
    assert_eq!(output["echo"], "\u{fffd}{secret:own}\u{fffd}");
    assert_eq!(output["grant"], "{secret:grant}");
    [declared, issued, captured].iter().for_each(|secret| sandbox.assert_no_file_contains(secret));
}

#[test]
fn json_media_types_without_suffix_are_parsed_except_stream_types() {
    for (subtype, is_parsed) in [
        ("x-amz-json-1.0", true),
        ("X-JSON; charset=utf-8", true),
        ("json-rpc", true),
        ("json+fhir", true),
        ("vnd.acme.v2.json", true),
        ("x-ndjson", false),
        ("json-seq", false),
    ] {
        let server = Server::start(move |_| Reply::new(&format!("application/{subtype}"), "[4]"));
        let steps = format!("- {{id: get, http.get: '{}'}}\noutput: steps.get.body", server.url);
        let expected = if is_parsed { json!([4]) } else { json!("[4]") };
        assert_eq!(Sandbox::new().run_and_verify(&steps), expected, "{subtype}");
    }
}

#[test]
fn control_characters_are_escaped_in_output() {
    let sandbox = Sandbox::new();
    let expected = json!(('\0'..='\u{a0}').collect::<String>());
    let recorded =
        sandbox.record_steps("- {id: a, transform: '[range(161)] | implode'}").assert_success();
    let replayed = sandbox.run(&["replay", "fix/flow.journal.json"]).assert_success();
    for output in [recorded, replayed] {
        assert_eq!(output.parse_json(), expected);
        assert!(!output.stdout.trim_end_matches('\n').contains(char::is_control));
    }
}
