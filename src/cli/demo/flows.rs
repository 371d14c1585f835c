//! `browserflow demo`: runs the real commands in a temporary project against the embedded shop.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use super::shop::{Build, Shop, WEBHOOK_TOKEN};
use crate::cli::output::{self, MUTED, SUCCESS, quote_shell_argument};
use crate::cli::{CommandError, CommandResult, ExitStatus};
use crate::config::SETTINGS_FILE;
use crate::drivers::browser::{BrowserSettings, find_executable};

const FLOW_PATH: &str = "flows/daily-price-watch.yaml";
const FLOW_TEXT: &str = include_str!("../../../flows/daily-price-watch.yaml");
const TOOL_PATH: &str = "flows/tools/search-price@1.2.0.yaml";
const TOOL_TEXT: &str = include_str!("../../../flows/tools/search-price@1.2.0.yaml");
const JOURNAL_PATH: &str = "fix/price.journal.json";
const FLOW_EDIT: [&str; 2] = [r#"parse_number("en")"#, r#"parse_number("en") | round"#];

pub fn run() -> CommandResult<()> {
    let environment = crate::cli::load_environment()?;
    find_executable(&BrowserSettings::default(), false, &environment)
        .map_err(CommandError::invalid)?;
    let temp_directory = tempfile::tempdir()?;
    let project = temp_directory.path();
    fs::create_dir_all(project.join("flows/tools"))?;
    for (name, text) in [(SETTINGS_FILE, ""), (FLOW_PATH, FLOW_TEXT), (TOOL_PATH, TOOL_TEXT)] {
        fs::write(project.join(name), text)?;
    }

    let shop = Shop::start(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), Build::Main)?;
    print_heading(
        "1. Record one real run: search the shop in Chromium, and call a webhook if the price is low.",
    )?;
    let shop_input = format!("shop={}", shop.url());
    let inputs = ["--input", "query=wireless headphones", "--input", &shop_input];
    let run_args = [&["run", FLOW_PATH, "--record-journal", JOURNAL_PATH], &inputs[..]].concat();
    run_command(project, &run_args, Some(WEBHOOK_TOKEN), ExitStatus::Success)?;
    output::print_result(&format!("The webhook got: {}", shop.webhook_calls().join(", ")))?;
    drop(shop);

    print_heading(
        "2. The shop is now stopped, and the token is gone. Verify the flow against the journal.",
    )?;
    let verify_args = ["replay", JOURNAL_PATH, "--verify"];
    run_command(project, &verify_args, None, ExitStatus::Success)?;

    print_heading(&format!(
        "3. Edit one line, from `{}` to `{}`, and verify again.",
        FLOW_EDIT[0], FLOW_EDIT[1]
    ))?;
    fs::write(project.join(FLOW_PATH), FLOW_TEXT.replace(FLOW_EDIT[0], FLOW_EDIT[1]))?;
    run_command(project, &verify_args, None, ExitStatus::Failed)?;

    print_heading("The edit was caught offline. `browserflow init` starts a project of your own.")
}

fn print_heading(title: &str) -> CommandResult<()> {
    output::print_result(&format!("\n{SUCCESS}{title}{SUCCESS:#}"))
}

/// Prints and runs one browserflow command. Fails unless its exit status is `expected`.
fn run_command(
    project: &Path,
    args: &[&str],
    token: Option<&str>,
    expected: ExitStatus,
) -> CommandResult<()> {
    const TOKEN_VARIABLE: &str = "BROWSERFLOW_SECRET_WEBHOOK_TOKEN";
    let quoted_args: Vec<_> = args.iter().map(|arg| quote_shell_argument(arg)).collect();
    output::print_result(&format!("$ browserflow {}", quoted_args.join(" ")))?;
    let mut command = Command::new(env::current_exe()?);
    command.args(args).current_dir(project).stdin(Stdio::null());
    for variable in [TOKEN_VARIABLE, "BROWSERFLOW_STORE", "GITHUB_ACTIONS"] {
        command.env_remove(variable);
    }
    command.env("NO_PROXY", "127.0.0.1").envs(token.map(|token| (TOKEN_VARIABLE, token)));
    let start_time = Instant::now();
    let status = command.status()?;
    if status.code() != Some(expected as i32) {
        return Err(CommandError::new(
            ExitStatus::Failed,
            format!("the demo's command ended with {status}"),
        ));
    }
    let elapsed = output::format_duration(start_time.elapsed());
    output::print_result(&format!("{MUTED}exit {}, in {elapsed}{MUTED:#}", expected as u8))
}
