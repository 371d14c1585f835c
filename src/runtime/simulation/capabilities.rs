//! Simulated capabilities that log each write, deduplicate only idempotent writes, and can inject a
//! fault into one call.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{self, LocalBoxFuture};

use super::disk::SimulatedDisk;
use super::store::SimulatedStore;
use crate::effects::{StepError, *};
use crate::engine::RunObserver;
use crate::runtime::live_run::CapabilityOverrides;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallFault {
    ConnectionRefused,
    RequestLost,
    ResponseLost,
    ErrorBeforeEffect,
    ErrorAfterEffect,
    TooManyRequests,
    KilledBeforeEffect,
    KilledAfterEffect,
    Interrupted,
}

impl CallFault {
    pub const ALL: [Self; 9] = [
        Self::ConnectionRefused,
        Self::RequestLost,
        Self::ResponseLost,
        Self::ErrorBeforeEffect,
        Self::ErrorAfterEffect,
        Self::TooManyRequests,
        Self::KilledBeforeEffect,
        Self::KilledAfterEffect,
        Self::Interrupted,
    ];
}

#[derive(Default)]
pub struct SimulatedCapabilities {
    rng: RefCell<fastrand::Rng>,
    requests: RefCell<BTreeMap<String, Vec<String>>>,
    /// Each line is the path of the step that appended it.
    log_file: RefCell<String>,
    uuid_count: Cell<u32>,
    process: RefCell<ProcessState>,
}

#[derive(Default)]
struct ProcessState {
    disk: Option<SimulatedDisk>,
    store: Weak<SimulatedStore>,
    fault: Option<(usize, CallFault)>,
    call_count: usize,
    is_interrupted: bool,
}

impl SimulatedCapabilities {
    pub fn new(seed: u64) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed).into(), ..Self::default() }
    }

    pub fn begin_process(&self, disk: SimulatedDisk, fault: Option<(usize, CallFault)>) {
        self.process.replace(ProcessState { disk: Some(disk), fault, ..ProcessState::default() });
    }

    /// Simulates the periodic batch commits by committing the run in `store` at seeded random calls.
    pub fn enable_random_commits(&self, store: &Arc<SimulatedStore>) {
        self.process.borrow_mut().store = Arc::downgrade(store);
    }

    pub fn call_count(&self) -> usize {
        self.process.borrow().call_count
    }

    pub fn collect_writes(&self) -> BTreeMap<String, Vec<String>> {
        let mut writes = self.requests.borrow().clone();
        for line in self.log_file.borrow().lines() {
            writes.entry(line.to_owned()).or_default().push(String::new());
        }
        writes
    }

    pub fn to_overrides(self: &Rc<Self>) -> CapabilityOverrides {
        CapabilityOverrides {
            net: Some(self.clone()),
            clock: Some(self.clone()),
            random: Some(self.clone()),
            fs: Some(self.clone()),
            browser: Some(self.clone()),
        }
    }

    /// Yields to the executor 0 to 3 times, so that parallel items interleave.
    async fn yield_randomly(&self) {
        let mut yield_count = self.rng.borrow_mut().u8(0..4);
        future::poll_fn(|context| {
            context.waker().wake_by_ref();
            yield_count
                .checked_sub(1)
                .map(|remaining| yield_count = remaining)
                .map_or(Poll::Ready(()), |()| Poll::Pending)
        })
        .await;
    }

    /// Simulates a call and returns its HTTP status. The argument of `effect` is true if the effect
    /// must be applied only partially.
    fn simulate_call(&self, effect: impl FnOnce(bool)) -> Result<u16, CallError> {
        use CallFault::*;
        let mut process = self.process.borrow_mut();
        let fault =
            process.fault.filter(|(index, _)| *index == process.call_count).map(|(_, fault)| fault);
        process.call_count += 1;
        process.is_interrupted |= fault == Some(Interrupted);
        let disk = process.disk.clone().unwrap();
        if fault == Some(KilledBeforeEffect) {
            disk.power_off();
        }
        if !disk.is_powered_off()
            && matches!(
                fault,
                None | Some(ResponseLost | ErrorAfterEffect | KilledAfterEffect | Interrupted)
            )
        {
            effect(matches!(fault, Some(ErrorAfterEffect | KilledAfterEffect)));
        }
        if fault == Some(KilledAfterEffect) {
            disk.power_off();
        }
        if let Some(store) = process.store.upgrade().filter(|_| self.rng.borrow_mut().u8(0..4) == 0)
        {
            // As with a periodic commit, a failure is reported when the run appends its next event.
            store.commit_open_run();
        }
        match fault {
            Some(ConnectionRefused) => {
                Err(CallError::not_sent(build_error(ErrorKind::Network, "refused")))
            }
            Some(RequestLost | ResponseLost) => {
                Err(CallError::in_flight(build_error(ErrorKind::Timeout, "timed_out")))
            }
            Some(ErrorBeforeEffect | ErrorAfterEffect) => Ok(500),
            Some(TooManyRequests) => Ok(429),
            _ => Ok(200),
        }
    }

    /// Simulates a call to a capability that has no status codes.
    fn simulate_call_without_status(&self, effect: impl FnOnce(bool)) -> Result<(), CallError> {
        match self.simulate_call(effect)? {
            200 => Ok(()),
            429 => Err(CallError::not_sent(build_error(ErrorKind::File, "busy"))),
            _ => Err(CallError::in_flight(build_error(ErrorKind::File, "partial_write"))),
        }
    }

    fn record_write(&self, context: CallContext, body: String) {
        let mut requests = self.requests.borrow_mut();
        let bodies = requests.entry(context.step.to_owned()).or_default();
        if !(context.is_idempotent && bodies.contains(&body)) {
            bodies.push(body);
        }
    }
}

