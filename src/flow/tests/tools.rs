//! Tests which file a Tool name resolves to.

use super::TestProject;
use crate::flow::compile_embedded;
use crate::flow::packs::PackInstaller;
use crate::flow::plan::Flow;

fn build_tool_source(name: &str, step: &str) -> String {
    format!("name: {name}\nversion: 1.0.0\nsteps: [{{ id: result, {step} }}]")
}

fn build_caller_flow([first, second]: [&str; 2]) -> String {
    format!("name: caller\nsteps: [{{ id: a, tool: {first} }}, {{ id: b, tool: {second} }}]")
}

#[test]
fn nearest_tool_takes_precedence_and_is_embedded_once() {
    let project = TestProject::new();
    let flow = "flows/team/flow.yaml";
    project.write(flow, build_caller_flow(["answer@1.0.0"; 2]));
    for tool in ["flows/tools/answer@1.0.0.yaml", "flows/team/tools/answer@1.0.0.yaml"] {
        project.write(tool, build_tool_source("answer", "transform: 42"));
        let sources = project.compile(flow).unwrap().sources;
        assert_eq!(sources.iter().map(|source| &source.path).collect::<Vec<_>>(), [flow, tool]);
    }
}

fn collect_tool_paths(flow: &Flow, paths: &mut Vec<String>) {
    for tool in flow.body.steps.iter().filter_map(|step| step.operation.called_tool()) {
        paths.push(tool.source.path.clone());
        collect_tool_paths(tool, paths);
    }
}

#[test]
fn embedded_sources_resolve_to_same_tools_as_files() {
    let mut project = TestProject::new();
    project.packs = toml::from_str(r#"shop = { path = "vendor" }"#).unwrap();
    project.write("vendor/pack.yaml", "name: shop");
    project.write("vendor/tools/inner@1.0.0.yaml", build_tool_source("inner", "transform: 42"));
    project.write("vendor/tools/outer@1.0.0.yaml", build_tool_source("outer", "tool: inner@1.0.0"));
    let installer = PackInstaller {
        root: &project.root,
        settings_file: &project.root.join("browserflow.toml"),
        settings: &project.packs,
        environment: &project.environment,
    };
    installer.update("shop").unwrap();
    let local_tool = "flows/tools/inner@1.0.0.yaml";
    project.write(local_tool, build_tool_source("inner", "transform: 7"));
    project.write("flows/flow.yaml", build_caller_flow(["outer@1.0.0", "inner@1.0.0"]));

    let on_disk = project.compile("flows/flow.yaml").unwrap();
    for plan in [compile_embedded(&on_disk.sources).unwrap(), on_disk] {
        let mut paths = Vec::new();
        collect_tool_paths(&plan.flow, &mut paths);
        assert_eq!(
            paths,
            ["packs/shop/tools/outer@1.0.0.yaml", "packs/shop/tools/inner@1.0.0.yaml", local_tool]
        );
    }
}
