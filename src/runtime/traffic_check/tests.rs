//! Tests that a check depends only on the environment that it is given.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use pollster::block_on;

use super::*;
use crate::traffic::serve::{BackgroundRuntime, BoxError, Handler, Listener, build_response};

#[derive(Clone)]
struct ProductHandler;

impl Handler for ProductHandler {
    type Body = http_body_util::Full<bytes::Bytes>;

    async fn handle(
        self,
        _: http::Request<hyper::body::Incoming>,
    ) -> Result<http::Response<Self::Body>, BoxError> {
        Ok(build_response(http::StatusCode::OK, "application/json", r#"{"id":1}"#))
    }
}

/// Cancels the check when its first pass starts.
#[derive(Default)]
struct CancellingObserver(AtomicBool);

impl CheckObserver for CancellingObserver {
    fn on_replay_progress(&self, _: ReplayProgress) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

fn check_shop(
    directory: &Path,
    observer: Arc<dyn CheckObserver>,
) -> Result<CheckOutcome, CheckError> {
    let listener = Listener::bind(std::net::SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let (url, thread) =
        (format!("http://{}", listener.address), BackgroundRuntime::start().unwrap());
    listener.serve(thread.handle(), ProductHandler).unwrap();
    let exchange = r#"{"id":"a","request":{"method":"GET","path":"/api/products/1"},"response":{"status":200}}"#;
    fs::write(directory.join("old.jsonl"), exchange).unwrap();
    let environment = Environment::new(directory).with_variable("TEAM", "tea");
    let save = ResolvedPath::new("new.jsonl".as_ref(), &environment);
    let mut settings = TrafficSettings::new(environment);
    settings.replay.reset = Some("echo $TEAM $CARGO >> resets".to_owned());
    settings.replay.headers.insert("x-team".to_owned(), "${TEAM}".to_owned());
    let replay = ReplayRequest {
        snapshot: "old.jsonl".into(),
        recorded_origin: None,
        target: url.parse().unwrap(),
        save: Some(SnapshotDestination::replace(save)),
    };
    let report = ReportOptions { intent: None, max_examples: 1 };
    block_on(run_check(
        settings,
        CheckRequest { replay, base: None, reset: None, report },
        observer,
    ))
}

#[test]
fn paths_variables_and_reset_command_use_given_environment() {
    let directory = tempfile::tempdir().unwrap();
    let outcome = check_shop(directory.path(), Arc::new(())).unwrap();
    assert_eq!((outcome.report.verdict, outcome.is_inconclusive()), (Verdict::Regression, false));
    assert_eq!(fs::read_to_string(directory.path().join("resets")).unwrap(), "tea\n");
    assert!(directory.path().join("new.jsonl").is_file());
}

#[test]
fn cancelled_check_finishes_its_replay_and_does_not_start_another() {
    let (directory, observer) =
        (tempfile::tempdir().unwrap(), Arc::<CancellingObserver>::default());
    for _ in 0..2 {
        let result = check_shop(directory.path(), observer.clone());
        assert!(matches!(result, Err(CheckError::Cancelled)));
        assert_eq!(fs::read_to_string(directory.path().join("resets")).unwrap(), "tea\n");
        assert!(directory.path().join("new.jsonl").is_file());
    }
}
