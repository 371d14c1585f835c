//! Tests of the individual browser actions.

use serde_json::json;

use super::{start_site, visit_site};

#[test]
fn fill_replaces_value_of_each_field_type_with_trusted_input() {
    let server = start_site(&[(
        "/",
        r#"<input id=a value=old><textarea id=b>old</textarea><div id=c contenteditable>old</div>
        <input id=d type=date><input id=e type=number><input id=f value=old><input id=g type=email>
        <script>trust = []; a.oninput = f.oninput = e => trust.push(e.isTrusted);
        d.onchange = () => trust.push('date')</script>"#,
    )]);
    let page = visit_site(
        &server,
        r##"fill: {target: "#a", value: "é 価格 👍🏽 </script>"}
        fill: {target: "#b", value: "one\ntwo"}
        fill: {target: "#c", value: rich}
        fill: {target: "#d", value: "2027-01-04"}
        fill: {target: "#e", value: 12.5}
        fill: {target: "#f", value: ""}
        fill: {target: "#g", value: ada@example.com}
        eval: "[a.value, b.value, c.textContent, d.value, e.value, f.value, g.value, trust]""##,
    );
    let values =
        ["é 価格 👍🏽 </script>", "one\ntwo", "rich", "2027-01-04", "12.5", "", "ada@example.com"];
    assert_eq!(page["results"][0].as_array().unwrap()[..7], values);
    assert_eq!(page["results"][0][7], json!([true, "date", true]));
}

#[test]
fn press_sends_keys_and_key_combinations() {
    let server = start_site(&[
        (
            "/",
            "<form action=/done><input name=a id=a value=old><input name=b><button>Go</button></form>",
        ),
        ("/done", "<title>Done</title>"),
    ]);
    let page = visit_site(
        &server,
        r##"press: {target: "#a", key: Control+a}
        press: é
        press: Shift+x
        press: "+"
        press: Space
        press: z
        press: backspace
        press: Tab
        press: "7"
        press: Enter"##,
    );
    assert_eq!(page["url"], format!("{}/done?a=%C3%A9X%2B+&b=7", server.url));
    assert_eq!(page["title"], "Done");
}

#[test]
fn select_check_and_hover_update_controls_and_fire_events() {
    let server = start_site(&[(
        "/",
        r#"<style>#menu a {display: none} #menu:hover a {display: block}</style>
        <select id=one onchange="log.push(value)"><option value=s>Small<option value=l>Large</select>
        <select id=many multiple><option selected>a<option>b<option>c</select>
        <input type=checkbox id=off onclick="log.push('off')">
        <input type=checkbox id=on checked onclick="log.push('on')">
        <input type=checkbox id=kept checked onclick="log.push('kept')">
        <input type=checkbox id=styled hidden><label for=styled>Styled</label>
        <label><input type=radio name=r id=radio>Express</label>
        <div role=switch aria-checked=false onclick="ariaChecked = true; log.push('switch')">Dark</div>
        <div id=menu>Menu<a onclick="log.push('item')">Item</a></div>
        <script>log = []; setTimeout(() => one.add(new Option('Late', 'x')), 200)</script>"#,
    )]);
    let page = visit_site(
        &server,
        r##"select: {target: "#one", value: Large}
        select: {target: "#one", value: x}
        select: {target: "#many", value: [b, c]}
        check: "#off"
        check: {target: "#on", checked: false}
        check: "#kept"
        check: "#styled"
        check: {text: Express}
        check: {role: switch}
        hover: "#menu"
        click: {text: Item}
        eval: log
        eval: "[...document.querySelectorAll(':checked')].map(it => it.id || it.value)""##,
    );
    assert_eq!(page["results"][0], json!(["l", "x", "off", "on", "switch", "item"]));
    assert_eq!(page["results"][1], json!(["x", "b", "c", "off", "kept", "styled", "radio"]));
}

#[test]
fn click_waits_until_target_is_actionable_and_fires_once() {
    let server = start_site(&[(
        "/",
        r#"<style>@keyframes slide {from {margin-left: 600px}} @keyframes pulse {to {scale: 1.1}}
        #veil, #trap, header {position: fixed; inset: 0} header {height: 400px}</style>
        <button id=covered>Covered</button><button id=disabled disabled>Disabled</button>
        <button id=sliding hidden>Sliding</button><button id=shy>Shy</button>
        <button id=pulsing style="animation: pulse .1s infinite">Pulsing</button>
        <div style="height: 3000px"></div><button id=far>Far</button><div style="height: 3000px"></div>
        <div id=veil></div>
        <script>
        clicks = []; addEventListener('load', () => document.onclick = e => clicks.push(e.target.id + (e.isTrusted ? '' : '?')));
        const later = work => setTimeout(work, 300);
        later(() => veil.remove());
        covered.onclick = () => later(() => disabled.disabled = false);
        disabled.onclick = () => later(() => document.body.insertAdjacentHTML('afterbegin', '<button id=late>Late</button>'));
        document.body.addEventListener('click', e => {
            if (e.target.id == 'late') { sliding.hidden = false; sliding.style.animation = 'slide .3s' }
        });
        shy.addEventListener('mouseenter', () => {
            document.body.insertAdjacentHTML('beforeend', '<div id=trap></div>'); later(() => trap.remove());
        }, {once: true});
        pulsing.onclick = () => document.body.append(document.createElement('header'));
        </script>"#,
    )]);
    let buttons = ["covered", "disabled", "late", "sliding", "shy", "pulsing", "far"];
    let clicks: String = buttons.iter().map(|id| format!("click: '#{id}'\n")).collect();
    assert_eq!(visit_site(&server, &(clicks + "eval: clicks"))["results"][0], json!(buttons));
}

