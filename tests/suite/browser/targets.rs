//! Tests of locating elements by CSS selector, text, role and label.

use serde_json::json;

use super::{
    assert_actions_fail, build_step, build_visit_flow, record_flow, start_site, visit_site,
};
use crate::support::Sandbox;

const SHOP: &str = r#"
<button id=save>Save</button><button id=save_all>Save all</button><button hidden>Save</button>
<a id=next href=#>Next <b>page</b> →</a><span id=ten>Item 10</span><span id=one>Item 1 (new)</span>
<button id=close aria-label=Close>×</button><input id=send type=submit value=Send>
<a id=home href=#><img alt=Home width=9 height=9></a><div id=tab role=tab>Reviews</div>
<label for=email>Email *</label><input id=email><label>City <input id=city></label>
<span id=caption>Phone</span><input id=phone aria-labelledby=caption><input id=find placeholder=Search>
<ul><li id=a>x<li id=b>x<li id=c>x</ul>
<shop-card id=card><template shadowrootmode=open>
  <div class=inner><button id=buy>Buy</button><slot></slot>
    <shop-tag><template shadowrootmode=open><i id=deep>Deep</i></template></shop-tag></div>
</template><u id=slotted>Slotted</u></shop-card>
<script>
clicks = []; onclick = e => clicks.push(e.composedPath().find(it => it.id).id);
// None of this may get in the way.
document.querySelectorAll = Element.prototype.matches = document.elementFromPoint = JSON.parse = null;
</script>"#;

#[test]
fn each_target_type_locates_its_element() {
    let targets = [
        ("{text: save}", "save"),
        ("{text: Save all}", "save_all"),
        ("{text: Next page, exact: false}", "next"),
        ("{text: Item 1, exact: false}", "one"),
        ("{text: Send}", "send"),
        ("{role: button, name: Save}", "save"),
        ("{role: button, name: Close}", "close"),
        ("{role: button, name: Send}", "send"),
        ("{role: link, name: Home}", "home"),
        ("{role: tab}", "tab"),
        ("{role: textbox, name: City}", "city"),
        ("{label: Email}", "email"),
        ("{label: Phone}", "phone"),
        ("{label: Search}", "find"),
        ("{css: li, nth: 1}", "b"),
        ("{role: listitem, nth: -1}", "c"),
        ("'#buy'", "buy"),
        ("'shop-card > .inner shop-tag i, [title=\"a > b, c\"]'", "deep"),
        ("'#a + li:not(#a, #c)'", "b"),
        ("{text: Deep}", "deep"),
        ("{text: Slotted}", "slotted"),
        ("{role: button, name: Buy}", "buy"),
    ];
    let clicks: String = targets.iter().map(|(target, _)| format!("click: {target}\n")).collect();
    let page = visit_site(&start_site(&[("/", SHOP)]), &(clicks + "eval: clicks"));
    assert_eq!(page["results"][0], json!(targets.map(|(_, id)| id)));
}

#[test]
fn non_retryable_action_errors_fail_immediately() {
    let server = start_site(&[(
        "/",
        "<button id=a>Buy</button><button class=b>Buy</button><input id=short maxlength=3>
        <input id=count type=number><input id=day type=date><input id=radio type=radio checked>
        <select id=size><option>S<option>M</select>",
    )]);
    let cases = [
        (
            "click: {text: Buy}",
            "target_unsuitable",
            r#"action 1 (click text "Buy") failed: it matches 2 elements (<button id="a">, <button class="b">); narrow the target or add `nth`"#,
        ),
        ("click: 'a:nope'", "target_unsuitable", "not a valid CSS selector"),
        (
            "fill: {target: '#a', value: x}",
            "target_unsuitable",
            r#"<button id="a"> is not a text field"#,
        ),
        (
            "fill: {target: '#short', value: four}",
            "field_value_too_long",
            "longer than its maxlength of 3",
        ),
        ("fill: {target: '#count', value: many}", "field_value_not_numeric", "it takes a number"),
        (
            "fill: {target: '#day', value: 4.1.2027}",
            "target_unsuitable",
            "type date does not take that value",
        ),
        ("check: '#a'", "target_unsuitable", "is not a checkbox"),
        ("check: {target: '#radio', checked: false}", "target_unsuitable", "cannot be unchecked"),
        ("select: {target: '#a', value: S}", "target_unsuitable", "is not a <select>"),
        ("select: {target: '#size', value: [S, M]}", "target_unsuitable", "takes only one value"),
        (
            "click: {css: a, frame: '#a'}",
            "target_unsuitable",
            r#"for its frame `#a`, <button id="a"> is not a frame"#,
        ),
        ("press: Entr", "unknown_keyboard_key", "`Entr` is not a key"),
        ("eval: nope()", "script_threw", "the script threw ReferenceError: nope is not defined"),
        ("eval: Promise.reject(new Error('no'))", "script_threw", "the script threw Error: no"),
        (
            "goto: file:///nonexistent",
            "unsupported_url_scheme",
            "must start with http:// or https://",
        ),
    ];
    assert_actions_fail(&server, &cases);
}

