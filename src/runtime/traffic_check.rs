//! The traffic protocols: replay a recording, compare the responses, and judge the changes.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::{io, panic, thread};

use crate::config::Project;
use crate::drivers::client::ClientOptions;
use crate::redact::Masker;
use crate::traffic::client::ServiceUrl;
use crate::traffic::compare::{Comparison, DiffSettings, Replays};
use crate::traffic::input::{InputError, LoadedTraffic, TrafficInput};
use crate::traffic::judge::{Intent, IntentJudge, JudgeError, JudgeSettings, JudgedReport};
use crate::traffic::outbound::AuthorityFiles;
use crate::traffic::replay::{
    BuildRole, MAX_NOISE_RUNS, PassResult, ReplayProgress, ReplaySettings, Replayer, ReplayerError,
    ReplayerOptions,
};
use crate::traffic::report::{Report, Verdict};
use crate::traffic::snapshot::{SnapshotDestination, SnapshotError};
use crate::util::environment::Environment;
use crate::util::resolved_path::ResolvedPath;

/// Equals the usual stack size of a main thread, because comparison recurses into nested values.
const WORKER_STACK_BYTES: usize = 8 << 20;

/// Receives progress on a worker thread.
pub trait CheckObserver: Send + Sync {
    fn on_replay_progress(&self, _progress: ReplayProgress) {}

    /// Receives a masked message before each API call and each retry delay.
    fn on_judge_progress(&self, _message: &str) {}

    /// Returns the function that opens the destination of the `reset` command's output.
    fn get_reset_output(&self) -> fn() -> Stdio {
        Stdio::null
    }

    /// Polled before the first request and before the comparison, and so before any paid call. A
    /// replay that has started sends all its requests.
    fn is_cancelled(&self) -> bool {
        false
    }
}

impl CheckObserver for () {}

/// A project's traffic settings, which a host may override from its arguments.
pub struct TrafficSettings {
    pub replay: ReplaySettings,
    pub diff: DiffSettings,
    pub judge: JudgeSettings,
    pub masker: Masker,
    /// Must exist if `replay.outbound_proxy` is set.
    pub authority: AuthorityFiles,
    pub ca_file: Option<PathBuf>,
    pub environment: Environment,
}

pub struct ReplayRequest {
    /// A snapshot, a HAR file or a journal.
    pub snapshot: PathBuf,
    /// See [`TrafficInput::origin`].
    pub recorded_origin: Option<ServiceUrl>,
    pub target: ServiceUrl,
    /// Receives the target's masked responses.
    pub save: Option<SnapshotDestination>,
}

pub struct CheckRequest {
    pub replay: ReplayRequest,
    /// If `None`, the recorded responses are the reference.
    pub base: Option<ServiceUrl>,
    /// Restores the builds' data before each pass, instead of the `reset` command.
    pub reset: Option<Box<dyn Fn() + Send + Sync>>,
    pub report: ReportOptions,
}

pub struct DiffRequest {
    pub baseline: PathBuf,
    pub candidate: PathBuf,
    pub report: ReportOptions,
}

pub struct ReportOptions {
    /// If set, a model judges each unexpected change against it.
    pub intent: Option<Intent>,
    pub max_examples: usize,
}

pub struct ReplayOutcome {
    pub request_count: usize,
    pub response_count: usize,
}

pub struct CheckOutcome {
    pub report: Report,
    /// If set, `report` has no judgments.
    pub judge_error: Option<JudgeError>,
    pub comparison: Comparison,
    /// Has learned the credentials in `comparison`, so use it to load any detail.
    pub masker: Masker,
}

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error(transparent)]
    Replay(#[from] ReplayerError),
    #[error("cannot write {path}: it is the snapshot being replayed")]
    OutputIsInput { path: PathBuf },
    #[error("cannot write {path}: it is a directory")]
    OutputIsDirectory { path: PathBuf },
    #[error("`noise_runs` is {noise_runs}, which is over the limit of {MAX_NOISE_RUNS}")]
    TooManyNoiseRuns { noise_runs: usize },
    #[error("the base and the target are the same build, {url}, so no change could be detected")]
    SameBuild { url: String },
    #[error("noise runs would repeat the writes to the base, and no reset command is set")]
    WritesWithoutReset,
    #[error("cannot start a worker thread: {source}")]
    SpawnWorker { source: io::Error },
    #[error("the request was cancelled")]
    Cancelled,
}

/// Replays a recording to the target and to any base, and reports the differences.
pub async fn run_check(
    settings: TrafficSettings,
    request: CheckRequest,
    observer: Arc<dyn CheckObserver>,
) -> Result<CheckOutcome, CheckError> {
    run_on_worker(observer, move |observer| {
        let CheckRequest { replay, base, reset, report } = request;
        let comparison = compare_builds(&settings, replay, base.as_ref(), reset, observer)?;
        build_outcome(settings, comparison, report, observer)
    })
    .await
}

