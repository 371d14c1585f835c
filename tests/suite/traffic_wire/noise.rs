//! Tests base against target: only what varies between runs of the base is noise.

use std::collections::HashMap;
use std::sync::Mutex;

use super::*;

/// The pass that a request belongs to, which selects its response.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Recording,
    Base,
    BaseRepeat,
    Target,
}

/// Records `paths` and checks a target against a base. `handler` serves all phases.
fn record_and_check(
    paths: &[&str],
    handler: fn(Phase, &ReceivedRequest) -> Reply,
) -> CommandOutput {
    let request_counts = Mutex::new(HashMap::<String, usize>::new());
    let base = start_service(move |request| {
        let mut request_counts = request_counts.lock().unwrap();
        let count = request_counts.entry(request.target.clone()).or_default();
        *count += 1;
        handler([Phase::Base, Phase::BaseRepeat][*count - 1], request)
    });
    let [recording, target] = [Phase::Recording, Phase::Target]
        .map(|phase| start_service(move |request| handler(phase, request)));
    let sandbox = record_traffic(&recording.url, |recorder| {
        paths.iter().for_each(|path| drop(recorder.get(path)))
    });
    run_check(&sandbox, &target.url, &["--base", &base.url])
}

#[test]
fn noise_is_learned_for_each_request() {
    let output = record_and_check(&["/p/1", "/p/2", "/p/3", "/p/4"], |phase, request| {
        match (phase, request.path()) {
            (Phase::BaseRepeat, "/p/1") => Reply::text("busy").status(503),
            (_, "/p/2") => Reply::json(json!({"price": phase as u8})),
            (Phase::Target, "/p/3") => Reply::json(json!({"price": 11})),
            (Phase::Target, "/p/4") => Reply::json(json!({"price": 10})).status(503),
            _ => Reply::json(json!({"price": 10})),
        }
    });
    assert_eq!(
        list_changes(&output.assert_exit_code(1)),
        ["GET /p/{id} status_changed status x1", "GET /p/{id} value_changed $.price x1"]
    );
}

#[test]
fn noise_suppresses_value_changes_but_not_presence_or_type_changes() {
    let output = record_and_check(&["/a"], |phase, _| match phase as u8 {
        3 => Reply::json(json!({"null": null, "kept": 3})),
        n => Reply::json(json!({"gone": n, "null": n, "kept": n})),
    });
    assert_eq!(
        list_changes(&output),
        ["GET /a field_removed $.gone x1", "GET /a type_changed $.null x1"]
    );
}

#[test]
fn elements_of_list_with_noisy_length_are_compared() {
    let output = record_and_check(&["/a"], |phase, _| {
        let price = if phase == Phase::Target { 6 } else { 5 };
        Reply::json(Value::from_iter(
            (0..2 + phase as u8).map(|id| json!({"id": id, "price": price})),
        ))
    });
    assert_eq!(list_changes(&output), ["GET /a value_changed $[*].price x1"]);
}

#[test]
fn only_token_in_page_is_noise() {
    let output = record_and_check(&["/same", "/broken"], |phase, request| {
        let is_broken = phase == Phase::Target && request.path() == "/broken";
        let text = if is_broken { "Something went wrong" } else { "Your cart" };
        Reply::html(format!(
            r#"<input name="csrf_token" value="{}"><h1>{text}</h1>"#,
            generate_token("")
        ))
    });
    assert_eq!(list_changes(&output.assert_exit_code(1)), ["GET /broken body_changed body x1"]);
}

#[test]
fn timestamp_or_uuid_that_is_stable_on_base_is_compared() {
    let output = record_and_check(&["/a"], |phase, _| {
        let n = if phase == Phase::Target { 2 } else { 1 };
        Reply::json(json!({
            "due": format!("2024-05-0{n}T10:00:00Z"),
            "owner": format!("{n}b4e28ba-2fa1-41d2-883f-0016d3cca427"),
            "request": uuid::Uuid::new_v4().to_string(),
        }))
    });
    assert_eq!(
        list_changes(&output),
        ["GET /a value_changed $.due x1", "GET /a value_changed $.owner x1"]
    );
}

