//! Tests the public Rust API, using nothing else of the crate.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;

use browserflow::capabilities::{
    Action, AiCall, Browser, BrowserCall, CallContext, CallError, CallFuture, Clock, FileRead,
    FileWrite, Fs, HttpCall, HttpReply, ModelReply, Net, PageReply, Random, Time, WriteMode,
};
use browserflow::{Environment, Error, ErrorKind, RunOptions, RunOutput, Runtime, StepError};
use serde_json::json;

use crate::support::{Reply, Sandbox, Server};

const ORDER_FLOW: &str = "name: order
inputs: {count: {type: integer}}
steps:
  - {id: quote, http.get: 'https://shop.test/quote'}
  - id: order
    http.post: {url: 'https://shop.test/orders', json: '${{ steps.quote.body.price * inputs.count }}'}
output: steps.quote.body.price * inputs.count";

#[derive(Clone, Default)]
struct FakeShop {
    request_lines: Rc<RefCell<Vec<String>>>,
    order_status: u16,
}

impl Net for FakeShop {
    fn send<'a>(&'a self, call: &'a HttpCall, _: CallContext<'a>) -> CallFuture<'a, HttpReply> {
        self.request_lines.borrow_mut().push(format!("{} {}", call.method, call.url));
        let status = if call.method == "POST" { self.order_status } else { 200 };
        Box::pin(async move { Ok(HttpReply::from_json(call, status, &json!({"price": 21}))) })
    }
}

fn create_project() -> (Sandbox, Runtime) {
    let project = Sandbox::new();
    project.write("order.yaml", ORDER_FLOW);
    let runtime = Runtime::new(Environment::new(project.root()));
    (project, runtime)
}

#[tokio::test]
async fn run_with_custom_net_records_a_journal_that_detects_an_edit() {
    let (project, runtime) = create_project();
    let (flow, shop) = (
        runtime.compile("order.yaml").await.unwrap(),
        FakeShop { order_status: 201, ..FakeShop::default() },
    );
    let options = RunOptions::new().with_input("count", 2).with_net(shop.clone());
    let output = runtime.run(&flow, options.with_journal_file("fix/a.journal.json")).await.unwrap();
    assert_eq!(output.parse::<u32>().unwrap(), 42);
    assert_eq!(
        *shop.request_lines.borrow(),
        ["GET https://shop.test/quote", "POST https://shop.test/orders"]
    );
    assert_eq!(runtime.verify(["fix", output.run_id()]).await.unwrap().passed_count(), 2);
    project.run(&["replay", "fix", "--verify"]).assert_success();

    project.write("order.yaml", ORDER_FLOW.replace("count }}", "count + 1 }}"));
    let error = runtime.verify(["fix"]).await.unwrap_err();
    assert!(
        matches!(error, Error::Unverified { .. }) && error.to_string().contains("`order`"),
        "{error}"
    );
}

#[tokio::test]
async fn failures_are_typed_and_run_with_custom_net_cannot_be_resumed() {
    let (project, runtime) = create_project();
    assert!(matches!(runtime.compile("missing.yaml").await, Err(Error::Compile { .. })));
    assert!(matches!(runtime.verify(["."]).await, Err(Error::FindJournals { .. })));
    assert!(matches!(runtime.verify([""; 0]).await, Err(Error::Unverified { .. })));
    let flow = runtime.compile("order.yaml").await.unwrap();
    let build_options =
        |order_status| RunOptions::new().with_net(FakeShop { order_status, ..FakeShop::default() });
    assert!(matches!(runtime.run(&flow, build_options(201)).await, Err(Error::Start { .. })));
    let rejected = runtime.run(&flow, build_options(400).with_input("count", 1)).await;
    assert!(
        matches!(rejected, Err(Error::StepFailed { source, .. }) if source.kind == ErrorKind::Status)
    );
    let result = runtime.run(&flow, build_options(500).with_input("count", 1)).await;
    let Err(Error::InDoubt { run_id, step, .. }) = result else { panic!("{result:?}") };
    project
        .run(&["resume", &run_id, "--assume-done", &step])
        .assert_exit_code(2)
        .assert_output_contains("own net");
}

