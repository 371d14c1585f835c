//! Replays a snapshot's requests to running builds.

mod credential_store;
mod error;
mod ids;
mod laravel;
mod pass;
mod rewriter;
mod service_client;
mod settings;

use std::io;
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::time::Duration;

pub use error::ReplayerError;
pub use pass::PassResult;
pub use settings::{MAX_NOISE_RUNS, ReplaySettings};
use tokio::runtime::Runtime;

use self::ids::ReferencedValues;
use self::laravel::LaravelClient;
use self::pass::ReplayPass;
use self::service_client::ServiceClient;
use self::settings::{MAX_CONCURRENCY, RequestAccess, SuppliedValues};
use super::client::ServiceUrl;
use super::outbound::{AuthorityFiles, Proxy, StubServer, UntrustedProxyWarning};
use super::record::mask;
use super::serve::BackgroundRuntime;
use super::snapshot::{self, SnapshotDestination, SnapshotError, Spool};
use crate::drivers::client::ClientOptions;
use crate::redact::Masker;
use crate::util::environment::Environment;

/// A progress event during a replay.
pub enum ReplayProgress<'a> {
    /// The outbound proxy's listen address.
    ProxyListening(SocketAddr),
    Started {
        pass: &'a str,
        url: &'a ServiceUrl,
        total: usize,
    },
    /// The number of completed requests in this pass.
    Sent(usize),
    Finished,
    Warning(&'a str),
    UntrustedProxy(UntrustedProxyWarning),
}

pub type ProgressCallback<'a> = &'a (dyn Fn(ReplayProgress) + Sync);
/// Restores a service's data. Takes precedence over the `reset` command.
pub type ResetCallback<'a> = &'a (dyn Fn() + Sync);

#[derive(Clone, Copy, PartialEq)]
pub enum BuildRole {
    Reference,
    Candidate,
}

/// Options shared by all passes of a command.
pub struct ReplayerOptions<'a> {
    pub settings: &'a ReplaySettings,
    pub masker: &'a Masker,
    /// Required only if `outbound_proxy` is set.
    pub authority: &'a AuthorityFiles,
    pub client_options: ClientOptions,
    pub reset: Option<ResetCallback<'a>>,
    /// Opens the destination of the `reset` command's stdout and stderr.
    pub open_reset_output: fn() -> Stdio,
    pub progress: ProgressCallback<'a>,
}

pub struct Replayer<'a> {
    snapshot: &'a Spool,
    settings: &'a ReplaySettings,
    masker: &'a Masker,
    client_options: ClientOptions,
    reset: Option<ResetCallback<'a>>,
    open_reset_output: fn() -> Stdio,
    progress: ProgressCallback<'a>,
    supplied: SuppliedValues,
    summary: SnapshotSummary,
    concurrency: usize,
    /// Whether issued ids and credentials are propagated to later requests.
    propagates_values: bool,
    stub_server: Option<StubServer>,
    proxy: Option<(Proxy, BackgroundRuntime)>,
}

/// Information collected from the snapshot before any request is sent.
#[derive(Default)]
struct SnapshotSummary {
    access: Vec<RequestAccess>,
    referenced: ReferencedValues,
    /// Both counts include only requests that will be sent.
    write_count: usize,
    requests_with_calls: usize,
}

impl<'a> Replayer<'a> {
    /// Prepares the replay without sending any request.
    pub fn new(snapshot: &'a Spool, options: ReplayerOptions<'a>) -> Result<Self, ReplayerError> {
        let ReplayerOptions {
            settings,
            masker,
            authority,
            client_options,
            reset,
            open_reset_output,
            progress,
        } = options;
        let mut concurrency = settings.concurrency.get();
        if concurrency > MAX_CONCURRENCY {
            return Err(ReplayerError::ConcurrencyTooHigh { concurrency });
        }
        let supplied = settings.resolve_supplied_values(masker, &client_options.environment)?;
        let (mut stub_server, mut proxy) = (None, None);
        if let Some(address) = &settings.outbound_proxy {
            if std::mem::replace(&mut concurrency, 1) > 1 {
                let warning =
                    "replaying one request at a time, so that each outbound call can be attributed";
                progress(ReplayProgress::Warning(warning));
            }
            let runtime = BackgroundRuntime::start()
                .map_err(|source| ReplayerError::StartRuntime { source })?;
            let call_handler = stub_server.insert(StubServer::default()).clone();
            let started = Proxy::start(address, authority.load()?, call_handler, &runtime)?;
            progress(ReplayProgress::ProxyListening(started.address));
            proxy = Some((started, runtime));
        }
        let propagates_values = settings.map_ids && concurrency == 1;
        let summary = SnapshotSummary::from_snapshot(snapshot, settings, propagates_values)?;
        Ok(Self {
            snapshot,
            settings,
            masker,
            client_options,
            reset,
            open_reset_output,
            progress,
            supplied,
            summary,
            concurrency,
            propagates_values,
            stub_server,
            proxy,
        })
    }

    /// Returns whether a pass changes data that is not reset before the next pass.
    pub fn has_writes_without_reset(&self) -> bool {
        self.summary.write_count > 0 && self.reset.is_none() && self.settings.reset.is_none()
    }

