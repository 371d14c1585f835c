//! Tests the compiler's limits on size, nesting, aliases, errors and Tool calls.

use std::fmt::Write;

use super::{build_caller_flow, build_tool_source};
use crate::support::{CommandOutput, Sandbox};

fn compile_flow(flow: &str) -> CommandOutput {
    let sandbox = Sandbox::new();
    sandbox.write("flow.yaml", flow);
    sandbox.run(&["compile", "flow.yaml"])
}

fn build_transform_flow(expression: &str) -> String {
    format!("name: a\nsteps:\n  - id: a\n    transform: {expression}\n")
}

#[test]
fn file_size_is_limited() {
    let padded = |bytes| build_transform_flow("1") + "# " + &"x".repeat(bytes);
    compile_flow(&padded((8 << 20) - 100)).assert_success();
    compile_flow(&padded(8 << 20))
        .assert_exit_code(2)
        .assert_output_contains("over the limit of 8 MiB");
}

#[test]
fn nesting_depth_is_limited() {
    let nested = |depth| build_transform_flow(&("[".repeat(depth) + &"]".repeat(depth)));
    compile_flow(&nested(125)).assert_success();
    for depth in [126, 100_000] {
        compile_flow(&nested(depth))
            .assert_exit_code(2)
            .assert_output_contains("nesting over the limit of 128 levels");
    }
}

#[test]
fn alias_expansion_size_and_depth_are_limited() {
    let compile_alias_chain = |levels: usize, build_level: &dyn Fn(String) -> String| {
        let mut flow = build_transform_flow("\n      - &a0 []");
        for index in 0..levels {
            writeln!(flow, "      - &a{} {}", index + 1, build_level(format!("*a{index}")))
                .unwrap();
        }
        compile_flow(&flow)
    };
    let repeat_ten_times = |alias| format!("[{}]", vec![alias; 10].join(", "));
    compile_alias_chain(3, &repeat_ten_times).assert_success();
    compile_alias_chain(30, &repeat_ten_times)
        .assert_exit_code(2)
        .assert_output_contains("aliases that expand over the limit of 16 MiB");
    compile_alias_chain(200, &|alias| format!("[{alias}]"))
        .assert_exit_code(2)
        .assert_output_contains("limit of 128 levels");
}

#[test]
fn error_count_is_limited() {
    let steps =
        (0..5000).map(|index| format!("  - {{ id: s{index}, transform: steps.no{index} }}\n"));
    let output = compile_flow(&format!("name: a\nsteps:\n{}", steps.collect::<String>()))
        .assert_exit_code(2);
    assert_eq!(
        output
            .assert_output_contains("stopped after 100 errors")
            .stderr
            .matches("unknown step")
            .count(),
        100
    );
}

/// Compiles a flow that calls a chain of `levels` Tools, each of which calls the next `calls`
/// times.
fn compile_tool_chain(levels: usize, calls: usize) -> CommandOutput {
    let sandbox = Sandbox::new();
    for level in 1..levels {
        let mut text = format!("name: t{level}\nversion: 1.0.0\nsteps:\n");
        for call in 0..calls {
            writeln!(text, "  - {{ id: s{call}, tool: t{}@1.0.0 }}", level + 1).unwrap();
        }
        sandbox.write(&format!("tools/t{level}@1.0.0.yaml"), text);
    }
    sandbox.write(
        &format!("tools/t{levels}@1.0.0.yaml"),
        build_tool_source(&format!("t{levels}"), "1"),
    );
    sandbox.write("flow.yaml", build_caller_flow("t1@1.0.0"));
    sandbox.run(&["compile", "flow.yaml"])
}

#[test]
fn tool_nesting_depth_and_step_count_are_limited() {
    compile_tool_chain(32, 1).assert_success();
    compile_tool_chain(100, 1)
        .assert_exit_code(2)
        .assert_output_contains("loops and Tools nest over the limit of 32 levels");
    compile_tool_chain(6, 10).assert_success();
    compile_tool_chain(30, 10)
        .assert_exit_code(2)
        .assert_output_contains("over the limit of 1000000 steps");
}