#[tokio::test]
async fn empty_allowed_path_allows_nothing_and_failed_run_can_be_resumed() {
    let (project, runtime) = create_project();
    project.write("../outside.txt", "text");
    project.write("read.yaml", "name: read\nsteps: [{id: a, fs.read: ../outside.txt}]");
    let flow = runtime.compile("read.yaml").await.unwrap();
    let result = runtime.run(&flow, RunOptions::new().with_allowed_path("")).await;
    let Err(Error::StepFailed { run_id, source, .. }) = result else { panic!("{result:?}") };
    assert_eq!(source.code, "path_not_allowed");
    project.run(&["resume", &run_id]).assert_exit_code(1).assert_output_contains("--allow-path");
    project.run(&["resume", &run_id, "--allow-path", ".."]).assert_success();
}

#[test]
fn concurrent_runs_use_their_own_environments() {
    let server = Server::start(|_| Reply::text("ok"));
    let source = "name: notify
secrets: {token: {}}
steps:
  - {id: post, http.post: {url: 'URL/NAME', headers: {x-token: '${{ secrets.token }}'}}}
  - {id: save, fs.write: {path: name.txt, text: NAME}}";
    let run_project = async |name: &str| {
        let project = Sandbox::new();
        project.write("flow.yaml", source.replace("URL", &server.url).replace("NAME", name));
        let environment = Environment::new(project.root())
            .with_variable("BROWSERFLOW_SECRET_TOKEN", format!("{name}-4711-secret"))
            .with_variable("BROWSERFLOW_STORE", format!("{name}-store"));
        let runtime = Runtime::new(environment);
        let flow = runtime.compile("flow.yaml").await.unwrap();
        let output = runtime.run(&flow, RunOptions::new()).await.unwrap();
        assert_eq!(project.read("name.txt"), name);
        assert!(project.path(&format!("{name}-store/{}.redb", output.run_id())).is_file());
    };
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    executor.block_on(futures::future::join(run_project("first"), run_project("second")));
    let requests = server.requests();
    assert_eq!(requests.len(), 2);
    for request in requests {
        let expected = format!("{}-4711-secret", &request.path()[1..]);
        assert_eq!(request.headers.get("x-token"), Some(expected.as_str()));
    }
}

/// Implements every capability in memory.
#[derive(Clone, Default)]
struct FakeSystem {
    files: Rc<RefCell<BTreeMap<String, Vec<u8>>>>,
    call_log: Rc<RefCell<Vec<String>>>,
}

impl Net for FakeSystem {
    fn send<'a>(&'a self, call: &'a HttpCall, _: CallContext<'a>) -> CallFuture<'a, HttpReply> {
        self.call_log.borrow_mut().push(format!("{} {}", call.method, call.url));
        Box::pin(async {
            let url = call.url.resolve(|secret, _| Ok(format!("own-{}", secret.name())))?;
            match url.rsplit('/').next().unwrap() {
                "reset" => Err(CallError::in_flight(StepError::new(
                    ErrorKind::Network,
                    "reset",
                    "connection reset",
                ))),
                "moved" => Ok(HttpReply::new(call, 404, "").with_redirect("https://shop.test/new")),
                "choices" => Ok(HttpReply::new(call, 300, "")),
                segment => Ok(HttpReply::new(call, 200, segment).with_header("X-Stock", "3")),
            }
        })
    }

    fn query_model<'a>(
        &'a self,
        call: &'a AiCall,
        _: CallContext<'a>,
    ) -> CallFuture<'a, ModelReply> {
        Box::pin(async { Ok(ModelReply::new("fake", call.prompt.to_string().to_uppercase())) })
    }
}

impl Clock for FakeSystem {
    fn now_unix_ms(&self) -> i64 {
        1000
    }

    fn now(&self, _zone: Option<&str>) -> Result<Time, CallError> {
        Ok(Time::new("1970-01-01T00:00:01.000Z", self.now_unix_ms()))
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + '_>> {
        Box::pin(async move { self.call_log.borrow_mut().push(format!("sleep {duration:?}")) })
    }
}