    /// Fails if the build at `url` would send its recorded outbound calls to the real services.
    pub fn ensure_calls_stubbed(&self, url: &ServiceUrl) -> Result<(), ReplayerError> {
        match self.needs_fixtures() {
            true => {
                self.check_fixture_support(&build_runtime()?, &self.create_client(url)).map(drop)
            }
            false => Ok(()),
        }
    }

    /// Resets the service, then sends every permitted request to `url`.
    pub fn run_pass(
        &self,
        name: &str,
        url: &ServiceUrl,
        role: BuildRole,
    ) -> Result<PassResult, ReplayerError> {
        match (self.reset, &self.settings.reset) {
            (Some(reset), _) => reset(),
            (None, Some(command)) => {
                run_reset(command, &self.client_options.environment, self.open_reset_output)?
            }
            (None, None) => {}
        }
        // Create a new runtime and client for each pass, because a reset may restart the service.
        let (runtime, client) = (build_runtime()?, self.create_client(url));
        let supports_fixtures = self.check_fixture_support(&runtime, &client)?;
        (self.progress)(ReplayProgress::Started { pass: name, url, total: self.snapshot.len() });
        let result = ReplayPass::new(self, &client, role, supports_fixtures).run(&runtime);
        (self.progress)(ReplayProgress::Finished);
        // Do not wait for blocking tasks: a hung DNS lookup would delay the exit.
        runtime.shutdown_background();

        let mut result = result?;
        let warn = |warning: String| (self.progress)(ReplayProgress::Warning(&warning));
        if let (0, Some(reason)) = (result.response_count, &result.first_failure) {
            warn(format!("{url} responded to no request: {reason}"));
        }
        result
            .unattributed_calls
            .extend(self.stub_server.iter().flat_map(StubServer::take_unattributed_calls));
        if !result.unattributed_calls.is_empty() {
            let call_names = Vec::from_iter(
                result.unattributed_calls.iter().map(|it| self.masker.mask_text(it)),
            )
            .join(", ");
            warn(format!(
                "outbound calls made outside any request, which received status 599: {call_names}"
            ));
        }
        if let Some(warning) = self.proxy.as_ref().and_then(|(proxy, _)| proxy.take_warning()) {
            (self.progress)(ReplayProgress::UntrustedProxy(warning));
        }
        Ok(result)
    }

    /// Writes `result` as a masked snapshot.
    pub fn save_snapshot(
        &self,
        result: &PassResult,
        destination: SnapshotDestination,
    ) -> Result<(), SnapshotError> {
        destination.write(|out| {
            for position in 0..result.exchanges.len() {
                let exchange = result.exchanges.get(position).map_err(io::Error::other)?;
                if let Some(mut exchange) = exchange {
                    mask::mask_exchange(self.masker, &mut exchange);
                    snapshot::write_line(&mut *out, &exchange)?;
                }
            }
            Ok(())
        })
    }

    fn create_client<'b>(&self, url: &'b ServiceUrl) -> ServiceClient<'b> {
        ServiceClient::new(
            url,
            Duration::from_millis(self.settings.timeout_ms.get()),
            self.client_options.clone(),
        )
    }

    fn needs_fixtures(&self) -> bool {
        self.summary.requests_with_calls > 0 && self.stub_server.is_none()
    }

    fn check_fixture_support(
        &self,
        runtime: &Runtime,
        client: &ServiceClient,
    ) -> Result<bool, ReplayerError> {
        let laravel = LaravelClient { client, headers: &self.supplied.headers };
        let is_supported = runtime.block_on(laravel.probe_support());
        if is_supported || !self.needs_fixtures() {
            return Ok(is_supported);
        }
        Err(ReplayerError::CallsNotStubbed {
            url: client.url.to_string(),
            request_count: self.summary.requests_with_calls,
        })
    }
}

impl SnapshotSummary {
    fn from_snapshot(
        snapshot: &Spool,
        settings: &ReplaySettings,
        propagates_values: bool,
    ) -> Result<Self, ReplayerError> {
        let mut summary = Self::default();
        for position in 0..snapshot.len() {
            let exchange = snapshot.get_required(position)?;
            let access = settings.classify_request(&exchange.request);
            summary.access.push(access);
            if access == RequestAccess::ForbiddenWrite || exchange.skipped.is_some() {
                continue;
            }
            summary.write_count += usize::from(access == RequestAccess::AllowedWrite);
            summary.requests_with_calls +=
                usize::from(exchange.outbound.is_some_and(|it| !it.is_empty()));
            if propagates_values {
                summary.referenced.add_request(exchange.request);
            }
        }
        Ok(summary)
    }
}

fn build_runtime() -> Result<Runtime, ReplayerError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|source| ReplayerError::StartRuntime { source })
}

fn run_reset(
    command: &str,
    environment: &Environment,
    open_output: fn() -> Stdio,
) -> Result<(), ReplayerError> {
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(environment.variables()).current_dir(environment.working_directory());
    match shell
        .args(["-c", command])
        .stdin(Stdio::null())
        .stdout(open_output())
        .stderr(open_output())
        .status()
    {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(ReplayerError::ResetFailed { status }),
        Err(source) => Err(ReplayerError::SpawnReset { source }),
    }
}
