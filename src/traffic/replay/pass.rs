//! Sends each request of a snapshot to one build.
//!
//! Three threads form a pipeline: one reads the snapshot, one sends requests and one stores
//! responses.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::thread;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::credential_store::CredentialStore;
use super::error::{ReplayerError, SendError};
use super::ids::IdMapper;
use super::laravel::{EXCHANGE_HEADER, LaravelClient};
use super::service_client::{ServiceClient, ServiceResponse};
use super::settings::RequestAccess;
use super::{BuildRole, ReplayProgress, Replayer};
use crate::formats::http::{DecompressError, Headers};
use crate::redact::contains_mask;
use crate::traffic::client::{is_framing_header, now_unix_ms};
use crate::traffic::credentials;
use crate::traffic::record::mask;
use crate::traffic::snapshot::{
    Body, Exchange, OutboundCall, Response, SkipReason, SnapshotError, Spool,
};

/// Threads exchange jobs in batches, because a thread wakeup costs more than a request.
const MAX_BATCH_JOBS: usize = 64;
const MAX_BATCH_BYTES: usize = 1 << 20;

struct Job {
    position: usize,
    exchange: Exchange,
    access: RequestAccess,
    /// The live response's body, until it is stored.
    body: Bytes,
}

struct Batcher {
    jobs: Vec<Job>,
    byte_count: usize,
}

pub struct ReplayPass<'a> {
    replayer: &'a Replayer<'a>,
    client: &'a ServiceClient<'a>,
    role: BuildRole,
    laravel: LaravelClient<'a>,
    supports_fixtures: bool,
    id_mapper: RefCell<IdMapper<'a>>,
    credentials: RefCell<CredentialStore<'a>>,
    response_count: Cell<usize>,
    first_failure: RefCell<Option<SendError>>,
}

/// The unmasked responses of one pass, indexed by position in the snapshot.
pub struct PassResult {
    pub exchanges: Spool,
    pub response_count: usize,
    pub first_failure: Option<SendError>,
    /// Names of the outbound calls received between requests.
    pub unattributed_calls: BTreeSet<String>,
}

impl<'a> ReplayPass<'a> {
    pub fn new(
        replayer: &'a Replayer,
        client: &'a ServiceClient,
        role: BuildRole,
        supports_fixtures: bool,
    ) -> Self {
        Self {
            replayer,
            client,
            role,
            laravel: LaravelClient { client, headers: &replayer.supplied.headers },
            supports_fixtures,
            id_mapper: IdMapper::new(&replayer.summary.referenced).into(),
            credentials: CredentialStore::new(&replayer.supplied, replayer.masker).into(),
            response_count: Cell::new(0),
            first_failure: RefCell::new(None),
        }
    }

    pub fn run(self, runtime: &tokio::runtime::Runtime) -> Result<PassResult, ReplayerError> {
        let spool = Spool::new(&self.replayer.client_options.environment)?;
        let ((job_sender, job_receiver), (result_sender, result_receiver)) =
            (channel(2), channel(2));
        let (replayer, origin) = (self.replayer, self.client.url.origin());
        thread::scope(|scope| {
            let reader = scope.spawn(move || read_jobs(replayer, &job_sender));
            let writer = scope.spawn(|| store_responses(result_receiver, &spool, &origin));
            let send_result = runtime.block_on(self.send_requests(job_receiver, result_sender));
            let [read_result, write_result] = [reader, writer].map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            read_result.and(write_result)?;
            send_result
        })?;
        Ok(PassResult {
            exchanges: spool,
            response_count: self.response_count.get(),
            first_failure: self.first_failure.take(),
            unattributed_calls: BTreeSet::new(),
        })
    }