const SUGGESTIONS: &str = r#"<ul role=listbox>
<li role=option id=north>North <b>Harbour</b><li role=option id=east><span>East </span><mark>Harbour</mark></ul>
<button id=archive>Archive<span hidden>Archiving</span><svg width=9 height=9><title>box</title></svg></button>
<nav aria-label=Port><label>PORT *: <input id=port></label></nav><label>Port of entry <input id=entry></label>
<p>Read the <a id=terms href=#>terms</a> first. Status: <b id=status>Paid</b></p>
<form><select name=role></select></form><i id=grade>A</i> <i id=starred>A*</i><p id=progress>Sending 3 files</p>
<script>clicks = []; onclick = e => clicks.push(e.target.closest('[id]').id)</script>"#;

#[test]
fn name_matches_entire_visible_text() {
    let targets = [
        ("{role: option, name: north  harbour}", "north"),
        ("{role: option, name: East, exact: false}", "east"),
        ("{text: Archive}", "archive"),
        ("{label: port}", "port"),
        ("{label: entry, exact: false}", "entry"),
        ("{text: terms}", "terms"),
        ("{text: Paid}", "status"),
        ("{text: A}", "grade"),
        ("{text: A*}", "starred"),
    ];
    let clicks: String = targets.iter().map(|(target, _)| format!("click: {target}\n")).collect();
    let page = visit_site(
        &start_site(&[("/", SUGGESTIONS)]),
        &(clicks + "wait: {text: Sending}\neval: clicks"),
    );
    assert_eq!(page["results"][0], json!(targets.map(|(_, id)| id)));
}

#[test]
fn partial_matches_are_listed_in_the_hint_and_not_used() {
    let (server, sandbox) = (start_site(&[("/", SUGGESTIONS)]), Sandbox::new());
    let run_action = |action, code| {
        let flow = build_visit_flow("") + &build_step("pick", "mode: read, timeout: 2s", action);
        record_flow(&sandbox, &server, &flow).assert_run_fails(1, code)
    };
    for action in ["click: {role: option, name: Harbour}", "click: {text: Harbour}"] {
        run_action(action, "target_not_found")
            .assert_output_contains("nothing matches it")
            .assert_output_contains(
                r#"partial matches: "North Harbour", "East Harbour"; write the whole text"#,
            );
    }
    run_action("wait: {text: Sending, state: hidden}", "target_not_actionable")
        .assert_output_contains("it is still visible");
}

#[test]
fn name_matching_ignores_typographic_variants() {
    let server = start_site(&[(
        "/",
        "<button id=a>Don’t save</button><a id=b href=#>Open “Q3&nbsp;re&shy;port”…</a>
        <label>Cafe&#x301; e&#x2011;mail <input id=c></label><select><option>-<option value=ci>Côte d’Ivoire</select>
        <script>clicks = []; onclick = event => clicks.push(event.target.id)</script>",
    )]);
    let page = visit_site(
        &server,
        r#"click: {role: button, name: "Don't save"}
        click: {text: 'Open "Q3 report"...'}
        click: {label: Café e-mail}
        select: {target: select, value: "Côte d'Ivoire"}
        eval: "[...clicks, document.querySelector('select').value]""#,
    );
    assert_eq!(page["results"][0], json!(["a", "b", "c", "ci"]));
}
