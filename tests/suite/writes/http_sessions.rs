//! Tests session expiry and login page detection in HTTP steps.

use serde_json::json;

use super::*;

const BATCH: &str = "
  - id: each
    for_each:
      over: [1, 2, 3, 4]
      steps:
        - {id: add, http.post: {url: $SITE/tickets, form: {n: '${{ item }}'}}}";
const ALL_TICKETS: [&str; 4] = ["n=1", "n=2", "n=3", "n=4"];

#[test]
fn rejected_write_is_unauthenticated_and_resume_resends_it() {
    for (rejection, code) in [
        (redirect_to("/welcome?return_to=%2Ftickets"), "login_page"),
        (redirect_to("/welcome/?lang=de&ReturnUrl=/tickets/"), "login_page"),
        (Reply::json("{}").status(401), "session_unauthorized"),
        (Reply::html(SIGN_IN_FORM).status(403), "login_page"),
    ] {
        let site = Helpdesk::start(3, move |request, _| match request.path() {
            "/tickets" => rejection.clone(),
            _ => Reply::html("<div id=app></div>"),
        });
        let project = create_project();
        site.record(&project, &format!("{HTTP_LOGIN}{BATCH}")).assert_run_fails(1, code);
        assert_eq!(get_error_kind(&project), "unauthenticated");
        project.resume_last_run(&[]).assert_success();
        assert_eq!(site.list_tickets(), ALL_TICKETS);
        project.verify().assert_success();
    }
}

#[test]
fn login_page_without_return_url_leaves_write_in_doubt() {
    let without_action = SIGN_IN_FORM.replace("action=/session", "");
    for rejection in [
        redirect_to("/welcome"),
        redirect_to("/welcome?next=/home"),
        Reply::html(SIGN_IN_FORM),
        Reply::html(format!("<p>Your session has expired</p>{without_action}")),
    ] {
        for login in [HTTP_LOGIN.to_owned(), HTTP_LOGIN.replace("login: true", "mode: read")] {
            let rejection = rejection.clone();
            let (site, project) =
                (Helpdesk::start(1, move |_, _| rejection.clone()), create_project());
            let batch = BATCH.replace("{id: add,", "{id: add, on_error: continue,");
            site.record(&project, &format!("{login}{batch}"))
                .assert_run_fails(3, "login_page")
                .assert_output_contains("each[1]/add");
            assert_eq!(get_error_kind(&project), "unauthenticated");
            assert_eq!(site.count_requests("POST /tickets"), 2);
        }
    }
}

#[test]
fn return_url_after_applied_write_does_not_cause_resend() {
    let site = Helpdesk::start(1, |_, has_session| match has_session {
        true => Reply::html("<h1>New ticket</h1>"),
        false => redirect_to("/welcome?next=/tickets"),
    });
    let project = create_project();
    let batch = BATCH.replace("$SITE/tickets", "'$SITE/tickets?then=/tickets'");
    site.record(&project, &format!("{HTTP_LOGIN}{batch}")).assert_run_fails(3, "login_page");
    project.resume_last_run(&[]).assert_exit_code(3);
    project.resume_last_run(&["--assume-done", "each[0]/add"]).assert_success();
    assert_eq!(site.list_tickets(), ALL_TICKETS);
}

#[test]
fn read_download_and_listed_redirect_reject_login_page() {
    for call in [
        "http.get: $SITE/tickets",
        "http.get: {url: $SITE/tickets, save: out/tickets.csv}",
        "http.post: {url: $SITE/tickets, status: [303]}",
    ] {
        let site = Helpdesk::start(0, |_, _| redirect_to("/welcome?next=/tickets"));
        let project = create_project();
        site.record(&project, &format!("{HTTP_LOGIN}\n  - {{id: call, {call}}}"))
            .assert_run_fails(1, "login_page");
        assert_eq!(get_error_kind(&project), "unauthenticated");
        assert!(!project.path("out/tickets.csv").exists());
    }
}

#[test]
fn other_pages_with_password_field_are_not_login_pages() {
    let add_agent = SIGN_IN_FORM.replace("action=/session", "").replace("Continue", "Add agent");
    let change_password = "<form action=/profile><input type=password name=passphrase>
        <input type=password name=new><button>Continue</button></form>";
    let other_application = SIGN_IN_FORM.replace("/session", "/billing/login");
    let site = Helpdesk::start(9, move |request, _| match request.path() {
        "/agents/new" => Reply::html(&add_agent),
        "/profile" => Reply::html(change_password),
        _ => Reply::html(&other_application),
    });
    let steps = "
  - {id: a, http.get: $SITE/agents/new}
  - {id: b, http.post: {url: $SITE/agents/new, form: {email: bo, passphrase: '${{ secrets.passphrase }}'}}}
  - {id: c, http.post: $SITE/agents/new}
  - {id: d, http.post: $SITE/profile}
  - {id: e, http.get: $SITE/billing/login}
  - {id: f, http.get: $SITE/welcome}";
    site.record(&create_project(), &format!("{HTTP_LOGIN}{steps}")).assert_success();
}

