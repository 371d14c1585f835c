//! Tests of the recorded page: DOM serialization, size limits and screenshots.

use std::time::Duration;

use super::{
    build_step, build_visit_flow, record_and_verify, record_flow, start_site,
    start_site_with_fallback, visit_site,
};
use crate::support::{Reply, Sandbox};

#[test]
fn recorded_page_is_rendered_dom_without_scripts_or_tokens() {
    let server = start_site(&[(
        "/",
        concat!(
            r#"<title>A &amp; B</title><meta name=csrf-token content=t0k3n><meta name=author content=Ada>"#,
            r#"<style>p {color: red}</style><script type=application/ld+json>{"price": "1 < 2"}</script>"#,
            r#"<body><!-- note --><noscript>Enable scripts</noscript><p onclick="go()" title='"x"'></p>"#,
            r#"<x-card><template shadowrootmode=open><b>In</b><slot></slot></template>Out</x-card>"#,
            r#"<form><input type=hidden name=authenticity_token value=t0k3n><input type=hidden name=attributes value=7>"#,
            r#"<input type=password value=preset><input id=q><input id=c type=checkbox></form>"#,
            r#"<script>document.querySelector('p').textContent = '<価格> \ud800'</script>"#,
        ),
    )]);
    let page = visit_site(&server, "fill: {target: '#q', value: typed}\ncheck: '#c'");
    let expected = concat!(
        r#"<!DOCTYPE html><html><head><title>A &amp; B</title><meta name="csrf-token"><meta name="author" content="Ada">"#,
        r#"<script type="application/ld+json">{"price": "1 < 2"}</script></head>"#,
        "<body><p title=\"&quot;x&quot;\">&lt;価格&gt; \u{fffd}</p>",
        r#"<x-card><shadow-root><b>In</b><slot data-browserflow-assigned=""></slot></shadow-root>Out</x-card>"#,
        r#"<form><input type="hidden" name="authenticity_token"><input type="hidden" name="attributes" value="7">"#,
        r#"<input type="password"><input id="q" value="typed"><input id="c" type="checkbox" checked=""></form>"#,
        "</body></html>",
    );
    assert_eq!(page["html"], expected);
    assert_eq!(page["title"], "A & B");
}

#[test]
fn page_is_decoded_with_charset_from_meta_element() {
    let html = encoding_rs::SHIFT_JIS.encode("<meta charset=shift_jis><title>価格</title>").0;
    let server = start_site_with_fallback(&[], move |_| Reply::new("text/html", html.to_vec()));
    assert_eq!(visit_site(&server, "")["title"], "価格");
}

#[test]
fn slow_frame_is_recorded_and_stalled_frame_does_not_fail_step() {
    let home = "<iframe src=$OTHER/slow></iframe><iframe src=/stalled></iframe>";
    let server = start_site_with_fallback(&[("/", home)], |request| match request.path() {
        "/slow" => Reply::html("<p>Arrived</p>").with_delay(Duration::from_millis(100)),
        _ => Reply::html("").with_delay(Duration::from_secs(3600)),
    });
    let page = visit_site(&server, "wait: {text: Arrived}");
    let html = page["html"].as_str().unwrap();
    assert!(html.contains("<frame-content><p>Arrived</p></frame-content>"), "{html}");
    assert!(html.contains("<frame-content></frame-content>"), "{html}");
}

#[test]
fn page_or_script_result_over_size_limit_fails() {
    let server = start_site(&[(
        "/",
        "<p hidden></p><script>document.querySelector('p').append('x '.repeat(600000))</script>",
    )]);
    let sandbox = Sandbox::new();
    sandbox.write("browserflow.toml", "[limits]\npage_mib = 1");
    record_flow(&sandbox, &server, &build_visit_flow(""))
        .assert_run_fails(1, "limit_exceeded")
        .assert_output_contains("over the limit of 1 MiB; raise `page_mib`");
    // The second result would serialize to a terabyte of JSON.
    for script in ["'a'.repeat(2 ** 21)", "Array(2 ** 20).fill('a'.repeat(2 ** 20))"] {
        record_flow(
            &sandbox,
            &start_site(&[("/", "")]),
            &build_visit_flow(&format!("eval: \"{script}\"")),
        )
        .assert_run_fails(1, "limit_exceeded")
        .assert_output_contains("the script's result is over the limit of 1 MiB");
    }
}

