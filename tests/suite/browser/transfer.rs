//! Tests of the `upload` and `download` actions.

use super::{build_visit_flow, record_and_verify, record_flow, start_site_with_fallback};
use crate::support::{Reply, Sandbox, Server};

const FORM: &str = r#"<form method=post action=/sent enctype=multipart/form-data>
    <input type=file name=one id=one><input type=file name=many id=many multiple hidden>
    <button type=button id=attach onclick=many.click()>Attach</button><button id=send>Send</button></form>"#;

#[test]
fn upload_preserves_file_names_and_contents() {
    let server = start_site_with_fallback(&[("/", FORM)], |_| Reply::html("Thanks"));
    let sandbox = Sandbox::new();
    sandbox.write("in/résumé 1.txt", "first");
    sandbox.write("in/a.csv", "second");
    sandbox.write("other/a.csv", "third");
    let flow = build_visit_flow(
        "upload: {target: '#one', path: in/résumé 1.txt}
        upload: {target: '#attach', path: [in/a.csv, other/a.csv]}
        click: '#send'",
    );
    record_and_verify(&sandbox, &server, &flow);
    let body =
        server.requests().iter().find(|request| request.method == "POST").unwrap().body_text();
    for (field, name, subtype, content) in [
        ("one", "résumé 1.txt", "plain", "first"),
        ("many", "a.csv", "csv", "second"),
        ("many", "a.csv", "csv", "third"),
    ] {
        let part = format!(
            "name=\"{field}\"; filename=\"{name}\"\r\nContent-Type: text/{subtype}\r\n\r\n{content}\r\n"
        );
        assert!(body.contains(&part), "{part:?} is not in {body:?}");
    }
}

fn generate_large_file() -> Vec<u8> {
    (0..9 << 20).map(|index: u32| index as u8).collect()
}

fn start_download_site() -> Server {
    let links = r#"<a id=report href=/report>a</a> <a id=tab href=/report target=_blank>b</a>
        <a id=large href=/large download>c</a> <a id=made download=made.txt>d</a>
        <script>made.href = URL.createObjectURL(new Blob(['made here']))</script>"#;
    start_site_with_fallback(&[("/", links)], |request| match request.path() {
        "/large" => Reply::new("application/octet-stream", generate_large_file()),
        _ => Reply::new("text/csv", "a,b\r\n1,2\r\n").header("content-disposition", "attachment"),
    })
}

#[test]
fn download_saves_files_from_links_new_tabs_and_blob_urls() {
    let sandbox = Sandbox::new();
    let flow = build_visit_flow(
        "download: {target: '#report', path: out/report.csv}
        download: {target: '#tab', path: out/tab.csv}
        download: {target: '#made', path: out/made.txt}
        download: {target: '#large', path: out/large.bin}",
    );
    let page = record_and_verify(&sandbox, &start_download_site(), &flow);
    assert_eq!(sandbox.read("out/report.csv"), "a,b\r\n1,2\r\n");
    assert_eq!(sandbox.read("out/tab.csv"), "a,b\r\n1,2\r\n");
    assert_eq!(sandbox.read("out/made.txt"), "made here");
    assert!(std::fs::read(sandbox.path("out/large.bin")).unwrap() == generate_large_file());
    assert_eq!(page["results"][0]["size"], 10);
    assert_eq!(std::fs::read_dir(sandbox.temp_directory()).unwrap().count(), 0);
}

#[test]
fn download_over_size_limit_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("browserflow.toml", "[limits]\ndownload_mib = 1");
    let flow = build_visit_flow("download: {target: '#large', path: out/large.bin}");
    record_flow(&sandbox, &start_download_site(), &flow)
        .assert_run_fails(1, "limit_exceeded")
        .assert_output_contains("raise `download_mib`");
    assert!(!sandbox.path("out/large.bin").exists());
}
