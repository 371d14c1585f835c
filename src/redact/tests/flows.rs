//! Tests redaction of the responses and files that flows read.

use std::borrow::Cow;

use proptest::prelude::*;

use super::echoes::{SECRET_MARKERS, arbitrary_secret, escape_json, list_encodings};
use crate::formats::http::Headers;
use crate::redact::{MaskedNames, Scrubber, StreamScrubber};
use crate::util::testing::create_proptest_config;

fn create_scrubber(secrets: &[(&str, &str)]) -> Scrubber {
    let mut scrubber = Scrubber::default();
    for (name, value) in secrets {
        scrubber.learn_declared(name, value);
    }
    scrubber
}

fn scrub_body(scrubber: &mut Scrubber, content_type: &str, body: &str) -> String {
    let scrubbed = scrubber.scrub_body(content_type, body.as_bytes(), &mut MaskedNames::default());
    String::from_utf8(scrubbed.into_owned()).unwrap()
}

fn scrub_in_chunks(scrubber: &mut Scrubber, body: &[u8], chunk: usize) -> Vec<u8> {
    let (mut stream, masked) = (StreamScrubber::for_response(""), &mut MaskedNames::default());
    let mut output: Vec<u8> =
        body.chunks(chunk).flat_map(|chunk| stream.push(scrubber, chunk, masked)).collect();
    output.extend(stream.finish(scrubber, masked));
    output
}

