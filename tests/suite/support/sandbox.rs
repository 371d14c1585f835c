//! Runs the binary in a temporary project and asserts on its output.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use tempfile::TempDir;

use super::tools::find_tool;

/// A temporary project in which the binary runs with a cleared environment.
#[derive(Clone, Debug)]
pub struct Sandbox {
    directory: Arc<TempDir>,
    env: Vec<(String, String)>,
}

/// The exit code and output of a finished command.
#[derive(Debug)]
pub struct CommandOutput {
    /// `None` if a signal terminated the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The sandbox whose store has the run that the command started, if known.
    pub sandbox: Option<Sandbox>,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self::without_config();
        sandbox.write("browserflow.toml", "");
        sandbox
    }

    /// Creates a sandbox without `browserflow.toml`, so its root is not in a project.
    pub fn without_config() -> Self {
        let directory = tempfile::tempdir().unwrap();
        for name in ["project", "home", "tmp"] {
            fs::create_dir(directory.path().join(name)).unwrap();
        }
        Self { directory: directory.into(), env: Vec::new() }
    }

    /// Sets an environment variable for every later command.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn root(&self) -> PathBuf {
        self.directory.path().canonicalize().unwrap().join("project")
    }

    /// The directory that commands get as `TMPDIR`.
    pub fn temp_directory(&self) -> PathBuf {
        self.directory.path().join("tmp")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes a snapshot of `requests` (such as `GET /a`) with the ids `e0`, `e1`, …. Every
    /// response has the body `json`.
    pub fn write_snapshot(&self, name: &str, requests: &[&str], json: &str) {
        let lines = requests.iter().enumerate().map(|(index, request)| {
            let (method, path) = request.split_once(' ').unwrap();
            let headers = r#"{"content-type":"application/json"}"#;
            let response =
                format!(r#"{{"status":200,"headers":{headers},"body":{{"json":{json}}}}}"#);
            let request = serde_json::json!({"method": method, "path": path});
            format!(r#"{{"id":"e{index}","request":{request},"response":{response}}}"#) + "\n"
        });
        self.write(name, lines.collect::<String>());
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Replaces the first occurrence of `old` in the file `name` with `new`. Panics if there is
    /// none.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} does not contain {old:?}");
        self.write(name, text.replacen(old, new, 1));
    }

    /// Copies the repository's file or directory `name` to the same relative path in the sandbox.
    pub fn copy_from_repository(&self, name: &str) {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
        for file in list_files_recursively(&repository.join(name)) {
            let name = file.strip_prefix(repository).unwrap().to_str().unwrap();
            self.write(name, fs::read(&file).unwrap());
        }
    }

    /// Lists every file in the project, home and temporary directories.
    pub fn list_files(&self) -> Vec<PathBuf> {
        list_files_recursively(self.directory.path())
    }

    #[track_caller]
    pub fn assert_no_file_contains(&self, text: &str) {
        for file in self.list_files() {
            let offset = memchr::memmem::find(&fs::read(&file).unwrap(), text.as_bytes());
            assert!(offset.is_none(), "{text:?} is in {}", file.display());
        }
    }

    /// Builds a command for the binary with `args`, for tests that modify or spawn it.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.create_command(env!("CARGO_BIN_EXE_browserflow"));
        command.args(args);
        command
    }

    fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.root())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.directory.path().join("home"))
            .env("TMPDIR", self.temp_directory())
            .env("BROWSERFLOW_BROWSER", std::env::var_os("BROWSERFLOW_BROWSER").unwrap_or_default())
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> CommandOutput {
        self.capture(&mut self.command(args))
    }

    /// Runs `command`, which uses this sandbox's store, so that its error code can be read.
    pub fn capture(&self, command: &mut Command) -> CommandOutput {
        CommandOutput { sandbox: Some(self.clone()), ..CommandOutput::capture(command) }
    }

    /// Runs the binary in a pseudoterminal that receives `input`. All output is in `stdout`.
    pub fn run_in_terminal(&self, args: &[&str], input: &str) -> CommandOutput {
        const SCRIPT: &str =
            "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        let input_file = self.directory.path().join("terminal-input");
        fs::write(&input_file, input).unwrap();
        let mut python = self.create_command(find_tool("venv/bin/python"));
        python.args(["-c", SCRIPT, env!("CARGO_BIN_EXE_browserflow")]).args(args);
        self.capture(python.env("TERM", "xterm").stdin(fs::File::open(input_file).unwrap()))
    }

    /// Runs git in the project's `directory`, asserts that it succeeds, and returns its stdout.
    #[track_caller]
    pub fn run_git(&self, directory: &str, args: &[&str]) -> String {
        let mut git = self.create_command("git");
        git.args(["-C", directory, "-c", "user.name=test", "-c", "user.email=test@example.com"]);
        CommandOutput::capture(git.args(args)).assert_success().stdout
    }

    /// Writes `flow` to `flows/flow.yaml` and runs it, recording `fix/flow.journal.json`.
    pub fn record(&self, flow: &str, extra_args: &[&str]) -> CommandOutput {
        self.write("flows/flow.yaml", flow);
        let args = ["run", "flows/flow.yaml", "--record-journal", "fix/flow.journal.json"];
        self.run(&[&args, extra_args].concat())
    }

    /// Verifies the journal from [`Sandbox::record`] in an empty environment (no secrets, no
    /// `PATH`).
    pub fn verify(&self) -> CommandOutput {
        CommandOutput::capture(
            self.command(&["replay", "fix/flow.journal.json", "--verify"]).env_clear(),
        )
    }
}

fn list_files_recursively(path: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            sandbox: None,
        }
    }
}

impl CommandOutput {
    pub fn capture(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.combined_output());
        self
    }

    #[track_caller]
    pub fn assert_success(self) -> Self {
        self.assert_exit_code(0)
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn assert_output_contains(self, text: &str) -> Self {
        assert!(
            self.combined_output().contains(text),
            "expected {text:?} in:\n{}",
            self.combined_output()
        );
        self
    }

    #[track_caller]
    pub fn assert_output_excludes(self, text: &str) -> Self {
        assert!(
            !self.combined_output().contains(text),
            "did not expect {text:?} in:\n{}",
            self.combined_output()
        );
        self
    }

    #[track_caller]
    pub fn parse_json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.combined_output()))
    }

    pub fn combined_output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}
