//! Tests endpoint templates, endpoint patterns and GraphQL operations.

use super::*;

fn list_sample_endpoints(samples: &[Sample]) -> Vec<String> {
    let report = run_json_diff(&create_project(samples, samples));
    report["endpoints"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["endpoint"].as_str().unwrap().into())
        .collect()
}

fn list_path_endpoints(paths: &[&str]) -> Vec<String> {
    list_sample_endpoints(
        &paths
            .iter()
            .map(|path| build_json_sample("1").with_request_line(&format!("GET {path}")))
            .collect::<Vec<_>>(),
    )
}

#[test]
fn ids_of_every_kind_share_one_template() {
    let ids = [
        "7?x=1",
        UUIDS[0],
        "cus_NffrFeUfNV",
        "cus_9s6XKzkNRi",
        "a1b2c3d",
        "deadbee",
        "SKU-42",
        "ann@example.com",
        "dQw4w9WgXcQ",
    ];
    let paths = ids.map(|id| format!("/v1/item/{id}"));
    assert_eq!(list_path_endpoints(&paths.each_ref().map(String::as_str)), ["GET /v1/item/{id}"]);
    assert_eq!(list_path_endpoints(&["/img/1.png", "/img/22.png"]), ["GET /img/{id}.png"]);
}

#[test]
fn slugs_share_one_template() {
    let paths = [
        "/posts/hello-world",
        "/posts/why-tea-is-good",
        "/posts/green-tea/comments",
        "/posts/search",
    ];
    assert_eq!(
        list_path_endpoints(&paths),
        ["GET /posts/search", "GET /posts/{id}", "GET /posts/{id}/comments"]
    );
}

#[test]
fn static_segments_are_not_templated() {
    let paths = [
        "/",
        "/api/gift-cards",
        "/api/order-items",
        "/api/user_profiles",
        "/api/v2/getUserOrders",
        "/oauth2/token",
        "/robots.txt",
        "/users/sign-in",
        "/users/sign-up",
        "/v1beta1/s3",
    ];
    assert_eq!(list_path_endpoints(&paths), paths.map(|path| format!("GET {path}")));
}

fn build_graphql_sample(body: Value) -> Sample {
    build_json_sample("1")
        .with_request_line("POST /graphql")
        .with_request_body("application/json", body)
}

#[test]
fn each_graphql_operation_is_an_endpoint() {
    let samples = ["query Cart { cart { id } }", "mutation Add { add }", "{ viewer { id } }"]
        .map(|query| build_graphql_sample(json!({"query": query})));
    assert_eq!(
        list_sample_endpoints(&samples),
        ["POST /graphql#Add", "POST /graphql#Cart", "POST /graphql#viewer"]
    );
    let sandbox = create_project(
        &samples,
        &[build_json_sample("2"), build_json_sample("1"), build_json_sample("1")],
    );
    run_diff(&sandbox, &["--expect", "POST /graphql#Cart"]).assert_success();
    run_diff(&sandbox, &["--expect", "POST /graphql#Add"]).assert_exit_code(1);
}