    async fn send_requests(
        &self,
        mut job_receiver: Receiver<Vec<Job>>,
        result_sender: Sender<Vec<Job>>,
    ) -> Result<(), ReplayerError> {
        let mut finished = stream::poll_fn(|context| job_receiver.poll_recv(context))
            .flat_map(stream::iter)
            .map(|job| self.replay_job(job))
            .buffer_unordered(self.replayer.concurrency);
        let mut batcher = Batcher::new();
        let mut completed_count = 0;
        while let Some(job) = finished.try_next().await? {
            completed_count += 1;
            (self.replayer.progress)(ReplayProgress::Sent(completed_count));
            if let Some(batch) = batcher.add(job)
                && result_sender.send(batch).await.is_err()
            {
                break;
            }
        }
        // If the storage thread has exited, it reports its own error.
        let _ = result_sender.send(batcher.jobs).await;
        Ok(())
    }

    /// Replaces the job's recorded response with the live one. The request stays as recorded.
    async fn replay_job(&self, mut job: Job) -> Result<Job, ReplayerError> {
        let sent_at_ms = now_unix_ms();
        let mut is_filled = true;
        let result = match job.exchange.skipped.take() {
            Some(reason) => Err(SendError::Skipped(reason)),
            None => self.send_request(&job.exchange, &mut is_filled).await,
        };
        let mut outbound_calls =
            self.replayer.stub_server.as_ref().map(|stub_server| stub_server.take_calls());
        let result = match result {
            Ok(response) => self.process_response(&job, response, &mut outbound_calls).await?,
            error => error,
        };
        let live = &mut job.exchange;
        (live.recorded_at_ms, live.has_unfilled_mask, live.outbound) =
            (sent_at_ms, !is_filled, outbound_calls);
        live.first_response = None;
        live.response = match result {
            Ok(ServiceResponse { status, headers, body, latency_ms }) => {
                self.response_count.update(|count| count + 1);
                job.body = body;
                Response { status, headers, body: Body::Empty, latency_ms }
            }
            Err(SendError::Skipped(reason)) => {
                (live.skipped, live.outbound) = (Some(reason), None);
                Response::default()
            }
            Err(error) => {
                let response = Response::from_error(&error);
                self.first_failure.borrow_mut().get_or_insert(error);
                response
            }
        };
        Ok(job)
    }

    async fn send_request(
        &self,
        recorded: &Exchange,
        is_filled: &mut bool,
    ) -> Result<ServiceResponse, SendError> {
        let request = &recorded.request;
        let (mut path, mut body) = (request.path.clone(), request.wire_body().to_owned());
        let mut headers = self.build_request_headers(recorded);
        self.id_mapper.borrow().apply_to_request(&mut path, &mut headers, &mut body);
        *is_filled = self.credentials.borrow().fill_masked_values(
            recorded,
            &mut path,
            &mut headers,
            &mut body,
        );
        headers.insert(EXCHANGE_HEADER.into(), recorded.id.clone());

        let build_fixtures = || {
            let mut calls = recorded.outbound.clone().unwrap_or_default();
            calls.retain(|call| !call.unrecorded);
            calls.iter_mut().for_each(|call| self.id_mapper.borrow().apply_to_call(call));
            calls
        };
        if let Some(stub_server) = &self.replayer.stub_server {
            stub_server.expect_calls(build_fixtures());
        }
        if self.supports_fixtures {
            self.laravel.send_fixtures(&recorded.id, build_fixtures()).await?;
        }
        self.client.send_request(&request.method, &path, &headers, body).await
    }

    fn build_request_headers(&self, recorded: &Exchange) -> Headers {
        let recorded = &recorded.request.headers;
        let mut headers = recorded.clone();
        headers.retain(|name, _| !is_framing_header(name));
        // A service with a CSRF origin check expects its own origin.
        for name in ["origin", "referer"] {
            let rewrite_link = |link| self.client.url.replace_origin(recorded.get("host")?, link);
            if let Some(link) = recorded.get(name).and_then(rewrite_link) {
                headers.insert(name.into(), link);
            }
        }
        headers
    }

