//! Tests of the browser process: launch errors, crashes, cleanup and attaching to an endpoint.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{
    build_step, build_visit_flow, record_and_verify, record_flow, start_site,
    start_site_with_fallback,
};
use crate::support::{CommandOutput, Reply, Sandbox, Server, wait_until};

pub fn find_browser(is_headed: bool) -> String {
    crate::support::tools::find_browser(is_headed).display().to_string()
}

pub fn find_full_browser() -> String {
    find_browser(true)
}

/// Creates a sandbox whose browser wrapper writes its process group, arguments and environment to
/// the files `group`, `arguments` and `env`.
fn create_instrumented_sandbox() -> Sandbox {
    let sandbox = Sandbox::new().env("BROWSERFLOW_BROWSER", "");
    let root = sandbox.root();
    let directory = root.display();
    let script = format!(
        "#!/bin/sh\necho $$ >'{directory}/group'\necho \"$@\" >'{directory}/arguments'\nenv >'{directory}/env'\nexec '{}' \"$@\"\n",
        find_browser(false)
    );
    sandbox.write("browser.sh", script);
    fs::set_permissions(sandbox.path("browser.sh"), Permissions::from_mode(0o755)).unwrap();
    sandbox.write("browserflow.toml", format!("[browser]\npath = '{directory}/browser.sh'"));
    sandbox
}

fn count_browser_processes(sandbox: &Sandbox) -> usize {
    let group = sandbox.read("group");
    let processes = CommandOutput::capture(Command::new("ps").args(["-A", "-o", "pgid=,stat="]))
        .assert_success()
        .stdout;
    let processes = processes.lines().filter_map(|line| line.trim().split_once(' '));
    processes.filter(|(pgid, state)| *pgid == group.trim() && !state.contains('Z')).count()
}

fn count_temporary_files(sandbox: &Sandbox) -> usize {
    fs::read_dir(sandbox.temp_directory()).unwrap().count()
}

/// Starts a run that blocks in a `wait` action, and returns once it has requested its page.
fn start_blocked_run(sandbox: &Sandbox, server: &Server) -> Child {
    let flow = build_visit_flow("wait: .never")
        .replace("$SITE", &server.url)
        .replace("mode: read", "timeout: 10m");
    sandbox.write("flows/waits.yaml", format!("name: waits\n{flow}"));
    let run = sandbox.command(&["run", "flows/waits.yaml"]).spawn().unwrap();
    wait_until("the page is requested", || !server.requests().is_empty());
    assert!(count_browser_processes(sandbox) > 1);
    run
}

#[test]
fn run_uses_fresh_profile_passes_no_secrets_and_cleans_up() {
    let server = start_site(&[(
        "/",
        "<script>document.title = document.cookie + localStorage.length; document.cookie = 'a=1; max-age=999'; localStorage.a = 1</script>",
    )]);
    let sandbox = create_instrumented_sandbox()
        .env("BROWSERFLOW_SECRET_KEY", "hush-hush")
        .env("CLOUD_KEY", "hush-hush");
    for _ in 0..2 {
        assert_eq!(record_and_verify(&sandbox, &server, &build_visit_flow(""))["title"], "0");
        assert_eq!(count_temporary_files(&sandbox), 0);
        wait_until("the browser exits", || count_browser_processes(&sandbox) == 0);
    }
    // Any local user could control the browser through a debugging port.
    let arguments = sandbox.read("arguments");
    assert!(arguments.contains("debugging-pipe") && !arguments.contains("debugging-port"));
    assert!(sandbox.read("env").contains("PATH="));
    sandbox.assert_no_file_contains("hush-hush");
}

#[test]
fn interrupted_run_leaves_no_processes_or_temporary_files() {
    let (sandbox, server) = (create_instrumented_sandbox(), start_site(&[("/", "")]));
    let run = start_blocked_run(&sandbox, &server);
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    CommandOutput::from(run.wait_with_output().unwrap()).assert_exit_code(130);
    assert_eq!(count_temporary_files(&sandbox), 0);
    wait_until("the browser exits", || count_browser_processes(&sandbox) == 0);
}

