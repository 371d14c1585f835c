//! Tests extraction with CSS selectors.

use proptest::prelude::*;

use super::{ExtractCause, ExtractError, Field, check_selector, escape_css, extract};
use crate::util::testing::create_proptest_config;
use crate::util::value::to_json;

const SHOP_HTML: &str = r#"<!doctype html><title>Shop</title>
<script type="application/ld+json"> {"a":  1} </script>
<ul>
  <li class=product data-SKU=" a1 "><h2>Desk <b>la</b>mp</h2><a href="/a?x=1&amp;y">Buy</a>
    <ul><li>metal</ul>
  <li class=product data-sku=b2><h2>Chair</h2>
</ul>
<div id=note>
  Ships&nbsp;in<br>two<script>no()</script><style>p {}</style><p>days</p>or<span hidden>!</span>
</div>
<x-card><shadow-root><i>inside</i></shadow-root></x-card>
<iframe></iframe><frame-content><em>framed</em></frame-content>"#;

fn build_field(name: &str, css: &str) -> Field {
    Field { name: name.into(), css: Some(css.into()), ..Field::default() }
}

fn extract_json(html: &str, field: Field) -> Result<String, ExtractError> {
    extract(html, None, &[field]).map(|value| to_json(&value))
}

#[test]
fn extracted_text_is_visible_text() {
    let cases = [
        (".product h2", "Desk lamp"),
        ("#note", "Ships in two days or"),
        ("title", "Shop"),
        ("script", r#"{\"a\":  1}"#),
        ("x-card i", "inside"),
        ("frame-content em", "framed"),
        (".product:not(:has(a))", "Chair"),
    ];
    for (css, text) in cases {
        assert_eq!(
            extract_json(SHOP_HTML, build_field("x", css)).unwrap(),
            format!(r#"{{"x":"{text}"}}"#)
        );
    }
}

#[test]
fn nested_fields_are_scoped_to_parent_match() {
    let fields = vec![
        build_field("title", "> h2"),
        Field { css: None, attr: Some("data-Sku".into()), ..build_field("sku", "") },
        Field { attr: Some("href".into()), optional: true, ..build_field("link", "a") },
        Field { attr: Some("id".into()), optional: true, ..build_field("id", "h2") },
        Field { all: true, optional: true, ..build_field("tags", "li") },
    ];
    assert_eq!(
        extract_json(SHOP_HTML, Field { all: true, fields, ..build_field("rows", ".product") })
            .unwrap(),
        concat!(
            r#"{"rows":[{"title":"Desk lamp","sku":"a1","link":"/a?x=1&y","id":null,"tags":["metal"]},"#,
            r#"{"title":"Chair","sku":"b2","link":null,"id":null,"tags":[]}]}"#
        )
    );
}

#[test]
fn missing_element_or_attribute_error_names_field() {
    let rows = Field {
        all: true,
        fields: vec![build_field("link", "a")],
        ..build_field("rows", ".product")
    };
    let error = extract_json(SHOP_HTML, rows).unwrap_err();
    assert_eq!(error.field_path, ["rows", "link"]);
    assert!(matches!(error.cause, ExtractCause::NoMatch { .. }));
    assert_eq!(error.to_string(), "no element matches `a`, in match 2");
    assert!(extract_json(SHOP_HTML, Field { all: true, ..build_field("x", ".gone") }).is_err());
    let error =
        extract_json(SHOP_HTML, Field { attr: Some("src".into()), ..build_field("x", "h2") })
            .unwrap_err();
    assert_eq!(error.to_string(), "the matched <h2> has no `src` attribute");
}

#[test]
fn xml_is_parsed_as_xml() {
    let feed = r#"<rss><channel><atom:link href="/self?a&amp;b"/><link>/home</link>
        <item><title><![CDATA[A & <B>]]></title><gap/><pubDate>Mon &amp; Tue&#33;</pubDate>
        <dc:creator>Ada</dc:creator></item></channel></rss>"#;
    for feed in [feed.to_owned(), format!("<?xml version='1.0'?>\n{feed}").replace("rss", "a")] {
        for (css, text) in [
            ("channel > link", "/home"),
            ("title", "A & <B>"),
            ("item > pubDate", "Mon & Tue!"),
            (r"dc\:creator", "Ada"),
        ] {
            assert_eq!(
                extract_json(&feed, build_field("x", css)).unwrap(),
                format!(r#"{{"x":"{text}"}}"#)
            );
        }
        let link = Field { attr: Some("href".into()), ..build_field("x", "[href]") };
        assert_eq!(extract_json(&feed, link).unwrap(), r#"{"x":"/self?a&b"}"#);
        let truncated =
            extract_json(&feed[..feed.find("</item>").unwrap()], build_field("x", "title"));
        assert!(truncated.unwrap_err().to_string().contains("not well formed"));
    }
    for page in [
        r#"<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><p>a<br>b"#,
        r#"<?xml encoding="UTF-8"?><div><p>a<br>b</p></div>"#,
        r#"<div xmlns:og="http://ogp.me/ns#"><p>a<br>b</p></div>"#,
        r#"<feed><p to="?a&b&nbsp;"><link>a</link> <style>b</style></p></feed>"#,
    ] {
        assert_eq!(extract_json(page, build_field("x", "p")).unwrap(), r#"{"x":"a b"}"#);
    }
    let mismatch_message =
        extract_json("<rss>\n<a></b></rss>", build_field("x", "a")).unwrap_err().to_string();
    assert!(
        mismatch_message.contains("line 2") && mismatch_message.contains("</b>"),
        "{mismatch_message}"
    );
}

#[test]
fn invalid_selector_error_states_cause() {
    check_selector("a[href^='/'] > b, li:nth-child(2)").unwrap();
    let deep = ":not(".repeat(1000);
    for (css, expected_message) in
        [("", "empty"), ("//a", "XPath"), ("a::text", "attr"), (&deep, "limit")]
    {
        assert!(check_selector(css).unwrap_err().to_string().contains(expected_message), "{css}");
    }
}

#[test]
fn exponential_time_selector_is_rejected() {
    let page = "<div>".repeat(200) + "<p>x";
    assert_eq!(
        extract_json(&page, build_field("x", ":is(:is(div) div) p")).unwrap(),
        r#"{"x":"x"}"#
    );
    let nested = format!("{}span{} p", ":is(".repeat(8), " div)".repeat(8));
    assert!(
        extract_json(&page, Field { optional: true, ..build_field("x", &nested) })
            .unwrap_err()
            .cause
            .is_limit_exceeded()
    );
}

#[test]
fn quadratic_time_page_is_rejected() {
    let nested = |levels| "<div>".repeat(levels) + "x";
    assert_eq!(extract_json(&nested(500), build_field("x", "div")).unwrap(), r#"{"x":"x"}"#);
    let unclosed: String = (0..300).map(|n| format!("<b id={n}>")).collect();
    let attributes =
        |separator| (0..200_000).map(|n| format!("a{n}{separator}")).collect::<String>();
    let words = "a ".repeat(20_000);
    let long = format!("<script>a<b {words}</script><div title='{words}'>x</div>");
    assert_eq!(extract_json(&long, build_field("x", "div")).unwrap(), r#"{"x":"x"}"#);
    let pages = [
        nested(1_000_000),
        "<?xml version='1.0'?>".to_owned() + &nested(1_000_000),
        format!("<div {}>", attributes(" ")),
        format!("<!-- <a b=' --><div {}>", attributes("='>'")),
        format!("<div></div {}>", attributes("/")),
        format!("<p>{unclosed}{}", "<p>x".repeat(10_000)),
        nested(500) + &"x".repeat(100_000),
    ];
    for page in pages {
        assert!(
            extract_json(&page, Field { all: true, ..build_field("x", "div") })
                .unwrap_err()
                .cause
                .is_limit_exceeded()
        );
    }
}

proptest! {
    #![proptest_config(create_proptest_config(200))]

    #[test]
    fn css_escaped_data_matches_only_itself(data in r#"[-0-9a-fé😀 \t\n"'\\\[\](),*#.:>]{1,8}"#) {
        let attribute = html_escape::encode_double_quoted_attribute(&data);
        let page = format!(r#"<!doctype html><p id=other>no</p><p id="{attribute}">yes</p>"#);
        let escaped = escape_css(&data);
        for css in [format!("#{escaped}"), format!("[id='{escaped}']"), format!("[id=\"{escaped}\"]")] {
            let actual = extract_json(&page, Field { all: true, ..build_field("x", &css) });
            prop_assert_eq!(actual.unwrap(), r#"{"x":["yes"]}"#);
        }
    }
}
