//! Tests of launching a browser on restricted systems.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::lifecycle::{find_browser, find_full_browser};
use super::{build_visit_flow, record_and_verify, record_flow, start_site};
use crate::support::Sandbox;

/// Creates a sandbox whose `PATH` contains only `scripts`, given as (name, shell source) pairs.
fn create_sandbox(scripts: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new().env("BROWSERFLOW_BROWSER", "");
    let path = std::env::var("PATH").unwrap();
    for (name, script) in scripts {
        let name = format!("bin/{name}");
        sandbox.write(&name, format!("#!/bin/sh\nexport PATH='{path}'\n{script}\n"));
        fs::set_permissions(sandbox.path(&name), Permissions::from_mode(0o755)).unwrap();
    }
    let directory = sandbox.path("bin");
    sandbox.env("PATH", directory.to_str().unwrap())
}

#[test]
fn launch_falls_back_to_next_browser_without_disabling_sandbox() {
    let sandbox_error_script = "echo 'FATAL] The SUID sandbox helper binary is not configured' >&2";
    let working_script = format!("exec '{}' \"$@\"", find_browser(false));
    let sandbox = create_sandbox(&[
        ("chrome-headless-shell", sandbox_error_script),
        ("chromium-browser", "echo 'This command requires a snap' >&2"),
        ("microsoft-edge", &working_script),
    ]);
    let server = start_site(&[("/", "<title>Started</title>")]);
    assert_eq!(record_and_verify(&sandbox, &server, &build_visit_flow(""))["title"], "Started");
    assert_eq!(fs::read_dir(sandbox.temp_directory()).unwrap().count(), 0);
    let explicit_sandbox = sandbox.env("BROWSERFLOW_BROWSER", "chrome-headless-shell");
    record_flow(&explicit_sandbox, &server, &build_visit_flow(""))
        .assert_run_fails(1, "browser_sandbox_unavailable")
        .assert_output_contains(
            "its sandbox does not work here; install a browser that may use one",
        );
}

#[test]
fn browser_with_private_tmp_uses_directory_under_home() {
    // Simulates a mount namespace: files that the browser writes under TMPDIR end up at another
    // path.
    let snap_script = format!(
        r#"mkdir -p "$HOME/snap/chromium/common"
        echo "$CHROME_CONFIG_HOME" >"$HOME/scratch"
        case $CHROME_CONFIG_HOME in */snap/*) ;; *) set -- "$@" "--user-data-dir=$HOME/private" ;; esac
        exec '{}' "$@""#,
        find_browser(false)
    );
    let sandbox = create_sandbox(&[("chromium", &snap_script)]);
    let page = "<input type=file onchange='link.href = window.URL.createObjectURL(files[0])'><a id=link download>a</a>";
    sandbox.write("in.txt", "round trip");
    let flow = build_visit_flow(
        "upload: {target: input, path: in.txt}\ndownload: {target: a, path: out/a.txt}",
    );
    record_and_verify(&sandbox, &start_site(&[("/", page)]), &flow);
    assert_eq!(sandbox.read("out/a.txt"), "round trip");
    assert!(sandbox.read("../home/scratch").contains("/home/snap/chromium/common/browserflow-"));
    assert_eq!(fs::read_dir(sandbox.path("../home/snap/chromium/common")).unwrap().count(), 0);
}

#[test]
fn full_browser_starts_with_long_tmpdir() {
    let sandbox = Sandbox::new().env("BROWSERFLOW_BROWSER", &find_full_browser());
    let directory = sandbox.temp_directory().join("long".repeat(40));
    fs::create_dir(&directory).unwrap();
    let sandbox = sandbox.env("TMPDIR", directory.to_str().unwrap());
    assert_eq!(
        record_and_verify(&sandbox, &start_site(&[("/", "")]), &build_visit_flow(""))["status"],
        200
    );
    assert_eq!(fs::read_dir(directory).unwrap().count(), 0);
}