#[test]
fn killed_run_leaves_no_process_and_next_run_removes_its_profile() {
    let (sandbox, server) = (create_instrumented_sandbox(), start_site(&[("/", "")]));
    let mut run = start_blocked_run(&sandbox, &server);
    let group = sandbox.read("group");
    record_flow(&sandbox, &server, &build_visit_flow("")).assert_success();
    assert_eq!(count_temporary_files(&sandbox), 1, "an active run's directory was removed");
    sandbox.write("group", group);
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until("the browser exits", || count_browser_processes(&sandbox) == 0);
    record_flow(&sandbox, &server, &build_visit_flow("")).assert_success();
    assert_eq!(count_temporary_files(&sandbox), 0);
}

#[test]
fn browser_exit_fails_step() {
    let (sandbox, server) = (create_instrumented_sandbox(), start_site(&[("/", "")]));
    let run = start_blocked_run(&sandbox, &server);
    let group = Pid::from_raw(sandbox.read("group").trim().parse().unwrap()).unwrap();
    kill_process_group(group, Signal::KILL).unwrap();
    CommandOutput::from(run.wait_with_output().unwrap())
        .assert_exit_code(1)
        .assert_output_contains("the browser has exited");
    assert_eq!(sandbox.list_error_codes(), ["browser_exited"]);
}

#[test]
fn only_step_with_goto_gets_new_tab_after_renderer_crash() {
    let sandbox = create_instrumented_sandbox();
    let group_file = sandbox.path("group");
    let server = start_site_with_fallback(&[("/", "<title>Home</title>")], move |request| {
        if request.path() == "/crash" {
            let group = fs::read_to_string(&group_file).unwrap();
            let processes =
                CommandOutput::capture(Command::new("ps").args(["-Aww", "-o", "pgid=,pid=,args="]))
                    .stdout;
            for line in processes.lines().filter(|line| line.contains("--type=renderer")) {
                let mut columns = line.split_whitespace();
                if columns.next() == Some(group.trim()) {
                    let pid = Pid::from_raw(columns.next().unwrap().parse().unwrap()).unwrap();
                    // A spare renderer may have exited since `ps` ran.
                    let _ = kill_process(pid, Signal::KILL);
                }
            }
        }
        Reply::text("")
    });
    let continue_keys = "mode: read, on_error: continue";
    let flow = build_visit_flow("")
        + &build_step("crash", continue_keys, "eval: void fetch('/crash')\nwait: .never")
        + &build_step("blank", continue_keys, "wait: {target: .spinner, state: hidden}")
        + &build_step("again", "mode: read", "goto: $SITE/")
        + "output: [steps.crash.error.kind, steps.blank.error.message, steps.again.title]";
    let message = "the page of the previous step crashed, hung or was closed; start with `goto`";
    assert_eq!(
        record_and_verify(&sandbox, &server, &flow),
        serde_json::json!(["browser", message, "Home"])
    );
    assert_eq!(sandbox.list_error_codes()[1], "previous_page_lost");
}

#[test]
fn missing_browser_is_reported_before_any_write() {
    let (sandbox, server) =
        (Sandbox::new().env("BROWSERFLOW_BROWSER", "/nonexistent"), start_site(&[]));
    let steps = "[{id: a, http.post: URL}, {id: b, mode: read, browser: [goto: URL]}]";
    sandbox.write("flows/a.yaml", format!("name: a\nsteps: {}", steps.replace("URL", &server.url)));
    sandbox
        .run(&["run", "flows/a.yaml"])
        .assert_exit_code(2)
        .assert_output_contains("/nonexistent");
    assert!(server.requests().is_empty());
}

