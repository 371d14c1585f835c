//! Tests masking of recorded traffic and substitution of masked values for replay.

use std::borrow::Cow;

use proptest::prelude::*;

use super::echoes::{encode_percent, escape_json};
use crate::formats::http::Headers;
use crate::redact::{FieldSubstitutions, MaskedNames, Masker, SanitizeSettings, Scrubber};
use crate::util::testing::create_proptest_config;

const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data; boundary=\"b\"";

fn build_headers(pairs: &[(&str, &str)]) -> Headers {
    let mut headers = Headers::default();
    pairs.iter().for_each(|(name, value)| headers.append(*name, *value));
    headers
}

fn decode_utf8(bytes: Cow<[u8]>) -> String {
    String::from_utf8(bytes.into_owned()).unwrap()
}

fn mask_request_body(masker: &Masker, content_type: &str, body: &str) -> String {
    decode_utf8(
        masker
            .mask_request(
                "/",
                &mut build_headers(&[("content-type", content_type)]),
                body.as_bytes(),
            )
            .1,
    )
}

type EscapeFn = fn(&str) -> String;

/// Returns the content type, template and escape function of each body format. In a template, `@`
/// is the value of a field named `password`.
fn list_body_formats() -> Vec<(&'static str, &'static str, EscapeFn)> {
    let escape_xml = |text: &str| html_escape::encode_quoted_attribute(text).into_owned();
    vec![
        ("application/json", r#"{ "a":1.10, "user":{"password" : "@"} }"#, escape_json),
        ("application/json", r#"[{"name":"password","value":"@"}]"#, escape_json),
        ("application/json", r#"{"password":["@"],"b":"c"}"#, escape_json),
        ("text/plain", r#"{"pass\u0077ord":"@"}"#, escape_json),
        ("application/json", r#"{"raw":"{\"password\":\"@\"}"}"#, |text| {
            escape_json(&escape_json(text))
        }),
        ("application/x-ndjson", "{\"a\":1}\n{\"password\":\"@\"}\n", escape_json),
        ("text/event-stream", "event: a\"\ndata: {\"password\":\"@\"}\n\n", escape_json),
        (FORM, "a=1+2&user%5Bpassword%5D=@&b=", encode_percent),
        (FORM, "data=%7B%22password%22%3A+%22@%22%7D", |text| encode_percent(&escape_json(text))),
        (
            MULTIPART,
            "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n@\r\n--b--\r\n",
            str::to_owned,
        ),
        (
            MULTIPART,
            "--b\ncontent-disposition: form-data; name=a\n\n{\"password\":\"@\"}\n--b--",
            escape_json,
        ),
        (
            "text/xml",
            "<?xml version='1.0'?><a><w:Password T='x'>\n @ </w:Password><b>c</b></a>",
            escape_xml,
        ),
        ("application/yaml", "é: 1\nuser:\n  password: \"@\"\n  b: [c]\n", escape_json),
        ("text/x-yaml", "- name: password\n  value: '@'\n- {a: b}", str::to_owned),
        ("application/yaml", "password: |\n  @\nb: [cut short", str::to_owned),
        ("application/yaml", "? [a, b]\n: 1\npassword: '@'", str::to_owned),
        ("application/yaml", "[a, {password: '@'}]", str::to_owned),
        ("application/yaml", "config: |\n  a: 1\n  password: '@'\nb: c", str::to_owned),
        ("application/yaml", "a: \"open\n\tb: ]\npassword: '@'\n", str::to_owned),
        ("text/xml", "<a user='b' password=\"@\"/>", escape_xml),
        ("text/xml", "<a><password><![CDATA[@]]></password><value>1</value></a>", str::to_owned),
        ("text/xml", "<m><name>password</name> <value><string>@</string></value></m>", escape_xml),
        ("text/html", "<p>password<input value=\"@\" type=hidden name=password>b</p>", escape_xml),
        ("text/html", "<script>if (a<b) c = {\"password\":\"@\"}</script>", escape_json),
        (
            "application/graphql",
            "# a\nmutation { in(to: {user: \"a\", password: \"@\"}, b: \"c\") { id } }",
            escape_json,
        ),
        (
            "application/graphql",
            "query($password: String = \"@\") { token: a(b: \"c\") }",
            escape_json,
        ),
        ("application/json", r#"{"query":"{ in(password: \"@\") { token } }"}"#, |text| {
            escape_json(&escape_json(text))
        }),
    ]
}

#[test]
fn each_format_is_masked_and_refilled_with_other_bytes_unchanged() {
    let value = "p&\"é=1<";
    let refill = FieldSubstitutions::new([("Password", value)]);
    for (content_type, template, escape) in list_body_formats() {
        let body = template.replace('@', &escape(value));
        let masked = mask_request_body(&Masker::default(), content_type, &body);
        assert_eq!(masked, template.replace('@', "[REDACTED]"));
        assert_eq!(decode_utf8(refill.apply_to_body(content_type, masked.as_bytes())), body);
    }
}

#[test]
fn url_password_is_masked_in_any_context() {
    let url = "https://ann:p%40ss-1@db.test/a";
    let masked = "https://ann:[REDACTED]@db.test/a";
    assert_eq!(Masker::default().mask_target(url), masked);
    assert_eq!(Masker::default().mask_header("location", url), masked);
    let wrappers: [fn(&str) -> String; 3] = [
        |url| format!(r#"{{"dsn":"{url}?a=1"}}"#),
        |url| format!(r#"{{"dsn":"{}"}}"#, url.replace('/', "\\/")),
        |url| format!(r#"<a href="{url}">ann@db.test</a>"#),
    ];
    for wrap in wrappers {
        assert_eq!(Masker::default().mask_text(&wrap(url)), wrap(masked));
    }
    for plain in ["mailto:ann@db.test", "ssh://git@db.test", "http://db.test:80/@ann"] {
        assert_eq!(Masker::default().mask_text(plain), plain);
    }
}

#[test]
fn query_is_masked_and_refilled() {
    let masked = Masker::default().mask_target("/a?q=pin&apiKey=k%201&page_token=p2").into_owned();
    assert_eq!(masked, "/a?q=pin&apiKey=[REDACTED]&page_token=p2");
    let refill = FieldSubstitutions::new([("api_key", "k/2")]);
    assert_eq!(refill.apply_to_target(&masked), "/a?q=pin&apiKey=k%2F2&page_token=p2");
    assert_eq!(
        refill.apply_to_target("/a?api_key=%5BREDACTED%5D&pin=[REDACTED]"),
        "/a?api_key=k%2F2&pin=[REDACTED]"
    );
}

#[test]
fn sensitive_names_match_in_any_case_style_and_similar_words_do_not() {
    let masker = Masker::default();
    let sensitive = "apiKey api_key x-api-key APIKey API_KEY apikey accesstoken X-CSRF-Token \
        token_type newPassword password2 password_hash client_secret cardNumber card[number] CVV2 \
        pin pinCode user_pin otp one-time-code private_key page_access_token async_token \
        pass newPass _csrf JSESSIONID signing_key X-Amz-Signature code_verifier sms_code";
    for name in sensitive.split(' ') {
        assert!(masker.is_sensitive_field(name), "{name}");
    }
    let non_sensitive = "shipping spin opinion pinned secretary tokenizer key monkey footprint author \
        number card code commit_hash page_token nextPageToken NextToken max_tokens token_count \
        boarding_pass x-hub-signature-256";
    for name in non_sensitive.split(' ') {
        assert!(!masker.is_sensitive_field(name), "{name}");
    }
}

#[test]
fn credential_under_non_sensitive_name_is_detected_by_format() {
    let jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmVk";
    let key = ["sk", "test", &"a1".repeat(12)].join("_");
    let random = "9f86d081884c7d659a2feaa0c55ad015";
    for (secret, content_type, body) in [
        (jwt, "", r#"{"data":["@"]}"#),
        (jwt, FORM, "a=1&assertion=@"),
        (&key, "", r#"{"key":"@"}"#),
        (random, "", r#"{"sessionId":"@"}"#),
        (random, "", r#"{"link":"https://a.example/f?sv=1&sig=@"}"#),
        (random, "", r#"{"smtp_pass":"@"}"#),
        (random, FORM, "key=@&code=summer-sale-2027-ten-off"),
        (
            random,
            FORM,
            "code=@&key=uploads/9e107d9d372bb6826bd81d35.png&key=quarterly-report-2024-final",
        ),
        (random, "", r#"{"next":"/back?state=1&code=@"}"#),
        (random, "", r#"{"hook":"https:\/\/hooks.slack.com\/services\/T1\/B2\/@"}"#),
        (random, FORM, "hook=https%3A%2F%2Fdiscord.com%2Fapi%2Fwebhooks%2F12%2F@"),
        ("4242424242424242", "", r#"{"card":{"name":"A","number":"@"}}"#),
        ("3782 822463 10005", "", r#"{"pan":"@"}"#),
    ] {
        let masked =
            mask_request_body(&Masker::default(), content_type, &body.replace('@', secret));
        assert_eq!(masked, body.replace('@', "[REDACTED]"));
    }
    let masker = Masker::default();
    assert_eq!(
        mask_request_body(&masker, "", r#"{"number":5555555555554444}"#),
        r#"{"number":"[REDACTED]"}"#
    );
    let non_sensitive = format!(
        r#"{{"number":"4242424242424241","order":"4000056655665556","access":"read_and_write_everything",
        "next_cursor":"{jwt}","etag":"{random}","session_id":"1b4e28ba-2fa1-41d2-883f-0016d3cca427"}}"#
    );
    assert_eq!(mask_request_body(&masker, "", &non_sensitive), non_sensitive);
    assert_eq!(masker.mask_header("x-identity", jwt), "[REDACTED]");
    assert_eq!(masker.mask_target(&format!("/verify/{jwt}?a=1")), "/verify/[REDACTED]?a=1");
    for url in [
        "https://hooks.slack.com/services/T1/B2/@",
        "https://hooks.slack.com/workflows/T1/A2/3/@",
        "https://discord.com/api/v10/webhooks/12/@?wait=true",
        "https://api.telegram.org/bot@/sendMessage",
        "https://a.webhook.office.com/webhookb2/1-2/IncomingWebhook/@/3-4",
        "https://hooks.zapier.com/hooks/catch/12/@/",
    ] {
        let masked = Masker::default().mask_target(&url.replace('@', "12:Ab-c_d")).into_owned();
        assert_eq!(masked, url.replace('@', "[REDACTED]"));
    }
}

#[test]
fn settings_add_names_and_wildcards() {
    let list = |names: &str| names.split(' ').map(str::to_owned).collect();
    let masker = Masker::new(&SanitizeSettings {
        redact_headers: list("X-Tenant-*"),
        redact_fields: list("tax_id *_ssn *iban* page_token"),
    });
    assert_eq!(
        mask_request_body(
            &masker,
            "",
            r#"{"TaxID":12,"userSsn":"a","ussn":"b","myIBANs":["c",1],"pageToken":"d","pin":"e"}"#
        ),
        r#"{"TaxID":"[REDACTED]","userSsn":"[REDACTED]","ussn":"b","myIBANs":["[REDACTED]",1],"pageToken":"[REDACTED]","pin":"[REDACTED]"}"#
    );
    assert!(
        masker.is_sensitive_header("x-tenant-name") && !masker.is_sensitive_field("x-tenant-name")
    );
}

#[test]
fn numbers_are_masked_only_under_exact_names_and_structure_is_kept() {
    assert_eq!(
        mask_request_body(
            &Masker::default(),
            "",
            r#"{"cvv":123,"token_ttl":60,"pin":null,"secret":{"a":["b",true]},"q":"{ a(pin: 12) }"}"#
        ),
        r#"{"cvv":"[REDACTED]","token_ttl":60,"pin":null,"secret":{"a":["[REDACTED]",true]},"q":"{ a(pin: \"[REDACTED]\") }"}"#
    );
}

#[test]
fn random_key_is_masked_for_any_alphabet() {
    let mut rng = fastrand::Rng::with_seed(1);
    let letters = "abcdefghijklmnopqrstuvwxyz";
    let alphabets =
        [letters, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", &format!("{letters}0123456789-_")];
    for alphabet in alphabets.map(str::as_bytes) {
        for _ in 0..200 {
            let key: String = (0..32).map(|_| char::from(*rng.choice(alphabet).unwrap())).collect();
            assert_eq!(Masker::default().mask_target(&format!("/?key={key}")), "/?key=[REDACTED]");
        }
    }
}

#[test]
fn masked_plain_yaml_scalar_is_quoted() {
    let rest = "token:\nsecret: null\ntoken_ttl: 60\nuser: ann\n";
    let body = format!("pin: 1234 # a\ntokens: [a1, b2]\n{rest}");
    let masked = format!("pin: @ # a\ntokens: [@, @]\n{rest}").replace('@', "\"[REDACTED]\"");
    assert_eq!(mask_request_body(&Masker::default(), "application/yaml", &body), masked);
    for template in ["password:\n  value: @\n  a: {b: [@]}\nc: d", "a: &b @\npin: *b\nc: d"] {
        let masked =
            mask_request_body(&Masker::default(), "application/yaml", &template.replace('@', "x1"));
        assert_eq!(masked, template.replace('@', "\"[REDACTED]\""));
    }
}

#[test]
fn credential_headers_and_their_echoes_are_masked() {
    let masker = Masker::default();
    let mut request = build_headers(&[
        ("authorization", "Basic YW5uOmh1bnRlcjI="),
        ("cookie", "theme=midnight; sid=0123456789abcdef"),
        ("x-api-key", "key-00112233"),
        ("referer", "http://a.example/?token=t1&b=2"),
    ]);
    let (target, _) = masker.mask_request("/keys/key-00112233", &mut request, b"");
    assert_eq!(target, "/keys/[REDACTED]");
    let values: Vec<_> = request.iter().map(|(_, value)| value).collect();
    assert_eq!(
        values,
        ["[REDACTED]", "[REDACTED]", "http://a.example/?token=[REDACTED]&b=2", "[REDACTED]"]
    );

    let mut response =
        build_headers(&[("set-cookie", "sid=new; HttpOnly"), ("x-seen", "key-00112233")]);
    let body = masker.mask_response(&mut response, b"hunter2 midnight MDEyMzQ1Njc4OWFiY2RlZg==");
    assert_eq!(decode_utf8(body), "[REDACTED] midnight [REDACTED]");
    assert_eq!(
        response,
        build_headers(&[("set-cookie", "sid=[REDACTED]; HttpOnly"), ("x-seen", "[REDACTED]")])
    );
}

#[test]
fn plain_word_password_is_not_masked_in_paths_or_keys() {
    let masker = Masker::default();
    mask_request_body(&masker, FORM, "password=products&otp=100200");
    masker.mask_text(r#"{"password":"required","token_type":"Bearer1"}"#);
    assert_eq!(masker.mask_target("/products/100200"), "/products/100200");
    assert_eq!(
        masker
            .mask_text(r#"{"products":"/products","a":"required Bearer1","b":"wrong: products"}"#),
        r#"{"products":"/products","a":"required Bearer1","b":"wrong: [REDACTED]"}"#
    );
}

#[test]
fn supplied_passphrase_is_masked_entirely() {
    let masker = Masker::default();
    masker.learn_credential("correct horse battery");
    masker.learn_credential("Bearer tok-0011");
    assert_eq!(
        masker.mask_text("correct horse battery, Bearer tok-0011"),
        "[REDACTED], Bearer [REDACTED]"
    );
}

#[test]
fn body_without_secrets_is_not_copied() {
    let masker = Masker::default();
    masker.learn_credential("Bearer 0123456789");
    for body in [&b"{ \"a\" : 1.0, \"password\": \"[REDACTED]\" }"[..], b"\xff\x00\"<a", b"pin="] {
        assert!(matches!(masker.mask_body("application/json", body), Cow::Borrowed(_)));
    }
}

proptest! {
    #![proptest_config(create_proptest_config(3000))]

    #[test]
    fn malformed_body_is_masked_without_panic(
        format in prop::sample::select(list_body_formats()),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..6_usize, r#"["\\<>{}\[\]:=&%#\né]{0,2}"#), 1..5),
    ) {
        let (content_type, template, _) = format;
        let mut body = template.replace('@', "[REDACTED]").into_bytes();
        for (position, removed, inserted) in edits {
            let start = position.index(body.len() + 1);
            let end = if removed == 5 { body.len() } else { body.len().min(start + removed) };
            body.splice(start..end, inserted.bytes());
        }
        let unchanged = FieldSubstitutions::default().apply_to_body(content_type, &body);
        prop_assert_eq!(&*unchanged, &body[..]);
        let body = [&body[..], b" tok-12345678"].concat();
        let (masker, mut scrubber) = (Masker::default(), Scrubber::default());
        masker.learn_credential("tok-12345678");
        scrubber.learn_declared("key", "tok-12345678");
        for content in [&body[..], &body[..body.len() - 13]] {
            let scrubbed = scrubber.scrub_body(content_type, content, &mut MaskedNames::default());
            for redacted in [masker.mask_body(content_type, content), scrubbed] {
                prop_assert!(!redacted.ends_with(b"12345678"));
            }
        }
    }
}
