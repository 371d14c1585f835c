//! Runs third-party servers on ephemeral ports.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::tools::find_tool;

/// A server process, killed on drop.
pub struct RealServer {
    /// The base URL, such as `http://127.0.0.1:PORT`.
    pub url: String,
    child: Child,
}

impl RealServer {
    pub fn start_httpbin() -> Self {
        Self::start(create_python_command().args([
            "-m",
            "flask",
            "--app",
            "httpbin:app",
            "run",
            "--port",
            "0",
        ]))
    }

    /// Creates the SQLite database `directory/shop.db` from `sql` and serves it.
    pub fn start_datasette(directory: &Path, sql: &str) -> Self {
        const POPULATE_SCRIPT: &str =
            "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
        let database = directory.join("shop.db");
        assert!(
            create_python_command()
                .args(["-c", POPULATE_SCRIPT])
                .arg(&database)
                .arg(sql)
                .status()
                .unwrap()
                .success()
        );
        Self::start(
            create_python_command().args(["-m", "datasette", "serve", "--port", "0"]).arg(database),
        )
    }

    /// Spawns `command` and waits until it prints its listening address to stderr.
    pub fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut server = Self { url: String::new(), child: command.spawn().unwrap() };
        let stderr = BufReader::new(server.child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        // Drain stderr until EOF: a full pipe would block the server.
        std::thread::spawn(move || {
            stderr.lines().map_while(Result::ok).for_each(|line| _ = sender.send(line))
        });
        let address_pattern = regex::Regex::new(r"http://127\.0\.0\.1:\d+").unwrap();
        let mut output = String::new();
        while server.url.is_empty() {
            let line = lines.recv_timeout(Duration::from_secs(120));
            output += &line.unwrap_or_else(|_| panic!("{command:?} did not start:\n{output}"));
            output.push('\n');
            server.url.extend(address_pattern.find(&output).map(|matched| matched.as_str()));
        }
        server
    }
}

impl Drop for RealServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn create_python_command() -> Command {
    Command::new(find_tool("venv/bin/python"))
}
