//! Launches the first installed browser that works, or attaches to an external browser.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::BrowserOptions;
use super::chromium::Chromium;
use super::error::{ActionError, BrowserError};
use super::process::{BrowserProcess, ProcessOptions, has_written_profile};
use super::settings::{BrowserSettings, find_executables};
use super::temp_dir::BrowserTempDir;
use super::transport::Transport;
use crate::drivers::client::ClientOptions;
use crate::drivers::proxy::ProxySettings;

/// How long a started browser may take to write to its profile directory.
const PROFILE_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn start_browser(
    settings: &BrowserSettings,
    options: &BrowserOptions,
) -> Result<Chromium, ActionError> {
    let (headed, environment) = (options.headed, &options.client.environment);
    tracing::debug!(headed, is_attached = settings.endpoint.is_some(), "starting the browser");
    if let Some(endpoint) = &settings.endpoint {
        return attach_browser(endpoint, &options.client).await;
    }
    let proxies =
        ProxySettings::from_environment(environment).map_err(BrowserError::InvalidProxyVariable)?;
    let options = ProcessOptions { settings, headed, proxies: &proxies, environment };
    let mut first_error = None;
    for program in find_executables(settings, headed, environment)? {
        match start_with_shared_temp_dir(&program, &options).await {
            Ok(chromium) => return Ok(chromium),
            Err(start_error) => _ = first_error.get_or_insert(start_error),
        }
    }
    Err(first_error.expect("`find_executables` returns at least one program"))
}

async fn attach_browser(endpoint: &str, client: &ClientOptions) -> Result<Chromium, ActionError> {
    let create_error = |reason| ActionError::Fatal(BrowserError::BrowserAttachFailed { reason });
    let temp_dir = BrowserTempDir::create(&client.environment.temp_directory())?;
    let transport = Transport::connect_websocket(endpoint, client)
        .await
        .map_err(|error| create_error(error.to_string()))?;
    let chromium = Chromium::connect(transport, None, temp_dir, &ProxySettings::default()).await;
    chromium.map_err(|error| create_error(error.into_cause().to_string()))
}

/// Chooses a temporary directory that the browser can access. A confined browser, such as a snap,
/// has a private `/tmp`, but can access the home directory.
async fn start_with_shared_temp_dir(
    program: &Path,
    options: &ProcessOptions<'_>,
) -> Result<Chromium, ActionError> {
    let temp_directory = options.environment.temp_directory();
    let home = options.environment.home_directory().filter(|home| home.is_dir());
    let Some(home) = home else { return start_program(program, options, &temp_directory).await };
    if !program.starts_with("/snap") {
        let chromium = start_program(program, options, &temp_directory).await?;
        let wait_for_profile = async {
            while !has_written_profile(&chromium.temp_directory) {
                sleep(Duration::from_millis(2)).await;
            }
        };
        if timeout(PROFILE_TIMEOUT, wait_for_profile).await.is_ok() {
            return Ok(chromium);
        }
    }
    start_program(program, options, &find_snap_directory(home).unwrap_or(home.into())).await
}

fn find_snap_directory(home: &Path) -> Option<PathBuf> {
    fs::canonicalize(home.join("snap/chromium/common")).ok()
}

async fn start_program(
    program: &Path,
    options: &ProcessOptions<'_>,
    temp_parent: &Path,
) -> Result<Chromium, ActionError> {
    let temp_dir = BrowserTempDir::create(temp_parent)?;
    let (process, pipe) =
        BrowserProcess::start(program, temp_dir.path(), options).map_err(|error| {
            BrowserError::BrowserSpawnFailed {
                path: program.display().to_string(),
                reason: error.to_string(),
            }
        })?;
    Chromium::connect(Transport::from_pipe(pipe)?, Some(process), temp_dir, options.proxies).await
}

/// `log` is the stderr of a browser that exited before its first response.
pub fn create_startup_error(log: &str) -> ActionError {
    ActionError::Fatal(if log.contains("sandbox") {
        BrowserError::BrowserSandboxUnavailable
    } else if log.contains("$DISPLAY") {
        BrowserError::DisplayUnavailable
    } else {
        // Chromium starts each line with a process id and the time, in brackets.
        let last_line =
            log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("its stderr is empty");
        let reason = last_line.split_once("] ").map_or(last_line, |(_, message)| message);
        BrowserError::BrowserStartupFailed { reason: reason.to_owned() }
    })
}
