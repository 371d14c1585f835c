//! Tests of actions and page recording in same-site, cross-site and nested frames.

use serde_json::json;

use super::{build_visit_flow, record_and_verify, start_site};
use crate::support::Sandbox;

/// Runs actions in a same-site frame, a cross-site frame and a frame nested in the latter.
fn assert_frames_are_supported(sandbox: &Sandbox) {
    let server = start_site(&[
        (
            "/",
            r#"<title>Top</title><iframe id=near src=/form></iframe><div style="height: 2000px"></div>
            <iframe id=far src=$OTHER/outer style="border: 9px solid; padding: 7px; height: 400px"></iframe>
            <iframe id=inline srcdoc="<p class=note>Inline</p>"></iframe>
            <iframe id=inert sandbox src=/inert></iframe>"#,
        ),
        (
            "/outer",
            "<title>Outer</title><div style='height: 900px'></div><iframe id=inner src=/form></iframe>",
        ),
        (
            "/form",
            "<form action=/thanks><input name=who><select name=n><option>1<option>2</select><button>Send</button></form>",
        ),
        (
            "/thanks",
            "<p class=note></p><script>document.querySelector('p').textContent = 'Thanks ' + location.search</script>",
        ),
        ("/inert", "<details><summary>More</summary><p class=note>No scripts</p></details>"),
    ]);
    let flow = build_visit_flow(
        r##"fill: {target: {css: input, frame: "#near"}, value: near}
        click: {role: button, name: Send, frame: "#near"}
        fill: {target: {css: input, frame: ["#far", "#inner"]}, value: far}
        select: {target: {css: select, frame: ["#far", "#inner"]}, value: "2"}
        click: {text: Send, frame: ["#far", "#inner"]}
        wait: {text: "Thanks ?who=far"}
        click: {text: More, frame: "#inert"}
        wait: {css: .note, frame: "#inert"}
        wait: {css: p, frame: "#gone", state: detached}"##,
    ) + r##"  - id: found
    extract:
      from: steps.page.html
      fields:
        notes: {css: frame-content .note, all: true}
        titles: {css: title, all: true}
        nested: "#far + frame-content #inner + frame-content p"
"##;
    let expected = json!({
        "notes": ["Thanks ?who=near&n=1", "Thanks ?who=far&n=2", "Inline", "No scripts"],
        "titles": ["Top"],
        "nested": "Thanks ?who=far&n=2",
    });
    assert_eq!(record_and_verify(sandbox, &server, &flow), expected);
}

#[test]
fn actions_and_recorded_page_include_frames() {
    assert_frames_are_supported(&Sandbox::new());
}

/// A full browser runs each site in a separate process.
#[test]
fn actions_and_recorded_page_include_frames_in_full_browser() {
    assert_frames_are_supported(
        &Sandbox::new().env("BROWSERFLOW_BROWSER", &super::lifecycle::find_full_browser()),
    );
}