/// Reports the differences between two snapshots. Sends nothing to a build.
pub async fn run_diff(
    settings: TrafficSettings,
    request: DiffRequest,
    observer: Arc<dyn CheckObserver>,
) -> Result<CheckOutcome, CheckError> {
    run_on_worker(observer, move |observer| {
        let TrafficSettings { diff, environment, .. } = &settings;
        let [baseline, candidate] = [&request.baseline, &request.candidate]
            .map(|path| ResolvedPath::new(path, environment));
        let comparison =
            Comparison::from_snapshots(&baseline, &candidate, diff.clone(), environment)?;
        build_outcome(settings, comparison, request.report, observer)
    })
    .await
}

/// Replays a recording to the target, without comparing the responses.
pub async fn run_replay(
    settings: TrafficSettings,
    request: ReplayRequest,
    observer: Arc<dyn CheckObserver>,
) -> Result<ReplayOutcome, CheckError> {
    run_on_worker(observer, move |observer| {
        let recorded = load_recording(&settings, &request, None, false)?;
        let progress = |progress: ReplayProgress| observer.on_replay_progress(progress);
        recorded.warning.iter().for_each(|warning| progress(ReplayProgress::Warning(warning)));
        let replayer =
            Replayer::new(&recorded.exchanges, settings.to_replayer_options(observer, &progress))?;
        let PassResult { response_count, .. } = replay_to_target(&replayer, request)?;
        Ok(ReplayOutcome { request_count: recorded.exchanges.len(), response_count })
    })
    .await
}

impl TrafficSettings {
    /// The default settings, for a project in the working directory.
    pub fn new(environment: Environment) -> Self {
        Self {
            replay: ReplaySettings::default(),
            diff: DiffSettings::default(),
            judge: JudgeSettings::default(),
            masker: Masker::default(),
            authority: AuthorityFiles::from_project_root(environment.working_directory()),
            ca_file: None,
            environment,
        }
    }

    pub fn from_project(project: &Project) -> Self {
        Self {
            replay: project.settings.replay.clone(),
            diff: project.settings.diff.clone(),
            judge: project.settings.judge.clone(),
            masker: Masker::new(&project.settings.sanitize),
            authority: AuthorityFiles::from_project_root(&project.root),
            ca_file: project.build_client_options().ca_file,
            environment: project.environment.clone(),
        }
    }

    fn to_client_options(&self) -> ClientOptions {
        ClientOptions { ca_file: self.ca_file.clone(), environment: self.environment.clone() }
    }

    fn to_replayer_options<'a>(
        &'a self,
        observer: &dyn CheckObserver,
        progress: &'a (dyn Fn(ReplayProgress) + Sync),
    ) -> ReplayerOptions<'a> {
        ReplayerOptions {
            settings: &self.replay,
            masker: &self.masker,
            authority: &self.authority,
            client_options: self.to_client_options(),
            reset: None,
            open_reset_output: observer.get_reset_output(),
            progress,
        }
    }
}

impl CheckOutcome {
    /// Whether the judge failed or too little was verified, so the result must not count as a pass
    /// or as a regression.
    pub fn is_inconclusive(&self) -> bool {
        self.judge_error.is_some() || self.report.verdict == Verdict::Unverified
    }
}

/// Runs `work`, which blocks, on its own thread. Dropping the future does not stop it.
async fn run_on_worker<T: Send + 'static>(
    observer: Arc<dyn CheckObserver>,
    work: impl FnOnce(&dyn CheckObserver) -> Result<T, CheckError> + Send + 'static,
) -> Result<T, CheckError> {
    ensure_not_cancelled(&*observer)?;
    let (sender, receiver) = futures::channel::oneshot::channel();
    let worker = thread::Builder::new()
        .stack_size(WORKER_STACK_BYTES)
        .spawn(move || drop(sender.send(work(&*observer))))
        .map_err(|source| CheckError::SpawnWorker { source })?;
    receiver.await.unwrap_or_else(|_| {
        panic::resume_unwind(worker.join().expect_err("only a panic drops the sender unused"))
    })
}

fn ensure_not_cancelled(observer: &dyn CheckObserver) -> Result<(), CheckError> {
    if observer.is_cancelled() { Err(CheckError::Cancelled) } else { Ok(()) }
}

