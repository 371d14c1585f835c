//! Tests the semantic comparison of bodies and headers.

use super::*;
use crate::support::compress;

fn build_encoded_sample(encoding: &str, bytes: &[u8]) -> Sample {
    build_body_sample("application/json", bytes).with_header("content-encoding", encoding)
}

#[test]
fn compressed_bodies_are_compared_by_field() {
    for encoding in ["gzip", "br", "zstd"] {
        let build_sample =
            |text: &str| build_encoded_sample(encoding, &compress(encoding, text.as_bytes()));
        assert_eq!(
            format_groups(&diff_samples(
                build_json_sample(r#"{"price":1}"#),
                build_sample(r#"{ "price": 1 }"#)
            )),
            NO_CHANGES
        );
        let report = diff_samples(
            build_sample(r#"{"price":1,"token":"hunter2hunter2"}"#),
            build_sample(r#"{"price":2}"#),
        );
        assert_eq!(
            format_examples(&report),
            [r#"$.token: "[REDACTED]" -> null"#, "$.price: 1 -> 2"]
        );
    }
}

#[test]
fn corrupt_body_is_breaking() {
    let plain = br#"{"price":1}"#;
    let valid = compress("gzip", plain);
    for corrupt in [&valid[..valid.len() - 6], plain] {
        let report = diff_samples(
            build_encoded_sample("gzip", &valid),
            build_encoded_sample("gzip", corrupt),
        );
        assert_eq!(format_groups(&report), ["breaking body_changed body"]);
        assert!(format_examples(&report)[0].contains("not valid gzip"), "{report}");
    }
    assert_eq!(
        format_groups(&diff_samples(build_json_sample("[1]"), build_json_sample("[1"))),
        ["breaking body_changed body"]
    );
}

#[test]
fn body_over_size_limit_is_unverified() {
    let oversized = build_encoded_sample("zstd", &compress("zstd", &vec![b' '; 33 << 20]));
    run_diff(&create_project(&[build_json_sample("1")], &[oversized]), &[])
        .assert_exit_code(2)
        .assert_output_contains("limit of 32 M");
}

#[test]
fn non_utf8_charsets_are_decoded() {
    let latin = |bytes: &[u8]| build_body_sample("application/json; charset=ISO-8859-1", bytes);
    let report = diff_samples(latin(b"{\"n\":\"caf\xe9\"}"), latin(b"{\"n\":\"caf\xe8\"}"));
    assert_eq!(format_examples(&report), [r#"$.n: "café" -> "cafè""#]);
}

#[test]
fn bytes_invalid_in_declared_charset_are_compared() {
    let mislabelled = |bytes: &[u8]| build_body_sample("application/json; charset=utf-8", bytes);
    let report =
        diff_samples(mislabelled(b"{\"n\":\"caf\xe9\"}"), mislabelled(b"{\"n\":\"caf\xe8\"}"));
    assert_eq!(format_examples(&report), [r#"$.n: "caf%E9" -> "caf%E8""#]);
}

#[test]
fn xml_is_compared_by_structure() {
    let xml = |text: &str| build_body_sample("application/xml", text);
    let old = || xml(r#"<o a="1" b="2"><i>x &amp; y</i><i>z</i><e/></o>"#);
    let equivalent = "<?xml version='1.0'?>\n<o b='2' a='1'>\n <i><![CDATA[x & y]]></i><!-- c -->\n <i>&#122;</i><e></e></o>";
    assert_eq!(format_groups(&diff_samples(old(), xml(equivalent))), NO_CHANGES);
    for (new, change) in [
        (r#"<o a="1" b="3"><i>x &amp; y</i><i>z</i><e/></o>"#, r#"body /o/@b: "2" -> "3""#),
        (r#"<o a="1" b="2"><i>x &amp; y</i><i>w</i><e/></o>"#, r#"body /o/i[2]: "z" -> "w""#),
        (r#"<o a="1" b="2"><i>x &amp; y</i><e/></o>"#, r#"body /o/i[2]: "z" -> null"#),
        (
            r#"<o a="1" b="2"><i>x &amp; y</i><e/><i>z</i></o>"#,
            r#"body /o#order: ["i","i","e"] -> ["i","e","i"]"#,
        ),
    ] {
        assert_eq!(format_examples(&diff_samples(old(), xml(new))), [change]);
    }
    assert_eq!(format_groups(&diff_samples(old(), xml("<o><i>"))), ["breaking body_changed body"]);
}

#[test]
fn change_in_long_page_reports_line_number() {
    let page = |price| {
        build_html_sample(format!("{0}<b>Tea {price}</b>\n{0}", "<p>filler</p>\n".repeat(3000)))
    };
    assert_eq!(
        format_examples(&diff_samples(page(4), page(5))),
        [r#"body line 3001: "<b>Tea 4</b>" -> "<b>Tea 5</b>""#]
    );
}

#[test]
fn binary_and_multipart_bodies_are_compared() {
    let image = |last_byte| build_body_sample("image/png", [0x89, 0, last_byte]);
    assert_eq!(format_groups(&diff_samples(image(1), image(2))), ["behavior body_changed body"]);
    let multipart = |boundary: &str, last_byte: u8| {
        let bytes = [
            format!("--{boundary}\r\n\r\n").as_bytes(),
            &[last_byte],
            format!("\r\n--{boundary}--").as_bytes(),
        ]
        .concat();
        build_body_sample(&format!("multipart/mixed; boundary={boundary}"), bytes)
    };
    assert_eq!(
        format_groups(&diff_samples(multipart("aaa", 0xfe), multipart("bbb", 0xfe))),
        NO_CHANGES
    );
    assert_eq!(
        format_groups(&diff_samples(multipart("aaa", 0xfe), multipart("bbb", 0xff))),
        ["behavior body_changed body"]
    );
}

#[test]
fn content_type_and_location_are_compared_by_default() {
    let with_content_type = |content_type| build_body_sample(content_type, "x");
    assert_eq!(
        format_groups(&diff_samples(
            with_content_type("text/plain; charset=UTF-8"),
            with_content_type("Text/Plain;charset=\"utf-8\"")
        )),
        NO_CHANGES
    );
    assert_eq!(
        format_groups(&diff_samples(
            with_content_type("text/plain"),
            with_content_type("text/csv")
        )),
        ["behavior header_changed header.content-type"]
    );
    let sandbox = create_project(
        &[build_json_sample("1")
            .with_header("location", "/home")
            .with_header("etag", "a")
            .with_header("server", "a")],
        &[build_json_sample("1")
            .with_header("location", "/login")
            .with_header("etag", "b")
            .with_header("server", "b")],
    );
    assert_eq!(
        format_examples(&run_json_diff(&sandbox)),
        [r#"header.location: "/home" -> "/login""#]
    );
    sandbox.write("browserflow.toml", "[diff]\ncompare_headers = ['ETag']");
    assert_eq!(format_groups(&run_json_diff(&sandbox)).len(), 2);
    sandbox.write("browserflow.toml", "[diff]\nignore = ['header.Location']");
    run_diff(&sandbox, &[]).assert_success();
}

#[test]
fn cookies_are_compared_by_name_and_attributes() {
    let with_cookies = |cookies: &str| build_json_sample("1").with_header("set-cookie", cookies);
    let old = "sid=[REDACTED]; Expires=Mon, 05 Jan 2026 10:00:00 GMT; HttpOnly; SameSite=Lax, lang=[REDACTED]";
    let equivalent =
        "lang=en, sid=abc; samesite=lax; httponly; expires=Tue, 06 Jan 2026 11:00:00 GMT";
    assert_eq!(
        format_groups(&diff_samples(with_cookies(old), with_cookies(equivalent))),
        NO_CHANGES
    );
    assert_eq!(
        format_groups(&diff_samples(with_cookies("[REDACTED]"), with_cookies(equivalent))),
        NO_CHANGES
    );
    for changed in [
        equivalent.replace(" httponly;", ""),
        equivalent.replace("lax", "none"),
        equivalent.replace("lang=en, ", ""),
        equivalent.replace("Tue, 06 Jan 2026 11", "Thu, 01 Jan 1970 00"),
    ] {
        let report = diff_samples(with_cookies(old), with_cookies(&changed));
        assert_eq!(
            format_groups(&report),
            ["behavior header_changed header.set-cookie"],
            "{changed}"
        );
    }
    assert_eq!(
        format_groups(&diff_samples(with_cookies("[REDACTED]"), build_json_sample("1"))).len(),
        1
    );
}
