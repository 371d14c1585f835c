//! Tests of `fill`, `select` and `check` on pages that reject or reformat a value.

use serde_json::{Value, json};

use super::{
    assert_actions_fail, build_step, build_visit_flow, list_requests, record_and_verify,
    record_flow, start_site, visit_site,
};
use crate::support::Sandbox;

#[test]
fn fill_accepts_reformatted_value_and_rejects_different_value() {
    // (entered value, value after the page's input handler, whether they are equivalent)
    let cases = [
        ("2125550187", "(212) 555-0187", true),
        ("212-555-0187", "+1 (212) 555 0187", true),
        ("4000 0566 5566", "400005665566", true),
        ("gb29nwbk6016", "GB29 NWBK 6016", true),
        ("31122027", "31.12.2027", true),
        ("7400", "$7,400.00", true),
        ("7400.5", "7.400,50 €", true),
        ("-18", "-18.00 kg", true),
        ("7", "07", true),
        ("", "__/__", true),
        ("Großmann", "GROSSMANN", true),
        ("212.555.0187", "(212) 555-0187", true),
        ("212-555-0187", "2125550187", true),
        ("Maße", "Masse", false),
        ("3/4", "34", false),
        ("10 3/4", "103/4", false),
        ("4.0.17", "4017", false),
        ("10-20", "1020", false),
        ("740", "7.40", false),
        ("7.4", "74", false),
        ("1.125", "1,125", false),
        ("1,125", "1125", false),
        ("-18", "18", false),
        ("18", "-18", false),
        ("-18 kg", "18 kg", false),
        ("740 kg", "7.40 kg", false),
        ("75", "750", false),
        ("01067", "1067", false),
        ("2125550187", "(212) 555-01__", false),
        ("1/2/2027", "12/20/27", false),
        ("1.5L", "15L", false),
        ("O'Neill", "ONeill", false),
        ("Grace Hopper", "Grace Hop", false),
        ("Zoë", "Zoe", false),
        ("", "12", false),
    ];
    let inputs = cases.iter().enumerate().map(|(index, (_, formatted, _))| {
        format!("<input id=f{index} value=1 oninput=\"value = `{formatted}`\">")
    });
    let server = start_site(&[("/", inputs.collect::<String>().leak())]);
    let mut flow = build_visit_flow("");
    for (index, (value, ..)) in cases.iter().enumerate() {
        let action = format!("fill: {{target: '#f{index}', value: \"{value}\"}}");
        flow += &build_step(&format!("s{index}"), "mode: read, on_error: continue", &action);
    }
    let errors = (0..cases.len()).map(|index| format!("steps.s{index}.error?.message?"));
    flow += &format!("output: [{}]\n", errors.collect::<Vec<_>>().join(", "));
    let sandbox = Sandbox::new();
    let errors = record_and_verify(&sandbox, &server, &flow);
    let codes = sandbox.list_error_codes();
    assert!(codes.iter().all(|code| code == "field_value_changed"), "{codes:?}");
    let is_accepted = |error: &Value| {
        error.as_str().inspect(|error| assert!(error.contains("did not keep"), "{error}")).is_none()
    };
    let mismatches =
        cases.iter().enumerate().filter(|(index, case)| is_accepted(&errors[index]) != case.2);
    assert_eq!(mismatches.collect::<Vec<_>>(), []);
}

/// Each field accepts only input from key events, and restores the last accepted value on the event
/// named in `data-on`.
const KEYBOARD_ONLY_FIELDS: &str = r#"<form action=/saved>
    <input id=city name=city value=Oslo data-on=input><input id=day name=day value=Monday data-on=blur>
    <input id=month name=month value=May data-on=blur><button>Save</button></form>
    <script>for (const field of document.querySelectorAll('input')) {
        let accepted = field.value, isKeyDown = false;
        field.onkeydown = () => isKeyDown = true;
        field.onkeyup = () => isKeyDown = false;
        field.addEventListener('input', () => { if (isKeyDown) accepted = field.value });
        field.addEventListener(field.dataset.on, () => field.value = accepted);
    }</script>"#;

#[test]
fn fill_types_keys_if_the_value_is_restored_on_input_or_blur() {
    let server = start_site(&[("/", KEYBOARD_ONLY_FIELDS), ("/saved", "")]);
    let page = visit_site(
        &server,
        "fill: {target: '#city', value: São Paulo +1}
        fill: {target: '#day', value: Friday}
        fill: {target: '#month', value: June}
        click: button",
    );
    let query = "city=S%C3%A3o+Paulo+%2B1&day=Friday&month=June";
    assert_eq!(page["url"], format!("{}/saved?{query}", server.url));
}

#[test]
fn rejected_secret_value_is_not_submitted_or_printed() {
    let server = start_site(&[(
        "/",
        r#"<form action=/saved><input id=short oninput="value = value.slice(0, 9)">
        <input id=fixed value=3 onblur="value = 3"><button>Save</button></form>"#,
    )]);
    let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_PIN", "madeup-Vq73-hd20");
    for target in ["#short", "#fixed"] {
        let fill = format!("fill: {{target: '{target}', value: '${{{{ secrets.pin }}}}'}}");
        let flow =
            format!("secrets: {{pin: {{}}}}\n{}", build_visit_flow(&(fill + "\nclick: button")));
        record_flow(&sandbox, &server, &flow)
            .assert_run_fails(1, "field_value_changed")
            .assert_output_contains(&format!(
                "action 2 (fill `{target}`) failed: the field did not keep the value"
            ))
            .assert_output_excludes("madeup-Vq");
    }
    sandbox.assert_no_file_contains("madeup-Vq");
    assert_eq!(list_requests(&server), ["GET /", "GET /"]);
}

