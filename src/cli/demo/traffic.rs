//! The traffic demo: records the shop, then checks a pull request against the recording.

use std::fmt::Display;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Full};
use serde_json::json;

use super::shop::{Build, COUPON, PRODUCTS, Shop};
use crate::cli::output::{self, MUTED, WARNING};
use crate::cli::{CommandError, CommandResult};
use crate::drivers::client::{ClientOptions, build_client};
use crate::formats::llm::ApiConfig;
use crate::redact::Masker;
use crate::report::{self, ReportFormat};
use crate::runtime::{self, CheckRequest, ReplayRequest, ReportOptions, TrafficSettings};
use crate::traffic::client::ServiceUrl;
use crate::traffic::judge::Intent;
use crate::traffic::record::{Recorder, RecorderOptions};
use crate::traffic::serve::{BackgroundRuntime, BoxError};
use crate::traffic::snapshot::IfExists;
use crate::util::resolved_path::ResolvedPath;

const REQUEST_COUNT: usize = 2_000;
const SEARCH_QUERIES: [&str; 5] = ["wireless", "headphones", "coffee", "espresso+machine", "lamp"];
const EXPECTED_CHANGE: &str = "GET /api/products/* $.currency";
const INTENT: &str = "Add `currency` to products, and nothing else";
const ORDERS_ENDPOINT: &str = "POST /api/orders";

#[derive(Clone, Copy, PartialEq)]
enum Scenario {
    AgainstRecording,
    AgainstBase,
    WithWrites,
    WithIntent,
}

pub fn run() -> CommandResult<()> {
    let temp_directory = tempfile::tempdir().map_err(to_demo_error)?;
    let snapshot = temp_directory.path().join("shop.jsonl");
    let start_shop =
        |build| Shop::start(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), build).map(Arc::new);
    let main = start_shop(Build::Main).map_err(to_demo_error)?;
    let pull_request = start_shop(Build::PullRequest).map_err(to_demo_error)?;

    print_heading(
        "1. Record",
        "A shop's main build serves its customers through the recorder. A pull request is meant \
         to add `currency` to products, and nothing else.",
        "record --upstream $MAIN -o shop.jsonl",
    )?;
    let affected_order_count = record_traffic(&main, &snapshot).map_err(to_demo_error)?;
    output::print_result(&format!("Recorded {REQUEST_COUNT} searches, product views and orders."))?;

    let check = |scenario| run_check(scenario, &snapshot, &main, &pull_request);
    print_heading(
        "2. Compare the pull request with the recording",
        "Orders used up stock while we recorded, so `stock` differs too. That is a false alarm.",
        "check -s shop.jsonl -t $PR",
    )?;
    check(Scenario::AgainstRecording)?;
    print_heading(
        "3. Compare it with the main build, on the same data",
        "Only `currency` is left. Safe mode sends no writes, so the orders are unverified.",
        "check -s shop.jsonl -t $PR --base $MAIN --reset ./reset",
    )?;
    check(Scenario::AgainstBase)?;
    print_heading(
        "4. Expect `currency`, and allow the orders",
        "Order ids differ between two runs of the main build, so they are learned to be noise.",
        &format!(
            "check -s shop.jsonl -t $PR --base $MAIN --reset ./reset \\\n    \
             --expect '{EXPECTED_CHANGE}' --allow-writes '{ORDERS_ENDPOINT}'"
        ),
    )?;
    check(Scenario::WithWrites)?;
    if ApiConfig::from_environment(&build_client_options()?.environment).is_ok() {
        print_heading(
            "5. State the intent, in place of --expect",
            "A model weighs each change against it. This is one paid call, with your API key.",
            &format!(
                "check -s shop.jsonl -t $PR --base $MAIN --reset ./reset \\\n    \
                 --intent '{INTENT}' --allow-writes '{ORDERS_ENDPOINT}'"
            ),
        )?;
        check(Scenario::WithIntent)?;
    } else {
        output::print_result(
            "\nWith ANTHROPIC_API_KEY set, a last act has a model judge the changes.",
        )?;
    }
    output::print_result(&format!(
        "\nThe pull request has a bug: a coupon replaces a promotion, where it used to add to it.\n\
         {affected_order_count} of the recorded orders have both."
    ))
}

