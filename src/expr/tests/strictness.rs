//! Tests the cases in which expressions are stricter than jq.

use super::{assert_evaluates, create_variables, parse_json};
use crate::expr::{CompileOptions, Compiler, Variables, get_assumed_output};
use crate::util::limits::Limits;
use crate::util::value::{self, to_json};

#[test]
fn variables_are_in_scope_everywhere() {
    let cases = [
        ("steps.list.body | map(select(.price < inputs.limit) | .price)", "[19.90]"),
        ("def f: item.name; 1 | [f, loop.index, previous]", r#"["lamp",3,null]"#),
        ("def item: 5; item", "5"),
    ];
    assert_evaluates(&cases);

    let aliases = ["row", "keys", "row"].map(String::from);
    let options = CompileOptions { aliases: &aliases };
    let expr = Compiler::default().compile_expression("0 | [keys, row]", options).unwrap();
    let variables =
        Variables { aliases: ["1", "2", "3"].map(parse_json).into(), ..create_variables() };
    assert_eq!(to_json(&expr.eval(&variables, &Limits::default()).unwrap()), "[2,3]");
}

#[test]
fn ordering_of_mismatched_types_or_numeric_strings_is_error() {
    let cases = [
        ("item.prise? < 100", "error: cannot compare null < 100"),
        (r#"1 >= "1""#, "error: number and string"),
        (r#""9.99" < "10.00""#, "error: both are strings"),
        (r#""$9.99" <= "$1,000""#, "error: both are strings"),
        (r#""-1" > " 1e3""#, "error: both are strings"),
        ("nan < 1", "error: NaN"),
        ("def f: . > 1; [null] | map(f)", "error: cannot compare"),
        ("(null < 1) // true", "error: cannot compare"),
        (r#"["9" < "a", "1.2.3" < "1.2.4", "inf" < "nan", null == 1]"#, "[true,true,true,false]"),
        (r#"[null, "10", "9", 1] | sort"#, r#"[null,1,"10","9"]"#),
    ];
    assert_evaluates(&cases);
}

#[test]
fn missing_key_is_error() {
    let cases = [
        ("item.nmae", r#"error: did you mean "name"?"#),
        (r#"item["colour"]"#, r#"error: no key "colour" in {"name":"lamp"}"#),
        ("steps.skipped.body", r#"error: no key "body" in null"#),
        ("steps.list.body[2]", "error: no index 2 in an array of 2"),
        ("steps.list.body[-3]", "error: no index -3"),
        ("steps.list.body | map(.prise)", "error: no key"),
        ("steps.list.body | del(.[] | select(.prise != 1))", "error: no key"),
        ("steps.list.body | (.[] | select(.prise != 1)).x = 1", "error: no key"),
        ("steps.list.body | sort_by(.prise)", "error: no key"),
        ("item | {colour}", "error: no key"),
        ("item | pick(.colour)", "error: no key"),
        ("item as {$colour} | 1", "error: no key"),
        (r#""\(item.colour)""#, "error: no key"),
        ("null // item.colour", "error: no key"),
        ("item.colour.hex?", r#"error: no key "colour""#),
        ("steps.list?.bdoy", "error: no key"),
    ];
    assert_evaluates(&cases);
}

#[test]
fn missing_key_is_allowed_where_marked_optional() {
    let cases = [
        ("[item.colour?, item.colour?.hex, (item.colour.hex)?]", "[null,null,null]"),
        ("item.colour.hex // steps.skipped.body // 1", "1"),
        ("try item.colour catch 0", "0"),
        ("steps.skipped", "null"),
        (r#"item | [has("colour"), getpath(["a", "b"])]"#, "[false,null]"),
        ("item | del(.colour, .a.b)", r#"{"name":"lamp"}"#),
        ("{} | .a.b = 1 | .c += 2 | .d |= 3 | .e //= 4", r#"{"a":{"b":1},"c":2,"d":3,"e":4}"#),
        ("[([] | first, min), ([[1], []] | transpose)]", "[null,null,[[1,null]]]"),
        ("item | with_entries(.key |= ascii_upcase)", r#"{"NAME":"lamp"}"#),
        ("item | pick(.name)", r#"{"name":"lamp"}"#),
    ];
    assert_evaluates(&cases);
}

#[test]
fn any_key_of_previous_is_null_only_in_iteration_0() {
    for source in
        ["previous.a.b", "previous | .rows[0].id", "previous[1:][0]", "previous as {$a} | $a.b"]
    {
        let expr =
            Compiler::default().compile_expression(source, CompileOptions::default()).unwrap();
        let evaluate_with =
            |previous| expr.eval(&Variables { previous, ..create_variables() }, &Limits::default());
        assert_eq!(to_json(&evaluate_with(None).unwrap()), "null", "{source}");
        assert!(evaluate_with(Some(parse_json("null"))).is_err(), "{source}");
        assert!(evaluate_with(Some(parse_json("{}"))).is_err(), "{source}");
    }
    assert_evaluates(&[("previous | .a = 1 | .b", "error: no key")]);
}

#[test]
fn assumed_output_has_only_assumed_key() {
    let steps = value::new_object([
        ("post", get_assumed_output()),
        ("data", parse_json(r#"{"assumed": true}"#)),
    ]);
    let variables = Variables { steps, ..Variables::default() };
    let run = |source| {
        let expr =
            Compiler::default().compile_expression(source, CompileOptions::default()).unwrap();
        expr.eval(&variables, &Limits::default()).map(|value| to_json(&value))
    };
    assert_eq!(run("[steps.post.assumed, steps.data.body?]").unwrap(), "[true,null]");
    for source in ["steps.post.body", "steps.post.body? // 1", "try ([steps.post][0].id) catch 1"] {
        let error = run(source).unwrap_err();
        assert!(
            error.to_string().contains("assumed done") && !error.is_limit_exceeded(),
            "{error:?}"
        );
    }
}

#[test]
fn result_must_be_exactly_one_json_value() {
    let cases = [
        ("empty", "error: gave no value"),
        ("steps.list.body[].price", "error: several values (19.90, then 250)"),
        ("range(1e18)", "error: several values"),
        ("nan", "error: NaN"),
        ("{a: [infinite]}", "error: infinity"),
        ("[[nan]] | .[0]", "error: NaN"),
        ("item | .name = nan", "error: NaN"),
        ("{item: item} * {item: {a: nan}} | .item", "error: NaN"),
        ("{} | .[1] = 2", "error: cannot index"),
        (r#""/w==" | @base64d"#, "error: decodes to binary data"),
        (r#""Jos%E9" | @urid"#, "error: not UTF-8"),
        (r#"error("out of stock")"#, "error: out of stock"),
    ];
    assert_evaluates(&cases);
}

#[test]
fn failed_assertion_reports_its_operands() {
    let format_operands = |source| {
        let expr =
            Compiler::default().compile_expression(source, CompileOptions::default()).unwrap();
        let values = expr.evaluate_operands(&create_variables(), &Limits::default()).into_iter();
        values.map(|(text, value)| format!("{text} = {}", to_json(&value))).collect::<Vec<_>>()
    };
    assert_eq!(
        format_operands("loop.index + 1 > inputs.limit and (item.name == \"x\" or true)"),
        ["loop.index + 1 = 4", "inputs.limit = 100", "item.name = \"lamp\"", "\"x\" = \"x\""]
    );
    assert_eq!(format_operands("steps.list.body | length == 2 | not"), ["length = 2", "2 = 2"]);
    assert!(format_operands("steps.list.body | all(.price < 1)").is_empty());
}
