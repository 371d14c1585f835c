//! Tests adding, updating, locking and running Packs.

use std::fs;

use crate::compile::{build_caller_flow, build_tool_source, encode_windows_variants};
use crate::support::Sandbox;

const INSTALLED_TOOL: &str = "packs/shop/tools/inner@1.0.0.yaml";
const SOURCE_TOOL: &str = "vendor/shop/tools/inner@1.0.0.yaml";

/// Creates a project whose flow calls `shop/outer`, which calls `inner`. The Pack's source is in
/// `vendor/shop`.
fn create_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("vendor/shop/pack.yaml", "name: shop\n");
    sandbox.write(SOURCE_TOOL, build_tool_source("inner", "42"));
    let outer = build_caller_flow("inner@1.0.0").replace("caller", "outer\nversion: 1.0.0");
    sandbox.write("vendor/shop/tools/outer@1.0.0.yaml", outer);
    sandbox.write("flows/flow.yaml", build_caller_flow("shop/outer@1.0.0"));
    sandbox
}

fn create_project_with_pack() -> Sandbox {
    let sandbox = create_project();
    sandbox
        .run(&["pack", "add", "vendor/shop"])
        .assert_success()
        .assert_output_contains("added shop/outer@1.0.0");
    sandbox
}

fn commit_all(sandbox: &Sandbox) -> String {
    sandbox.run_git("vendor/shop", &["init", "--quiet"]);
    sandbox.run_git("vendor/shop", &["add", "--all"]);
    sandbox.run_git("vendor/shop", &["commit", "--message", "Change the Pack"]);
    sandbox.run_git("vendor/shop", &["rev-parse", "HEAD"]).trim().to_owned()
}

fn get_repository_url(sandbox: &Sandbox) -> String {
    format!("file://{}", sandbox.path("vendor/shop").display())
}

#[test]
fn installed_pack_compiles_without_its_source() {
    let sandbox = create_project_with_pack();
    fs::remove_dir_all(sandbox.path("vendor")).unwrap();
    sandbox.run(&["compile", "--check"]).assert_success();
    let listing = sandbox.run(&["pack", "list"]).assert_success().stdout;
    assert_eq!(listing, "shop from vendor/shop\n  shop/inner@1.0.0\n  shop/outer@1.0.0\n");
}

#[test]
fn edited_pack_file_fails_to_compile_until_restored() {
    let sandbox = create_project_with_pack();
    sandbox.edit(INSTALLED_TOOL, "42", "43");
    for args in [&["compile"][..], &["compile", "--check"], &["compile", INSTALLED_TOOL]] {
        sandbox
            .run(args)
            .assert_exit_code(2)
            .assert_output_contains(&format!("{INSTALLED_TOOL} differs from browserflow.lock"));
    }
    sandbox
        .run(&["pack", "list"])
        .assert_success()
        .assert_output_contains("shop/inner@1.0.0 (differs from the lock)");
    sandbox.run(&["pack", "update"]).assert_success();
    sandbox.run(&["compile", "--check"]).assert_success();

    sandbox.write("packs/shop/tools/extra@1.0.0.yaml", build_tool_source("extra", "1"));
    sandbox.write("flows/flow.yaml", build_caller_flow("shop/extra@1.0.0"));
    sandbox
        .run(&["compile"])
        .assert_exit_code(2)
        .assert_output_contains("differs from browserflow.lock");
}

#[test]
fn tool_name_in_two_packs_requires_pack_prefix() {
    let sandbox = create_project_with_pack();
    sandbox.run(&["pack", "add", "vendor/shop", "--name", "other"]).assert_success();
    sandbox.write("flows/flow.yaml", build_caller_flow("inner@1.0.0"));
    sandbox
        .run(&["compile"])
        .assert_exit_code(2)
        .assert_output_contains("write `other/inner@1.0.0` or `shop/inner@1.0.0`");
}

#[test]
fn git_pack_update_tracks_branch_and_keeps_pinned_tag() {
    let sandbox = create_project();
    let first_commit = commit_all(&sandbox);
    sandbox.run_git("vendor/shop", &["tag", "v1"]);
    sandbox.run(&["pack", "add", &get_repository_url(&sandbox)]).assert_success();
    sandbox
        .run(&["pack", "add", "vendor/shop", "--name", "pinned", "--rev", "v1"])
        .assert_success();
    assert_eq!(sandbox.read("browserflow.lock").matches(&first_commit).count(), 2);

    sandbox.edit(SOURCE_TOOL, "42", "43");
    fs::remove_file(sandbox.path("vendor/shop/tools/outer@1.0.0.yaml")).unwrap();
    let second_commit = commit_all(&sandbox);
    let updated =
        sandbox.run(&["pack", "update"]).assert_success().assert_output_excludes("changed pinned/");
    updated
        .assert_output_contains("changed shop/inner@1.0.0")
        .assert_output_contains("removed shop/outer@1.0.0");
    let lock = sandbox.read("browserflow.lock");
    assert!(lock.contains(&first_commit) && lock.contains(&second_commit));
    assert_eq!(sandbox.read(INSTALLED_TOOL), build_tool_source("inner", "43"));
    sandbox
        .run(&["compile"])
        .assert_exit_code(2)
        .assert_output_contains("unknown Tool `shop/outer@1.0.0`");

    sandbox.edit("browserflow.toml", "v1", "v2");
    sandbox.write("flows/flow.yaml", build_caller_flow("pinned/outer@1.0.0"));
    sandbox
        .run(&["compile"])
        .assert_exit_code(2)
        .assert_output_contains("run `browserflow pack update pinned`");
    sandbox
        .run(&["pack", "update", "pinned"])
        .assert_exit_code(2)
        .assert_output_contains("no branch, tag or commit `v2`");
}