proptest! {
    #![proptest_config(create_proptest_config(48))]

    #[test]
    fn every_encoding_is_redacted_and_surrounding_text_is_kept(secret in arbitrary_secret()) {
        let mut scrubber = create_scrubber(&[("key", &secret)]);
        for echo in list_encodings(&secret) {
            let text = scrub_body(&mut scrubber, "text/plain", &format!("got ({echo}) today"));
            let document = format!(r#"{{"n": 1.50, "got": "({}) today"}}"#, escape_json(&echo));
            let document = scrub_body(&mut scrubber, "application/json", &document);
            prop_assert!(serde_json::from_str::<serde_json::Value>(&document).is_ok(), "{}", document);
            for (scrubbed, prefix) in [(text, "got ("), (document, r#"{"n": 1.50, "got": "("#)] {
                let (before, after) = scrubbed.split_once("{secret:key}").expect(&echo);
                prop_assert!(before.starts_with(prefix) && after.contains(") today"), "{}", scrubbed);
                prop_assert!(SECRET_MARKERS.iter().all(|marker| !scrubbed.contains(marker)), "{}", scrubbed);
            }
        }
    }
}

proptest! {
    #![proptest_config(create_proptest_config(1000))]

    #[test]
    fn json_stays_valid_and_keeps_numbers_for_any_secret(
        strings in prop::collection::vec(r#"[nu01"\\,:é\n\x01]{0,12}"#, 1..4),
        start in 0..60_usize,
        length in 1..20_usize,
    ) {
        let document = serde_json::json!([1001, strings, {"n": 10.01}, true]).to_string();
        let secret: String = document.chars().skip(start).take(length).collect();
        let scrubbed = scrub_body(&mut create_scrubber(&[("key", &secret)]), "application/json", &document);
        let value: serde_json::Value = serde_json::from_str(&scrubbed).expect(&scrubbed);
        prop_assert!(scrubbed.starts_with("[1001,[") && scrubbed.ends_with(":10.01},true]"), "{}", scrubbed);
        prop_assert_eq!(value[1].as_array().unwrap().len(), strings.len());
    }
}

#[test]
fn short_secret_matches_only_as_whole_word() {
    let mut scrubber = create_scrubber(&[("pin", "4821"), ("word", "caf")]);
    for (text, expected) in [
        ("4821 148210 a4821 4821_b", "{secret:pin} 148210 a4821 4821_b"),
        ("café caf “4821” 密码4821", "café {secret:word} “{secret:pin}” 密码{secret:pin}"),
        ("a%204821%20b", "a%20{secret:pin}%20b"),
        (r#"{"id":4821,"pin":"x\n4821"}"#, r#"{"id":4821,"pin":"x\n{secret:pin}"}"#),
        ("Basic dXNlcjo0ODIx", "Basic dXNlcj{secret:pin}"),
    ] {
        assert_eq!(scrub_body(&mut scrubber, "", text), expected);
    }
    assert_eq!(scrub_body(&mut scrubber, "application/json", "4821"), "4821");
    assert_eq!(scrub_body(&mut scrubber, "text/plain", "4821"), "{secret:pin}");
    assert_eq!(scrub_body(&mut scrubber, "application/json", "[oops 4821"), "[oops {secret:pin}");
}

#[test]
fn overlapping_secrets_are_both_redacted() {
    let mut scrubber =
        create_scrubber(&[("a", "first-shared"), ("b", "shared-second"), ("c", "rst-shar")]);
    let mut masked = MaskedNames::default();
    assert_eq!(scrubber.scrub_text("<first-shared-second>", &mut masked), "<{secret:a}{secret:b}>");
    assert_eq!(masked.names(), ["a", "b"]);
}

#[test]
fn mask_name_is_independent_of_registration_order() {
    let value = "0123456789abcdef";
    let (mut first, mut second) = (Scrubber::default(), Scrubber::default());
    first.learn_cookie("sid", value);
    first.learn_captured("b", value);
    first.learn_captured("a", value);
    second.learn_captured("a", value);
    second.learn_captured("b", value);
    second.learn_cookie("sid", value);
    assert_eq!(scrub_body(&mut first, "", value), "{secret:a}");
    assert_eq!(scrub_body(&mut second, "", value), "{secret:a}");
}

#[test]
fn well_known_fields_are_masked_and_others_are_not() {
    for (content_type, body, expected) in [
        (
            "application/json",
            r#"{"accessToken" : "t1", "token_type":"x", "n":{"API-KEY":"k", "password":12}}"#,
            r#"{"accessToken" : "{secret:access_token}", "token_type":"x", "n":{"API-KEY":"{secret:api_key}", "password":12}}"#,
        ),
        (
            "application/json",
            r#"{"next":"/p?a=1\u0026access_token=t\/1\u0026page_token=2"}"#,
            r#"{"next":"/p?a=1\u0026access_token={secret:access_token}\u0026page_token=2"}"#,
        ),
        (
            "application/json",
            r#"{"id_token":"tok_12345678","note":"use tok_12345678"}"#,
            r#"{"id_token":"{secret:id_token}","note":"use {secret:id_token}"}"#,
        ),
        (
            "application/json",
            r#"{"password":"required","name":"required"}"#,
            r#"{"password":"{secret:password}","name":"required"}"#,
        ),
        ("text/plain", "refresh_token=r1&scope=a", "refresh_token={secret:refresh_token}&scope=a"),
        (
            "text/html",
            r#"<a href="/x?b=1&amp;api_key=k1">password</a>"#,
            r#"<a href="/x?b=1&amp;api_key={secret:api_key}">password</a>"#,
        ),
    ] {
        let mut scrubber = Scrubber::default();
        assert_eq!(scrub_body(&mut scrubber, content_type, body), expected);
        assert_eq!(scrub_body(&mut scrubber, content_type, expected), expected);
        let as_file =
            Scrubber::default().scrub_known_secrets(body.as_bytes(), &mut MaskedNames::default());
        assert!(matches!(as_file, Cow::Borrowed(_)));
    }
}

#[test]
fn cookie_names_and_attributes_are_kept_and_only_long_values_are_redacted_in_bodies() {
    let mut headers = Headers::default();
    headers.append("set-cookie", "sid=0123456789abcdef; Expires=Wed, 21 Oct 2037 07:28:00 GMT");
    headers.append("set-cookie", "lang=0123456789abcde; HttpOnly");
    headers.append("set-cookie", "gone=; Max-Age=0");
    headers.append("set-cookie", "back=%2Faccount%2Forders%2F12");
    headers.append("location", "/done#id_token=t1&state=2");
    headers.append("link", "<https://a.example/?api_key=k1>; rel=next");
    let (mut scrubber, mut masked) = (Scrubber::default(), MaskedNames::default());
    scrubber.learn_headers(&headers);
    scrubber.scrub_headers(&mut headers, &mut masked);
    assert_eq!(
        headers.get_joined("set-cookie").unwrap(),
        "sid={secret:cookie.sid}; Expires=Wed, 21 Oct 2037 07:28:00 GMT, \
         lang={secret:cookie.lang}; HttpOnly, gone=; Max-Age=0, back={secret:cookie.back}"
    );
    assert_eq!(headers.get("location").unwrap(), "/done#id_token={secret:id_token}&state=2");
    assert_eq!(
        headers.get("link").unwrap(),
        "<https://a.example/?api_key={secret:api_key}>; rel=next"
    );
    assert_eq!(masked.names(), ["api_key", "cookie.back", "cookie.lang", "cookie.sid", "id_token"]);
    assert_eq!(
        scrub_body(&mut scrubber, "", "0123456789abcdef 0123456789abcde /account/orders/12"),
        "{secret:cookie.sid} 0123456789abcde /account/orders/12"
    );
}

#[test]
fn first_of_many_cookies_is_still_redacted() {
    let mut scrubber = Scrubber::default();
    for number in 0..50_000 {
        scrubber.learn_cookie("sid", &format!("session-{number:06}-same-ending"));
    }
    let text = "session-000000-same-ending session-049999-same-ending session-050000-same-ending";
    let expected = "{secret:cookie.sid} {secret:cookie.sid} session-050000-same-ending";
    assert_eq!(scrub_body(&mut scrubber, "", text), expected);
}

#[test]
fn streaming_output_equals_buffered_output() {
    let padding = "x".repeat(700);
    let row = |n| format!(r#"{{"n":48213377,"a":"{padding} s3\/cr+et!x \"","api_key":"k{n}"}}"#);
    let rows: Vec<_> = (0..1600).map(row).collect();
    for body in [format!("[{}]", rows.join(",")), "s3%2Fcr%2Bet%21x~~~~~~~".repeat(50_000)] {
        let mut scrubber = create_scrubber(&[("key", "s3/cr+et!x"), ("number", "48213377")]);
        let buffered = scrub_body(&mut scrubber, "", &body);
        assert!(
            !buffered.contains("s3")
                && !buffered.contains("secret:number")
                && !buffered.contains("\"k")
        );
        assert!(scrub_in_chunks(&mut scrubber, body.as_bytes(), 65_521) == buffered.as_bytes());
    }
}

#[test]
fn bytes_resembling_utf_16_are_redacted() {
    for rows in [1, 100_000] {
        let text = |cell: &str| format!("a\0b\0c\0d\0{cell}\0e\0").repeat(rows).into_bytes();
        let scrubbed = scrub_in_chunks(
            &mut create_scrubber(&[("key", "pass-word-1")]),
            &text("pass-word-1"),
            4099,
        );
        assert!(scrubbed == text("{secret:key}"));
    }
}

#[test]
fn utf_16_is_redacted_in_its_own_encoding() {
    for (encode_unit, rows) in
        [(u16::to_le_bytes as fn(u16) -> [u8; 2], 1), (u16::to_be_bytes, 1100)]
    {
        let build_utf16 = |cell: &str| -> Vec<u8> {
            let text = format!("🔑,{cell},{}\r\n", ".".repeat(1000)).repeat(rows);
            // A lone surrogate and a trailing odd byte must also be preserved.
            [0xfeff, 0xd800]
                .into_iter()
                .chain(text.encode_utf16())
                .flat_map(encode_unit)
                .chain([7])
                .collect()
        };
        let scrubbed = scrub_in_chunks(
            &mut create_scrubber(&[("key", "pässword-1")]),
            &build_utf16("pässword-1"),
            4099,
        );
        assert!(scrubbed == build_utf16("{secret:key}"));
    }
}

#[test]
fn secret_that_spans_two_set_cookie_entries_is_masked() {
    for secret in ["b2xkS2V5MTIzNA==, bmV3S2V5OTg3Ng==", "first-half, bmV3S2V5OTg3Ng"] {
        let mut scrubber = Scrubber::default();
        scrubber.learn_declared("key", secret);
        let echo = format!("last={secret}=Zk3mQ9vX2pL7wR4tY8; Path=/");
        let mut headers = Headers::from_iter([("set-cookie", "a=1"), ("set-cookie", &*echo)]);
        let mut masked = MaskedNames::default();
        scrubber.learn_headers(&headers);
        scrubber.scrub_headers(&mut headers, &mut masked);
        let body = scrubber.scrub_text("Zk3mQ9vX2pL7wR4tY8", &mut masked).into_owned();
        let stored = format!("{headers:?} {body} {:?}", masked.names());
        assert!(stored.contains("{secret:key}") && !stored.contains("bmV3"), "{stored}");
    }
}