#[test]
fn value_modified_on_change_or_blur_is_not_submitted() {
    let server = start_site(&[(
        "/",
        r#"<form action=/saved><input id=hours onchange="value = Math.floor(value)">
        <input id=code onblur="value = value.slice(0, 4)"><input id=count type=number>
        <input id=price name=price onchange="value = (+value).toFixed(2)"><button>Save</button></form>
        <a href=/saved>Next</a>"#,
    )]);
    let (hours, code) =
        ("fill: {target: '#hours', value: '7.75'}", "fill: {target: '#code', value: QX-9081}");
    let next_step = build_step("next", "mode: read", "click: button");
    for (flow, expected, code) in [
        (
            build_visit_flow(&format!("{hours}\nclick: button")),
            r#"the field contains "7""#,
            "field_value_changed",
        ),
        (
            build_visit_flow(&format!("{hours}\npress: Enter")),
            r#"the field contains "7""#,
            "previous_field_value_changed",
        ),
        (
            build_visit_flow(&format!("{code}\nclick: a")),
            r#"the field contains "QX-9""#,
            "previous_field_value_changed",
        ),
        (
            build_visit_flow(code) + &next_step,
            r#"the field contains "QX-9""#,
            "previous_field_value_changed",
        ),
        (
            build_visit_flow("fill: {target: '#count', value: '2,75'}"),
            "`.` as its decimal separator",
            "field_value_not_numeric",
        ),
    ] {
        record_flow(&Sandbox::new(), &server, &flow)
            .assert_run_fails(1, code)
            .assert_output_contains(expected);
    }
    assert!(list_requests(&server).iter().all(|request| request == "GET /"));
    let page = visit_site(&server, "fill: {target: '#price', value: '8.5'}\npress: Enter");
    assert_eq!(page["url"], format!("{}/saved?price=8.50", server.url));
}

#[test]
fn action_fails_if_control_is_reset_or_option_is_ambiguous() {
    let server = start_site(&[(
        "/",
        r#"<input id=day type=date value=2027-03-01 onchange="value = defaultValue">
        <p oninput="innerHTML = '<input id=copied value=old>'"><input id=copied></p>
        <select id=plan onchange="selectedIndex = 0"><option>Free<option>Pro</select>
        <select id=month><option value=0>1<option value=1>2</select>
        <select id=owner><option value=7>Kim Lee<option value=9>Kim Lee</select>
        <p onchange="innerHTML = '<input id=terms type=checkbox>'"><input id=terms type=checkbox></p>"#,
    )]);
    let cases = [
        (
            "fill: {target: '#day', value: '2027-04-02'}",
            "field_value_changed",
            "did not keep the value",
        ),
        ("fill: {target: '#copied', value: new}", "field_value_changed", "did not keep the value"),
        (
            "select: {target: '#plan', value: Pro}",
            "selection_changed",
            "the page changed the selection",
        ),
        (
            "select: {target: '#month', value: '1'}",
            "target_unsuitable",
            "add `by: value` or `by: label`",
        ),
        (
            "select: {target: '#owner', value: Kim Lee}",
            "target_unsuitable",
            "2 options have the label",
        ),
    ];
    assert_actions_fail(&server, &cases);
    let flow =
        build_visit_flow("") + &build_step("terms", "mode: read, timeout: 3s", "check: '#terms'");
    record_flow(&Sandbox::new(), &server, &flow)
        .assert_run_fails(1, "target_not_actionable")
        .assert_output_contains("the click did not change it");
}

#[test]
fn controls_that_consume_their_value_remain_usable() {
    let server = start_site(&[(
        "/",
        r#"<input id=scanner oninput="log.push(value); value = ''">
        <input id=code oninput="log.push(value); remove()">
        <input id=search onblur="popup.hidden = true">
        <div id=popup style="position: absolute; top: 99px" onmousedown="return false">
            <button onclick="log.push('suggestion')">Lisbon</button></div>
        <select id=add onchange="log.push(value); selectedIndex = 0"><option><option>Tag</select>
        <select id=month onchange="log.push(value)"><option value=0>1<option value=1>2</select>
        <input id=all type=checkbox onclick="log.push('all')">
        <script>log = []; all.checked = all.indeterminate = true</script>"#,
    )]);
    let page = visit_site(
        &server,
        "fill: {target: '#scanner', value: A17, verify: false}
        fill: {target: '#code', value: '4821'}
        fill: {target: '#search', value: Lis}
        click: button
        select: {target: '#add', value: Tag, verify: false}
        select: {target: '#month', value: '1', by: label}
        select: {target: '#month', value: '1', by: value}
        check: {target: '#all', checked: false}
        eval: log",
    );
    assert_eq!(page["results"][0], json!(["A17", "4821", "suggestion", "Tag", "0", "1", "all"]));
}