fn build_client_options() -> std::io::Result<ClientOptions> {
    Ok(ClientOptions {
        ca_file: None,
        environment: crate::util::environment::Environment::from_process()?,
    })
}

fn print_heading(title: &str, description: &str, command: &str) -> CommandResult<()> {
    output::print_result(&format!(
        "\n{WARNING}{title}{WARNING:#}\n{description}\n{MUTED}$ browserflow traffic {command}{MUTED:#}"
    ))
}

/// Records traffic to `snapshot`. Returns the number of orders with both a promotion and a coupon.
fn record_traffic(shop: &Shop, snapshot: &Path) -> Result<usize, BoxError> {
    let recorder = Recorder::start(RecorderOptions {
        upstream: shop.url().parse()?,
        listen: "127.0.0.1:0",
        keep_host: None,
        outbound: None,
        file: &ResolvedPath::from_absolute(snapshot),
        if_exists: IfExists::Fail,
        masker: Masker::default(),
        client_options: build_client_options()?,
    })?;
    let affected_order_count =
        BackgroundRuntime::start()?.handle().block_on(send_customer_requests(recorder.address))?;
    recorder.finish()?;
    Ok(affected_order_count)
}

async fn send_customer_requests(shop: SocketAddr) -> Result<usize, BoxError> {
    let client = build_client::<Full<Bytes>>(false, build_client_options()?);
    let mut rng = fastrand::Rng::with_seed(8477);
    let mut affected_order_count = 0;
    for _ in 0..REQUEST_COUNT {
        let product_index = rng.usize(..PRODUCTS.len());
        let get = |path| Request::get(format!("http://{shop}/api/{path}")).body(Full::default());
        let request = match rng.u8(..10) {
            0..3 => get(format!("search?q={}", SEARCH_QUERIES[rng.usize(..SEARCH_QUERIES.len())])),
            3..8 => get(format!("products/{}", product_index + 1)),
            _ => {
                let coupon = (rng.u8(..4) == 0).then_some(COUPON);
                affected_order_count +=
                    usize::from(coupon.is_some() && PRODUCTS[product_index].promotion_percent > 0);
                let order = json!({"product_id": product_index + 1, "quantity": rng.u8(1..3), "coupon": coupon});
                Request::post(format!("http://{shop}/api/orders"))
                    .header("content-type", "application/json")
                    .body(order.to_string().into())
            }
        };
        client.request(request?).await?.into_body().collect().await?;
    }
    Ok(affected_order_count)
}

fn run_check(
    scenario: Scenario,
    snapshot: &Path,
    main: &Arc<Shop>,
    pull_request: &Arc<Shop>,
) -> CommandResult<()> {
    let mut settings = TrafficSettings::new(crate::util::environment::Environment::from_process()?);
    if matches!(scenario, Scenario::WithWrites | Scenario::WithIntent) {
        settings.replay.allow_writes.push(ORDERS_ENDPOINT.parse().map_err(to_demo_error)?);
    }
    if scenario == Scenario::WithWrites {
        settings.diff.expect.push(EXPECTED_CHANGE.parse().map_err(to_demo_error)?);
    }
    let parse_url = |shop: &Shop| shop.url().parse::<ServiceUrl>().map_err(to_demo_error);
    let shops = [main.clone(), pull_request.clone()];
    let intent = Intent::new(INTENT, None).map_err(to_demo_error)?;
    let request = CheckRequest {
        replay: ReplayRequest {
            snapshot: snapshot.to_owned(),
            recorded_origin: None,
            target: parse_url(pull_request)?,
            save: None,
        },
        base: (scenario != Scenario::AgainstRecording).then_some(parse_url(main)?),
        reset: Some(Box::new(move || shops.iter().for_each(|shop| shop.reset()))),
        report: ReportOptions {
            intent: intent.filter(|_| scenario == Scenario::WithIntent),
            max_examples: 1,
        },
    };
    let outcome = futures::executor::block_on(runtime::run_check(settings, request, Arc::new(())))
        .map_err(to_demo_error)?;
    if let Some(error) = outcome.judge_error {
        return Err(to_demo_error(report::escape::escape_log_line(&error.to_string())));
    }
    let report = outcome.report;
    output::print_result(&format!("\n{}", report::traffic::render(&report, ReportFormat::Text)))
}

fn to_demo_error(error: impl Display) -> CommandError {
    CommandError::invalid(format!("the demo cannot go on: {error}"))
}