#[test]
fn symlink_in_repository_does_not_copy_external_file() {
    let sandbox = create_project();
    sandbox.write("private.txt", "for nobody");
    std::os::unix::fs::symlink(sandbox.path("private.txt"), sandbox.path("vendor/shop/LICENSE"))
        .unwrap();
    commit_all(&sandbox);
    sandbox.run(&["pack", "add", &get_repository_url(&sandbox)]).assert_success();
    assert!(!sandbox.read("packs/shop/LICENSE").contains("for nobody"));
}

#[test]
fn pack_add_preserves_config_comments_and_line_endings() {
    let settings = "# Ours\n[limits]\nparallel = 8 # for the shop\n# redirects = 20\n";
    for encoded in encode_windows_variants(settings) {
        let sandbox = create_project();
        sandbox.write("browserflow.toml", encoded);
        sandbox.run(&["pack", "add", "vendor/shop"]).assert_success();
        sandbox.run(&["pack", "add", "vendor/shop", "--name", "v2.shop"]).assert_success();
        let packs = "shop = { path = \"vendor/shop\" }\n\"v2.shop\" = { path = \"vendor/shop\" }\n";
        let expected = format!("{settings}\n[packs]\n{packs}").replace('\n', "\r\n");
        assert_eq!(sandbox.read("browserflow.toml"), expected);
    }
}

#[test]
fn pack_add_with_invalid_source_or_name_changes_no_file() {
    let sandbox = create_project();
    sandbox.write("packs/mine/notes.txt", "kept");
    sandbox.write("vendor/odd/pack.yaml", "name: ../flows\n");
    sandbox.write("vendor/odd/tools/a@1.0.0.yaml", build_tool_source("a", "1"));
    let files = sandbox.list_files();
    for (args, message) in [
        (&["vendor/none"][..], "neither a directory nor a git URL"),
        (&["flows"], "it has no pack.yaml"),
        (&["vendor/odd"], "invalid Pack name `../flows`"),
        (&["vendor/shop", "--name", "mine"], "packs/mine already exists"),
        (&["file:///no/such/repository"], "cannot fetch the Pack"),
        (&["https://me:hunter2@127.0.0.1:1/shop.git"], "cannot contain a password"),
    ] {
        sandbox
            .run(&[&["pack", "add"], args].concat())
            .assert_exit_code(2)
            .assert_output_contains(message)
            .assert_output_excludes("hunter2");
    }
    assert_eq!(sandbox.list_files(), files);
    assert_eq!(sandbox.read("browserflow.toml"), "");
}

#[test]
fn config_rejects_path_as_pack_name_and_option_as_git_url() {
    let sandbox = create_project();
    sandbox.write("browserflow.toml", "[packs]\n\"../flows\" = { path = \"vendor/shop\" }");
    sandbox
        .run(&["pack", "update"])
        .assert_exit_code(2)
        .assert_output_contains("invalid Pack name");
    sandbox.write("browserflow.toml", "[packs]\nshop = { git = \"--version\" }");
    sandbox
        .run(&["pack", "update"])
        .assert_exit_code(2)
        .assert_output_contains("repository '--version' does not exist");
}

#[test]
fn edited_pack_fails_run_and_verify_and_replay_needs_no_pack_files() {
    let sandbox = create_project_with_pack();
    assert_eq!(
        sandbox.record(&build_caller_flow("shop/outer@1.0.0"), &[]).assert_success().parse_json(),
        42
    );
    sandbox.verify().assert_success();
    sandbox.edit(INSTALLED_TOOL, "42", "43");
    sandbox.verify().assert_exit_code(2).assert_output_contains("differs from browserflow.lock");
    sandbox
        .run(&["run", "flows/flow.yaml"])
        .assert_exit_code(2)
        .assert_output_contains("differs from browserflow.lock");
    fs::remove_dir_all(sandbox.path("packs")).unwrap();
    assert_eq!(sandbox.run(&["replay", "fix/flow.journal.json"]).assert_success().parse_json(), 42);
}

#[test]
fn suggested_command_changes_to_the_project_directory() {
    let (sandbox, other_project) = (create_project_with_pack(), Sandbox::new());
    sandbox.write("flows/flow.yaml", build_caller_flow("shop/outer@1.0.0"));
    sandbox.edit(INSTALLED_TOOL, "42", "43");
    let expected = format!("`(cd {} && browserflow pack update shop)`", sandbox.root().display());
    let flow_file = sandbox.path("flows/flow.yaml");
    other_project
        .run(&["run", flow_file.to_str().unwrap()])
        .assert_exit_code(2)
        .assert_output_contains(&expected);
}
