//! Tests that the plugin, the registry entry and the manual match the server's tools.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::McpClient;
use crate::support::Sandbox;

fn read_repository_file(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

fn read_repository_json(name: &str) -> Value {
    serde_json::from_str(&read_repository_file(name)).unwrap()
}

#[test]
fn plugin_starts_server_and_skill_lists_every_tool() {
    let entry = read_repository_json(".claude-plugin/marketplace.json")["plugins"][0].take();
    let directory = entry["source"].as_str().unwrap();
    assert_eq!(
        read_repository_json(&format!("{directory}/.claude-plugin/plugin.json"))["name"],
        entry["name"]
    );
    let server =
        read_repository_json(&format!("{directory}/.mcp.json"))["mcpServers"]["browserflow"].take();
    assert_eq!(server["command"], "browserflow");
    let args = server["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
    let sandbox = Sandbox::new();
    let tool_list = McpClient::start_with_command(&sandbox.command(&Vec::from_iter(args)))
        .send_request(Value::Null);

    let skill = read_repository_file(&format!("{directory}/skills/verify-behavior/SKILL.md"));
    let manual = read_repository_file("docs/coding-agents.md");
    for tool in tool_list["tools"].as_array().unwrap() {
        let name = format!("`{}`", tool["name"].as_str().unwrap());
        assert!(skill.contains(&name), "the skill lacks {name}");
        let row = manual.lines().find(|line| line.starts_with(&format!("| {name} |"))).unwrap();
        for argument in tool["inputSchema"]["properties"].as_object().unwrap().keys() {
            assert!(row.contains(&format!("`{argument}`")), "{row} lacks {argument}");
        }
    }
}

#[test]
fn manifest_versions_match_crate_version() {
    let (server, plugin) = (
        read_repository_json("server.json"),
        read_repository_json("plugin/.claude-plugin/plugin.json"),
    );
    for version in [&server["version"], &server["packages"][0]["version"], &plugin["version"]] {
        assert_eq!(version, &json!(env!("CARGO_PKG_VERSION")));
    }
}
