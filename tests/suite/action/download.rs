//! Tests that the GitHub Action downloads and verifies release archives.

use std::fs;
use std::process::Command;

use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};

use super::{BINARY_INPUT, REPOSITORY, StepResult, read_yaml, run_step};
use crate::support::{CommandOutput, Reply, Sandbox, Server};

const RELEASE_PATH: &str =
    concat!("/acme/browserflow/releases/download/v", env!("CARGO_PKG_VERSION"), "/");

/// Returns the release targets and the archive file extension.
fn read_release_config() -> (Vec<String>, String) {
    let settings = fs::read_to_string(format!("{REPOSITORY}/dist-workspace.toml")).unwrap();
    let dist = &settings.parse::<toml::Table>().unwrap()["dist"];
    assert_eq!(dist["checksum"].as_str(), Some("sha256"));
    (dist["targets"].clone().try_into().unwrap(), dist["unix-archive"].as_str().unwrap().into())
}

/// Serves the release files of `target` with dist's names and layout. `modify_checksum` transforms
/// the checksum file.
fn start_release_server(target: &str, modify_checksum: fn(String) -> String) -> Server {
    let (staging, name) = (Sandbox::new(), format!("browserflow-{target}"));
    staging.write(&format!("{name}/README.md"), "");
    std::os::unix::fs::symlink(BINARY_INPUT.1, staging.path(&format!("{name}/browserflow")))
        .unwrap();
    let file = name.clone() + &read_release_config().1;
    CommandOutput::capture(
        Command::new("tar").args(["-caf", &file, &name]).current_dir(staging.root()),
    )
    .assert_success();
    let archive = fs::read(staging.path(&file)).unwrap();
    let checksum = modify_checksum(format!(
        "{} *{file}\n\n",
        HEXLOWER.encode(digest(&SHA256, &archive).as_ref())
    ));
    Server::start(move |request| {
        match request.path().strip_prefix(&format!("/storage{RELEASE_PATH}{file}")) {
            Some("") => Reply::bytes(archive.clone()),
            Some(".sha256") => Reply::text(&checksum),
            _ if request.path().starts_with("/storage") => Reply::text("").status(404),
            _ => Reply::text("")
                .status(302)
                .header("location", &format!("/storage{}", request.path())),
        }
    })
}

fn run_install(server: &Server, os: &str, arch: &str, version: &str) -> (Sandbox, StepResult) {
    let sandbox = Sandbox::new();
    sandbox.record("name: sum\nsteps:\n  - id: sum\n    transform: 1 + 1\n", &[]).assert_success();
    let runner_env =
        [("GITHUB_SERVER_URL", &*server.url), ("RUNNER_OS", os), ("RUNNER_ARCH", arch)];
    let step = run_step(&sandbox, &[("journals", "fix"), ("version", version)], &runner_env);
    (sandbox, step)
}

#[test]
fn every_release_target_is_built_and_installable() {
    let (targets, workflow) = (read_release_config().0, read_yaml(".github/workflows/release.yml"));
    let build_jobs = workflow["jobs"]["build"]["strategy"]["matrix"]["include"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(build_jobs.iter().map(|job| job["target"].as_str().unwrap())),
        targets
    );
    assert_eq!(targets.len(), 4);
    for target in targets {
        let os = if target.contains("darwin") { "macOS" } else { "Linux" };
        let arch = if target.starts_with("aarch64") { "ARM64" } else { "X64" };
        let (_sandbox, step) =
            run_install(&start_release_server(&target, |checksum| checksum), os, arch, "");
        let directory = step.assert_result(0, "pass").added_to_path;
        CommandOutput::capture(
            Command::new(format!("{}/browserflow", directory.trim())).arg("--version"),
        )
        .assert_success();
    }
}

#[test]
fn checksum_mismatch_fails_before_extraction() {
    let checksum_modifiers: [fn(String) -> String; 2] =
        [|checksum| "0".repeat(64) + &checksum[64..], |_| String::new()];
    for modify_checksum in checksum_modifiers {
        let server = start_release_server("x86_64-unknown-linux-gnu", modify_checksum);
        let (sandbox, step) = run_install(&server, "Linux", "X64", "");
        assert_eq!(
            step.assert_result(2, "error")
                .assert_summary_contains("does not match its checksum")
                .added_to_path,
            ""
        );
        assert!(!sandbox.list_files().iter().any(|file| file.ends_with("README.md")));
    }
}

#[test]
fn missing_release_is_an_error() {
    let server = start_release_server("x86_64-unknown-linux-gnu", |checksum| checksum);
    let cases = [
        ("Linux", "v99.0.0", "releases/download/v99.0.0/"),
        ("Linux", "../../other", "version must have the form"),
        ("Windows", "", "no release for Windows"),
    ];
    for (os, version, reason) in cases {
        run_install(&server, os, "X64", version)
            .1
            .assert_result(2, "error")
            .assert_summary_contains(reason);
    }
}