#[test]
fn dialogs_get_configured_response_or_are_dismissed() {
    let server = start_site(&[
        (
            "/",
            r#"<script>log = []; alert('while loading'); onbeforeunload = e => e.preventDefault()</script>
            <button id=alert_ onclick="alert('Hi'); log.push('alerted')">a</button>
            <button id=confirm_ onclick="log.push(confirm('Sure?'))">b</button>
            <button id=prompt_ onclick="log.push(prompt('Name?', 'nobody'))">c</button>"#,
        ),
        ("/next", "<title>Next</title>"),
    ]);
    let page = visit_site(
        &server,
        r##"click: "#alert_"
        click: "#confirm_"
        dialog: accept
        click: "#confirm_"
        dialog: dismiss
        click: "#confirm_"
        dialog: {text: Zoë}
        click: "#prompt_"
        dialog: accept
        click: "#prompt_"
        eval: log
        goto: $SITE/next"##,
    );
    assert_eq!(page["results"][0], json!(["alerted", false, true, false, "Zoë", "nobody"]));
    assert_eq!(page["title"], "Next");
}

#[test]
fn eval_accepts_expressions_statements_functions_and_promises() {
    let server = start_site(&[("/", "<script>const shop = {z: 1, a: [null]}</script>")]);
    let page = visit_site(
        &server,
        r#"eval: shop
        eval: "const shop = 2; shop + 1"
        eval: await Promise.resolve('awaited')
        eval: Promise.resolve(4.5)
        eval: "() => shop.z"
        eval: "if (shop) return 'returned'; // a comment"
        eval: "{n: 7615917337495251231n}"
        eval: "7615917337495251231n"
        eval: undefined
        eval: 0 / 0
        eval: "1767225600000""#,
    );
    let expected = r#"[{"z":1,"a":[null]},3,"awaited",4.5,1,"returned",{"n":7615917337495251231},7615917337495251231,null,null,1767225600000]"#;
    assert_eq!(page["results"].to_string(), expected);
}

#[test]
fn scroll_moves_page_or_main_scroll_container() {
    let server = start_site(&[
        (
            "/",
            r#"<div style="height: 3000px"></div><p id=middle>Middle</p><div style="height: 3000px"></div>
            <p id=end>End</p><script>new IntersectionObserver(([it]) => {
                if (it.isIntersecting) end.textContent = 'More loaded' }).observe(end)</script>"#,
        ),
        (
            "/app",
            r#"<main id=pane style="height: 300px; overflow: auto"><div style="height: 1000px">"#,
        ),
    ]);
    let page = visit_site(
        &server,
        r##"scroll: bottom
        wait: {text: More loaded}
        scroll: "#middle"
        eval: scrollY > 2000 && scrollY < 3100
        scroll: top
        eval: scrollY
        goto: $SITE/app
        scroll: bottom
        eval: pane.scrollTop"##,
    );
    assert_eq!(page["results"], json!([true, 0, 700]));
}

#[test]
fn wait_blocks_until_each_condition_type_holds() {
    let server = start_site(&[(
        "/",
        r#"<p id=spinner>...</p><p id=toast>Hi</p><button id=go disabled>Go</button>
        <ul id=list><li>one<li>two</ul><p hidden>All done</p><p id=note></p>
        <script>later = work => void setTimeout(work, 150);
        go.onclick = () => { list.className = 'busy'; later(() => list.innerHTML = '<li>three') }</script>"#,
    )]);
    let page = visit_site(
        &server,
        r##"wait: li
        eval: later(() => spinner.hidden = true)
        wait: {target: "#spinner", state: hidden}
        eval: later(() => toast.remove()), spinner.hidden
        wait: {target: "#toast", state: detached}
        eval: later(() => document.body.append(document.createElement('data'))), !window.toast
        wait: {target: data, state: attached}
        eval: later(() => go.disabled = false), !!document.querySelector('data')
        wait: {target: "#go", state: enabled}
        eval: later(() => note.innerHTML = 'all\n <b>done</b>!'), !go.disabled
        wait: {text: All done}
        eval: later(() => history.pushState(0, '', '/orders/é7/view')), !!note.textContent
        wait: {url: /orders/é*/view}
        eval: location.pathname != '/'
        click: "#go"
        wait: {changed: "#list"}
        eval: list.textContent"##,
    );
    assert_eq!(page["results"], json!([null, true, true, true, true, true, true, "three"]));
}
