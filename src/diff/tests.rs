//! Tests the JSON and text differ that flows and traffic share.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::diff::{self, ChangeKind};
use crate::util::testing::create_proptest_config;

fn describe_changes(before: &str, after: &str) -> Vec<String> {
    let format_value = |value: Option<String>| value.unwrap_or("-".into());
    let changes = diff::diff_json(before, after).into_iter();
    changes
        .map(|it| {
            format!(
                "{} {} {} {}",
                it.kind.label(),
                it.path,
                format_value(it.before),
                format_value(it.after)
            )
        })
        .collect()
}

#[test]
fn numbers_compare_exactly() {
    for (a, b) in [("5", "5.0"), ("1e3", "1000"), ("-0", "0.0"), ("0.10", "1E-1")] {
        assert_eq!(describe_changes(a, b), [""; 0], "{a} {b}");
    }
    for (a, b) in [
        ("9007199254740993", "9007199254740992"),
        ("0.10000000000000000000001", "0.1"),
        ("1e400", "2e400"),
        ("123456789012345678901234567890", "123456789012345678901234567891"),
    ] {
        assert_eq!(
            describe_changes(&format!("[{a}]"), &format!("[{b}]")),
            [format!("value changed $[0] {a} {b}")]
        );
    }
}

#[test]
fn field_paths_are_unambiguous() {
    assert_eq!(
        describe_changes(
            r#"{"a":{"b":1},"a.b":1,"":1,"n":1}"#,
            r#"{"n":null,"a":{},"a.b":2,"":1,"x y":[]}"#
        ),
        [
            "field removed $.a.b 1 -",
            r#"value changed $["a.b"] 1 2"#,
            "type changed $.n 1 null",
            r#"field added $["x y"] - []"#,
        ]
    );
}

