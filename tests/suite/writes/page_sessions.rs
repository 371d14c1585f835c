//! Tests session expiry during browser write steps.

use super::*;

const FORM: &str = "<form method=post action=/tickets><input name=n><button>Send</button></form>";
const SCRIPTED_FORM: &str = "<input name=n id=n><button onclick=\"
    fetch('/tickets', {method: 'POST', body: 'n=' + n.value})\">Send</button>";
const BATCH: &str = "
  - id: each
    for_each:
      over: [1, 2, 3]
      steps:
        - id: add
          mode: write
          timeout: 10s
          browser:
            - goto: $SITE/new
            - fill: {target: '[name=n]', value: '${{ item }}'}
            - click: button";
const ALL_TICKETS: [&str; 3] = ["n=1", "n=2", "n=3"];

fn start_site(form: &'static str, rejection: Reply) -> Helpdesk {
    Helpdesk::start(2, move |request, _| match request.path() {
        "/tickets" => rejection.clone(),
        _ => Reply::html(form),
    })
}

#[test]
fn rejected_form_or_fetch_is_unauthenticated_and_resume_resends_it() {
    for (form, rejection, code) in [
        (FORM, redirect_to("/welcome?back=/tickets"), "login_page"),
        (SCRIPTED_FORM, redirect_to("/welcome?back=/tickets"), "login_page"),
        (SCRIPTED_FORM, Reply::json("{}").status(401), "session_unauthorized"),
    ] {
        let (site, project) = (start_site(form, rejection), create_project());
        site.record(&project, &format!("{BROWSER_LOGIN}{BATCH}")).assert_run_fails(1, code);
        assert_eq!(get_error_kind(&project), "unauthenticated");
        project.resume_last_run(&[]).assert_success();
        assert_eq!(site.list_tickets(), ALL_TICKETS);
        project.assert_no_file_contains(PASSPHRASE);
    }
}

#[test]
fn login_page_without_return_url_leaves_write_in_doubt() {
    for (form, rejection) in
        [(FORM, Reply::html(SIGN_IN_FORM)), (SCRIPTED_FORM, redirect_to("/welcome"))]
    {
        let (site, project) = (start_site(form, rejection), create_project());
        site.record(&project, &format!("{BROWSER_LOGIN}{BATCH}"))
            .assert_run_fails(3, "login_page")
            .assert_output_contains("each[2]/add");
        assert_eq!(get_error_kind(&project), "unauthenticated");
    }
}

#[test]
fn action_timeout_on_login_page_is_unauthenticated_and_not_in_doubt() {
    let site = Helpdesk::start(2, |_, has_session| match has_session {
        true => Reply::html(FORM),
        false => redirect_to("/welcome?back=/new"),
    });
    let project = create_project();
    site.record(&project, &format!("{BROWSER_LOGIN}{BATCH}")).assert_run_fails(1, "login_page");
    assert_eq!(get_error_kind(&project), "unauthenticated");
    project.resume_last_run(&[]).assert_success();
    assert_eq!(site.list_tickets(), ALL_TICKETS);
}

#[test]
fn step_with_applied_and_rejected_writes_is_in_doubt() {
    let site = start_site(SCRIPTED_FORM, Reply::json("{}").status(401));
    let post = "\n      - eval: \"await fetch('/tickets', {method: 'POST'}); 0\"";
    let steps = format!(
        "{BROWSER_LOGIN}\n  - id: add\n    mode: write\n    browser:\n      - goto: $SITE/new{}",
        post.repeat(3)
    );
    site.record(&create_project(), &steps)
        .assert_run_fails(3, "session_unauthorized")
        .assert_output_contains("401");
}

#[test]
fn login_may_span_steps_and_logout_may_end_on_login_page() {
    let site = Helpdesk::start(9, |request, _| match request.path() {
        "/leave" => redirect_to("/welcome"),
        _ => Reply::html(FORM),
    });
    let login = BROWSER_LOGIN.replace(
        "      - click: button",
        "  - {id: name, mode: read, browser: [fill: {target: '[name=email]', value: ada}]}
  - {id: submit, mode: read, browser: [click: button]}",
    );
    let steps =
        format!("{login}{BATCH}\n  - {{id: leave, logout: true, browser: [goto: $SITE/leave]}}");
    site.record(&create_project(), &steps).assert_success();
    let project = create_project();
    site.record(&project, &steps.replace("logout: true, ", ""))
        .assert_run_fails(1, "login_page")
        .assert_output_contains("step `leave`");
    assert_eq!(get_error_kind(&project), "unauthenticated");
}

#[test]
fn wrong_password_fails_login_and_is_not_in_doubt() {
    let site = start_site(FORM, Reply::close_connection());
    let project = Sandbox::new().env("BROWSERFLOW_SECRET_PASSPHRASE", "madeup-outdated-73");
    site.record(&project, &format!("{BROWSER_LOGIN}{BATCH}"))
        .assert_run_fails(1, "login_refused")
        .assert_output_contains("step `login`");
    assert_eq!(get_error_kind(&project), "unauthenticated");
}

#[test]
fn write_that_receives_login_page_fails_regardless_of_later_actions() {
    for (form, rejection, keys, code) in [
        (FORM, Reply::html(SIGN_IN_FORM), "", "login_page"),
        (SCRIPTED_FORM, Reply::html(SIGN_IN_FORM), "", "login_page"),
        (
            FORM,
            redirect_to("/welcome?back=/tickets"),
            "\n          logout: true",
            "session_ended_before_write",
        ),
    ] {
        let (site, project) = (start_site(form, rejection), create_project());
        let batch = BATCH.replace("mode: write", &format!("mode: write{keys}"));
        // Use one item: a logout would otherwise end the login before the session expires.
        let batch = batch.replace("[1, 2, 3]", "[3]");
        let earlier = "\n  - {id: earlier, mode: write, browser: [goto: $SITE/new, click: button, goto: $SITE/new, click: button]}";
        let steps = format!("{BROWSER_LOGIN}{earlier}{batch}\n            - goto: $SITE/home");
        site.record(&project, &steps)
            .assert_run_fails(3, code)
            .assert_output_contains("each[0]/add");
        assert_eq!(get_error_kind(&project), "unauthenticated");
    }
}

#[test]
fn resume_restores_credentials_from_goto_url() {
    let server =
        Server::start(|request| match (request.headers.get("authorization"), request.path()) {
            (_, "/missing") => Reply::text("").status(404),
            (Some(_), _) => Reply::html("Approved"),
            (None, _) => Reply::html("No").status(401).header("www-authenticate", "Basic realm=x"),
        });
    let (site, project) = (Helpdesk { server, state: Arc::default() }, create_project());
    let approve = "\n  - {id: approve, mode: write, browser: [goto: $SITE/approve]}";
    site.record(&project, approve)
        .assert_run_fails(3, "page_request_status")
        .assert_output_contains("401");
    let url = site.server.url.replace("//", "//ada:${{ secrets.passphrase }}@");
    let steps = format!(
        "\n  - {{id: open, browser: [goto: '{url}/']}}\n  - {{id: stop, http.get: $SITE/missing}}{approve}"
    );
    site.record(&project, &steps).assert_run_fails(1, "http_status");
    project.edit("flows/flow.yaml", "{id: stop,", "{id: stop, on_error: continue,");
    assert_eq!(
        project.resume_last_run(&["--flow", "flows/flow.yaml"]).assert_success().parse_json()["status"],
        200
    );
}
