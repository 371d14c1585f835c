//! Tests that values issued by a build are propagated to later requests.

use std::collections::HashMap;
use std::sync::Mutex;

use super::*;

const ALLOW_ALL_WRITES: [&str; 2] = ["--allow-writes", "*"];

/// Starts a server that issues a new token and cookie on each login, and identifies users by
/// either.
fn start_account_server() -> Server {
    let users = Mutex::new(HashMap::<String, String>::new());
    start_service(move |request| {
        let mut users = users.lock().unwrap();
        if let Some(user) = request.path().strip_prefix("/login/") {
            let (token, cookie) = (generate_token("t"), format!("sid={}", generate_token("c")));
            users.extend(
                [format!("Token {token}"), cookie.clone()].map(|key| (key, user.to_owned())),
            );
            let expiry = "Expires=Wed, 21 Oct 2099 07:28:00 GMT";
            return Reply::json(json!({"data": {"authToken": token}}))
                .header("set-cookie", &format!("{cookie}; {expiry}; Secure; Domain=shop.test"));
        }
        let credential = request.headers.get("authorization").or(request.headers.get("cookie"));
        match credential.and_then(|key| users.get(key)) {
            Some(user) => Reply::json(json!({"user": user})),
            None => Reply::json("{}").status(401),
        }
    })
}

#[test]
fn tokens_and_cookies_are_propagated_per_user() {
    let server = start_account_server();
    let sandbox = record_traffic(&server.url, |recorder| {
        let logins = ["ann", "bob"].map(|user| recorder.post(&format!("/login/{user}"), json!({})));
        for login in &logins {
            let token = format!("Token {}", login.json()["data"]["authToken"].as_str().unwrap());
            let cookie = login.headers.get("set-cookie").unwrap().split(';').next().unwrap();
            for header in [("authorization", &*token), ("cookie", cookie)] {
                assert_eq!(recorder.send_request("GET /me", &[header], "").status, 200);
            }
        }
        recorder.get("/me");
        recorder.send_request("GET /me", &[("cookie", "sid=expired")], "");
    });
    let target = start_account_server();
    assert_verified(run_check(&sandbox, &target.url, &ALLOW_ALL_WRITES), 8);
    assert!(
        get_non_probe_requests(&target)
            .iter()
            .all(|request| request.headers.get("x-browserflow-session").is_none())
    );
    let with_base =
        ["--base", &server.url, "--reset", "true", ALLOW_ALL_WRITES[0], ALLOW_ALL_WRITES[1]];
    assert_verified(run_check(&sandbox, &target.url, &with_base), 8);
    run_check(
        &sandbox,
        &target.url,
        &["--no-id-mapping", ALLOW_ALL_WRITES[0], ALLOW_ALL_WRITES[1]],
    )
    .assert_exit_code(1);
}

#[test]
fn token_detected_by_format_is_masked_and_propagated() {
    let start_build = || {
        let [access, refresh] =
            [(); 2].map(|()| generate_token("eyJhbGciOiJIUzI1NiJ9.e30.planted"));
        start_service(move |request| match request.path() {
            "/login" => Reply::json(json!({"access": access, "refresh": refresh})),
            "/me" if request.headers.get("x-user") == Some(&*access) => Reply::json(json!({})),
            "/renew" if String::from_utf8_lossy(&request.body).contains(&refresh) => {
                Reply::json(json!({}))
            }
            _ => Reply::json(json!({})).status(401),
        })
    };
    let sandbox = record_traffic(&start_build().url, |recorder| {
        let login = recorder.post("/login", json!({}));
        let profile =
            recorder.send_request("GET /me", &[("x-user", &login.get_string_field("access"))], "");
        let renewed =
            recorder.post("/renew", json!({"refresh": login.get_string_field("refresh")}));
        assert_eq!([profile.status, renewed.status], [200, 200]);
    });
    sandbox.assert_no_file_contains("planted");
    assert_verified(run_check(&sandbox, &start_build().url, &ALLOW_ALL_WRITES), 3);
}