impl Random for FakeSystem {
    fn generate_uuid(&self) -> String {
        "00000000-0000-4000-8000-000000000000".to_owned()
    }

    fn generate_int(&self, _low: i64, high: i64) -> i64 {
        high
    }
}

impl Fs for FakeSystem {
    fn read(&self, call: &FileRead) -> Result<Option<Vec<u8>>, CallError> {
        Ok(self.files.borrow().get(&call.path).cloned())
    }

    fn file_size(&self, path: &str) -> Result<u64, CallError> {
        Ok(self.files.borrow().get(path).map_or(0, |content| content.len() as u64))
    }

    fn write(&self, call: &FileWrite, offset: u64) -> Result<(), CallError> {
        let mut files = self.files.borrow_mut();
        let content = files.entry(call.path.clone()).or_default();
        content.truncate(if call.mode == WriteMode::Replace { 0 } else { offset as usize });
        content.extend(call.content.bytes().unwrap());
        Ok(())
    }
}

/// Omits the result of a `download`.
impl Browser for FakeSystem {
    fn perform<'a>(
        &'a self,
        call: &'a BrowserCall,
        _: CallContext<'a>,
    ) -> CallFuture<'a, PageReply> {
        let Action::Goto(url) = &call.actions[0] else { panic!("expected `goto`: {call:?}") };
        let page =
            PageReply::new(url.to_string(), "<h1>Lamp</h1>").with_title("Shop").with_status(200);
        let page = call.actions.iter().fold(page, |page, action| match action {
            Action::Eval(_) => page.with_value_result(&json!(7)),
            Action::Screenshot { .. } => page.with_file_result("image"),
            _ => page,
        });
        Box::pin(async { Ok(page) })
    }
}

impl FakeSystem {
    /// Runs the flow `source`, and records it in `fix/`.
    async fn run_flow(
        &self,
        project: &Sandbox,
        environment: Environment,
        source: &str,
    ) -> Result<RunOutput, Error> {
        project.write("flow.yaml", format!("name: flow\n{source}"));
        let runtime = Runtime::new(environment);
        let options = RunOptions::new()
            .with_net(self.clone())
            .with_clock(self.clone())
            .with_random(self.clone())
            .with_fs(self.clone())
            .with_browser(self.clone())
            .with_journal_file("fix/flow.journal.json");
        runtime.run(&runtime.compile("flow.yaml").await?, options).await
    }
}

#[tokio::test]
async fn run_with_all_five_custom_capabilities_records_a_journal_that_verifies() {
    let source = "steps:
  - {id: quote, http.get: 'https://shop.test/lamp'}
  - {id: model, ai: {prompt: '${{ steps.quote.body }}'}}
  - {id: now, clock.now: {}}
  - {id: pause, sleep: 1h}
  - {id: uuid, random: uuid}
  - {id: number, random: {int: [1, 6]}}
  - id: page
    mode: read
    browser: [{goto: 'https://shop.test/'}, {eval: '3 + 4'}, {screenshot: {path: page.png}}]
  - {id: heading, extract: {from: steps.page.html, fields: {text: h1}}}
  - {id: create, fs.write: {path: log.txt, text: '${{ steps.page.title }}'}}
  - {id: append, fs.write: {path: log.txt, append: true, text: '${{ steps.model }}'}}
  - {id: log, fs.read: {path: log.txt}}
output: '[steps.quote.headers[\"x-stock\"], steps.now.unix_ms, steps.uuid[:8], steps.number,
  steps.page.results[0], steps.heading.text, steps.log]'";
    let ((project, runtime), system) = (create_project(), FakeSystem::default());
    let output = system.run_flow(&project, Environment::new(project.root()), source).await.unwrap();
    assert_eq!(output.json(), r#"["3",1000,"00000000",6,7,"Lamp","ShopLAMP"]"#);
    assert_eq!(*system.call_log.borrow(), ["GET https://shop.test/lamp", "sleep 3600s"]);
    assert_eq!(system.files.borrow()["page.png"], b"image");
    assert!(!project.path("log.txt").exists() && !project.path("page.png").exists());
    assert_eq!(runtime.verify(["fix"]).await.unwrap().passed_count(), 1);
    project.run(&["replay", "fix", "--verify"]).assert_success();
}

