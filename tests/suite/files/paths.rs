//! Tests which paths a flow may read and write.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::Sandbox;

fn assert_path_rejected(sandbox: &Sandbox, path: &str, code: &str, expected_message: &str) {
    sandbox.assert_step_fails(
        &format!("fs.read: {{path: '{path}', default: none}}"),
        "file",
        code,
        expected_message,
    );
    for append in [false, true] {
        let step = format!("fs.write: {{path: '{path}', text: new, append: {append}}}");
        sandbox.assert_step_fails(&step, "file", code, expected_message);
    }
}

#[test]
fn paths_and_symlinks_cannot_escape_project() {
    let sandbox = Sandbox::new();
    let outside = sandbox.root().with_file_name("project-sibling");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("old"), "old").unwrap();
    symlink(&outside, sandbox.path("directory")).unwrap();
    symlink("../project-sibling/old", sandbox.path("file")).unwrap();
    symlink("../project-sibling/new", sandbox.path("dangling")).unwrap();
    let absolute = outside.join("old");
    for path in [
        "../project-sibling/old",
        absolute.to_str().unwrap(),
        "directory/new",
        "file",
        "dangling",
        "missing/../directory/old",
        "directory/../new",
    ] {
        assert_path_rejected(&sandbox, path, "path_not_allowed", "outside the project");
    }
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read(&absolute).unwrap(), b"old");

    let flow = "name: flow\nsteps:\n- {id: a, fs.write: {path: dangling, text: new}}";
    sandbox.record(flow, &["--allow-path", "../project-sibling"]).assert_success();
    assert_eq!(fs::read(outside.join("new")).unwrap(), b"new");
    assert!(sandbox.path("dangling").is_symlink());
}

#[test]
fn only_regular_files_are_accessible() {
    let sandbox = Sandbox::new();
    assert!(Command::new("mkfifo").arg(sandbox.path("pipe")).status().unwrap().success());
    symlink("loop", sandbox.path("loop")).unwrap();
    assert_path_rejected(&sandbox, "pipe", "not_regular_file", "not a regular file");
    assert_path_rejected(&sandbox, "flows", "path_is_directory", "it is a directory");
    assert_path_rejected(&sandbox, "loop", "file_io_failed", "levels of symbolic links");
}

#[test]
fn write_to_git_directory_is_rejected() {
    let step = "fs.write: {path: out/../.git/config, text: new}";
    Sandbox::new().assert_step_fails(
        step,
        "file",
        "path_in_git_directory",
        "inside a `.git` directory",
    );
}