#[test]
fn cursor_masked_by_settings_is_propagated() {
    let start_build = || {
        let cursor = generate_token("c");
        start_service(move |request| match request.target.split_once("?page_token=") {
            None => Reply::json(json!({"next_page_token": cursor})),
            Some((_, received_cursor)) => Reply::json(json!({"found": received_cursor == cursor})),
        })
    };
    let (sandbox, upstream) = (Sandbox::new(), start_build());
    sandbox.write("echoproof.toml", "[sanitize]\nredact_fields = ['*token*']");
    let recorder = Recorder::start(&sandbox, &upstream.url, &[]);
    let cursor = recorder.get("/list").get_string_field("next_page_token");
    recorder.get(&format!("/list?page_token={cursor}"));
    recorder.stop();
    sandbox.assert_no_file_contains(&cursor);
    assert_verified(run_check(&sandbox, &start_build().url, &[]), 2);
}

/// Replays two requests and returns the second as the build received it. The build responds with
/// `live` where the snapshot has `recorded_value`.
fn replay_and_get_second_request(
    first: &str,
    recorded_value: Value,
    live: Reply,
    mut next_request: Value,
) -> ReceivedRequest {
    let mut last = build_exchange("POST /", json!({}));
    last["request"].as_object_mut().unwrap().append(next_request.as_object_mut().unwrap());
    let mut first = build_exchange(first, json!({}));
    first["response"].as_object_mut().unwrap().extend(recorded_value.as_object().unwrap().clone());
    let server = start_service(move |_| live.clone());
    run_check(&create_project_with_snapshot([first, last]), &server.url, &ALLOW_ALL_WRITES);
    get_non_probe_requests(&server).remove(1)
}

fn replay_json_and_get_second_request(
    first: &str,
    recorded_value: Value,
    live: Value,
    next_request: Value,
) -> ReceivedRequest {
    replay_and_get_second_request(
        first,
        json!({"body": {"json": recorded_value}}),
        Reply::json(live),
        next_request,
    )
}

#[test]
fn short_id_is_propagated_only_to_references_to_same_resource() {
    let body = r#"{"cart_id": 7, "qty": 7, "userId": 7, "cart": {"id": "7"}, "user": {"a": 1, "id": 7}, "n": 1.50}"#;
    let next_request =
        json!({"path": "/carts/7/products/7?cartId=7&page=7", "body": {"text": body}});
    for (first, key) in [("POST /carts", "id"), ("POST /start", "cartId")] {
        let request = replay_json_and_get_second_request(
            first,
            json!({key: 7}),
            json!({key: 12}),
            next_request.clone(),
        );
        assert_eq!(request.target, "/carts/12/products/7?cartId=12&page=7");
        assert_eq!(
            request.body_text(),
            r#"{"cart_id": 12, "qty": 7, "userId": 7, "cart": {"id": "12"}, "user": {"a": 1, "id": 7}, "n": 1.50}"#
        );
    }
}

#[test]
fn generated_id_is_propagated_everywhere_except_signed_body() {
    let (recorded_value, live) =
        (json!({"rows": [{"ref": "ord_1a2b3c4d"}]}), json!({"rows": [{"ref": "ord_9z8y7x6w"}]}));
    let body = json!({"json": {"query": "{ order(id: \"ord_1a2b3c4d\") }"}});
    let next_request =
        json!({"path": "/x/ord_1a2b3c4d", "headers": {"x-order": "ord_1a2b3c4d"}, "body": body});
    let request = replay_json_and_get_second_request(
        "GET /orders",
        recorded_value.clone(),
        live.clone(),
        next_request,
    );
    assert_eq!(
        (&*request.target, request.headers.get("x-order")),
        ("/x/ord_9z8y7x6w", Some("ord_9z8y7x6w"))
    );
    assert!(request.body_text().contains("ord_9z8y7x6w"));
    let signed = json!({"headers": {"stripe-signature": "v1"}, "body": body});
    assert!(
        replay_json_and_get_second_request("GET /orders", recorded_value, live, signed)
            .body_text()
            .contains("ord_1a2b3c4d")
    );
}

#[test]
fn ids_of_reseeded_list_are_propagated() {
    let list =
        |ids: [&str; 2]| json!([{"id": ids[0], "name": "tea"}, {"id": ids[1], "name": "jam"}]);
    let (recorded_value, live) =
        (list(["a1a1a1a1a1", "b2b2b2b2b2"]), list(["c3c3c3c3c3", "d4d4d4d4d4"]));
    assert_eq!(
        replay_json_and_get_second_request(
            "GET /p",
            recorded_value,
            live,
            json!({"path": "/p/b2b2b2b2b2"})
        )
        .target,
        "/p/d4d4d4d4d4"
    );
}