#[tokio::test]
async fn custom_write_with_an_unknown_outcome_is_in_doubt() {
    for (step, expected_code) in [
        ("http.post: 'https://shop.test/reset'", "reset"),
        ("http.post: 'https://shop.test/moved'", "http_status"),
        // A reply of journal format 1 would succeed with this status.
        ("http.post: 'https://shop.test/choices'", "http_status"),
        (
            "mode: write, browser: [{goto: 'https://shop.test/'}, {download: {target: a, path: a.pdf}}]",
            "page_results_mismatch",
        ),
    ] {
        let (project, source) = (Sandbox::new(), format!("steps: [{{id: write, {step}}}]"));
        let result = FakeSystem::default()
            .run_flow(&project, Environment::new(project.root()), &source)
            .await;
        assert!(
            matches!(&result, Err(Error::InDoubt { source, .. }) if source.code == expected_code),
            "{step}: {result:?}"
        );
    }
}

#[tokio::test]
async fn custom_net_receives_a_reference_instead_of_a_declared_secret() {
    let source = "secrets: {token: {}}
steps: [{id: echo, http.get: 'https://shop.test/${{ secrets.token }}'}]
output: steps.echo.body";
    let (project, system) = (Sandbox::new(), FakeSystem::default());
    let environment = Environment::new(project.root());
    let result = system.run_flow(&project, environment.clone(), source).await;
    assert!(matches!(result, Err(Error::Start { .. })), "{result:?}");

    let environment = environment.with_variable("BROWSERFLOW_SECRET_TOKEN", "declared-4711-value");
    let output = system.run_flow(&project, environment, source).await.unwrap();
    assert_eq!(output.json(), r#""own-token""#);
    assert_eq!(*system.call_log.borrow(), ["GET https://shop.test/{secret:token}"]);
    assert!(!project.read("fix/flow.journal.json").contains("declared-4711-value"));
}

#[tokio::test]
async fn capture_fails_before_it_calls_a_custom_capability() {
    for step in [
        "http.post: 'https://shop.test/login', secrets: {token: .body.token}",
        "mode: write, browser: [{goto: 'https://shop.test/'}, {eval: token}], secrets: {token: '.results[0]'}",
    ] {
        let (project, system) = (Sandbox::new(), FakeSystem::default());
        let source = format!("steps: [{{id: login, {step}}}]");
        let result = system.run_flow(&project, Environment::new(project.root()), &source).await;
        assert!(
            matches!(&result, Err(Error::StepFailed { source, .. }) if source.code == "capture_unsupported"),
            "{step}: {result:?}"
        );
        assert!(system.call_log.borrow().is_empty());
    }
}

#[tokio::test]
async fn verify_fails_if_any_journal_is_missing_or_corrupt_or_has_no_flow() {
    let (project, runtime) = create_project();
    let source = "steps: [{id: number, random: {int: [1, 6]}}]";
    FakeSystem::default()
        .run_flow(&project, Environment::new(project.root()), source)
        .await
        .unwrap();
    let count_passed = async |paths: &[&str]| match runtime.verify(paths).await {
        Err(Error::Unverified { verification, .. }) => verification.passed_count(),
        result => panic!("{paths:?}: {result:?}"),
    };
    assert_eq!(count_passed(&["fix", "missing.journal.json"]).await, 1);
    project.write("empty/notes.txt", "");
    assert!(matches!(runtime.verify(["fix", "empty"]).await, Err(Error::FindJournals { .. })));

    let journal = project.read("fix/flow.journal.json");
    for corrupt in ["", &journal[..journal.len() / 2], &journal.replace("number", "digit")] {
        project.write("fix/corrupt.journal.json", corrupt);
        assert_eq!(count_passed(&["fix"]).await, 1);
    }
    std::fs::remove_file(project.path("flow.yaml")).unwrap();
    assert_eq!(count_passed(&["fix/flow.journal.json"]).await, 0);
}
