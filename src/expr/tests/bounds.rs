//! Tests the work, memory, depth and source size limits of expressions.

use super::evaluate;
use crate::expr::{CompileOptions, Compiler};
use crate::util::limits::Limits;

fn create_small_limits() -> Limits {
    Limits { expression_work: 400_000, expression_mib: 1, ..Limits::default() }
}

#[track_caller]
fn assert_over_limit(limit: &str, limits: &Limits, sources: &[&str]) {
    for source in sources {
        let error = evaluate(source, limits).expect_err(source);
        assert!(
            error.is_limit_exceeded() && error.to_string().contains(limit),
            "{source}: {error:?}"
        );
    }
}

#[test]
fn unbounded_work_fails_and_cannot_be_caught() {
    let shared = "reduce range(100) as $i (0; [., .])";
    let sources = [
        "last(range(1e18))",
        "last(range(0; 1; 0))",
        "last(range([]; {}; []))",
        "def f: f; f",
        "def f: f, 1; f",
        "last(repeat(1))",
        "until(false; .)",
        "try last(range(1e18)) catch 1",
        "last(range(1e18) | try (def f: f; f))",
        "[1] | (def f: .[]? | [.] | f; f)?",
        "[last(range(1e18))?] | length",
        r#"("x" * 500000) as $s | last(range(1e5) | $s | length)"#,
        "[range(20000)] as $a | last(range(1e4) | $a | .[0] = 1)",
        &format!("{shared} | last(..)"),
        &format!("({shared}) == ({shared})"),
        &format!("({shared}) as $s | $s | contains($s)"),
        &format!("{shared} | .. |= ."),
    ];
    assert_over_limit("expression_work", &create_small_limits(), &sources);
}

#[test]
fn value_size_is_bounded() {
    let shared = "reduce range(100) as $i (0; [., .])";
    let sources = [
        "[range(1e18)]",
        r#""x" * 1e12"#,
        r#"reduce range(99) as $i ("x"; . + .)"#,
        "reduce range(99) as $i ([0]; . + .)",
        r#"reduce range(99) as $i ("\""; tojson)"#,
        "[] | .[1e15] = 1",
        r#"("x" * 100000) as $s | [range(1000) | $s]"#,
        r#"[range(1000)] | join("x" * 100000)"#,
        r#""x" * 1000 | gsub("x"; "y" * 2000)"#,
        shared,
        &format!("{shared} | tojson"),
        &format!("{shared} | [., .] | sort"),
    ];
    assert_over_limit(
        "expression_mib",
        &Limits { expression_work: 4_000_000, ..create_small_limits() },
        &sources,
    );
    let overlong = format!("{} + 1", "9".repeat(5000));
    assert_over_limit(
        "4096 digits",
        &create_small_limits(),
        &["reduce range(99) as $i (3; . * .)", &overlong],
    );
    let backtracks = r#""a" * 40 + "c" | test("^(a+)+\\1(?=b)")"#;
    assert_over_limit("backtracking", &create_small_limits(), &[backtracks]);
}

#[test]
fn depth_is_bounded_in_values_and_in_recursion() {
    let nested = |levels| format!("reduce range({levels}) as $i (0; [.])");
    assert_eq!(evaluate(&nested(256), &create_small_limits()).unwrap().len(), 513);
    let sources = [
        &nested(257),
        &format!("{} | length", nested(1_000_000)),
        "reduce range(1e6) as $i (0; {a: .}) | length",
        "reduce range(1e6) as $i ({}; .a = .) | length",
        r#""[" * 100000 | fromjson"#,
        "path(last(recurse(.a?)))",
    ];
    assert_over_limit("256 levels", &Limits::default(), &sources);
    let sources = [
        "def f: 1 + f; f",
        "def f(g): f(g | g); f(.)",
        "def f: try f catch f; f",
        "def f: .a | f; f = 1",
        "setpath([range(1e5) | 0]; 1)",
    ];
    assert_over_limit("recursion", &Limits::default(), &sources);
}

#[test]
fn typical_workloads_stay_within_limits() {
    let cases = [
        ("def sum: if . == 0 then 0 else . + (. - 1 | sum) end; 1000 | sum", "500500"),
        ("reduce range(1000) as $i ({b: [0]}; {a: [.b], b}) | .a", "[[0]]"),
        ("reduce range(10000) as $i ([]; . + [$i]) | length", "10000"),
        ("reduce range(10000) as $i ({}; .a += [$i]) | .a | length", "10000"),
        (r#"reduce range(10000) as $i (""; . + "0123456789") | length"#, "100000"),
        ("[range(10000)] | INDEX(.) | length", "10000"),
        ("[range(10000)] | del(.[] | select(. % 2 == 0)) | length", "5000"),
        ("[range(10000)] as $all | [$all[] | first($all[])] | length", "10000"),
    ];
    for (source, expected) in cases {
        assert_eq!(evaluate(source, &create_small_limits()).expect(source), expected);
    }
}

#[test]
fn default_work_limit_allows_million_rows() {
    let source =
        "[range(10000) | {id: .}] | map(select(.id >= inputs.limit) | {id, n: 1}) | length";
    let default = Limits::default();
    let scaled_limits = Limits { expression_work: default.expression_work / 100, ..default };
    assert_eq!(evaluate(source, &scaled_limits).unwrap(), "9900");
}

#[test]
fn source_is_bounded_before_it_is_parsed() {
    let nest = |open: &str, close: &str, n| format!("{}1{}", open.repeat(n), close.repeat(n));
    let oversized_sources = [
        nest("[", "]", 100_000),
        nest("\"\\(", ")\"", 100_000),
        nest("-", "", 100_000),
        nest("1 + ", "", 100_000),
        "item".to_owned() + &".a".repeat(4000),
    ];
    for source in oversized_sources {
        let error =
            Compiler::default().compile_expression(&source, CompileOptions::default()).unwrap_err();
        assert!(error.message.contains("over the limit"), "{error:?}");
    }
    for source in [nest("(", ")", 64), nest("0 + ", "", 2000), nest("try ", "", 2000)] {
        assert_eq!(evaluate(&source, &Limits::default()).unwrap(), "1");
    }
    assert!(
        Compiler::default()
            .compile_expression(&nest("-", "", 9999), CompileOptions::default())
            .is_ok()
    );
}
