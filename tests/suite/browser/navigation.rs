//! Tests of navigation: `goto`, error pages, popups and the tabs of parallel items.

use std::time::Duration;

use serde_json::json;

use super::{
    build_step, list_requests, record_and_verify, record_flow, start_site,
    start_site_with_fallback, visit_site,
};
use crate::support::{Reply, Sandbox, Server};

const RESPONSE_DELAY: Duration = Duration::from_millis(200);
const STALL_DELAY: Duration = Duration::from_secs(3600);

#[test]
fn goto_completes_for_any_response() {
    let pages = [
        ("/", "<title>Home</title><img src=/stalled>"),
        ("/deferred", "<script defer src=/slow.js></script>"),
        ("/forwards", "<script>location.replace('/')</script>"),
    ];
    let server = start_site_with_fallback(&pages, |request| match request.path() {
        "/stalled" => Reply::text("").with_delay(STALL_DELAY),
        "/slow.js" => {
            Reply::new("text/javascript", "document.title = 'Ran'").with_delay(RESPONSE_DELAY)
        }
        "/nothing" => Reply::text("").status(204),
        "/moved" => Reply::text("").status(302).header("location", "/missing"),
        "/broken" => Reply::html("").status(500),
        _ => Reply::html("<title>Missing</title>").status(404),
    });
    let flow = r##"steps:
  - id: each
    for_each:
      over: '["", "#part", "nothing", "deferred", "moved", "forwards", "broken"]'
      steps:
        - id: site
          transform: '"$SITE/" + item'
        - id: page
          status: 500
          browser:
            - goto: ${{ steps.site }}
      output: '[(steps.page.url | ltrimstr("$SITE")), steps.page.status, steps.page.title]'
"##;
    let mut pages = record_and_verify(&Sandbox::new(), &server, flow);
    // The title of the error page depends on the browser.
    pages[6][2].take();
    let expected = json!([
        ["/", 200, "Home"],
        ["/#part", 200, "Home"],
        ["/#part", 204, "Home"],
        ["/deferred", 200, "Ran"],
        ["/missing", 404, "Missing"],
        ["/", 200, "Home"],
        ["/broken", 500, null],
    ]);
    assert_eq!(pages, expected);
}

#[test]
fn error_page_is_retryable_in_read_step_and_leaves_write_in_doubt() {
    let build_unavailable_reply = || Reply::html("<h1>Try later</h1>").status(503);
    let server = Server::with_replies("/", vec![build_unavailable_reply(); 3]);
    let build_flow = |keys| format!("steps:\n{}", build_step("page", keys, "goto: $SITE/"));
    record_flow(&Sandbox::new(), &server, &build_flow("mode: write"))
        .assert_run_fails(3, "page_status")
        .assert_output_contains("has status 503");
    record_flow(&Sandbox::new(), &server, &build_flow("mode: read"))
        .assert_run_fails(1, "page_status")
        .assert_output_contains("has status 503");
    let page = record_and_verify(&Sandbox::new(), &server, &build_flow("retry: {attempts: 2}"));
    assert_eq!((page["status"].as_u64(), list_requests(&server).len()), (Some(200), 4));
}

#[test]
fn action_after_navigation_runs_in_new_document() {
    let home = r#"<title>Home</title><a id=link href=/slow?link>a</a>
        <form method=post action=/slow?form><button id=submit>b</button></form>
        <button id=timer onclick="setTimeout(() => location = '/slow?timer')">c</button>
        <a id=away href=$OTHER/slow?away>d</a>
        <select id=jump onchange="location = '/slow?select'"><option>a<option>b</select>"#;
    let server = start_site_with_fallback(&[("/", home)], |request| {
        let back = "<button id=back onclick=history.back()>Back</button>";
        Reply::html(format!("<title>{}</title>{back}", request.target)).with_delay(RESPONSE_DELAY)
    });
    let page = visit_site(
        &server,
        r##"click: "#link"
        eval: document.title
        click: "#back"
        eval: document.title
        click: "#submit"
        eval: document.title
        goto: $SITE/
        click: "#timer"
        eval: document.title
        goto: $SITE/
        select: {target: "#jump", value: b}
        eval: document.title
        goto: $SITE/
        eval: void (location = '/slow?eval')
        eval: document.title
        goto: $SITE/
        click: "#away""##,
    );
    let titles = json!([
        "/slow?link",
        "Home",
        "/slow?form",
        "/slow?timer",
        "/slow?select",
        null,
        "/slow?eval"
    ]);
    assert_eq!(page["results"], titles);
    assert_eq!((&page["title"], &page["status"]), (&json!("/slow?away"), &json!(200)));
    assert_eq!(list_requests(&server).iter().filter(|line| line.starts_with("POST")).count(), 1);
}