#[test]
fn duplicate_key_is_reported_at_any_position() {
    assert_eq!(
        describe_changes(r#"{"a":1}"#, r#"{"a":1,"\u0061":1}"#),
        ["value changed $.a#duplicate - 1"]
    );
    assert_eq!(
        describe_changes(r#"[{"a":1,"a":2}]"#, r#"[{"a":1}]"#),
        ["value changed $[0].a#duplicate 2 -"]
    );
    assert_eq!(describe_changes(r#"{"a":1,"a":2}"#, r#"{"a":0,"a":2}"#), ["value changed $.a 1 0"]);
    assert_eq!(describe_changes(r#"{"a":1,"b":0,"a":2}"#, r#"{"b":0,"a":1,"a":2}"#), [""; 0]);
}

#[test]
fn rows_are_matched_by_identifier_field() {
    for key in ["id", "sku", "userId", "order_id", "slug", "email"] {
        let rows = |rows: &[(&str, u32)]| {
            json!(rows.iter().map(|(id, n)| json!({key: id, "n": n})).collect::<Vec<_>>())
                .to_string()
        };
        let before = rows(&[("a", 1), ("b", 2), ("c", 3)]);
        assert_eq!(
            describe_changes(&before, &rows(&[("z", 0), ("a", 1), ("b", 2), ("c", 3)])),
            [format!(r#"item added $[0] - {{"{key}":"z","n":0}}"#)]
        );
        assert_eq!(
            describe_changes(&before, &rows(&[("c", 4), ("a", 1), ("b", 2)])),
            [r#"order changed $#order ["a","b","c"] ["c","a","b"]"#, "value changed $[2].n 3 4"]
        );
    }
}

#[test]
fn items_without_keys_are_matched_by_content() {
    assert_eq!(
        describe_changes("[1,2,3]", "[1,9,2,3]"),
        ["length changed $ 3 4", "item added $[1] - 9"]
    );
    assert_eq!(
        describe_changes("[1,2,2,3]", "[3,2,1,2]"),
        ["order changed $#order [1,2,2,3] [3,2,1,2]"]
    );
    assert_eq!(
        describe_changes("[1,2]", "[2,3]"),
        ["value changed $[0] 1 2", "value changed $[1] 2 3"]
    );
}

#[test]
fn shuffled_long_list_is_one_order_change() {
    for item in [|n| json!(n), |n| json!({"id": n, "kind": "row"}), |n| json!([n % 1000])] {
        let mut items: Vec<Value> = (0..100_000).map(item).collect();
        let before = json!(items).to_string();
        fastrand::Rng::with_seed(1).shuffle(&mut items);
        let actual = diff::diff_json(&before, &json!(items).to_string());
        assert_eq!(
            actual.iter().map(|change| change.kind).collect::<Vec<_>>(),
            [ChangeKind::OrderChanged]
        );
    }
}

#[test]
fn deeply_nested_change_is_detected() {
    let nested = |leaf| format!("{}{leaf}{}", r#"[{"a":"#.repeat(2000), "}]".repeat(2000));
    assert_eq!(diff::diff_json(&nested(1), &nested(2)).len(), 1);
}

#[test]
fn text_change_reports_line_number_and_context() {
    let page = |price| format!("<h1>Tea</h1>\n<p>{} costs {price} a box</p>\n<hr>", "é".repeat(60));
    let [change] = &diff::diff_text(&page("4.50"), &page("4.75"))[..] else { panic!("one change") };
    assert_eq!(change.path, "line 2");
    assert_eq!(
        change.after.as_deref().unwrap(),
        format!("\"…{} costs 4.75 a box</p>\"", "é".repeat(16))
    );
    assert_eq!(diff::diff_json("{", "{}")[0].kind, ChangeKind::BodyChanged);
}

fn arbitrary_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-3_i64..4).prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        r#"[ab"\\,:\]}é😀 ]{0,4}"#.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        let members = prop::collection::vec(("[a-d]|id|sku", inner.clone()), 0..5);
        prop_oneof![
            prop::collection::vec(inner, 0..5).prop_map(Value::from),
            members.prop_map(Value::from_iter),
        ]
    })
}

/// Serializes `value` with random whitespace, key order, escapes and number notation.
fn serialize_randomly(value: &Value, rng: &mut fastrand::Rng) -> String {
    let text = match value {
        Value::Number(number) => format!("{number}{}", ["", ".0", "e0", ".000E+0"][rng.usize(..4)]),
        Value::String(text) if rng.bool() => {
            format!(
                "\"{}\"",
                text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>()
            )
        }
        Value::Array(items) => {
            format!(
                "[{}]",
                items
                    .iter()
                    .map(|item| serialize_randomly(item, rng))
                    .collect::<Vec<_>>()
                    .join(",")
            )
        }
        Value::Object(members) => {
            let member = |(key, value)| {
                format!(
                    "{}:{}",
                    serialize_randomly(&json!(key), rng),
                    serialize_randomly(value, rng)
                )
            };
            let mut members: Vec<_> = members.iter().map(member).collect();
            rng.shuffle(&mut members);
            format!("{{{}}}", members.join(","))
        }
        _ => value.to_string(),
    };
    format!("{0}{text}{0}", ["", " ", "\r\n\t"][rng.usize(..3)])
}

/// Appends the path and JSON pointer of `value` and of each of its descendants to `paths`.
fn collect_paths(value: &Value, path: String, pointer: String, paths: &mut Vec<(String, String)>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        collect_paths(item, format!("{path}[{index}]"), format!("{pointer}/{index}"), paths);
    }
    for (key, member) in value.as_object().into_iter().flatten() {
        collect_paths(member, format!("{path}.{key}"), format!("{pointer}/{key}"), paths);
    }
    paths.push((path, pointer));
}

proptest! {
    #![proptest_config(create_proptest_config(2000))]

    #[test]
    fn equivalent_serializations_have_no_changes(value in arbitrary_value(), seed: u64) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        prop_assert_eq!(diff::diff_json(&serialize_randomly(&value, rng), &serialize_randomly(&value, rng)), []);
    }

    #[test]
    fn single_change_is_reported_at_its_path(before in arbitrary_value(), path_index: Index, seed: u64) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut paths = Vec::new();
        collect_paths(&before, "$".into(), String::new(), &mut paths);
        let (path, pointer) = path_index.get(&paths);
        let mut after = before.clone();
        let expected = match (after.pointer_mut(pointer).unwrap(), rng.u8(..3)) {
            (Value::Object(members), 0) if !members.is_empty() => {
                let key = members.keys().next().unwrap().clone();
                members.remove(&key);
                (ChangeKind::FieldRemoved, format!("{path}.{key}"))
            }
            (Value::Object(members), 1) => {
                members.insert("new".into(), json!(1));
                (ChangeKind::FieldAdded, format!("{path}.new"))
            }
            (Value::Array(items), 0 | 1) => {
                let index = rng.usize(..=items.len());
                items.insert(index, json!("new"));
                (ChangeKind::ItemAdded, format!("{path}[{index}]"))
            }
            (value, _) => {
                let kind = if value.is_string() { ChangeKind::ValueChanged } else { ChangeKind::TypeChanged };
                *value = json!("new");
                (kind, path.clone())
            }
        };
        let actual = diff::diff_json(&serialize_randomly(&before, rng), &serialize_randomly(&after, rng)).into_iter();
        let actual: Vec<_> = actual.filter(|it| it.kind != ChangeKind::LengthChanged).map(|it| (it.kind, it.path)).collect();
        // If a row has only its key field, changing the key is a removal plus an addition.
        let row = path.trim_end_matches(".id").trim_end_matches(".sku");
        let replaced = [(ChangeKind::ItemRemoved, row.to_owned()), (ChangeKind::ItemAdded, row.to_owned())];
        prop_assert!(actual == [expected.clone()] || (row != path && actual == replaced), "{actual:?}, not {expected:?}");
    }

    #[test]
    fn applying_hunks_to_old_text_yields_new_text(before in "[ab é\n<]{0,30}", after in "[ab é\n<]{0,30}") {
        let mut text = before.clone();
        for hunk in diff::find_hunks(&before, &after).into_iter().rev() {
            text.replace_range(hunk.before, &after[hunk.after]);
        }
        prop_assert_eq!(text, after);
    }
}
