//! `browserflow demo`: runs a demo, or serves the demo shop.

mod flows;
mod shop;
mod traffic;

use std::net::{Ipv4Addr, SocketAddr};

use self::shop::{Build, Shop};
use super::{CommandError, CommandResult, ExitStatus, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow demo
  browserflow demo traffic
  browserflow demo serve &")]
pub struct Args {
    #[command(subcommand)]
    command: Option<DemoCommand>,
}

#[derive(clap::Subcommand)]
enum DemoCommand {
    /// Check a sample pull request against recorded traffic
    Traffic,
    /// Only serve the shop, which the example flows use
    Serve {
        /// The port to listen on; 0 selects a free port
        #[arg(long, default_value_t = 8477)]
        port: u16,
        /// Serve the build of the sample pull request, which has a bug
        #[arg(long, hide = true)]
        pull_request: bool,
    },
}

pub fn run(args: Args) -> CommandResult {
    match args.command {
        None => flows::run()?,
        Some(DemoCommand::Traffic) => traffic::run()?,
        Some(DemoCommand::Serve { port, pull_request }) => {
            serve_shop(port, if pull_request { Build::PullRequest } else { Build::Main })?
        }
    }
    Ok(ExitStatus::Success)
}

fn serve_shop(port: u16, build: Build) -> CommandResult<()> {
    let shop =
        Shop::start(SocketAddr::from((Ipv4Addr::LOCALHOST, port)), build).map_err(|error| {
            CommandError::invalid(format!("cannot listen on port {port}: {error}"))
                .with_hint("--port picks another")
        })?;
    output::print_note(&format!(
        "The shop is open at {}. Ctrl-C closes it. The example flows need:\n  \
         export BROWSERFLOW_SECRET_WEBHOOK_TOKEN={}\n  \
         export BROWSERFLOW_SECRET_SHOP_PASSWORD={}\n  \
         export BROWSERFLOW_SECRET_SHOP_TOTP={}",
        shop.url(),
        shop::WEBHOOK_TOKEN,
        shop::PASSWORD,
        shop::TOTP_SEED,
    ));
    loop {
        std::thread::park();
    }
}
