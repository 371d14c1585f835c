//! Tests the example flows and fixtures in the repository.

mod mutants;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::support::shop::{Build, PASSWORD, TOTP_SEED, WEBHOOK_TOKEN, start_shop};
use crate::support::{CommandOutput, RealServer, ReceivedRequest, Reply, Sandbox, Server};

/// Starts the demo shop behind a proxy that logs requests.
fn start_logged_shop() -> Server {
    let shop = start_shop(Build::Main);
    Server::start(move |request| forward_request(request, &shop))
}

fn forward_request(request: &ReceivedRequest, shop: &RealServer) -> Reply {
    let connect = || TcpStream::connect(&shop.url["http://".len()..]).unwrap();
    let mut stream = connect();
    stream.write_all(b"POST /reset HTTP/1.0\r\ncontent-length: 0\r\n\r\n").unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap();
    let mut stream = connect();
    let forwarded_headers = request.headers.iter().filter(|(name, _)| *name != "connection");
    let headers: String =
        forwarded_headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    write!(
        stream,
        "{} {} HTTP/1.0\r\n{headers}\r\n{}",
        request.method,
        request.target,
        request.body_text()
    )
    .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    let headers: Vec<_> = head.lines().filter_map(|line| line.split_once(": ")).collect();
    let reply = Reply::bytes(body.to_owned()).status(head[9..12].parse().unwrap());
    headers.into_iter().fold(reply, |reply, (name, value)| reply.header(name, value))
}

fn create_project() -> Sandbox {
    let project = Sandbox::new()
        .env("BROWSERFLOW_SECRET_WEBHOOK_TOKEN", WEBHOOK_TOKEN)
        .env("BROWSERFLOW_SECRET_SHOP_PASSWORD", PASSWORD)
        .env("BROWSERFLOW_SECRET_SHOP_TOTP", TOTP_SEED);
    project.copy_from_repository("flows");
    project
}

fn run_example(project: &Sandbox, name: &str, shop: &Server, extra_args: &[&str]) -> CommandOutput {
    let (flow, shop) = (format!("flows/{name}.yaml"), format!("shop={}", shop.url));
    project.run(&[&["run", &flow, "--input", &shop], extra_args].concat())
}

#[test]
fn every_example_compiles_and_its_fixtures_verify() {
    let project = Sandbox::new();
    for name in ["flows", "fix", "browserflow.lock"] {
        project.copy_from_repository(name);
    }
    project.run(&["compile", "--check"]).assert_success();
    project.run(&["replay", "fix", "--verify"]).assert_success();
}

#[test]
fn products_to_csv_writes_all_pages() {
    let project = create_project();
    assert_eq!(
        run_example(&project, "products-to-csv", &start_logged_shop(), &[])
            .assert_success()
            .parse_json()["products"],
        8
    );
    let csv = project.read("out/products.csv");
    assert_eq!(
        csv.lines().take(2).collect::<Vec<_>>(),
        ["id,name,price", "1,Aria Wireless Headphones,79.99"]
    );
    assert_eq!(csv.lines().last(), Some("8,Brass Desk Lamp,88"));
}

#[test]
fn download_price_list_logs_in_with_totp_and_downloads_file() {
    let project = create_project();
    run_example(&project, "download-price-list", &start_logged_shop(), &[]).assert_success();
    assert!(project.read("out/prices.csv").contains("Gooseneck Kettle,5400"));
    project.assert_no_file_contains(PASSWORD);
    project.assert_no_file_contains(TOTP_SEED);
}

#[test]
fn price_change_alert_fires_only_when_price_changes() {
    let (project, shop) = (create_project(), start_logged_shop());
    let run_and_get_alerted = || {
        run_example(&project, "price-change-alert", &shop, &[]).assert_success().parse_json()["alerted"]
            == true
    };
    assert_eq!([run_and_get_alerted(), run_and_get_alerted()], [false, false]);
    project.edit("out/price-1.json", "7999", "8999");
    assert_eq!([run_and_get_alerted(), run_and_get_alerted()], [true, false]);
    assert_eq!(shop.request_lines().iter().filter(|line| *line == "POST /hook").count(), 1);
}

#[test]
fn place_orders_posts_each_row_once() {
    let shop = start_logged_shop();
    let orders =
        run_example(&create_project(), "place-orders", &shop, &[]).assert_success().parse_json();
    assert_eq!(orders[1], json!({"customer": "C-102", "total_cents": 129_900}));
    assert_eq!(shop.request_lines(), ["POST /api/orders"; 3]);
}