/// Validates the output path and reads the whole recording, so that neither fails after a request.
fn load_recording(
    settings: &TrafficSettings,
    request: &ReplayRequest,
    base: Option<&ServiceUrl>,
    is_reference: bool,
) -> Result<LoadedTraffic, CheckError> {
    let file = ResolvedPath::new(&request.snapshot, &settings.environment);
    if let Some(SnapshotDestination { path, .. }) = &request.save {
        if path.is_same_file(&file) {
            return Err(CheckError::OutputIsInput { path: path.name.clone() });
        }
        if path.absolute.is_dir() {
            return Err(CheckError::OutputIsDirectory { path: path.name.clone() });
        }
    }
    let input = TrafficInput {
        environment: &settings.environment,
        file: &file,
        origin: request.recorded_origin.as_ref(),
        builds: base.into_iter().chain([&request.target]).collect(),
        is_reference,
    };
    Ok(input.load(&settings.masker)?)
}

fn compare_builds(
    settings: &TrafficSettings,
    request: ReplayRequest,
    base: Option<&ServiceUrl>,
    reset: Option<Box<dyn Fn() + Send + Sync>>,
    observer: &dyn CheckObserver,
) -> Result<Comparison, CheckError> {
    let noise_runs = settings.replay.noise_runs;
    if noise_runs > MAX_NOISE_RUNS {
        return Err(CheckError::TooManyNoiseRuns { noise_runs });
    }
    if base.is_some_and(|base| base.is_same_as(&request.target)) {
        return Err(CheckError::SameBuild { url: request.target.to_string() });
    }
    let recorded = load_recording(settings, &request, base, base.is_none())?;
    let progress = |progress: ReplayProgress| observer.on_replay_progress(progress);
    let options = ReplayerOptions {
        reset: reset.as_deref().map(|reset| reset as _),
        ..settings.to_replayer_options(observer, &progress)
    };
    let replayer = Replayer::new(&recorded.exchanges, options)?;
    if base.is_some() && noise_runs > 0 && replayer.has_writes_without_reset() {
        return Err(CheckError::WritesWithoutReset);
    }
    for build in base.into_iter().chain([&request.target]) {
        replayer.ensure_calls_stubbed(build)?;
    }
    let mut base_passes = Vec::new();
    if let Some(base) = base {
        for pass_index in 0..=noise_runs {
            let name = if pass_index == 0 { "base" } else { "base again" };
            base_passes.push(replayer.run_pass(name, base, BuildRole::Reference)?);
        }
    }
    let target_pass = replay_to_target(&replayer, request)?;
    drop(replayer);
    let coverage_gaps = describe_new_unattributed_calls(&base_passes, &target_pass);
    let replays = Replays {
        recorded: recorded.exchanges,
        base: base_passes.into_iter().map(|pass| pass.exchanges).collect(),
        target: target_pass.exchanges,
    };
    let mut comparison = Comparison::from_replays(replays, settings.diff.clone());
    comparison.notices.extend(recorded.warning);
    comparison.coverage_gaps = coverage_gaps;
    Ok(comparison)
}

fn replay_to_target(replayer: &Replayer, request: ReplayRequest) -> Result<PassResult, CheckError> {
    let pass = replayer.run_pass("target", &request.target, BuildRole::Candidate)?;
    if let Some(destination) = request.save {
        replayer.save_snapshot(&pass, destination)?;
    }
    Ok(pass)
}

/// Recordings omit unattributed calls, so a new one is detectable only against a base.
fn describe_new_unattributed_calls(base: &[PassResult], target: &PassResult) -> Vec<String> {
    let is_new = |call: &&String| {
        !base.is_empty() && base.iter().all(|pass| !pass.unattributed_calls.contains(*call))
    };
    let describe_call =
        |call| format!("The target called {call} outside any request, and the base did not.");
    target.unattributed_calls.iter().filter(is_new).map(describe_call).collect()
}

fn build_outcome(
    settings: TrafficSettings,
    comparison: Comparison,
    ReportOptions { intent, max_examples }: ReportOptions,
    observer: &dyn CheckObserver,
) -> Result<CheckOutcome, CheckError> {
    ensure_not_cancelled(observer)?;
    let client_options = settings.to_client_options();
    let TrafficSettings { judge, masker, .. } = settings;
    let JudgedReport { report, error: judge_error } = match &intent {
        Some(intent) => {
            let progress = &|message: &str| observer.on_judge_progress(message);
            IntentJudge { intent, settings: &judge, client_options, progress }.build_report(
                &comparison,
                max_examples,
                &masker,
            )?
        }
        None => {
            JudgedReport { report: comparison.build_report(max_examples, &masker)?, error: None }
        }
    };
    tracing::debug!(verdict = ?report.verdict, request_count = report.counts.total, "compared traffic");
    Ok(CheckOutcome { report, judge_error, comparison, masker })
}

#[cfg(test)]
mod tests;
