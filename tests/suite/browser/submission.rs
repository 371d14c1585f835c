//! Tests of form submissions that are slow, delayed or blocked.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::{
    build_visit_flow_with_keys, list_requests, record_and_verify, record_flow, start_site,
    start_site_with_fallback,
};
use crate::support::{Reply, Sandbox};

#[test]
fn goto_waits_for_the_response_to_a_form() {
    let forms = r#"<form method=post action=/save><input id=title><button id=top>a</button>
        <button id=framed formtarget=sink>b</button><button id=popup formtarget=_blank>c</button>
        <button id=timer type=button onclick="setTimeout(() => form.submit(), 30)">d</button></form>
        <iframe name=sink></iframe>"#;
    let response_count = Arc::new(AtomicUsize::new(0));
    let server = start_site_with_fallback(&[("/", forms)], move |request| match request.path() {
        "/save" => {
            let cookie = format!("saved={}", response_count.fetch_add(1, Ordering::SeqCst));
            Reply::html("").header("set-cookie", &cookie).with_delay(Duration::from_millis(800))
        }
        _ => Reply::html(""),
    });
    let cases = [
        ("mode: write", "click: '#top'"),
        ("mode: write", "press: {key: Enter, target: '#title'}"),
        ("mode: write", "click: '#framed'"),
        ("mode: write", "click: '#popup'"),
        ("mode: write", "click: '#timer'"),
        ("mode: read", "click: '#top'"),
    ];
    for (index, (keys, action)) in cases.iter().enumerate() {
        let flow = build_visit_flow_with_keys(
            keys,
            &format!("{action}\ngoto: $SITE/list\neval: document.cookie"),
        );
        let page = record_and_verify(&Sandbox::new(), &server, &flow);
        assert_eq!(page["results"][0], format!("saved={index}"), "{keys}, {action}");
    }
}

#[test]
fn form_without_response_in_frame_leaves_write_in_doubt() {
    let form =
        "<form method=post action=/save target=sink><button>a</button></form><iframe name=sink>";
    let server = start_site_with_fallback(&[("/", form)], |_| {
        Reply::html("").with_delay(Duration::from_secs(3600))
    });
    record_flow(
        &Sandbox::new(),
        &server,
        &build_visit_flow_with_keys("mode: write, timeout: 5s", "click: button"),
    )
    .assert_run_fails(3, "navigation_pending")
    .assert_output_contains("has not responded");
}

#[test]
fn write_step_waits_for_delayed_request() {
    let page = r#"<script>function save(id) {
            fetch('/status'); setTimeout(() => fetch('/save/' + id, {method: 'PUT'}), 600) }</script>
        <a href=# onclick="save(1)">a</a><input onkeydown="save(2)">"#;
    let server = start_site_with_fallback(&[("/", page)], |_| Reply::html(""));
    for (actions, expected) in [
        ("click: a", "PUT /save/1"),
        ("press: {key: Enter, target: input}\ngoto: $SITE/list", "PUT /save/2"),
    ] {
        record_and_verify(
            &Sandbox::new(),
            &server,
            &build_visit_flow_with_keys("mode: write", actions),
        );
        assert!(list_requests(&server).contains(&expected.to_owned()), "{actions}");
    }
}

const INVALID_FORMS: &str = r#"
    <form method=post><input name=city required><button id=required>a</button></form>
    <form method=post><input id=mail name=contact type=email></form>
    <form method=post novalidate onsubmit="return checkValidity()">
        <input name=count type=number max=3 value=8><button id=script>b</button></form>
    <form method=post><input name=zip required>
        <button id=request type=button onclick="form.requestSubmit()">c</button></form>
    <x-form><template shadowrootmode=open>
        <form method=post><input name=inner required><button id=shadow>d</button></form></template></x-form>
    <iframe srcdoc="<form method=post><input name=weight type=number step=5></form>"></iframe>"#;

#[test]
fn submission_blocked_by_validation_fails_write_step() {
    let server = start_site(&[("/", INVALID_FORMS)]);
    let cases = [
        ("click: '#required'\nwait: body", "`city` is invalid: Please fill"),
        (
            "fill: {target: '#mail', value: kim.example}\npress: Enter",
            "`contact` is invalid: Please",
        ),
        ("click: '#script'", "`count` is invalid: Value must be less"),
        ("click: '#request'", "`zip` is invalid"),
        ("click: '#shadow'", "`inner` is invalid"),
        (
            "fill: {target: {css: input, frame: iframe}, value: '7'}\npress: Enter",
            "`weight` is invalid",
        ),
    ];
    for (actions, expected) in cases {
        record_flow(&Sandbox::new(), &server, &build_visit_flow_with_keys("mode: write", actions))
            .assert_run_fails(3, "form_validation_failed")
            .assert_output_contains(expected)
            .assert_output_excludes("'kim.example'");
    }
    record_and_verify(
        &Sandbox::new(),
        &server,
        &build_visit_flow_with_keys("mode: read", "click: '#required'"),
    );
    assert!(list_requests(&server).iter().all(|request| request == "GET /"));
}

#[test]
fn script_validation_that_blocks_no_submission_does_not_fail_step() {
    let form = r#"<form method=post action=/save oninput="checkValidity()" onchange="checkValidity()"
        onkeyup="checkValidity()"><input id=first required><input id=second required>
        <button id=add type=button>a</button>
        <button id=draft formnovalidate onclick="form.checkValidity()">b</button></form>"#;
    let server = start_site(&[("/", form), ("/save", "")]);
    for action in ["press: x", "click: '#add'", "click: '#draft'"] {
        let actions = format!("fill: {{target: '#first', value: Oslo}}\n{action}");
        record_and_verify(
            &Sandbox::new(),
            &server,
            &build_visit_flow_with_keys("mode: write", &actions),
        );
    }
    assert_eq!(list_requests(&server).last().unwrap(), "POST /save");
}
