//! Tests session recovery after the browser crashes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Once;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use super::*;

/// Starts a site whose first request for `/crash` kills the project's browser.
fn start_crashing_site() -> (Helpdesk, Sandbox) {
    let project = create_project();
    let (launcher, pid_file) = (project.path("browser.sh"), project.path("browser.pid"));
    let browser = crate::support::tools::find_browser(false);
    project.write(
        "browser.sh",
        format!("#!/bin/sh\necho $$ >{pid_file:?}\nexec {browser:?} \"$@\"\n"),
    );
    fs::set_permissions(&launcher, Permissions::from_mode(0o755)).unwrap();
    let crash = Once::new();
    let site = Helpdesk::start(99, move |request, has_session| {
        if request.path() == "/crash" {
            crash.call_once(|| {
                let pid = fs::read_to_string(&pid_file).unwrap().trim().parse().unwrap();
                kill_process_group(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
            });
        }
        Reply::html(format!("<title>{} {has_session}</title>", request.path()))
    });
    (site, project.env("BROWSERFLOW_BROWSER", launcher.to_str().unwrap()))
}

#[test]
fn later_items_and_retries_get_new_logged_in_browser() {
    for parallel in [1, 3] {
        let (site, project) = start_crashing_site();
        let steps = format!(
            "{BROWSER_LOGIN}
  - id: each
    for_each:
      over: '[\"a\", \"crash\", \"b\", \"c\", \"d\"]'
      parallel: {parallel}
      steps:
        - {{id: page, retry: {{attempts: 3, backoff: 20ms}}, browser: [goto: '$SITE/${{{{ item }}}}']}}
output: steps.each | map(.title)"
        );
        let titles = site.record(&project, &steps).assert_success().parse_json();
        assert_eq!(titles, json!(["/a true", "/crash true", "/b true", "/c true", "/d true"]));
        assert_eq!(site.count_requests("POST /session"), 2);
        project.verify().assert_success();
    }
}

#[test]
fn step_does_not_continue_on_page_left_by_repeated_login() {
    let (site, project) = start_crashing_site();
    let steps = "
  - {id: crash, on_error: continue, browser: [goto: $SITE/crash]}
  - {id: look, on_error: continue, mode: read, browser: [eval: document.title]}
  - {id: fresh, browser: [goto: $SITE/fresh]}
output: [steps.crash.error.kind, steps.look.error.kind, steps.fresh.title]";
    let output =
        site.record(&project, &format!("{BROWSER_LOGIN}{steps}")).assert_success().parse_json();
    assert_eq!(output, json!(["browser", "browser", "/fresh true"]));
}

#[test]
fn session_from_unmarked_write_is_not_restored() {
    let (site, project) = start_crashing_site();
    let steps = "
  - {id: crash, on_error: continue, browser: [goto: $SITE/crash]}
  - {id: fresh, browser: [goto: $SITE/fresh]}";
    let login = BROWSER_LOGIN.replace("    login: true\n", "");
    site.record(&project, &format!("{login}{steps}"))
        .assert_exit_code(3)
        .assert_output_contains("`login: true`");
    assert_eq!((site.count_requests("POST /session"), site.count_requests("GET /fresh")), (1, 0));
}
