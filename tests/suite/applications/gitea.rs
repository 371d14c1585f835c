//! Runs the record entry tests against Gitea.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};

use tempfile::TempDir;

use super::*;
use crate::support::wait_until;

const NOBODY_ID: u32 = 65534;

struct Gitea {
    url: String,
    process: Child,
    directory: TempDir,
}

impl Gitea {
    fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        // Gitea refuses to run as root, and another user may lack access to the test tools
        // directory.
        fs::copy(find_tool("gitea/bin/gitea"), root.join("gitea")).unwrap();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(root, Some(NOBODY_ID), Some(NOBODY_ID)).unwrap();
        }
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let settings = include_str!("gitea.ini").replace("$PORT", &address.port().to_string());
        CommandOutput::capture(create_command(root, "sh").args([
            "-c",
            r#"printf %s "$0" >app.ini"#,
            &settings,
        ]))
        .assert_success();
        let create_gitea_command = || {
            let mut command = create_command(root, root.join("gitea"));
            command.arg("--work-path").arg(root).arg("--config").arg(root.join("app.ini"));
            command
        };
        CommandOutput::capture(create_gitea_command().arg("migrate")).assert_success();
        let user = "admin user create --username clerk --email clerk@example.test --must-change-password=false";
        CommandOutput::capture(
            create_gitea_command().args(user.split(' ')).args(["--password", PASSWORD]),
        )
        .assert_success();
        let process = create_gitea_command().arg("web").stdout(Stdio::null()).spawn().unwrap();
        let gitea = Self { url: format!("http://{address}"), process, directory };
        wait_until("Gitea listens", || TcpStream::connect(address).is_ok());
        gitea.post("user/repos", json!({"name": "invoices", "private": true}));
        for name in CHOICES {
            gitea.post("repos/clerk/invoices/labels", json!({"name": name, "color": "#336699"}));
        }
        gitea
    }

    fn post(&self, path: &str, body: Value) {
        let mut curl = Command::new("curl");
        curl.args(["--fail-with-body", "--noproxy", "*", "--user", &format!("clerk:{PASSWORD}")]);
        CommandOutput::capture(curl.args([
            "--json",
            &body.to_string(),
            &format!("{}/api/v1/{path}", self.url),
        ]))
        .assert_success();
    }
}

fn create_command(directory: &Path, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory).env_clear().env("HOME", directory).env("USER", "gitea");
    command.env("PATH", std::env::var_os("PATH").unwrap());
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY_ID).gid(NOBODY_ID);
    }
    command
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Application for Gitea {
    fn url(&self) -> &str {
        &self.url
    }

    fn database(&self) -> Database {
        Database(self.directory.path().join("data/gitea.db"))
    }

    fn session_table(&self) -> &'static str {
        "session"
    }

    fn record_table(&self) -> (&'static str, &'static str) {
        ("issue", "name")
    }

    fn list_records(&self) -> Vec<Record> {
        let rows = self.database().query(
            "select issue.name, label.name, issue.content, attachment.uuid from issue
             left join issue_label on issue_label.issue_id = issue.id
             left join label on label.id = issue_label.label_id
             left join attachment on attachment.issue_id = issue.id order by issue.id",
        );
        let attachments = self.directory.path().join("data/attachments");
        let locate_attachment =
            |uuid: &str| attachments.join(&uuid[..1]).join(&uuid[1..2]).join(uuid);
        rows.iter().map(|row| Record::from_row(row, locate_attachment)).collect()
    }
}

#[test]
fn records_entered_over_http_are_stored_exactly_once() {
    assert_eq!(enter_records(&Gitea::start(), include_str!("gitea_http.yaml"), &[]), [1, 1, 1]);
}

#[test]
fn records_entered_in_the_browser_are_stored_exactly_once() {
    let exit_codes = enter_records(&Gitea::start(), include_str!("gitea_browser.yaml"), &[]);
    assert_eq!(exit_codes, [1, 3, 3]);
}