#[test]
fn links_to_own_origin_are_not_changes() {
    fn respond_with_links(_: Phase, request: &ReceivedRequest) -> Reply {
        let link = format!("http://{}/next", request.headers.get("host").unwrap());
        Reply::json(json!({"next": link})).header("location", &link)
    }
    assert_verified(record_and_check(&["/a"], respond_with_links), 1);
    let [old, new] = [Phase::Recording, Phase::Target]
        .map(|phase| start_service(move |request| respond_with_links(phase, request)));
    assert_verified(
        run_check(&record_traffic(&old.url, |recorder| drop(recorder.get("/a"))), &new.url, &[]),
        1,
    );
}

#[test]
fn location_cookie_and_content_type_are_compared_by_default() {
    let output = record_and_check(&["/a"], |phase, _| {
        let [content_type, location, cookie_attribute] = match phase {
            Phase::Target => ["text/csv", "/login", ""],
            _ => ["text/plain", "/home", "; HttpOnly"],
        };
        let cookie = format!("sid={}{cookie_attribute}", generate_token(""));
        Reply::new(content_type, "a").header("location", location).header("set-cookie", &cookie)
    });
    let names = ["content-type", "location", "set-cookie"];
    assert_eq!(
        list_changes(&output),
        names.map(|name| format!("GET /a header_changed header.{name} x1"))
    );
}

#[test]
fn cache_and_cors_headers_are_compared_unless_recording_is_remote() {
    fn handle_request(phase: Phase, _: &ReceivedRequest) -> Reply {
        let [cache, origin, allow] = match phase {
            Phase::Target => ["public", "*", "HEAD,GET"],
            _ => ["no-store", "https://shop.test", "GET, HEAD"],
        };
        let reply = Reply::text("a").header("cache-control", cache).header("allow", allow);
        reply.header("access-control-allow-origin", origin).header("x-version", cache)
    }
    let names = ["access-control-allow-origin", "cache-control"];
    assert_eq!(
        list_changes(&record_and_check(&["/a"], handle_request)),
        names.map(|name| format!("GET /a header_changed header.{name} x1"))
    );
    let [old, new] = [Phase::Recording, Phase::Target]
        .map(|phase| start_service(move |request| handle_request(phase, request)));
    let sandbox = record_traffic(&old.url, |recorder| drop(recorder.get("/a")));
    assert_eq!(list_changes(&run_check(&sandbox, &new.url, &[])).len(), 2);
    sandbox.edit(SNAPSHOT, &old.url, "https://staging.test");
    assert_verified(run_check(&sandbox, &new.url, &[]), 1);
}

#[test]
fn noise_does_not_suppress_placeholder_for_missing_value() {
    let output = record_and_check(&["/json", "/page"], |phase, request| {
        let token_or_placeholder = |placeholder: &str| {
            if phase == Phase::Target { placeholder.to_owned() } else { generate_token("") }
        };
        let link = format!("/orders/{}", token_or_placeholder("None"));
        match request.path() {
            "/json" => Reply::json(
                json!({"id": token_or_placeholder("undefined"), "link": link, "nonce": token_or_placeholder("a1"), "fine": generate_token("")}),
            ),
            _ => {
                Reply::html(format!("<p>Order {} is placed</p>", token_or_placeholder("undefined")))
            }
        }
    });
    let fields =
        ["id", "link", "nonce"].map(|field| format!("GET /json value_changed $.{field} x1"));
    assert_eq!(
        list_changes(&output),
        [&fields[..], &["GET /page body_changed body x1".into()]].concat()
    );
}

#[test]
fn same_error_from_both_builds_counts_as_not_reproduced() {
    let output = record_and_check(&["/a", "/b", "/fine"], |phase, request| {
        Reply::json("{}").status(if phase == Phase::Recording || request.path() == "/fine" {
            200
        } else {
            404
        })
    });
    let report = output.assert_exit_code(2).parse_json();
    assert_eq!([&report["not_reproduced"], &report["unchanged"]], [2, 1]);
}