#[test]
fn changed_word_is_not_propagated_as_id() {
    let (recorded_value, live) = (json!({"status": "processing"}), json!({"status": "completed"}));
    let request = replay_json_and_get_second_request(
        "POST /orders",
        recorded_value,
        live,
        json!({"path": "/orders?status=processing"}),
    );
    assert_eq!(request.target, "/orders?status=processing");
}

#[test]
fn cursors_links_and_etags_are_propagated() {
    for (key, recorded_value, live) in
        [("next_page_token", "Mg", "a+b="), ("next", "/p?page_token=Mg", "/p?page_token=a%2Bb=")]
    {
        let request = replay_json_and_get_second_request(
            "GET /p",
            json!({key: recorded_value}),
            json!({key: live}),
            json!({"path": "/p?page_token=Mg"}),
        );
        assert_eq!(request.target, "/p?page_token=a%2Bb%3D");
    }
    let recorded_value =
        json!({"headers": {"location": "http://old:80/orders/7", "etag": "\"1\""}});
    let live = Reply::json("{}").header("location", "/orders/9").header("etag", "\"2\"");
    let request = replay_and_get_second_request(
        "POST /checkout",
        recorded_value,
        live,
        json!({"path": "/orders/7", "headers": {"if-match": "\"1\""}}),
    );
    assert_eq!((&*request.target, request.headers.get("if-match")), ("/orders/9", Some("\"2\"")));
}

#[test]
fn masked_tokens_are_propagated_in_snapshot_without_session_ids() {
    let recorded_value = json!({"access_token": "[REDACTED]", "refresh_token": "[REDACTED]"});
    let live = json!({"access_token": "live-access", "refresh_token": "live-refresh"});
    let next_request = json!({"headers": {"authorization": "[REDACTED]"}, "body": {"json": {"refreshToken": "[REDACTED]"}}});
    let request =
        replay_json_and_get_second_request("POST /login", recorded_value, live, next_request);
    assert_eq!(request.headers.get("authorization"), Some("Bearer live-access"));
    assert_eq!(request.body_text(), r#"{"refreshToken":"live-refresh"}"#);
}

#[test]
fn form_request_uses_live_csrf_token_and_origin() {
    let page = |token: &str| {
        format!(r#"<form><input type="hidden" name="_token" value="{token}"></form>"#)
    };
    let recorded_value =
        json!({"headers": {"content-type": "text/html"}, "body": {"text": page("[REDACTED]")}});
    let form = "application/x-www-form-urlencoded";
    let headers = json!({"content-type": form, "host": "old:80", "origin": "http://old:80"});
    let next_request = json!({"headers": headers, "body": {"text": "_token=[REDACTED]&a=1"}});
    let request = replay_and_get_second_request(
        "GET /form",
        recorded_value,
        Reply::html(page("live/token")),
        next_request,
    );
    assert_eq!(request.body_text(), "_token=live%2Ftoken&a=1");
    assert_eq!(
        request.headers.get("origin").unwrap().strip_prefix("http://"),
        request.headers.get("host")
    );
}

#[test]
fn id_is_propagated_after_its_response_is_accepted() {
    let start_order_server = |id: u32| {
        start_service(move |request| match request.path() {
            "/orders" => Reply::json(json!({"id": id})),
            path => Reply::json(json!({"found": path == format!("/orders/{id}")})),
        })
    };
    let sandbox = record_traffic(&start_order_server(9812).url, |recorder| {
        recorder.post("/orders", json!({}));
        recorder.get("/orders/9812");
    });
    let target = start_order_server(57);
    run_check(
        &sandbox,
        &target.url,
        &["--save", "new.jsonl", ALLOW_ALL_WRITES[0], ALLOW_ALL_WRITES[1]],
    )
    .assert_exit_code(1);
    sandbox.run(&["traffic", "accept", "new.jsonl", "--baseline", SNAPSHOT]).assert_success();
    assert_verified(run_check(&sandbox, &target.url, &ALLOW_ALL_WRITES), 2);
}
