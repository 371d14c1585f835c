//! Tests of page-visible behavior that must be the same in the headless shell and full Chromium.

use serde_json::json;

use super::{
    build_visit_flow, record_and_verify, start_site, start_site_with_fallback, visit_site,
};
use crate::support::{Reply, Sandbox};

#[test]
fn all_worker_types_start() {
    let home = r#"<script>
        const receive = port => new Promise(resolve => port.onmessage = event => resolve(event.data));
        answers = Promise.all([
            receive(new Worker('/outer.js')),
            receive(new SharedWorker('/shared.js').port),
            navigator.serviceWorker.register('/service.js').then(() => navigator.serviceWorker.ready)
                .then(({active}) => (active.postMessage(0), receive(navigator.serviceWorker))),
            new OfflineAudioContext(1, 1, 8000).audioWorklet.addModule('/worklet.js').then(() => 'worklet'),
        ])</script>"#;
    let server = start_site_with_fallback(&[("/", home)], |request| {
        let script = match request.path() {
            "/outer.js" => "new Worker('/inner.js').onmessage = event => postMessage(event.data)",
            "/inner.js" => "postMessage('nested')",
            "/shared.js" => "onconnect = event => event.ports[0].postMessage('shared')",
            "/service.js" => {
                "onmessage = event => event.source.postMessage('service'); onfetch = event => event.respondWith(fetch(event.request))"
            }
            _ => "",
        };
        Reply::new("text/javascript", script)
    });
    let page = visit_site(&server, "eval: answers\ngoto: $SITE/\neval: answers");
    let expected = ["nested", "shared", "service", "worklet"];
    assert_eq!(page["results"], json!([expected, expected]));
    assert_eq!(page["status"], 200);
}

#[test]
fn media_queries_report_a_mouse() {
    let queries = "['hover: hover', 'any-hover: hover', 'pointer: fine', 'pointer: coarse']";
    let script = format!("eval: \"{queries}.map(query => matchMedia(`(${{query}})`).matches)\"");
    assert_eq!(
        visit_site(&start_site(&[("/", "")]), &script)["results"][0],
        json!([true, true, true, false])
    );
}

#[test]
fn inline_pdf_is_downloaded() {
    let pdf = b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n%%EOF\n";
    let links = "<a id=same href=/statement>a</a> <a id=tab href=/statement target=_blank>b</a>";
    let server = start_site_with_fallback(&[("/", links)], |_| {
        Reply::new("application/pdf", &pdf[..]).header("content-disposition", "inline")
    });
    let sandbox = Sandbox::new();
    let flow = build_visit_flow(
        "download: {target: '#same', path: out/same.pdf}
        download: {target: '#tab', path: out/tab.pdf}",
    );
    record_and_verify(&sandbox, &server, &flow);
    for path in ["out/same.pdf", "out/tab.pdf"] {
        assert_eq!(std::fs::read(sandbox.path(path)).unwrap(), pdf);
    }
}

#[test]
fn cross_site_frame_keeps_its_cookie() {
    let server =
        start_site_with_fallback(&[("/", "<iframe src=$OTHER/start></iframe>")], |request| {
            match request.path() {
                "/start" => Reply::html("<script>location = '/check'</script>")
                    .header("set-cookie", "chat=on; SameSite=None; Secure"),
                _ => Reply::html(format!(
                    "<p>Has cookie: {}",
                    request.headers.get("cookie").is_some()
                )),
            }
        });
    let page = visit_site(&server, "wait: {text: Has cookie}");
    assert!(page["html"].as_str().unwrap().contains("Has cookie: true"), "{page}");
}

#[test]
fn accept_language_defaults_to_english_and_is_configurable() {
    for (settings, expected) in
        [("", "en-US"), ("[browser]\naccept_language = 'fr-CA,fr'", "fr-CA")]
    {
        let (server, sandbox) =
            (start_site(&[("/", "")]), Sandbox::new().env("LANG", "de_DE.UTF-8"));
        sandbox.write("browserflow.toml", settings);
        let page =
            record_and_verify(&sandbox, &server, &build_visit_flow("eval: navigator.language"));
        assert_eq!(page["results"][0], expected);
        let request = &server.requests()[0];
        assert!(request.headers.get("accept-language").unwrap().starts_with(expected));
    }
}
