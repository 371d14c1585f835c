//! Tests how `extract` handles visible text, fragments, and HTML or XML detection.

use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

/// Extracts `field` from `markup`. `options` has extra YAML entries, each preceded by a comma.
fn run_extract(markup: &str, field: &str, options: &str) -> CommandOutput {
    let sandbox = Sandbox::new();
    sandbox.write("page.txt", markup);
    sandbox.record_steps(&format!(
        "- {{id: page, fs.read: page.txt}}\n\
         - {{id: read, extract: {{from: steps.page, fields: {{x: {field}}}{options}}}}}\n\
         output: steps.read.x"
    ))
}

#[track_caller]
fn assert_extracts(markup: &str, field: &str, expected: impl Into<Value>) {
    assert_eq!(
        run_extract(markup, field, "").assert_success().parse_json(),
        expected.into(),
        "{markup} {field}"
    );
}

#[test]
fn hidden_text_is_omitted() {
    for inner in [
        "<b style='color: red; DISPLAY : None'>Closed</b>Open",
        "<b style='display:none !important; display:inline'>Closed</b>Open",
        "<b style='display:none; /* ; */ display:inline'>Open</b>",
        "<b style='background: url(\"a;display:none\")'>Open</b>",
        "<b hidden style='display:flex'>Open</b><b hidden>Closed</b>",
        "<b style='visibility:hidden'>Closed<i style='visibility:visible'>Open</i></b>",
        "<b style='display:none'><i style='display:block;visibility:visible'>Closed</i></b>Open",
        "Op<div data-browserflow-hidden>Closed</div>en",
        "<b data-browserflow-hidden=visibility>Closed<i data-browserflow-hidden=false>Open</i></b>",
        "<svg><title>Door</title><desc>A door</desc><text>Open</text></svg>",
        "<dialog>Closed</dialog><dialog open>Open</dialog>",
        "<iframe data-browserflow-hidden></iframe><frame-content>Closed</frame-content>Open",
    ] {
        assert_extracts(&format!("<main>{inner}</main>"), "main", "Open");
    }
}

#[test]
fn hidden_element_matches_only_with_hidden_option_or_attr() {
    let page = "<template><a class=fee>0</a></template>\
                <div hidden><a class=fee href=/old>12</a><em id=ended data-on=May>Ended</em></div>\
                <div style='visibility:hidden'><a class=fee href=/new style='visibility:visible'>9</a></div>";
    assert_extracts(page, ".fee", "9");
    assert_extracts(page, "div", "9");
    assert_extracts(page, "{css: .fee, all: true}", json!(["9"]));
    assert_extracts(page, "{css: .fee, attr: href}", "/new");
    assert_extracts(page, "{css: em, optional: true}", Value::Null);
    assert_extracts(page, "{css: em, attr: data-on}", "May");
    assert_extracts(page, "{css: .fee, all: true, hidden: true}", json!(["0", "12", "9"]));
    assert_extracts(page, "{css: div, hidden: true, fields: {y: em}}", json!({"y": "Ended"}));
    run_extract(page, "em", "")
        .assert_run_fails(1, "only_hidden_matches")
        .assert_output_contains("only hidden elements match `em`");
}

#[test]
fn metadata_and_hidden_inputs_are_read_when_selected() {
    let page = "<html><head data-browserflow-hidden><title>Fees</title><meta name=sku content=K2></head>\
                <input type=hidden value=41 data-browserflow-hidden><input value=42>\
                <div hidden><script type=application/ld+json>[1]</script></div><svg><title>Icon</title></svg>";
    assert_extracts(page, "title", "Fees");
    assert_extracts(page, "svg title", "Icon");
    assert_extracts(page, "script", "[1]");
    assert_extracts(
        page,
        "{css: head, fields: {y: {css: meta, attr: content}}}",
        json!({"y": "K2"}),
    );
    assert_extracts(page, "{css: input, attr: value, all: true}", json!(["41", "42"]));
}

#[test]
fn superscript_and_subscript_digits_are_separated_from_number() {
    for (inner, expected) in [
        ("<sup>€</sup>7<sup>50</sup>", "€7^50"),
        ("3 <sup><b>459</b></sup>", "3 ^459"),
        ("<sup>1</sup>75", "1^75"),
        ("7<sub>50</sub>", "7_50"),
        ("7<span style='vertical-align: super'>50</span>", "7^50"),
        ("7<small>50</small>", "7 50"),
        ("7<span class='price__cents'>50</span>", "7 50"),
        ("7<span class='big amountFraction'>50</span>", "7 50"),
        ("7<span class='Price_CENTS2'>50</span>", "7 50"),
        ("7<span class='recentPercent'>50</span>", "750"),
        ("7<span hidden>,</span><span>50</span>", "7,50"),
        ("7.<sup>50</sup>", "7.50"),
        ("<mark>7</mark>50 m<sup>2</sup>, 1<sup>st</sup>", "750 m2, 1st"),
    ] {
        assert_extracts(&format!("<p>{inner}</p>"), "p", expected);
    }
    let step = r#"transform: '"3 ^459" | parse_number("en")'"#;
    Sandbox::new().assert_step_fails(
        step,
        "expression",
        "invalid_locale_number",
        "is not a number",
    );
}

