//! Tests the compilation of expressions and templates, and its diagnostics.

use proptest::prelude::*;

use super::create_variables;
use crate::expr::{CompileError, CompileOptions, Compiler, RootVariable, TemplatePart};
use crate::util::limits::Limits;
use crate::util::testing::create_proptest_config;

#[track_caller]
fn assert_error(source: &str, error: CompileError, expected_span: &str, expected_message: &str) {
    let text = format!("{}; {}", error.message, error.help.unwrap_or_default());
    assert!(text.contains(expected_message), "{source}: {text}");
    assert_eq!(&source[error.range], expected_span, "{source}");
}

#[test]
fn error_span_covers_cause() {
    let cases = [
        ("steps.a | lenght", "lenght", "did you mean `length`?"),
        ("step.a", "step", "did you mean `steps`?"),
        ("input.limit", "input", "did you mean `inputs`?"),
        ("search.title", "search", "`steps.search`"),
        ("1 as $price | $prcie", "$prcie", "did you mean `$price`?"),
        ("(1 as $x | 2) | $x", "$x", "unknown variable"),
        ("$steps", "$steps", "did you mean `steps`?"),
        (r#"gsub("a", "b")"#, "gsub", "takes 2 or 3 arguments, not 1; arguments are separated"),
        (r#"@cvs "a""#, "@cvs", "did you mean `@csv`?"),
        ("secrets.token | @base64", "secrets", "is not a jq value"),
        ("now", "now", "clock.now"),
        ("env.HOME", "env", "input"),
        ("$ENV", "$ENV", "input"),
        ("halt", "halt", "not available"),
        ("_below(1; 2)", "_below", "unknown function"),
        ("def _below(a; b): true; 1 < null", "_below", "reserved"),
        ("break $out", "$out", "unknown label"),
        ("reduce 1 as $x (0)", "reduce", "(START; UPDATE)"),
        ("[1, (2]", "(", "not closed"),
        (r#"1 + "é"#, "\"", "not closed"),
        ("item == 'a'", "'", "double quotes"),
        ("true && false", "&", "write `and`"),
        ("1 === 1", "===", "equality is `==`"),
        (r#"test("\d")"#, "d", "backslash"),
        ("1 +", "+", "ends where a value is expected"),
        ("${{ item }}", "${{", "an expression already"),
        (" ", " ", "empty"),
    ];
    for (source, expected_span, expected_message) in cases {
        let error = Compiler::default()
            .compile_expression(source, CompileOptions::default())
            .expect_err(source);
        assert_error(source, error, expected_span, expected_message);
    }
}

#[test]
fn references_record_their_first_key() {
    let source = r#"steps.a.b + steps["c"] + inputs[item] + "\(loop.index)" + (def item: 1; item)"#;
    let expr = Compiler::default().compile_expression(source, CompileOptions::default()).unwrap();
    let actual =
        expr.references().iter().map(|r| (r.root, r.key.as_deref(), &source[r.range.clone()]));
    let expected = [
        (RootVariable::Steps, Some("a"), "a"),
        (RootVariable::Steps, Some("c"), "c"),
        (RootVariable::Inputs, None, "inputs"),
        (RootVariable::Item, None, "item"),
        (RootVariable::Loop, Some("index"), "index"),
    ];
    assert_eq!(actual.collect::<Vec<_>>(), expected);
}

#[test]
fn same_source_compiles_separately_for_different_options() {
    let (compiler, aliases) = (Compiler::default(), ["row".to_owned()]);
    assert!(compiler.compile_expression("row", CompileOptions { aliases: &aliases }).is_ok());
    assert!(compiler.compile_expression("row", CompileOptions::default()).is_err());
}

fn describe_template_parts(source: &str) -> Vec<String> {
    let describe = |part| match part {
        TemplatePart::Text(text) => text,
        TemplatePart::Expr { expr, offset } => {
            assert!(source[offset..].starts_with(expr.source()));
            format!("<{}>", expr.source())
        }
        TemplatePart::Secret { secret_name, is_totp, range } => {
            format!("{secret_name} {is_totp} {}", &source[range])
        }
    };
    Compiler::default()
        .compile_template(source, CompileOptions::default())
        .unwrap()
        .into_iter()
        .map(describe)
        .collect()
}

#[test]
fn template_placeholder_ends_at_end_of_expression() {
    assert_eq!(
        describe_template_parts("é ${{ item }}}${{loop}} {{ $ }}"),
        ["é ", "<item>", "}", "<loop>", " {{ $ }}"]
    );
    assert_eq!(describe_template_parts("${{{a: {b: 1}}}}"), ["<{a: {b: 1}}>"]);
    assert_eq!(
        describe_template_parts(r##"${{ "#}}\"\("}}")" }}!"##),
        [r##"<"#}}\"\("}}")">"##, "!"]
    );
    assert_eq!(describe_template_parts(r#"${{ "${{" }} x }}"#), [r#"<"${{">"#, " x }}"]);
    assert_eq!(
        describe_template_parts("${{ secrets.key }}:${{secrets.otp.totp}}"),
        ["key false secrets.key", ":", "otp true secrets.otp.totp"]
    );
}

#[test]
fn template_error_span_is_relative_to_template() {
    let cases = [
        ("a ${{ item", "${{", "not closed"),
        ("a ${{ item } b", "${{", "not closed"),
        ("a ${{ }}", "${{ }}", "empty"),
        ("a ${{ (1 }} b", "(", "not closed"),
        ("é ${{ 1 }} ${{ itme }}", "itme", "did you mean `item`?"),
        ("${{ secrets.key | length }}", "secrets", "is not a jq value"),
    ];
    for (source, expected_span, expected_message) in cases {
        let error = Compiler::default()
            .compile_template(source, CompileOptions::default())
            .expect_err(source);
        assert_error(source, error, expected_span, expected_message);
    }
}

proptest! {
    #![proptest_config(create_proptest_config(2000))]

    #[test]
    fn any_source_compiles_or_has_error_span_in_bounds(
        source in r#"(\$\{\{|\}\}|[(){}\[\]"\\#é.,|?:;$@\n 0-]|item|def |\.a| as |//|\\u|\\\(){0,12}"#,
    ) {
        let compiler = Compiler::default();
        let expression = compiler.compile_expression(&source, CompileOptions::default());
        if let Ok(expr) = &expression {
            expr.evaluate_operands(&create_variables(), &Limits::default());
            let _ = expr.eval(&create_variables(), &Limits::default());
        }
        for error in expression.err().into_iter().chain(compiler.compile_template(&source, CompileOptions::default()).err()) {
            prop_assert!(source.get(error.range).is_some());
        }
    }
}