#[test]
fn missing_or_broken_browser_error_states_cause() {
    let server = start_site(&[]);
    let record_visit = |sandbox: Sandbox| record_flow(&sandbox, &server, &build_visit_flow(""));
    if cfg!(target_os = "linux") {
        record_visit(Sandbox::new().env("PATH", "").env("BROWSERFLOW_BROWSER", ""))
            .assert_run_fails(1, "browser_not_installed")
            .assert_output_contains("apt-get install chromium-headless-shell")
            .assert_output_contains("brew install");
    }
    record_visit(Sandbox::new().env("BROWSERFLOW_BROWSER", "/nonexistent"))
        .assert_run_fails(1, "browser_not_executable")
        .assert_output_contains("BROWSERFLOW_BROWSER names /nonexistent");
    let sandbox = create_instrumented_sandbox();
    sandbox.write("browser.sh", "#!/bin/sh\necho 'libnss3.so is missing' >&2");
    record_visit(sandbox)
        .assert_run_fails(1, "browser_startup_failed")
        .assert_output_contains("the browser exited as it started: libnss3.so is missing");
    let sandbox = Sandbox::new();
    sandbox.write("browserflow.toml", format!("[browser]\nendpoint = '{}'", server.url));
    record_visit(sandbox)
        .assert_run_fails(1, "browser_attach_failed")
        .assert_output_contains("it is not the debugging port of a Chromium");
}

struct ExternalBrowser(Child);

impl Drop for ExternalBrowser {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.0), Signal::KILL).unwrap();
        self.0.wait().unwrap();
    }
}

/// Forwards connections from the returned `localhost:PORT` to `address`, rewriting the `Host`
/// header to a name other than `localhost`.
fn start_host_forwarder(address: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, address) = (listener.local_addr().unwrap().port(), address.to_owned());
    thread::spawn(move || {
        for client in listener.incoming() {
            let (mut client, mut server) = (client.unwrap(), TcpStream::connect(&address).unwrap());
            let (mut reader, mut writer) =
                (server.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || {
                io::copy(&mut reader, &mut writer).and(writer.shutdown(Shutdown::Both))
            });
            thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = client.read(&mut buffer) {
                    if let Some(index) = memchr::memmem::find(&buffer[..length], b"host: localhost")
                    {
                        buffer[index..][..15].copy_from_slice(b"host: container");
                    }
                    server.write_all(&buffer[..length])?;
                }
                server.shutdown(Shutdown::Both)
            });
        }
    });
    format!("localhost:{port}")
}

#[test]
fn attached_browser_gives_each_run_fresh_context_and_keeps_running() {
    let home = "<input type=file id=file><script>document.title = 'Had ' + document.cookie; document.cookie = 'a=1'</script>";
    let (sandbox, server) = (Sandbox::new(), start_site(&[("/", home)]));
    let mut browser = Command::new(find_browser(false));
    browser
        .args(["--headless", "--remote-debugging-port=0", "--disable-background-networking"])
        .args(["--disable-dev-shm-usage", "--disable-gpu", "--no-first-run"])
        .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", sandbox.path("profile").display()))
        .arg(&server.url);
    let mut browser =
        ExternalBrowser(browser.stderr(Stdio::piped()).process_group(0).spawn().unwrap());
    let mut log = BufReader::new(browser.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let websocket_url =
        log.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())).unwrap();
    let address = websocket_url.split("/devtools").next().unwrap().replace("ws:", "http:");
    sandbox.write("a.txt", "four");
    let flow = build_visit_flow("upload: {target: input, path: a.txt}\neval: file.files[0].text()");
    let forwarder_address = start_host_forwarder(&address["http://".len()..]);
    for endpoint in [address, websocket_url, format!("http://{forwarder_address}")] {
        sandbox.write("browserflow.toml", format!("[browser]\nendpoint = '{endpoint}'"));
        let page = record_and_verify(&sandbox, &server, &flow);
        assert_eq!(
            (page["title"].as_str(), page["results"][0].as_str()),
            (Some("Had"), Some("four"))
        );
    }
    assert!(browser.0.try_wait().unwrap().is_none());
}

#[test]
fn full_browser_makes_no_background_requests() {
    let proxy = start_site(&[("/", "<form><input name=email><input type=password></form>")]);
    let sandbox = Sandbox::new()
        .env("BROWSERFLOW_BROWSER", &find_full_browser())
        .env("http_proxy", &proxy.url)
        .env("https_proxy", &proxy.url);
    let flow = build_visit_flow(
        "fill: {target: '[name=email]', value: ada}\neval: new Promise(done => setTimeout(done, 3000))",
    );
    record_and_verify(&sandbox, &proxy, &flow);
    assert_eq!(super::list_requests(&proxy), ["GET /"]);
    assert_eq!(count_temporary_files(&sandbox), 0);
}
