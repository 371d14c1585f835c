//! Tests that an MCP client cannot accept its own regression or reach a disallowed host.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{
    JOURNAL, McpClient, SNAPSHOT, create_project_with_journal, create_shop_project,
    start_price_server,
};
use crate::support::{CommandOutput, Reply, Sandbox, Server};

/// Returns a URL whose host is not localhost but can only reach the test's own `server`.
fn to_non_localhost_url(server: &Server) -> String {
    server.url.replace("127.0.0.1", "0.0.0.0")
}

#[test]
fn no_tool_accepts_snapshots_updates_journals_or_runs_flows() {
    let service = start_price_server(5);
    let sandbox = create_project_with_journal(&service);
    sandbox.edit("flows/tools/double@1.yaml", "* 2", "* 3");
    let read_all_files =
        || Vec::from_iter(sandbox.list_files().iter().map(|file| fs::read(file).unwrap()));
    let before = read_all_files();
    let mut client = McpClient::start(&sandbox);
    for tool in ["traffic_accept", "flow_update", "flow_run"] {
        client.call_with_path(tool, JOURNAL).assert_error_contains("not found");
    }
    for argument in ["update", "rerun", "recorded", "flow"] {
        client
            .call_tool("flow_verify", json!({"path": JOURNAL, argument: true}))
            .assert_error_contains("unknown field");
    }
    client
        .call_traffic_check(&service.url, json!({"reset": "touch reset"}))
        .assert_error_contains("unknown field `reset`");
    client.call_with_path("flow_compile", "flows").assert_error_contains("is stale");
    client.call_with_path("flow_verify", "fix").assert_success().assert_text_contains("FAILED");
    assert!(before == read_all_files());
    assert_eq!(service.request_lines().len(), 1);
}

#[test]
fn settings_are_loaded_once_at_server_start() {
    let (sandbox, target) = (create_shop_project(), start_price_server(6));
    sandbox.write("browserflow.toml", "[replay]\nreset = 'echo chatter; cat; touch by-user'");
    let mut client = McpClient::start(&sandbox);
    client
        .call_traffic_check(&target.url, json!({}))
        .assert_verdict("regression")
        .assert_not_contains("has changed");
    assert!(sandbox.path("by-user").exists());

    let permissive_settings = "[replay]\nreset = 'touch by-agent'\n[diff]\nignore = ['price']\n\
                    [mcp]\nallowed_hosts = ['0.0.0.0']";
    sandbox.write("browserflow.toml", permissive_settings);
    client
        .call_traffic_check(&target.url, json!({}))
        .assert_verdict("regression")
        .assert_text_contains("browserflow.toml has changed");
    client
        .call_traffic_check(&to_non_localhost_url(&target), json!({}))
        .assert_error_contains("not localhost");
    assert!(!sandbox.path("by-agent").exists());
}

