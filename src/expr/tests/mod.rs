//! Tests of expressions and templates.

mod bounds;
mod compile;
mod differential;
mod functions;
mod strictness;

use crate::expr::{CompileOptions, Compiler, EvalError, Variables};
use crate::util::limits::Limits;
use crate::util::value::{self, Value, to_json};

fn parse_json(text: &str) -> Value {
    value::parse(&text.to_owned().into()).unwrap()
}

fn create_variables() -> Variables {
    Variables {
        inputs: parse_json(r#"{"limit": 100}"#),
        steps: parse_json(
            r#"{"list": {"body": [{"id": 7615917337495251231, "price": 19.90}, {"id": 2, "price": 250}]},
                "skipped": null}"#,
        ),
        item: parse_json(r#"{"name": "lamp"}"#),
        loop_state: parse_json(r#"{"index": 3}"#),
        ..Variables::default()
    }
}

fn evaluate(source: &str, limits: &Limits) -> Result<String, EvalError> {
    let compiled = Compiler::default().compile_expression(source, CompileOptions::default());
    let expr = compiled.unwrap_or_else(|error| panic!("{source}: {error:?}"));
    expr.eval(&create_variables(), limits).map(|value| to_json(&value))
}

/// Asserts that each `(source, expected)` case evaluates to the JSON `expected`. If `expected`
/// starts with `error: `, the error message must contain the rest.
#[track_caller]
fn assert_evaluates(cases: &[(&str, &str)]) {
    let mismatches = cases.iter().filter_map(|(source, expected)| {
        let actual = evaluate(source, &Limits::default());
        let is_match = match (&actual, expected.strip_prefix("error: ")) {
            (Err(error), Some(part)) => {
                error.to_string().contains(part) && !error.is_limit_exceeded()
            }
            (actual, _) => actual.as_ref().is_ok_and(|actual| actual == expected),
        };
        (!is_match).then(|| format!("{source}\n  expected {expected}\n  got {actual:?}\n"))
    });
    let mismatches: String = mismatches.collect();
    assert!(mismatches.is_empty(), "{mismatches}");
}

#[test]
fn results_match_jq() {
    let mut mismatches = String::new();
    for case in include_str!("like_jq.txt").split("\n\n").skip(1) {
        let (source, expected) = case.trim_end().split_once('\n').unwrap();
        // On the left of `//`, a missing key evaluates to null, as in jq.
        let actual = match Compiler::default()
            .compile_expression(&format!("[{source}] // null"), CompileOptions::default())
        {
            Ok(expr) => expr.eval(&create_variables(), &Limits::default()),
            Err(error) => panic!("{source}: {}", error.message),
        };
        let is_match = match &actual {
            Ok(value) => to_json(value) == expected,
            Err(error) => expected == "error" && !error.is_limit_exceeded(),
        };
        if !is_match {
            let actual = actual.map_or_else(|error| error.to_string(), |value| to_json(&value));
            mismatches += &format!("{source}\n  jq   {expected}\n  ours {actual}\n");
        }
    }
    assert!(mismatches.is_empty(), "{mismatches}");
}

#[test]
fn documented_examples_evaluate_as_shown() {
    let page = include_str!("../../../docs/expressions.md");
    let blocks = page.split("```jq\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let examples = blocks.flat_map(str::lines).map(|line| line.rsplit_once(" # ").unwrap());
    let examples: Vec<_> = examples.collect();
    assert!(!examples.is_empty());
    assert_evaluates(&examples);
}