#[test]
fn screenshot_captures_viewport_full_page_or_element() {
    let server = start_site(&[(
        "/",
        r#"<body style="margin: 0"><div style="height: 2000px"></div><div id=box style="width: 30px; height: 20px; background: red">"#,
    )]);
    let sandbox = Sandbox::new();
    let flow = build_visit_flow(
        "screenshot: out/view.png
        screenshot: {path: out/page.png, full_page: true}
        screenshot: {path: out/box.png, target: '#box'}",
    );
    let page = record_and_verify(&sandbox, &server, &flow);
    let sizes = ["view", "page", "box"].map(|name| {
        let png = std::fs::read(sandbox.path(&format!("out/{name}.png"))).unwrap();
        [16, 20].map(|offset| u32::from_be_bytes(png[offset..offset + 4].try_into().unwrap()))
    });
    assert_eq!(sizes, [[1280, 720], [1280, 2020], [30, 20]]);
    assert_eq!(page["results"][2]["path"], "out/box.png");
}

#[test]
fn recorded_page_marks_hidden_elements() {
    let server = start_site(&[(
        "/",
        concat!(
            "<style>.off {display: none} .ghost {visibility: hidden} .back {visibility: visible}</style>",
            "<p class=off><b class=off>a</b></p><p class=ghost><b><i class=back>b</i></b></p>",
            "<p data-browserflow-hidden>c</p><input type=hidden><select><option hidden>d</select>",
            "<x-a><template shadowrootmode=open><slot name=s hidden></slot></template><u slot=s>e</u><s>f</s></x-a>",
            "<iframe class=off srcdoc=g></iframe>",
            "<script>changes = 0; new MutationObserver(() => changes++).observe(document.body, {subtree: true, attributes: true})</script>",
        ),
    )]);
    let flow = build_visit_flow("") + &build_step("after", "mode: read", "eval: changes");
    let page = record_and_verify(&Sandbox::new(), &server, &flow);
    let expected = concat!(
        r#"<html><head></head><body><p class="off" MARK=""><b class="off">a</b></p>"#,
        r#"<p class="ghost" MARK="visibility"><b><i class="back" MARK="false">b</i></b></p>"#,
        r#"<p>c</p><input type="hidden"><select><option hidden="" selected="">d</option></select>"#,
        r#"<x-a><shadow-root><slot name="s" hidden="" data-browserflow-assigned="" MARK=""></slot></shadow-root>"#,
        r#"<u slot="s" MARK="">e</u><s MARK="">f</s></x-a>"#,
        r#"<iframe class="off" MARK=""></iframe><frame-content MARK="">g</frame-content></body></html>"#,
    );
    let html = page["html"].as_str().unwrap().replace("data-browserflow-hidden", "MARK");
    assert_eq!(html, format!("<!DOCTYPE html>{expected}"));
    assert_eq!(page["results"][0], 0);
}

#[test]
fn extract_reads_shadow_dom_as_it_is_rendered() {
    let server = start_site(&[(
        "/",
        concat!(
            "<x-a><template shadowrootmode=open>3 days ago</template>2027-01-05</x-a>",
            "<x-b><template shadowrootmode=open><b><slot name=units>0</slot></b>,<slot name=cents><i>00</i></slot> ",
            "<slot name=currency>EUR</slot></template><u slot=cents>50</u><u slot=units>18</u></x-b>",
            "<x-c><template shadowrootmode=open><x-d><template shadowrootmode=open>[<slot></slot>]</template>",
            "<slot></slot>!</x-d></template>nested</x-c>",
            "<x-e><template shadowrootmode=open>shown<slot hidden></slot></template>not shown</x-e>",
            "<details><summary>Size</summary>40 cm</details>",
        ),
    )]);
    let fields = "a: x-a, b: x-b, c: x-c, e: x-e, inner: x-b b, light: 'x-b > [slot=cents]', details: details";
    let flow = build_visit_flow("")
        + &format!("  - id: texts\n    extract: {{from: steps.page.html, fields: {{{fields}}}}}\n");
    let expected = serde_json::json!({
        "a": "3 days ago", "b": "18,50 EUR", "c": "[nested!]", "e": "shown",
        "inner": "18", "light": "50", "details": "Size 40 cm",
    });
    assert_eq!(record_and_verify(&Sandbox::new(), &server, &flow), expected);
}