#[test]
fn save_only_creates_a_new_snapshot() {
    let (sandbox, target) = (create_shop_project(), start_price_server(6));
    sandbox.write("other.jsonl", "kept");
    symlink(SNAPSHOT, sandbox.path("link.jsonl")).unwrap();
    symlink("absent.jsonl", sandbox.path("dangling.jsonl")).unwrap();
    let (baseline, files) = (sandbox.read(SNAPSHOT), sandbox.list_files());
    let mut client = McpClient::start(&sandbox);
    let mut save = |name: &str| client.call_traffic_check(&target.url, json!({"save": name}));
    for name in [SNAPSHOT, "other.jsonl", "link.jsonl", "dangling.jsonl", "no/../other.jsonl"] {
        save(name).assert_error_contains("only creates a new file");
    }
    save("echoproof.toml").assert_error_contains("must end in .jsonl");
    save(".git/new.jsonl").assert_error_contains("directory does not exist");
    assert_eq!((sandbox.list_files(), target.request_lines()), (files, vec![]));

    save("new.jsonl").assert_text_contains("traffic accept new.jsonl --baseline traffic.jsonl");
    assert_eq!(sandbox.path("new.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!((sandbox.read(SNAPSHOT), sandbox.read("other.jsonl")), (baseline, "kept".into()));
    let files = json!({"baseline": SNAPSHOT, "candidate": "new.jsonl"});
    client.call_tool("traffic_diff", files).assert_verdict("regression");
}

#[test]
fn save_does_not_overwrite_file_created_during_check() {
    let (sandbox, target) = (create_shop_project(), start_price_server(5));
    sandbox.write("browserflow.toml", "[replay]\nreset = 'printf kept > new.jsonl'");
    McpClient::start(&sandbox)
        .call_traffic_check(&target.url, json!({"save": "new.jsonl"}))
        .assert_error_contains("cannot write new.jsonl");
    assert_eq!((sandbox.read("new.jsonl"), sandbox.list_files().len()), ("kept".into(), 3));
}

#[test]
fn comparing_build_or_file_with_itself_is_rejected() {
    let (sandbox, target) = (create_shop_project(), start_price_server(6));
    fs::hard_link(sandbox.path(SNAPSHOT), sandbox.path("twin.jsonl")).unwrap();
    let mut client = McpClient::start(&sandbox);
    for base in [
        target.url.clone(),
        target.url.replace("127.0.0.1", "LOCALHOST") + "/",
        target.url.replace("127.0.0.1", "127.0.0.2"),
    ] {
        client
            .call_traffic_check(&target.url, json!({"base": base}))
            .assert_error_contains("the same build");
    }
    let files = json!({"baseline": SNAPSHOT, "candidate": "twin.jsonl"});
    client.call_tool("traffic_diff", files).assert_error_contains("the same file");
}

#[test]
fn verify_does_not_fall_back_to_embedded_flow() {
    let (recorded, sandbox) =
        (create_project_with_journal(&start_price_server(5)), Sandbox::without_config());
    sandbox.write(JOURNAL, recorded.read(JOURNAL));
    sandbox.run(&["replay", JOURNAL, "--verify"]).assert_success();
    let result = McpClient::start(&sandbox)
        .call_with_path("flow_verify", JOURNAL)
        .assert_error_contains("is missing");
    assert_eq!(result.json["passed"], 0);
}

#[test]
fn disallowed_hosts_are_rejected_before_any_request() {
    let (sandbox, server) = (create_shop_project(), start_price_server(5));
    sandbox.write("browserflow.toml", "[mcp]\nallowed_hosts = ['Staging.invalid', '0.0.0.0:1']");
    let mut client = McpClient::start(&sandbox);
    client
        .call_traffic_check(&to_non_localhost_url(&server), json!({}))
        .assert_error_contains("`target` is at 0.0.0.0");
    client
        .call_traffic_check(&server.url, json!({"base": to_non_localhost_url(&server)}))
        .assert_error_contains("`base` is at 0.0.0.0");
    client
        .call_traffic_check(&to_non_localhost_url(&server).replace("//", "//localhost@"), json!({}))
        .assert_error_contains("credentials");
    assert_eq!(server.request_lines(), [""; 0]);

    // The snapshot is missing, so no request is sent even if the host is allowed.
    let mut try_host =
        |host| client.call_traffic_check(&format!("http://{host}"), json!({"snapshot": "absent"}));
    for host in ["localhost.invalid", "127.0.0.1.invalid", "a.staging.invalid", "[::]"] {
        try_host(host).assert_error_contains("not localhost");
    }
    for host in ["localhost", "127.0.0.1", "[::1]", "staging.invalid:8443", "0.0.0.0:1"] {
        try_host(host).assert_error_contains("cannot read absent");
    }
}

#[test]
fn allowed_host_is_reachable() {
    let (sandbox, server) = (create_shop_project(), start_price_server(5));
    sandbox.write("agent.toml", "[mcp]\nallowed_hosts = ['0.0.0.0']");
    let mut client = McpClient::start_with_command(&sandbox.command(&[
        "traffic",
        "--config",
        "agent.toml",
        "mcp",
    ]));
    client.call_traffic_check(&to_non_localhost_url(&server), json!({})).assert_verdict("pass");

    for host in ["https://staging.invalid", "*.invalid"] {
        sandbox.write("browserflow.toml", format!("[mcp]\nallowed_hosts = ['{host}']"));
        sandbox.run(&["mcp"]).assert_exit_code(2).assert_output_contains("is not a host");
    }
}

#[test]
fn redirects_and_snapshot_paths_cannot_reach_another_host() {
    let (sandbox, other) = (Sandbox::new(), start_price_server(5));
    let (other_url, location) = (to_non_localhost_url(&other), to_non_localhost_url(&other));
    let target = Server::start(move |_| Reply::text("").status(307).header("location", &location));
    let paths = [
        "/price".to_owned(),
        other_url.replace("http:", ""),
        other_url.replace("http://", "@"),
        other_url,
    ];
    let lines = paths.map(|path| format!("GET {path}"));
    sandbox.write_snapshot(SNAPSHOT, &lines.each_ref().map(String::as_str), "{}");
    McpClient::start(&sandbox)
        .call_traffic_check(&target.url, json!({}))
        .assert_verdict("regression")
        .assert_text_contains("307");
    assert_eq!(other.request_lines(), [""; 0]);
}

#[test]
fn home_directory_is_rejected_as_project() {
    let (sandbox, target) = (create_shop_project(), start_price_server(5));
    let home = sandbox.root().with_file_name("home");
    let output =
        CommandOutput::capture(sandbox.command(&["mcp"]).current_dir(&home)).assert_exit_code(2);
    assert_eq!(output.assert_output_contains("--project").stdout, "");
    let mut server = sandbox.command(&["mcp", "--project", "../project"]);
    McpClient::start_with_command(server.current_dir(&home))
        .call_traffic_check(&target.url, json!({}))
        .assert_verdict("pass");
    assert_eq!(sandbox.run(&["mcp"]).assert_success().combined_output(), "");
}