    /// The outer error aborts the replay.
    async fn process_response(
        &self,
        job: &Job,
        mut response: ServiceResponse,
        outbound_calls: &mut Option<Vec<OutboundCall>>,
    ) -> Result<Result<ServiceResponse, SendError>, ReplayerError> {
        let recorded = &job.exchange;
        match self.laravel.fetch_reported_calls(&recorded.id, &mut response).await {
            Ok(None) if !self.supports_fixtures => {}
            Ok(calls) => outbound_calls.get_or_insert_default().extend(calls.into_iter().flatten()),
            // Abort, because a failed reference request would only be counted as not reproduced.
            Err(error) if self.role == BuildRole::Reference => {
                return Err(ReplayerError::ReferenceFailed {
                    url: self.client.url.to_string(),
                    exchange_id: recorded.id.clone(),
                    source: error.into(),
                });
            }
            Err(error) => return Ok(Err(error.into())),
        }
        if let Err(DecompressError::TooLarge) =
            mask::decompress_body(&response.headers, &response.body)
        {
            return Ok(Err(SendError::Skipped(SkipReason::too_large("the decompressed response"))));
        }

        let (masker, propagates_values) = (self.replayer.masker, self.replayer.propagates_values);
        let recorded_response = &recorded.response;
        let may_issue_credentials = recorded.request.method == "POST"
            || response.headers.get("set-cookie").is_some()
            || contains_mask(recorded_response.body.bytes())
            || recorded_response.headers.iter().any(|(_, value)| contains_mask(value));
        if may_issue_credentials {
            // Let `masker` learn new tokens, because a later response in the report may echo them.
            let _ = mask::mask_response(masker, &mut response.headers.clone(), &response.body);
        }
        if propagates_values && may_issue_credentials {
            let issued =
                credentials::extract_issued_credentials(masker, &response.headers, &response.body);
            self.credentials.borrow_mut().store_credentials(recorded, &issued);
        }
        if propagates_values && response.status / 100 == recorded.issuing_response().status / 100 {
            let is_write = job.access != RequestAccess::Read;
            self.id_mapper.borrow_mut().learn_response(
                recorded,
                is_write,
                &response.headers,
                &response.body,
            );
        }
        Ok(Ok(response))
    }
}

impl Batcher {
    fn new() -> Self {
        Self { jobs: Vec::with_capacity(MAX_BATCH_JOBS), byte_count: 0 }
    }

    /// Adds `job`, and returns the batch if it is full.
    fn add(&mut self, job: Job) -> Option<Vec<Job>> {
        let Exchange { request, response, .. } = &job.exchange;
        self.byte_count +=
            job.body.len() + request.body.bytes().len() + response.body.bytes().len();
        self.jobs.push(job);
        (self.jobs.len() == MAX_BATCH_JOBS || self.byte_count >= MAX_BATCH_BYTES)
            .then(|| std::mem::replace(self, Self::new()).jobs)
    }
}

fn read_jobs(replayer: &Replayer, sender: &Sender<Vec<Job>>) -> Result<(), SnapshotError> {
    let mut batcher = Batcher::new();
    for (position, &access) in replayer.summary.access.iter().enumerate() {
        let mut exchange = replayer.snapshot.get_required(position)?;
        if access == RequestAccess::ForbiddenWrite {
            let method = &exchange.request.method;
            exchange
                .skipped
                .get_or_insert_with(|| format!("{method} is a write (safe mode)").into());
        }
        let job = Job { position, exchange, access, body: Bytes::new() };
        if batcher.add(job).is_some_and(|batch| sender.blocking_send(batch).is_err()) {
            break;
        }
    }
    // If the sending side has exited early, it reports its own error.
    let _ = sender.blocking_send(batcher.jobs);
    Ok(())
}

fn store_responses(
    mut receiver: Receiver<Vec<Job>>,
    spool: &Spool,
    origin: &str,
) -> Result<(), SnapshotError> {
    while let Some(batch) = receiver.blocking_recv() {
        for Job { position, mut exchange, body, .. } in batch {
            if !body.is_empty() {
                exchange.response.body = Body::from_wire(&exchange.response.headers, &body);
            }
            exchange.origin = Some(origin.to_owned());
            spool.put(position, &exchange)?;
        }
    }
    Ok(())
}