#[test]
fn login_form_on_every_page_does_not_indicate_expired_session() {
    let site = Server::start(|request| match request.path() {
        "/session" => redirect_to("/home"),
        _ => Reply::html(format!("<h1>Shop</h1><dialog>{SIGN_IN_FORM}</dialog>")),
    });
    let site = Helpdesk { server: site, state: Arc::default() };
    site.record(&create_project(), &format!("{HTTP_LOGIN}{BATCH}")).assert_success();
}

#[test]
fn status_401_is_status_error_before_login_and_may_be_listed_after_it() {
    let site = Helpdesk::start(0, |_, _| Reply::json("{}").status(401));
    let steps = format!(
        "\n  - {{id: a, on_error: continue, http.get: $SITE/me}}{HTTP_LOGIN}
  - {{id: b, http.get: {{url: $SITE/me, status: [401]}}}}
output: [steps.a.error.kind, steps.b.status]"
    );
    assert_eq!(
        site.record(&create_project(), &steps).assert_success().parse_json(),
        json!(["status", 401])
    );
}

#[test]
fn logout_may_end_on_login_page_and_verify_detects_its_removal() {
    let (site, project) = (Helpdesk::start(9, |_, _| redirect_to("/welcome")), create_project());
    let steps = "
  - {id: leave, logout: true, http.delete: $SITE/me}
  - {id: check, http.get: $SITE/tickets}";
    site.record(&project, &format!("{HTTP_LOGIN}{steps}")).assert_success();
    project.verify().assert_success();
    project.edit("flows/flow.yaml", "logout: true, ", "");
    project.verify().assert_exit_code(1).assert_output_contains("leave");
    project.edit("flows/flow.yaml", "login: true", "login: true\n    logout: true");
    project
        .run(&["compile", "flows/flow.yaml"])
        .assert_exit_code(2)
        .assert_output_contains("cannot both be true");
}

#[test]
fn wrong_password_fails_login_and_sends_no_write() {
    let site = Helpdesk::start(9, |_, _| Reply::html(SIGN_IN_FORM));
    let project = Sandbox::new().env("BROWSERFLOW_SECRET_PASSPHRASE", "madeup-outdated-73");
    site.record(&project, &format!("{HTTP_LOGIN}{BATCH}"))
        .assert_run_fails(1, "login_refused")
        .assert_output_contains("step `login`");
    assert_eq!(get_error_kind(&project), "unauthenticated");
    assert_eq!(site.count_requests("POST /tickets"), 0);
    project.env("BROWSERFLOW_SECRET_PASSPHRASE", PASSPHRASE).resume_last_run(&[]).assert_success();
    assert_eq!(site.list_tickets(), ALL_TICKETS);
}

#[test]
fn dry_run_logs_in_and_stops_before_first_other_write() {
    let (site, project) = (Helpdesk::start(9, |_, _| Reply::close_connection()), create_project());
    let flow = format!("name: desk\nsecrets: {{passphrase: {{}}}}\nsteps:{HTTP_LOGIN}{BATCH}");
    project.write("flows/flow.yaml", flow.replace("$SITE", &site.server.url));
    project
        .run(&["run", "flows/flow.yaml", "--dry-run"])
        .assert_success()
        .assert_output_contains("each[0]/add");
    assert_eq!(site.server.request_lines(), ["GET /welcome", "POST /session", "GET /home"]);
}

#[test]
fn return_url_counts_only_on_redirect_to_login_page() {
    let site = Helpdesk::start(1, |_, _| redirect_to("/welcome?next=/receipt"));
    let post = "\n  - {id: add, http.post: '$SITE/tickets?then=/receipt?back=/tickets'}";
    site.record(&create_project(), &format!("{HTTP_LOGIN}{post}"))
        .assert_run_fails(3, "login_page");
    assert_eq!(site.list_tickets().len(), 1);
}

#[test]
fn login_page_is_detected_by_form_when_all_pages_share_one_path() {
    let server = Server::start(|request| match &*request.target {
        "/app.php?do=login" => Reply::html("Hello").header("set-cookie", "s=1"),
        _ => Reply::html(SIGN_IN_FORM.replace("/session", "app.php?do=login")),
    });
    let site = Helpdesk { server, state: Arc::default() };
    let login = "
  - id: login
    login: true
    http.post: {url: '$SITE/app.php?do=login', form: {passphrase: '${{ secrets.passphrase }}'}}";
    for (call, exit_code) in [
        ("http.post: {url: '$SITE/app.php?do=add', form: {key: '${{ secrets.passphrase }}'}}", 3),
        ("http.get: '$SITE/app.php?do=list'", 1),
    ] {
        let project = create_project();
        site.record(&project, &format!("{login}\n  - {{id: call, {call}}}"))
            .assert_run_fails(exit_code, "login_page");
        assert_eq!(get_error_kind(&project), "unauthenticated");
    }
}

#[test]
fn url_that_accepts_api_key_is_not_login_page() {
    let server = Server::start(|request| match request.path() {
        "/notes/4" => redirect_to("/notes"),
        _ => Reply::html("<h1>Notes</h1>").header("set-cookie", "node=7"),
    });
    let steps = "
  - {id: a, http.post: {url: $SITE/notes, form: {api_key: '${{ secrets.passphrase }}'}}}
  - {id: b, http.post: $SITE/notes/4}";
    Helpdesk { server, state: Arc::default() }.record(&create_project(), steps).assert_success();
}