impl Net for SimulatedCapabilities {
    fn send<'a>(
        &'a self,
        call: &'a HttpCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, HttpReply> {
        async move {
            self.yield_randomly().await;
            let is_refused = call.url.as_encoded().ends_with("/refuse");
            let status = self.simulate_call(|_| {
                if call.method == "POST" && !is_refused {
                    self.record_write(context, serde_json::to_string(&call.body).unwrap());
                }
            })?;
            self.yield_randomly().await;
            let status = if is_refused && status != 429 { 422 } else { status };
            Ok(HttpReply::from_json(call, status, &serde_json::json!({"n": context.step.len()})))
        }
        .boxed_local()
    }
}

impl Browser for SimulatedCapabilities {
    fn perform<'a>(
        &'a self,
        call: &'a BrowserCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, PageReply> {
        async move {
            self.yield_randomly().await;
            self.simulate_call_without_status(|_| {
                self.record_write(context, serde_json::to_string(&call.actions).unwrap())
            })?;
            let (url, title, results, masked, session) = Default::default();
            Ok(PageReply {
                secret_origins: Vec::new(),
                rejection: None,
                activity: Box::default(),
                url,
                title,
                status: None,
                html: Payload::new("<p>done"),
                results,
                masked_secrets: masked,
                session_changes: session,
            })
        }
        .boxed_local()
    }

    fn release_tab(&self, _: &str) {}

    fn reset_if_crashed(&self) -> bool {
        false
    }
}

impl Fs for SimulatedCapabilities {
    fn read(&self, call: &FileRead) -> Result<FileReply, CallError> {
        self.simulate_call_without_status(|_| {})?;
        Ok(FileReply { content: Some(Payload::new(call.path.clone())), masked_secrets: Vec::new() })
    }

    fn file_size(&self, _: &str) -> Result<u64, CallError> {
        Ok(self.log_file.borrow().len() as u64)
    }

    fn write(&self, call: &FileWrite, offset: u64) -> Result<(), CallError> {
        let line = String::from_utf8(call.content.bytes().unwrap().to_vec()).unwrap();
        self.simulate_call_without_status(|is_partial| {
            let mut file = self.log_file.borrow_mut();
            let written_length = file.len() - offset as usize;
            let end = if is_partial { written_length.max(line.len() / 2) } else { line.len() };
            file.push_str(&line[written_length..end]);
        })
    }
}

impl Clock for SimulatedCapabilities {
    fn now_unix_ms(&self) -> i64 {
        0
    }

    fn now(&self, _: Option<&str>) -> Result<Time, CallError> {
        self.simulate_call_without_status(|_| {})
            .map(|()| Time { iso: "1970-01-01T00:00:00Z".to_owned(), unix_ms: 0 })
    }

    fn sleep(&self, _: Duration) -> LocalBoxFuture<'_, ()> {
        self.yield_randomly().boxed_local()
    }
}

impl Random for SimulatedCapabilities {
    fn generate_uuid(&self) -> String {
        self.uuid_count.update(|count| count + 1);
        format!("uuid-{:04}", self.uuid_count.get())
    }

    fn generate_int(&self, low: i64, _: i64) -> i64 {
        low
    }
}

impl RunObserver for SimulatedCapabilities {
    fn is_interrupted(&self) -> bool {
        self.process.borrow().is_interrupted
    }

    fn wait_for_interrupt(&self) -> LocalBoxFuture<'_, ()> {
        future::poll_fn(|_| if self.is_interrupted() { Poll::Ready(()) } else { Poll::Pending })
            .boxed_local()
    }
}

fn build_error(kind: ErrorKind, code: &str) -> StepError {
    StepError { kind, code: code.to_owned(), params: Default::default(), message: code.to_owned() }
}
