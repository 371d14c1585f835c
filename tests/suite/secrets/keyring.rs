//! Tests `secrets set|rm|list` against GNOME Keyring on a private D-Bus session.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::{build_bearer_flow, create_project_without_keyring, get_last_authorization};
use crate::support::{CommandOutput, Reply, Sandbox, Server};

struct Keyring {
    address: String,
    bus: Child,
    daemon: Child,
    _home: TempDir,
}

impl Keyring {
    fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        let command = |program: &str| {
            let mut command = Command::new(program);
            command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
            command.env("HOME", home.path()).env("XDG_RUNTIME_DIR", home.path());
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            command
        };
        // The bus runs until its stdin is closed.
        let session = ["--", "sh", "-c", "echo \"$DBUS_SESSION_BUS_ADDRESS\"; cat"];
        let mut bus = command("dbus-run-session").args(session).spawn().unwrap();
        let address = read_first_line(&mut bus);
        let mut daemon = command("gnome-keyring-daemon")
            .args(["--foreground", "--unlock", "--components=secrets"])
            .env("DBUS_SESSION_BUS_ADDRESS", &address)
            .spawn()
            .unwrap();
        daemon.stdin.take().unwrap().write_all(b"unlock").unwrap();
        let mut owner_query = command("dbus-send");
        owner_query
            .env("DBUS_SESSION_BUS_ADDRESS", &address)
            .args(["--print-reply", "--dest=org.freedesktop.DBus", "/"])
            .args(["org.freedesktop.DBus.NameHasOwner", "string:org.freedesktop.secrets"]);
        wait_until(|| CommandOutput::capture(&mut owner_query).stdout.contains("true"));
        Self { address, bus, daemon, _home: home }
    }

    fn create_project(&self) -> Sandbox {
        Sandbox::new().env("DBUS_SESSION_BUS_ADDRESS", &self.address)
    }
}

impl Drop for Keyring {
    fn drop(&mut self) {
        let _ = (self.daemon.kill(), self.daemon.wait(), self.bus.wait());
    }
}

fn read_first_line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    line.trim().to_owned()
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let mut attempts = (0..3000).inspect(|_| std::thread::sleep(Duration::from_millis(20)));
    assert!(attempts.any(|_| condition()), "timed out waiting for the condition");
}

fn set_secret(project: &Sandbox, args: &[&str], value: &str) -> CommandOutput {
    let mut command = project.command(&[&["secrets", "set"], args].concat());
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // The command may exit with an error before it reads the value.
    let _ = child.stdin.take().unwrap().write_all(value.as_bytes());
    child.wait_with_output().unwrap().into()
}

fn get_sent_authorization(project: &Sandbox) -> String {
    let server = Server::start(|_| Reply::text("ok"));
    project.record(&build_bearer_flow("{}", &server.url), &[]).assert_success();
    get_last_authorization(&server)
}

#[test]
fn entries_are_scoped_to_project_with_global_fallback() {
    let keyring = Keyring::start();
    let (shop, bank) = (keyring.create_project(), keyring.create_project());
    set_secret(&shop, &["token"], "old-value").assert_success();
    set_secret(&shop, &["token"], "shop-value\r\n")
        .assert_success()
        .assert_output_excludes("shop-value");
    set_secret(&shop, &["token"], "\n").assert_exit_code(2).assert_output_contains("empty");
    assert_eq!(get_sent_authorization(&shop), "Bearer shop-value");
    shop.assert_no_file_contains("shop-value");
    bank.record(&build_bearer_flow("{}", "http://127.0.0.1:1"), &[])
        .assert_exit_code(2)
        .assert_output_contains("browserflow secrets set token");

    set_secret(&bank, &["token", "--global"], "everyone's").assert_success();
    assert_eq!(get_sent_authorization(&bank), "Bearer everyone's");
    assert_eq!(get_sent_authorization(&shop), "Bearer shop-value");
    assert_eq!(
        shop.run(&["secrets", "list"]).assert_success().stdout,
        "token\tproject\ntoken\tglobal\n"
    );

    shop.run(&["secrets", "rm", "token"]).assert_success();
    shop.run(&["secrets", "rm", "token"]).assert_exit_code(2).assert_output_contains("--global");
    assert_eq!(get_sent_authorization(&shop), "Bearer everyone's");
    assert_eq!(
        get_sent_authorization(&bank.env("BROWSERFLOW_SECRET_TOKEN", "variable")),
        "Bearer variable"
    );
    shop.run(&["secrets", "rm", "token", "--global"]).assert_success();
    assert_eq!(shop.run(&["secrets", "list"]).assert_success().stdout, "");
}

#[test]
fn secrets_set_prompts_without_echo_in_terminal() {
    let keyring = Keyring::start();
    let project = keyring.create_project();
    let mut terminal = Command::new("script")
        .args(["-qec", "tty; \"$BROWSERFLOW\" secrets set token", "/dev/null"])
        .env("BROWSERFLOW", env!("CARGO_BIN_EXE_browserflow"))
        .env("DBUS_SESSION_BUS_ADDRESS", &keyring.address)
        .env("SHELL", "/bin/sh")
        .current_dir(project.root())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let device = read_first_line(&mut terminal);
    wait_until(|| {
        CommandOutput::capture(Command::new("stty").args(["-aF", &device]))
            .stdout
            .contains(" -echo ")
    });
    terminal.stdin.as_mut().unwrap().write_all(b"typed-value\n").unwrap();
    let mut output = String::new();
    terminal.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    assert!(terminal.wait().unwrap().success(), "{output}");
    assert!(output.contains("Value of token") && !output.contains("typed-value"), "{output}");
    assert_eq!(get_sent_authorization(&project), "Bearer typed-value");
}

#[test]
fn missing_keyring_error_names_environment_variable() {
    set_secret(&create_project_without_keyring(), &["api_token"], "value")
        .assert_exit_code(2)
        .assert_output_contains("BROWSERFLOW_SECRET_API_TOKEN");
    create_project_without_keyring()
        .run(&["secrets", "list"])
        .assert_exit_code(2)
        .assert_output_contains("keyring cannot be used");
}

#[test]
fn secret_value_in_arguments_is_rejected_and_not_printed() {
    for args in [&["token", "hunter22"][..], &["token=hunter22"]] {
        set_secret(&create_project_without_keyring(), args, "")
            .assert_exit_code(2)
            .assert_output_contains("not taken as an argument")
            .assert_output_excludes("hunter22");
    }
}
