//! `browserflow traffic ca`: creates the proxy's certificate authority and prints client settings.

use std::net::SocketAddr;

use crate::cli::{CommandResult, ExitStatus, output};
use crate::config::Project;
use crate::report::formatting::quote_shell_argument;
use crate::traffic::outbound::AuthorityFiles;

const DEFAULT_PROXY: &str = "127.0.0.1:8899";

/// Set up a service to make its outbound calls through the proxy
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create the project's certificate authority in .browserflow/
    Init,
    /// Print the shell commands that send a service's calls through the proxy
    #[command(after_help = "Example:
  (eval \"$(browserflow traffic ca env --runtime node)\"; npm start)")]
    Env {
        /// The language runtime or HTTP client of the service
        #[arg(long)]
        runtime: Runtime,
        /// The proxy's address [default: `outbound_proxy` under [replay], or 127.0.0.1:8899]
        #[arg(long, value_name = "ADDR")]
        proxy: Option<SocketAddr>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Runtime {
    Php,
    Node,
    Python,
    Go,
    Curl,
}

pub fn run(args: Args, project: &Project) -> CommandResult {
    let files = AuthorityFiles::from_project_root(&project.root);
    let was_created = ensure_authority(&files)?;
    match args.command {
        Command::Init if was_created => {}
        Command::Init => {
            files.load()?;
            output::print_note(&format!(
                "{} exists already, and is kept",
                files.certificate_path().display()
            ));
        }
        Command::Env { runtime, proxy } => {
            let proxy = proxy.map(|proxy| proxy.to_string());
            let proxy = proxy.as_ref().or(project.settings.replay.outbound_proxy.as_ref());
            output::print_result(&render_env_script(
                runtime,
                proxy.map_or(DEFAULT_PROXY, |address| address),
                &files,
            ))?;
        }
    }
    Ok(ExitStatus::Success)
}

/// Creates the certificate authority if it is missing, and prints a note. Returns whether it was
/// created.
pub fn ensure_authority(files: &AuthorityFiles) -> CommandResult<bool> {
    let was_created = files.create_if_missing()?;
    if was_created {
        output::print_note(&format!(
            "created the certificate authority {}\nTrust it in test builds only, never \
             system-wide: `browserflow traffic ca env --runtime RUNTIME` shows how.",
            files.certificate_path().display()
        ));
    }
    Ok(was_created)
}

/// A value is quoted only if necessary, because `docker --env-file` keeps quotes.
fn render_env_script(runtime: Runtime, proxy: &str, files: &AuthorityFiles) -> String {
    let url = quote_shell_argument(&format!("http://{proxy}"));
    let certificate = quote_shell_argument(&files.certificate_path().to_string_lossy());
    let mut lines = Vec::new();
    let mut export = |names: &[&str], value: &str| {
        lines.extend(names.iter().map(|name| format!("export {name}={value}")));
    };
    // Clients differ in which letter case they read, and a host in NO_PROXY would bypass the proxy.
    export(&["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], &url);
    export(&["NO_PROXY", "no_proxy"], "''");
    let (ca_variables, advice): (&[&str], _) = match runtime {
        Runtime::Php => {
            let directory = quote_shell_argument(&files.directory.to_string_lossy());
            export(&["PHP_INI_SCAN_DIR"], &format!("\"${{PHP_INI_SCAN_DIR:-}}\":{directory}"));
            let advice = "Covers curl and Guzzle, not file_get_contents. \
                          Under PHP-FPM, set `clear_env = no` in the pool.";
            (&["SSL_CERT_FILE"], advice)
        }
        Runtime::Node => {
            export(&["NODE_USE_ENV_PROXY"], "1");
            (&["NODE_EXTRA_CA_CERTS"], "Requires Node.js 22.21, 24.5 or later.")
        }
        Runtime::Python => (
            &["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"],
            "Covers urllib, requests and httpx. aiohttp requires trust_env=True.",
        ),
        Runtime::Go => (
            &["SSL_CERT_FILE"],
            "Go calls localhost directly, and on macOS it ignores SSL_CERT_FILE.",
        ),
        Runtime::Curl => (&["CURL_CA_BUNDLE"], "Covers the curl command."),
    };
    export(ca_variables, &certificate);
    lines.push(format!("# {advice}"));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_script_quotes_values_only_if_necessary() {
        for (root, proxy, expected_lines) in [
            (
                "/a-b_c",
                DEFAULT_PROXY,
                ["=http://127.0.0.1:8899\n", "=/a-b_c/.browserflow/ca.pem\n"],
            ),
            ("/a $b", "[::1]:1", ["='http://[::1]:1'\n", "='/a $b/.browserflow/ca.pem'\n"]),
        ] {
            let files = AuthorityFiles::from_project_root(root.as_ref());
            let script = render_env_script(Runtime::Curl, proxy, &files);
            assert!(expected_lines.iter().all(|line| script.contains(line)), "{script}");
        }
    }
}