#[test]
fn preformatted_text_keeps_whitespace() {
    let page = "<div>Log:<pre><code>\n  a  b\n\n<b>c</b><br>d\n</code></pre> the\n end</div>\
                <textarea>x\r\n y</textarea><p style='white-space: pre-wrap'>1\n2</p>\
                <pre id=rows><div>e</div><div>f</div></pre>";
    assert_extracts(page, "code", "  a  b\n\nc\nd");
    assert_extracts(page, "div", "Log:\n\n  a  b\n\nc\nd\nthe end");
    assert_extracts(page, "textarea", "x\n y");
    assert_extracts(page, "p", "1\n2");
    assert_extracts(page, "'#rows'", "e\nf");
}

#[test]
fn fragment_parses_without_parent_element() {
    for (fragment, css) in [
        ("\n<!-- rows --><TR><TD>x<TD>y", "tr > td"),
        ("<td>x</td><td>y</td>", "td"),
        ("<thead><tr><th>x</thead><tbody><tr><th>y</tbody>", "th"),
        ("<p title='<tr>'>2 rows<script>a('<td>')</script></p><tr><td>x<tr><td>y", "tr"),
        ("<option value=1>x<option value=2>y", "option"),
        ("<li>x<li>y", "li"),
    ] {
        assert_extracts(fragment, &format!("{{css: {css}, all: true}}"), json!(["x", "y"]));
    }
}

#[test]
fn xml_is_detected_without_declaration_and_as_option_resolves_ambiguity() {
    for (root, code) in [
        ("invoice", "invalid_xml"),
        ("data", "malformed_markup"),
        ("line-items", "malformed_markup"),
    ] {
        let xml = format!("<{root}><dueDate/><title hidden=''>Q3</title></{root}>");
        assert_extracts(&xml, "dueDate", "");
        assert_extracts(&xml, "title", "Q3");
        let truncated = &xml[..xml.rfind('<').unwrap()];
        run_extract(truncated, "title", "")
            .assert_run_fails(1, code)
            .assert_output_contains("not well formed");
    }
    assert_extracts(
        "<x-card>a<br/>b<svg><path/></svg><b hidden=''>c</b></x-card>",
        "x-card",
        "a b",
    );
    let ambiguous = "<article><summary/><time>5</time></article>";
    run_extract(ambiguous, "summary", "")
        .assert_run_fails(1, "ambiguous_markup")
        .assert_output_contains("`<summary/>`")
        .assert_output_contains("`as: xml`");
    assert_eq!(run_extract(ambiguous, "summary", ", as: xml").assert_success().parse_json(), "");
    assert_eq!(run_extract(ambiguous, "summary", ", as: html").assert_success().parse_json(), "5");
}

#[test]
fn html_fragment_with_unknown_tag_is_not_parsed_as_xml() {
    let status = "<b class='s'>Open<i style='display:none'>Closed</i></b>";
    for fragment in [
        format!("<aside>{status}<fb:like></fb:like></aside>"),
        format!("<fb:like></fb:like>{status}"),
        format!("<table xmlns:o='urn:office'><tr><td>{status}<o:p></o:p></td></tr></table>"),
        format!("<aside id=news><fb:like/>{status}</aside>"),
        format!("<widget>{status}<br></widget>"),
    ] {
        assert_extracts(&fragment, ".s", "Open");
    }
    for fragment in [format!("<aside>{status}<ad></ad></aside>"), format!("<ad>{status}</ad>")] {
        run_extract(&fragment, ".s", "")
            .assert_run_fails(1, "ambiguous_markup")
            .assert_output_contains("`<ad>`")
            .assert_output_contains("`as: html`");
        assert_extracts(&fragment, "{css: b, attr: class}", "s");
    }
}

#[test]
fn empty_element_in_xml_with_html_root_does_not_return_sibling_text() {
    for root in ["section", "body", "form", "tr"] {
        let xml = format!("<{root}><entry><sku/><price>4</price></entry></{root}>");
        assert_extracts(&xml, "sku", "");
        run_extract(&xml[..xml.rfind('<').unwrap()], "sku", "")
            .assert_run_fails(1, "malformed_markup")
            .assert_output_contains("`as: xml`");
        let ambiguous = format!("<{root}><code/><label>Tea</label></{root}>");
        run_extract(&ambiguous, "code", "")
            .assert_run_fails(1, "ambiguous_markup")
            .assert_output_contains("`as: xml`");
    }
}

#[test]
fn list_of_attributes_includes_hidden_elements() {
    let form = "<form><p hidden><input type=hidden name=nonce><input type=checkbox name=terms></p>\
                <input name=city><template><input type=hidden name=row></template></form>";
    assert_extracts(form, "{css: input, attr: name, all: true}", json!(["nonce", "terms", "city"]));
    assert_extracts(
        form,
        "{css: input, all: true, fields: {y: {attr: name}}}",
        json!([{"y": "nonce"}, {"y": "terms"}, {"y": "city"}]),
    );
    assert_extracts(form, "{css: input, attr: name}", "nonce");
    let links = "<a href=/1 hidden>1</a><a href=/2>2</a>";
    assert_extracts(links, "{css: a, attr: href, all: true}", json!(["/1", "/2"]));
}
