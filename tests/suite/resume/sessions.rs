//! Tests how resume restores sessions: logins, cookies, CSRF tokens and open pages.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{Reply, Sandbox, Server};

/// Starts a site where each login issues a new token and cookie, and the first `/order` gets 409.
fn start_site() -> Server {
    let (login_count, order_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
    Server::start(move |request| match request.path() {
        "/login" => {
            let login = login_count.fetch_add(1, Ordering::Relaxed) + 1;
            Reply::json(json!({"access_token": format!("token-of-login-{login}")}))
                .header("set-cookie", &format!("sid=cookie-of-the-login-{login}"))
        }
        "/order" if order_count.fetch_add(1, Ordering::Relaxed) == 0 => Reply::text("").status(409),
        _ => Reply::html("<button onclick=\"this.textContent = 'pressed'\">press</button>"),
    })
}

fn build_order_flow(site: &Server, login_keys: &str) -> String {
    format!(
        "name: order
steps:
  - {{id: login, http.post: '{0}/login', secrets: {{token: .body.access_token}}, {login_keys}}}
  - {{id: note, http.post: '{0}/note'}}
  - {{id: order, http.post: {{url: '{0}/order', auth: {{bearer: '${{{{ secrets.token }}}}'}}}}}}",
        site.url
    )
}

fn assert_ordered_with_second_login(site: &Server) {
    let order = site.requests().pop().unwrap();
    assert_eq!(order.headers.get("authorization"), Some("Bearer token-of-login-2"));
    assert_eq!(order.headers.get("cookie"), Some("sid=cookie-of-the-login-2"));
}

#[test]
fn resume_repeats_only_login_and_failed_step() {
    for keys in ["mode: read", "login: true"] {
        let (site, project) = (start_site(), Sandbox::new());
        project.record(&build_order_flow(&site, keys), &[]).assert_run_fails(1, "http_status");
        project.resume_last_run(&[]).assert_success();
        assert_eq!(site.request_lines()[3..], ["POST /login", "POST /order"]);
        assert_ordered_with_second_login(&site);
        project.assert_no_file_contains("-login-");
        project.verify().assert_success();
    }
}

#[test]
fn resume_exits_3_if_session_came_from_unmarked_write() {
    let (site, project) = (start_site(), Sandbox::new());
    project
        .record(&build_order_flow(&site, "timeout: 30s"), &[])
        .assert_run_fails(1, "http_status");
    project.resume_last_run(&[]).assert_exit_code(3).assert_output_contains("`login: true`");
    assert_eq!(site.request_lines().len(), 3);
    project.write("flows/flow.yaml", build_order_flow(&site, "login: true"));
    project.resume_last_run(&["--flow", "flows/flow.yaml"]).assert_success();
    assert_ordered_with_second_login(&site);
}

#[test]
fn without_session_flag_resumes_without_cookie_from_write() {
    let (site, project) = (start_site(), Sandbox::new());
    let flow = format!(
        "name: o\nsteps:\n  - {{id: a, http.post: '{0}/login'}}\n  - {{id: b, http.post: '{0}/order'}}",
        site.url
    );
    project.record(&flow, &[]).assert_run_fails(1, "http_status");
    project.resume_last_run(&[]).assert_exit_code(3).assert_output_contains("--without-session");
    project.resume_last_run(&["--without-session"]).assert_success();
    assert_eq!(site.request_lines(), ["POST /login", "POST /order", "POST /order"]);
}

#[test]
fn resume_exits_3_if_write_changed_login_cookie() {
    let order_count = AtomicUsize::new(0);
    let site = Server::start(move |request| match request.path() {
        "/order" if order_count.fetch_add(1, Ordering::Relaxed) == 0 => Reply::text("").status(409),
        path => {
            Reply::json(r#"{"access_token":"a"}"#).header("set-cookie", &format!("basket={path}"))
        }
    });
    let project = Sandbox::new();
    project.record(&build_order_flow(&site, "login: true"), &[]).assert_run_fails(1, "http_status");
    project.resume_last_run(&[]).assert_exit_code(3).assert_output_contains("`note`");
    project.resume_last_run(&["--without-session"]).assert_success();
    assert_eq!(site.request_lines()[3..], ["POST /login", "POST /order"]);
}

/// Starts a site where each request without a cookie creates a session, with one CSRF token per
/// form.
fn start_site_with_forms() -> Server {
    let (session_count, order_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
    Server::start(move |request| {
        let create_cookie = || format!("sid={}", session_count.fetch_add(1, Ordering::Relaxed));
        let cookie = request.headers.get("cookie").map_or_else(create_cookie, str::to_owned);
        let token = format!("a+b/{}{}==", request.path(), &cookie["sid=".len()..]);
        let body = percent_encoding::percent_decode(&request.body).decode_utf8_lossy();
        let status = match (&*request.method, request.path()) {
            ("GET", _) => 200,
            _ if !body.contains(&token) => 403,
            (_, "/order") if order_count.fetch_add(1, Ordering::Relaxed) == 0 => 409,
            _ => 200,
        };
        let form = format!("<input type=hidden name=authenticity_token value='{token}'>");
        Reply::html(form).status(status).header("set-cookie", &cookie)
    })
}

#[test]
fn new_session_gets_new_csrf_tokens() {
    let (site, project) = (start_site_with_forms(), Sandbox::new());
    let build_submit_steps = |name: &str, keys: &str, body: &str| {
        format!(
            "- {{id: {name}_page, http.get: '{0}/{name}'}}
- {{id: {name}_form, extract: {{from: steps.{name}_page.body, fields: {{token: {{css: input, attr: value}}}}}}}}
- {{id: {name}, {keys}http.post: {{url: '{0}/{name}', {body}: {{_csrf: '${{{{ steps.{name}_form.token }}}}'}}}}}}
",
            site.url
        )
    };
    let other = format!("- {{id: other, http.get: '{}/other'}}\n", site.url);
    let steps = build_submit_steps("login", "login: true, ", "form")
        + &other
        + &build_submit_steps("order", "", "json");
    project.record_steps(&steps).assert_run_fails(1, "http_status").assert_output_contains("409");
    project.resume_last_run(&[]).assert_success();
    assert_eq!(
        site.request_lines()[5..],
        ["GET /login", "POST /login", "GET /order", "POST /order"]
    );
    project.verify().assert_success();
}

#[test]
fn csrf_token_from_write_response_is_renewed_and_other_data_is_not() {
    let (session_count, order_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let site = Server::start(move |request| {
        if request.path() == "/order" && order_count.fetch_add(1, Ordering::Relaxed) == 0 {
            return Reply::text("").status(409);
        }
        let number = session_count.fetch_add(1, Ordering::Relaxed);
        Reply::json(
            json!({"csrfToken": format!("token-{number}"), "form_key": format!("survey-{number}")}),
        )
    });
    let project = Sandbox::new();
    let form = "{csrf: '${{ steps.note.body.csrfToken }}', quoted: '${{ steps.page.body.csrfToken }}', \
        form_key: '${{ steps.page.body.form_key }}'}";
    let steps = format!(
        "- {{id: page, http.get: '{0}/page'}}\n- {{id: note, http.post: '{0}/note'}}
- {{id: order, http.post: {{url: '{0}/order', form: {form}}}}}",
        site.url
    );
    project.record_steps(&steps).assert_run_fails(1, "http_status");
    project.resume_last_run(&[]).assert_success();
    assert_eq!(site.request_lines()[3..], ["GET /page", "POST /order"]);
    assert_eq!(site.requests()[4].body_text(), "csrf=token-2&quoted=token-0&form_key=survey-0");
}

#[test]
fn repeated_login_rejected_with_status_200_stops_resume() {
    let welcome = || Reply::html("Welcome").header("set-cookie", "sid=1");
    let redirect = || welcome().status(303).header("location", "/home");
    let form = Reply::html("<input name=a\ntype=\"Password\">").header("set-cookie", "sid=2");
    for (first, second, expected_message) in [
        (welcome(), form, "now asks for a password"),
        (welcome(), redirect(), "now redirects"),
        (redirect(), welcome(), "no longer redirects"),
        (
            redirect(),
            Reply::text("").status(303).header("location", "/denied/7"),
            "to /denied/*, not /home",
        ),
        (
            welcome(),
            Reply::json(r#"{"ok":false}"#).header("set-cookie", "sid=2"),
            "reports an error",
        ),
        (welcome(), Reply::html("Wrong"), "no longer sets a cookie"),
    ] {
        let (site, project) = (Server::with_replies("/login", vec![first, second]), Sandbox::new());
        let steps = format!(
            "- {{id: a, login: true, http.post: '{0}/login'}}\n- {{id: b, http.post: '{0}/missing'}}",
            site.url
        );
        project.record_steps(&steps).assert_run_fails(1, "http_status");
        project
            .resume_last_run(&["--without-session"])
            .assert_exit_code(3)
            .assert_output_contains(expected_message);
        assert_eq!(site.request_lines().iter().filter(|line| *line == "POST /missing").count(), 1);
    }
}

#[test]
fn csrf_token_is_renewed_from_remaining_page_and_never_sent_stale() {
    const OLD_TOKEN: &str = "token-of-the-first-session";
    let page = |token: &str| Reply::html(format!("<meta name=csrf-token content={token}>"));
    let not_found = || Reply::html("Gone").status(404);
    for (second_page, code, expected_body) in [(page("new"), 0, "t=new"), (not_found(), 3, "")] {
        let replies = vec![page(OLD_TOKEN), page(OLD_TOKEN), not_found(), not_found(), second_page];
        let (site, project) = (Server::with_replies("/item", replies), Sandbox::new());
        let steps = format!(
            "- {{id: a, http.get: '{0}/item?1'}}\n- {{id: b, http.get: '{0}/item?2'}}
- {{id: c, http.post: {{url: '{0}/item', form: {{t: {OLD_TOKEN}}}}}}}",
            site.url
        );
        project.record_steps(&steps).assert_run_fails(1, "http_status");
        project.resume_last_run(&[]).assert_exit_code(code);
        assert_eq!(site.requests().pop().unwrap().body_text(), expected_body);
    }
}

#[test]
fn failed_get_login_is_not_skipped_by_without_session() {
    let replies = vec![Reply::text("in"), Reply::text("").status(404)];
    let (site, project) = (Server::with_replies("/login", replies), Sandbox::new());
    let steps =
        "- {id: a, login: true, http.get: 'URL/login'}\n- {id: b, http.post: 'URL/missing'}";
    project.record_steps(&steps.replace("URL", &site.url)).assert_run_fails(1, "http_status");
    project
        .resume_last_run(&["--without-session"])
        .assert_exit_code(3)
        .assert_output_contains("returned status 404");
}

#[test]
fn without_session_flag_skips_page_that_returns_404() {
    let not_found = Reply::html("Gone").status(404);
    let replies = vec![
        Reply::html("An item").header("set-cookie", "seen=1"),
        not_found.clone(),
        not_found.clone(),
        not_found,
    ];
    let (site, project) = (Server::with_replies("/item", replies), Sandbox::new());
    let steps = format!(
        "- {{id: a, http.get: '{0}/item'}}\n- {{id: b, http.delete: '{0}/item'}}",
        site.url
    );
    project.record_steps(&steps).assert_run_fails(1, "http_status");
    project
        .resume_last_run(&[])
        .assert_exit_code(3)
        .assert_output_contains("returned status 404")
        .assert_output_contains("--without-session");
    project.resume_last_run(&["--without-session"]).assert_success();
}

#[test]
fn rerun_repeats_login() {
    let (site, project) = (start_site(), Sandbox::new());
    project.record(&build_order_flow(&site, "mode: read"), &[]).assert_run_fails(1, "http_status");
    project.run(&["replay", "fix", "--rerun", "--yes"]).assert_success();
    assert_eq!(site.request_lines()[3..], ["POST /login", "POST /note", "POST /order"]);
    assert_ordered_with_second_login(&site);
}

#[test]
fn resume_restores_open_page_and_cookies() {
    let (site, project) = (start_site(), Sandbox::new());
    let flow = format!(
        "name: page
steps:
  - {{id: login, browser: [goto: '{0}/login']}}
  - {{id: elsewhere, browser: [goto: '{0}/elsewhere']}}
  - {{id: open, browser: [goto: '{0}/page']}}
  - {{id: press, mode: read, browser: [click: button]}}
  - {{id: order, http.post: '{0}/order'}}
  - {{id: look, mode: read, browser: [eval: document.body.innerText]}}
output: steps.look.results[0]",
        site.url
    );
    project.record(&flow, &[]).assert_run_fails(1, "http_status");
    let initial_request_count = site.request_lines().len();
    assert_eq!(project.resume_last_run(&[]).assert_success().parse_json(), "pressed");
    let resumed_requests: Vec<_> = site
        .requests()
        .split_off(initial_request_count)
        .into_iter()
        .filter(|request| request.path() != "/favicon.ico")
        .collect();
    assert_eq!(
        resumed_requests.iter().map(|request| request.path()).collect::<Vec<_>>(),
        ["/order", "/login", "/page"]
    );
    assert_eq!(resumed_requests[2].headers.get("cookie"), Some("sid=cookie-of-the-login-2"));
}
