//! Runs the record entry tests against a Django site.

use tempfile::TempDir;

use super::*;
use crate::support::RealServer;

struct Django {
    server: RealServer,
    directory: TempDir,
}

impl Django {
    fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut python = Command::new(find_tool("venv/bin/python"));
        python.args(["-c", include_str!("django_site.py"), PASSWORD]).args(CHOICES);
        Self { server: RealServer::start(python.current_dir(&directory)), directory }
    }
}

impl Application for Django {
    fn url(&self) -> &str {
        &self.server.url
    }

    fn database(&self) -> Database {
        Database(self.directory.path().join("application.db"))
    }

    fn session_table(&self) -> &'static str {
        "django_session"
    }

    fn record_table(&self) -> (&'static str, &'static str) {
        ("invoice", "title")
    }

    fn list_records(&self) -> Vec<Record> {
        let rows = self.database().query(
            "select title, name, printf('%.2f', amount), scan
             from invoice join supplier on supplier.id = supplier_id order by invoice.id",
        );
        let uploads = self.directory.path().join("uploads");
        rows.iter().map(|row| Record::from_row(row, |scan| uploads.join(scan))).collect()
    }
}

#[test]
fn records_entered_over_http_are_stored_exactly_once() {
    // Each write sets a flash message cookie, which `resume` cannot restore.
    let flags = ["--without-session"];
    let exit_codes = enter_records(&Django::start(), include_str!("django_http.yaml"), &flags);
    assert_eq!(exit_codes, [1, 1, 3]);
}

#[test]
fn records_entered_in_the_browser_are_stored_exactly_once() {
    let flags = ["--without-session"];
    let exit_codes = enter_records(&Django::start(), include_str!("django_browser.yaml"), &flags);
    assert_eq!(exit_codes, [1, 1, 3]);
}
