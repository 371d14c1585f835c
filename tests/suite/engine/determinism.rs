//! Checks that a live run and its replay print identical bytes for generated flows and responses.

use proptest::prelude::*;
use proptest::sample::select;

use super::run_steps;
use crate::support::{Reply, Sandbox, Server, create_proptest_config};

/// Generates JSON text whose notation a lossy round trip would change.
fn arbitrary_json() -> impl Strategy<Value = String> {
    let number = "-?(0|[1-9][0-9]{0,24})(\\.[0-9]{1,22})?([eE][+-]?[0-9]{1,2})?";
    let string = any::<String>().prop_map(|text| serde_json::to_string(&text).unwrap());
    let special =
        select(vec!["null", "true", r#""\u00e9\/\r\n""#, r#""{secret:x}""#, r#""${{ 1 }}""#]);
    prop_oneof![number, string, special.prop_map(String::from)].prop_recursive(3, 24, 4, |inner| {
        let member =
            ("[a-dé]{0,2}", inner.clone()).prop_map(|(key, value)| format!("\"{key}\": {value}"));
        let separator = || select(vec![",", " , ", ",\r\n"]);
        prop_oneof![
            (prop::collection::vec(inner, 0..4), separator())
                .prop_map(|(items, delimiter)| format!("[{}]", items.join(delimiter))),
            (prop::collection::vec(member, 0..4), separator())
                .prop_map(|(members, delimiter)| format!("{{{}}}", members.join(delimiter))),
        ]
    })
}

fn arbitrary_response() -> impl Strategy<Value = (&'static str, Vec<u8>)> {
    let content_type =
        select(vec!["text/plain", "text/html; charset=shift_jis", "image/png", "application/json"]);
    prop_oneof![
        3 => arbitrary_json().prop_map(|json| ("application/json", json.into_bytes())),
        1 => (content_type, prop::collection::vec(any::<u8>(), 0..40)),
    ]
}

/// Generates a step in which `LAST` is a placeholder for the previous step's output.
fn arbitrary_step() -> impl Strategy<Value = &'static str> {
    select(vec![
        "http.get: URL/0",
        "http.get: URL/1",
        "http.post: {url: URL/2, json: {got: '${{ LAST }}'}}",
        "transform: 'LAST | [.. | numbers | ., . * 3, . / 7]'",
        "transform: 'LAST | tojson'",
        "transform: '[LAST | .. | objects | to_entries[]]'",
        "transform: 'LAST | .body.a'",
        "when: 'LAST | type == \"array\"', random: uuid",
        "clock.now: {}",
        "fs.write: {path: out/x.json, json: '${{ LAST }}'}",
        "fs.read: {path: out/x.json, default: none}",
        "for_each: {over: '[0, 1, 2]', parallel: 3, steps: [{id: get, http.get: 'URL/${{ item }}'}]}",
    ])
}

proptest! {
    #![proptest_config(create_proptest_config(40))]

    #[test]
    fn replay_output_equals_live_output(
        responses in prop::collection::vec(arbitrary_response(), 3),
        kinds in prop::collection::vec(arbitrary_step(), 2..8),
    ) {
        let server = Server::start(move |request| {
            let (content_type, body) = responses[request.target[1..].parse::<usize>().unwrap()].clone();
            Reply::new(content_type, body)
        });
        let mut steps = "\n  - {id: s0, http.get: URL/0}".to_owned();
        for (index, kind) in kinds.iter().enumerate() {
            let kind = kind.replace("LAST", &format!("steps.s{index}"));
            steps += &format!("\n  - {{id: s{}, on_error: continue, {kind}}}", index + 1);
        }
        let project = Sandbox::new();
        let live = run_steps(&project, &server, &format!("{steps}\noutput: steps")).assert_success().stdout;
        let id = project.get_last_run_id();
        for journal in ["fix/flow.journal.json", &id] {
            prop_assert_eq!(&project.run(&["replay", journal]).assert_success().stdout, &live);
        }
    }
}
