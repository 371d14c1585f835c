//! Tests flows that enter records into real applications whose session expires during the run. The
//! results are checked against each application's database.

mod django;
mod gitea;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::tools::find_tool;
use crate::support::{CommandOutput, Reply, Sandbox, Server};

const PASSWORD: &str = "madeup-Lx64-pd20";
const RECORD_COUNT: usize = 30;
/// Autocomplete options. Some are substrings of others that sort before them.
const CHOICES: [&str; 4] = ["North", "Far North", "Nordic & Söhne", "North East"];

/// Paths that the flows request from the test's hook server, which then expires the session.
const EXPIRY_HOOKS: [&str; 2] = ["/before-form/7", "/before-submit/14"];
/// A database trigger expires the session in the transaction that inserts this record.
const EXPIRY_TITLE: &str = "Record 21 – \"draft\"";

#[derive(Clone)]
struct Database(PathBuf);

impl Database {
    fn query(&self, sql: &str) -> Vec<Vec<Value>> {
        const SCRIPT: &str = "import json, sqlite3, sys
with sqlite3.connect(sys.argv[1], timeout=60) as db: print(json.dumps(db.execute(sys.argv[2]).fetchall()))";
        let mut python = Command::new(find_tool("venv/bin/python"));
        let rows = CommandOutput::capture(python.args(["-c", SCRIPT]).arg(&self.0).arg(sql))
            .assert_success()
            .parse_json();
        serde_json::from_value(rows).unwrap()
    }
}

trait Application {
    fn url(&self) -> &str;
    fn database(&self) -> Database;
    fn session_table(&self) -> &'static str;
    /// Returns the names of the record table and its title column.
    fn record_table(&self) -> (&'static str, &'static str);
    /// Returns the stored records in creation order.
    fn list_records(&self) -> Vec<Record>;
}

#[derive(Debug, PartialEq)]
struct Record {
    title: String,
    choice: String,
    amount: String,
    attachment: Vec<u8>,
}

impl Record {
    /// `locate_attachment` maps the last column of `row` to the path of the attachment.
    fn from_row(row: &[Value], locate_attachment: impl Fn(&str) -> PathBuf) -> Self {
        let [title, choice, amount, file] = [0, 1, 2, 3].map(|index| {
            row[index].as_str().unwrap_or_else(|| panic!("incomplete record: {row:?}")).to_owned()
        });
        Self { title, choice, amount, attachment: std::fs::read(locate_attachment(&file)).unwrap() }
    }
}

fn generate_record(index: usize) -> Record {
    let pixels = (0..=255_u8).map(|byte| byte.wrapping_mul(index as u8 | 1));
    Record {
        title: format!("Record {index} – \"draft\""),
        choice: CHOICES[index % CHOICES.len()].to_owned(),
        amount: format!("{}.25", index * 40),
        attachment: b"\x89PNG\r\n\x1a\n".iter().copied().chain(pixels).take(100 + index).collect(),
    }
}

fn create_project(flow: &str, records: &[Record]) -> Sandbox {
    let project = Sandbox::new().env("BROWSERFLOW_SECRET_PASSWORD", PASSWORD);
    project.write("flows/enter.yaml", flow);
    let mut rows = Vec::new();
    for (index, Record { title, choice, amount, attachment }) in records.iter().enumerate() {
        let file = format!("scans/{index}.png");
        project.write(&file, attachment);
        rows.push(json!({"title": title, "choice": choice, "amount": amount, "file": file}));
    }
    project.write("records.json", json!(rows).to_string());
    project
}

/// Makes the session expire once at each of `EXPIRY_HOOKS` and at `EXPIRY_TITLE`. Returns the hook
/// server.
fn install_expiry_hooks(application: &impl Application) -> Server {
    let (database, (table, column)) = (application.database(), application.record_table());
    let expire_sql = format!("delete from {}", application.session_table());
    database.query(&format!(
        "create trigger expire after insert on {table} when new.{column} = '{EXPIRY_TITLE}' begin {expire_sql}; end"
    ));
    let pending_hooks = Mutex::new(EXPIRY_HOOKS.to_vec());
    Server::start(move |request| {
        if pending_hooks.lock().unwrap().extract_if(.., |hook| *hook == request.path()).count() > 0
        {
            database.query(&expire_sql);
        }
        Reply::json("{}")
    })
}

/// Runs `flow` and resumes it until it succeeds, resolving each write in doubt by querying the
/// database. Returns the exit code of each failed attempt.
fn enter_records(application: &impl Application, flow: &str, resume_flags: &[&str]) -> Vec<i32> {
    let expected: Vec<_> = (0..RECORD_COUNT).map(generate_record).collect();
    let (project, hooks) = (create_project(flow, &expected), install_expiry_hooks(application));
    let inputs =
        [format!("--input=site={}", application.url()), format!("--input=hooks={}", hooks.url)];
    let mut result = project.run(&["run", "flows/enter.yaml", &inputs[0], &inputs[1]]);
    let run_id = project.get_last_run_id();
    let in_doubt_pattern = regex::Regex::new(r"--retry '(each\[(\d+)\]/(\w+))'").unwrap();
    let mut exit_codes = Vec::new();
    while result.code != Some(0) {
        let error = project.list_step_errors().pop().unwrap_or_default();
        let stderr = result.stderr;
        // Gitea checks a POST's CSRF token before its session (400), and hides private pages from
        // anonymous users (404).
        let is_expiry = match error["code"].as_str() {
            Some("login_page" | "session_unauthorized" | "session_ended_before_write") => true,
            Some("http_status" | "page_status" | "page_request_status") => {
                matches!(error["params"]["status"].as_str(), Some("400" | "404"))
            }
            _ => false,
        };
        assert!(is_expiry && exit_codes.len() < 3, "{error}\n{stderr}");
        exit_codes.push(result.code.unwrap());
        let stored = application.list_records();
        assert_eq!(stored, expected[..stored.len()]);
        let mut arguments = [&["resume", &run_id], resume_flags].concat();
        if let Some((_, [step, index, id])) =
            in_doubt_pattern.captures(&stderr).map(|captures| captures.extract())
        {
            let is_applied = id == "submit" && stored.len() > index.parse().unwrap();
            arguments.extend([if is_applied { "--assume-done" } else { "--retry" }, step]);
        }
        result = project.run(&arguments);
    }
    assert_eq!(application.list_records(), expected);
    project.run(&["replay", &run_id, "--verify"]).assert_success();
    project.assert_no_file_contains(PASSWORD);
    exit_codes
}
