//! `browserflow traffic record`: records a service's traffic through a reverse proxy.

use std::path::PathBuf;

use tokio::signal::unix::{SignalKind, signal};

use super::ca;
use super::errors::{print_proxy_warning, print_warning};
use crate::cli::{CommandError, CommandResult, ExitStatus, output};
use crate::config::Project;
use crate::redact::Masker;
use crate::traffic::client::ServiceUrl;
use crate::traffic::outbound::AuthorityFiles;
use crate::traffic::record::{Recorder, RecorderOptions};
use crate::traffic::report::format_request_count;
use crate::traffic::snapshot::IfExists;
use crate::util::resolved_path::ResolvedPath;

/// Run a reverse proxy for a service, and record its traffic until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example:
  browserflow traffic record --upstream http://127.0.0.1:3000 -o traffic.jsonl")]
pub struct Args {
    /// The service to forward requests to
    #[arg(long, value_name = "URL")]
    upstream: Option<ServiceUrl>,
    /// The address to listen on; port 0 selects a free port [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The snapshot to write
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// Also record the service's outbound calls, as a forward proxy at this loopback address
    #[arg(long, value_name = "ADDR")]
    outbound_listen: Option<String>,
    /// Forward the client's Host header instead of the upstream's host name [default: true for an
    /// upstream such as http://localhost:PORT]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    keep_host: Option<bool>,
    /// Append to the snapshot if it exists
    #[arg(long, conflicts_with = "force")]
    append: bool,
    /// Replace the snapshot if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, project: Project) -> CommandResult {
    let client_options = project.build_client_options();
    let settings = project.settings.record;
    let upstream = args.upstream.or(settings.upstream).ok_or_else(|| {
        CommandError::invalid("no upstream is set")
            .with_hint("pass --upstream URL, or set `upstream` under [record] in browserflow.toml")
    })?;
    let mut outbound = None;
    if let Some(address) = args.outbound_listen.as_deref() {
        let files = AuthorityFiles::from_project_root(&project.root);
        ca::ensure_authority(&files)?;
        outbound = Some((address, files.load()?));
    }
    let options = RecorderOptions {
        upstream: upstream.clone(),
        listen: &args.listen.unwrap_or(settings.listen),
        keep_host: args.keep_host.or(settings.keep_host),
        outbound,
        file: &ResolvedPath::new(&args.out, &project.environment),
        if_exists: match (args.append, args.force) {
            (true, _) => IfExists::Append,
            (_, true) => IfExists::Replace,
            _ => IfExists::Fail,
        },
        masker: Masker::new(&project.settings.sanitize),
        client_options,
    };
    let mut recorder = Recorder::start(options)?;
    let (file, address) = (args.out.display(), recorder.address);
    let proxy = recorder.proxy.as_ref().map(|proxy| proxy.address);
    recorder.wait(async {
        // Register the handlers first: a caller may send a signal as soon as it reads the address.
        let signals = [SignalKind::interrupt(), SignalKind::terminate()].map(signal);
        output::print_note(&format!(
            "listening on http://{address}, recording {upstream} to {file}"
        ));
        if let Some(proxy) = proxy {
            output::print_note(&format!("outbound proxy on http://{proxy}"));
        }
        match signals {
            [Ok(mut interrupt), Ok(mut terminate)] => tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            },
            _ => std::future::pending().await,
        }
    });
    let summary = recorder.finish()?;
    summary.warnings.iter().for_each(|warning| print_warning(warning));
    summary.proxy_warning.into_iter().for_each(print_proxy_warning);
    let calls =
        proxy.map(|_| format!(" (outbound calls: {})", summary.call_count)).unwrap_or_default();
    output::print_note(&format!(
        "recorded {} to {file}{calls}",
        format_request_count(summary.exchange_count as usize)
    ));
    Ok(ExitStatus::Success)
}
