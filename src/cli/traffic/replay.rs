//! `browserflow traffic replay`: sends a snapshot's requests to a build and saves the responses.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use futures::executor::block_on;

use super::ca;
use super::progress::create_observer;
use crate::cli::{CommandError, CommandResult, ExitStatus, output};
use crate::config::Project;
use crate::runtime::{self, ReplayOutcome, ReplayRequest, TrafficSettings};
use crate::traffic::client::ServiceUrl;
use crate::traffic::pattern::EndpointPattern;
use crate::traffic::report::format_request_count;
use crate::traffic::snapshot::SnapshotDestination;
use crate::util::resolved_path::ResolvedPath;

/// Send a snapshot's requests to a build, and save its responses
#[derive(clap::Args)]
#[command(after_help = "Example:
  browserflow traffic replay -s traffic.jsonl -t http://127.0.0.1:3001 -o replayed.jsonl")]
pub struct Args {
    /// The snapshot to write
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    replay: ReplayFlags,
}

/// The flags that `replay` and `check` share.
#[derive(clap::Args)]
pub struct ReplayFlags {
    /// The recorded traffic: a snapshot, a HAR file or a flow's journal
    #[arg(short, long, value_name = "FILE")]
    pub snapshot: PathBuf,
    /// The build to check
    #[arg(short, long, value_name = "URL")]
    target: ServiceUrl,
    /// Maximum concurrent requests; above 1, ids and cookies are not propagated [default: 1]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// An endpoint whose writes may be sent, such as "POST /orders", or "*" (repeatable)
    #[arg(long, value_name = "PATTERN", num_args = 1..)]
    allow_writes: Vec<EndpointPattern>,
    /// Do not substitute the ids, tokens and cookies that the build issues into later requests
    #[arg(long)]
    no_id_mapping: bool,
    /// Stub the build's outbound calls from the recording, as a proxy at this loopback address
    #[arg(long, value_name = "ADDR")]
    outbound_proxy: Option<String>,
    /// The origin whose requests to read from a HAR file or a journal
    #[arg(long, value_name = "URL")]
    recorded_origin: Option<ServiceUrl>,
}

pub fn run(args: Args, project: Project) -> CommandResult {
    let mut settings = TrafficSettings::from_project(&project);
    let request = args.replay.into_request(Some(&args.out), &mut settings)?;
    let ReplayOutcome { request_count, response_count } =
        block_on(runtime::run_replay(settings, request, create_observer()))?;
    output::print_note(&format!(
        "wrote {} to {}; {} skipped or failed",
        format_request_count(request_count),
        args.out.display(),
        request_count - response_count
    ));
    match response_count {
        0 => {
            Err(CommandError::invalid("no request received a response, so nothing can be verified"))
        }
        _ => Ok(ExitStatus::Success),
    }
}

impl ReplayFlags {
    /// Also applies these flags to `settings`, and creates the certificate authority if the replay
    /// requires one.
    pub fn into_request(
        self,
        save: Option<&Path>,
        settings: &mut TrafficSettings,
    ) -> CommandResult<ReplayRequest> {
        let TrafficSettings { replay, authority, environment, .. } = settings;
        replay.concurrency = self.concurrency.unwrap_or(replay.concurrency);
        replay.allow_writes.extend(self.allow_writes);
        replay.map_ids &= !self.no_id_mapping;
        replay.outbound_proxy = self.outbound_proxy.or(replay.outbound_proxy.take());
        if replay.outbound_proxy.is_some() {
            ca::ensure_authority(authority)?;
        }
        Ok(ReplayRequest {
            snapshot: self.snapshot,
            recorded_origin: self.recorded_origin,
            target: self.target,
            save: save
                .map(|path| SnapshotDestination::replace(ResolvedPath::new(path, environment))),
        })
    }
}
