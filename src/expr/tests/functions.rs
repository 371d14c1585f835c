//! Tests exact numbers and the built-in functions of expressions.

use proptest::prelude::*;

use super::assert_evaluates;
use crate::util::testing::create_proptest_config;

#[test]
fn numbers_keep_full_precision_in_arithmetic_and_comparison() {
    let cases = [
        ("steps.list.body[0]", r#"{"id":7615917337495251231,"price":19.90}"#),
        (r#"steps.list.body[0] | "\(.id + 1) \(.price)""#, r#""7615917337495251232 19.90""#),
        ("7615917337495251231 * 10", "76159173374952512310"),
        ("7615917337495251232 / 2", "3807958668747625616"),
        ("7615917337495251231 == 7615917337495251231.0", "true"),
        ("7615917337495251231 == 7615917337495251232.0", "false"),
        ("0.10000000000000000001 > 0.1", "true"),
        ("[1e999 < 2e999, -1e999 > -2e999, 1e999 < infinite, 0 == -0.0]", "[true,true,true,true]"),
        ("[1.00000000000000000002, 1, 1.0] | unique", "[1,1.00000000000000000002]"),
        (r#"["007", " +1.50", ".5", "5."] | map(tonumber)"#, "[7,1.50,0.5,5]"),
        (r#""nan" | tonumber"#, "error: cannot parse"),
    ];
    assert_evaluates(&cases);
}

#[test]
fn parse_number_accepts_only_format_of_given_locale() {
    const LOCALE_ERROR: &str = "error: is not a number in the locale";
    let cases = [
        ("$1,299.00", "en", "1299"),
        ("$1,299.00", "de", LOCALE_ERROR),
        ("1.299,00 €", "de", "1299"),
        ("1.299,00 €", "en", LOCALE_ERROR),
        ("¥1,299", "ja", "1299"),
        ("¥1,299", "en", "1299"),
        ("¥1,299", "de", LOCALE_ERROR),
        ("1,299円", "fr", LOCALE_ERROR),
        ("1.299 €", "en", LOCALE_ERROR),
        ("1,799 €", "de", "1.799"),
        ("$3.459", "en_US", "3.459"),
        ("1\u{202f}299,50\u{a0}€", "fr-FR", "1299.5"),
        ("CHF 1'299.–", "de-CH", "1299"),
        ("₹1,29,900", "en-IN", "129900"),
        ("Rs.499", "en-IN", "499"),
        ("R$ 12,90", "pt-BR", "12.9"),
        ("-$5", "en", "-5"),
        ("($1,000.25)", "en", "-1000.25"),
        ("$.99", "en", "0.99"),
        (" 15 % ", "en", "15"),
        ("12,345,678,901,234,567,891.01", "en", "12345678901234567891.01"),
        ("12,50", "en", LOCALE_ERROR),
        ("12.50", "de", LOCALE_ERROR),
        ("0,299", "en", LOCALE_ERROR),
        ("1.2k", "en", LOCALE_ERROR),
        ("5M", "en", LOCALE_ERROR),
        ("$5 - $10", "en", LOCALE_ERROR),
        ("5-", "en", LOCALE_ERROR),
        ("1.2.3", "en", LOCALE_ERROR),
        ("free", "en", LOCALE_ERROR),
        ("1", "klingon", "error: unknown locale"),
    ];
    for (text, locale, expected) in cases {
        assert_evaluates(&[(&format!(r#""{text}" | parse_number("{locale}")"#), expected)]);
    }
}

#[test]
fn round_to_uses_decimal_digits() {
    let cases = [
        ("[1.005, -2.675, 9.999, 0.004, 0.005, 7] | map(round_to(2))", "[1.01,-2.68,10,0,0.01,7]"),
        ("[1250, 49, 0.5] | map(round_to(-2))", "[1300,0,0]"),
        ("7615917337495251231.5 | round_to(0)", "7615917337495251232"),
        (r#""1" | round_to(2)"#, "error: as number"),
        ("1 | round_to(0.5)", "error: whole number"),
    ];
    assert_evaluates(&cases);
}

#[test]
fn resolve_url_matches_browser_behaviour() {
    let cases = [
        (r#"" ?p=2" | resolve_url("https://a.test/x/y?p=1")"#, r#""https://a.test/x/y?p=2""#),
        (r#""//b.test/é" | resolve_url("https://a.test")"#, r#""https://b.test/%C3%A9""#),
        (r#""x" | resolve_url("/relative")"#, "error: as a base URL"),
        (r#"null | resolve_url("https://a.test")"#, "error: as string"),
    ];
    assert_evaluates(&cases);
}

#[test]
fn functions_from_other_jq_versions_are_supported() {
    let cases = [
        ("[1, [2]] | map(toarray)", "[[1],[2]]"),
        ("65 | ascii", r#""A""#),
        (r#"" a " | [trim, ltrim, rtrim, trimstr(" ")]"#, r#"["a","a "," a","a"]"#),
        (r#""hi" | [@base32, (@base32 | @base32d)]"#, r#"["NBUQ====","hi"]"#),
        ("[{a: [1]} | leaf_paths]", r#"[["a",0]]"#),
        ("[add(1, 2), skip(1; 5, 6)]", "[3,6]"),
        (r#""2015-03-06T00:51:47.5+01:00" | fromdate"#, "1425599507.5"),
        (
            r#"["-03:30", "-0330", "-03", "Z"] | map("1970-01-01 00:00" + . | strptime("%F %R%z") | mktime)"#,
            "[12600,12600,10800,0]",
        ),
        (r#""1970 %z Z" | strptime("%Y %%z %:z") | mktime"#, "0"),
        (r#""1970-01-01 EST" | strptime("%F %z")"#, "error: does not match"),
        (r#""1970-01-01 Asia/Tokyo" | strptime("%F %Q")"#, "error: no fixed offset"),
        (r#""1970-01-01 01:00 +0100" | strptime("%F %H:%M %z") | mktime"#, "0"),
        // In jq, the result depends on the C library.
        (r#"0 | strftime("%Z")"#, r#""UTC""#),
        ("1e18 | todate", "error: out of range"),
    ];
    assert_evaluates(&cases);
}

proptest! {
    #![proptest_config(create_proptest_config(200))]

    #[test]
    fn decimal_comparison_is_exact(left: i128, step in -2i128..=2, scale in -40i32..40) {
        let right = left.saturating_add(step);
        let (a, b) = (format!("{left}e{scale}"), format!("{right}.0e{scale}"));
        let expected = format!("[{},{}]", left < right, left == right);
        assert_evaluates(&[(&format!("[{a} < {b}, {a} == {b}]"), &expected)]);
    }
}
