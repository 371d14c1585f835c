//! Tests parsing and serializing JSON values.

use proptest::prelude::*;

use crate::util::testing::create_proptest_config;
use crate::util::value::{self, Digest, Value, canonicalize_number, to_canonical_json, to_json};

fn parse_json(json: &str) -> Value {
    value::parse(&json.to_owned().into()).unwrap()
}

#[test]
fn round_trip_preserves_digits_and_key_order() {
    let json =
        r#"{"z":7615917337495251231,"a":[19.90,1e3,-0,123456789012345678901234567890],"é":"\n"}"#;
    assert_eq!(to_json(&parse_json(json)), json);
}

#[test]
fn canonical_form_and_digest_are_stable() {
    let bytes =
        to_canonical_json(&parse_json(r#"{"b": 1.50, "a": [1e2, -0.0, 25e-3, 1E70, null]}"#));
    assert_eq!(bytes, br#"{"a":[100,0,0.025,1e70,null],"b":1.5}"#);
    assert_eq!(
        Digest::compute(b"").to_string(),
        "blake3:af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262"
    );
}

#[test]
fn large_ids_have_distinct_canonical_forms() {
    assert_ne!(
        to_canonical_json(&parse_json("9007199254740993")),
        to_canonical_json(&parse_json("9007199254740992"))
    );
}

#[test]
fn invalid_json_is_rejected_with_location() {
    for json in ["NaN", "{a: 1}", "[1,]", "01", "1 2", "", "# c\n1"] {
        assert!(value::parse(&json.into()).is_err(), "{json}");
    }
    let error = value::parse(&"{\n  \"a\": ?}".into()).unwrap_err();
    assert_eq!(error.line, 2);
    assert!(value::parse(&"[".repeat(100_000).into()).unwrap_err().is_too_deep);
}

proptest! {
    #![proptest_config(create_proptest_config(256))]

    #[test]
    fn equal_numbers_have_same_canonical_form(digits in 1u64.., shift in 0usize..90, exponent in -99i64..99) {
        let shifted = format!("{digits}{}.0e{}", "0".repeat(shift), exponent - shift as i64);
        let plain = format!("{digits}E{exponent}");
        prop_assert_eq!(canonicalize_number(&shifted), canonicalize_number(&plain));
    }
}
