//! Tests that a write that the server did not apply never succeeds, and that a write that it may
//! have applied is never repeated.

mod browser_crash;
mod http_sessions;
mod outcomes;
mod page_requests;
mod page_sessions;

use std::sync::{Arc, Mutex};

use crate::support::{CommandOutput, ReceivedRequest, Reply, Sandbox, Server};

const PASSPHRASE: &str = "madeup-Tq52-mn08";
const SIGN_IN_FORM: &str = "<form method=post action=/session><input name=email>
    <input type=password name=passphrase><button>Continue</button></form>";
const HTTP_LOGIN: &str = "
  - {id: form, http.get: $SITE/welcome}
  - id: login
    login: true
    http.post: {url: $SITE/session, form: {email: ada, passphrase: '${{ secrets.passphrase }}'}}";
const BROWSER_LOGIN: &str = "
  - id: login
    login: true
    mode: write
    browser:
      - goto: $SITE/welcome
      - fill: {target: '[name=passphrase]', value: '${{ secrets.passphrase }}'}
      - click: button";

/// A stub site that serves its login form at `/welcome` and stores bodies posted to `/tickets`.
struct Helpdesk {
    server: Server,
    state: Arc<Mutex<HelpdeskState>>,
}

#[derive(Default)]
struct HelpdeskState {
    login_count: usize,
    tickets: Vec<String>,
}

impl Helpdesk {
    /// The first session expires after `ticket_limit` tickets. `respond` handles every request
    /// except logins and accepted tickets; its second argument is true if the session is valid.
    fn start(
        ticket_limit: usize,
        respond: impl Fn(&ReceivedRequest, bool) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let state = Arc::<Mutex<HelpdeskState>>::default();
        let shared = state.clone();
        let server = Server::start(move |request| {
            let mut state = shared.lock().unwrap();
            let cookie = format!("desk=session-number-{}", state.login_count);
            let has_session = request.headers.get("cookie") == Some(&cookie)
                && (state.login_count > 1 || state.tickets.len() < ticket_limit);
            match (&*request.method, request.path()) {
                (_, "/session") if request.body_text().contains(PASSPHRASE) => {
                    state.login_count += 1;
                    let cookie = format!("desk=session-number-{}", state.login_count);
                    redirect_to("/home").header("set-cookie", &cookie)
                }
                (_, "/session" | "/welcome") => Reply::html(SIGN_IN_FORM),
                (_, "/home") => Reply::html("<h1>Home</h1>"),
                ("POST", "/tickets") if has_session => {
                    state.tickets.push(request.body_text());
                    redirect_to(
                        request.target.split_once("?then=").map_or("/home", |(_, path)| path),
                    )
                }
                _ => {
                    drop(state);
                    respond(request, has_session)
                }
            }
        });
        Self { server, state }
    }

    fn list_tickets(&self) -> Vec<String> {
        self.state.lock().unwrap().tickets.clone()
    }

    fn count_requests(&self, line: &str) -> usize {
        self.server.request_lines().iter().filter(|actual| actual.starts_with(line)).count()
    }

    fn record(&self, project: &Sandbox, steps: &str) -> CommandOutput {
        let steps = steps.replace("$SITE", &self.server.url);
        project.record(&format!("name: desk\nsecrets: {{passphrase: {{}}}}\nsteps:{steps}"), &[])
    }
}

fn create_project() -> Sandbox {
    Sandbox::new().env("BROWSERFLOW_SECRET_PASSPHRASE", PASSPHRASE)
}

fn redirect_to(location: &str) -> Reply {
    Reply::html("").status(303).header("location", location)
}

/// Asserts that the journal verifies and returns the `kind` of the error that ended the run.
#[track_caller]
fn get_error_kind(project: &Sandbox) -> String {
    project.verify().assert_success();
    let journal: serde_json::Value =
        serde_json::from_str(&project.read("fix/flow.journal.json")).unwrap();
    let end = journal["events"].as_array().unwrap().last().unwrap();
    end["error"]["kind"].as_str().unwrap().to_owned()
}