#[test]
fn click_that_loads_no_document_keeps_current_page() {
    let home = r#"<title>Home</title><img src=/stalled>
        <a href=/nothing>a</a> <a href=/file>b</a> <a href=#part>c</a> <a href="javascript:void 0">d</a>
        <a href=/file target=_blank>e</a> <a href=/refused>f</a> <a href=/routed>g</a>
        <script>navigation.onnavigate = e => {
            if (e.destination.url.endsWith('/refused')) e.preventDefault();
            if (e.destination.url.endsWith('/routed')) e.intercept();
        }</script>"#;
    let server = start_site_with_fallback(&[("/", home)], |request| match request.path() {
        "/stalled" => Reply::text("").with_delay(STALL_DELAY),
        "/file" => Reply::text("x").header("content-disposition", "attachment"),
        _ => Reply::text("").status(204),
    });
    let clicks: String = (0..7).map(|index| format!("click: {{css: a, nth: {index}}}\n")).collect();
    let page = visit_site(&server, &clicks);
    assert_eq!(page["url"], format!("{}/routed", server.url));
    assert_eq!((&page["title"], &page["status"]), (&json!("Home"), &json!(200)));
}

#[test]
fn actions_switch_to_popup_and_back_when_it_closes() {
    let home = r#"<title>Home</title><button id=login onclick="window.open('$OTHER/login')">Log in</button>
        <a id=terms href=/terms target=_blank>Terms</a><p id=who></p>
        <script>onmessage = e => who.textContent = 'Hello ' + e.data</script>"#;
    let login = r#"<title>Login</title><input id=user>
        <button onclick="opener.postMessage(user.value, '*'); window.close()">OK</button>"#;
    let server = start_site_with_fallback(&[("/", home), ("/login", login)], |_| {
        Reply::html("<title>Terms</title>").status(203).with_delay(RESPONSE_DELAY)
    });
    let page = visit_site(
        &server,
        r##"click: "#login"
        fill: {target: "#user", value: Ada}
        click: {text: OK}
        wait: {text: Hello Ada}
        eval: document.title
        click: "#terms"
        eval: document.title
        goto: $SITE/
        eval: document.title
        click: "#terms""##,
    );
    assert_eq!(page["results"], json!(["Home", "Terms", "Home"]));
    assert_eq!(page["url"], format!("{}/terms", server.url));
    assert_eq!(page["status"], 203);
}

#[test]
fn parallel_items_use_separate_tabs_and_share_cookies() {
    let server = start_site(&[
        ("/", "<title>Home</title><script>document.cookie = 'seen=yes'</script>"),
        (
            "/item",
            "<input id=q><button onclick='document.title = q.value + ` ` + document.cookie'>Go</button>",
        ),
    ]);
    let flow = format!(
        r##"steps:
{}  - id: each
    for_each:
      over: '["a", "b", "c", "d", "e", "f"]'
      parallel: 3
      steps:
        - id: open
          browser:
            - goto: $SITE/item
        - id: search
          mode: read
          browser:
            - fill: {{target: "#q", value: "${{{{ item }}}}"}}
            - click: button
      output: steps.search.title
{}output: steps.each + [steps.after.title]
"##,
        build_step("before", "mode: read", "goto: $SITE/"),
        build_step("after", "mode: read", "wait: {url: /}"),
    );
    let mut titles =
        Vec::from(["a", "b", "c", "d", "e", "f"].map(|item| format!("{item} seen=yes")));
    titles.push("Home".into());
    assert_eq!(record_and_verify(&Sandbox::new(), &server, &flow), json!(titles));
}
