//! Browser settings and executable discovery.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::error::BrowserError;
use crate::util::environment::Environment;

pub const PATH_VARIABLE: &str = "BROWSERFLOW_BROWSER";

/// These start several times faster than a full browser, and have no window.
const HEADLESS_SHELLS: [&str; 2] = ["chromium-headless-shell", "chrome-headless-shell"];
const FULL_BROWSERS: [&str; 5] =
    ["chromium", "chromium-browser", "google-chrome-stable", "google-chrome", "microsoft-edge"];
const MACOS_APPLICATIONS: [&str; 3] = [
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
];

/// The `[browser]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserSettings {
    /// The program to start: a path, or a name on `PATH`.
    pub path: Option<PathBuf>,
    /// The debugging address of an external browser: `http://HOST:PORT` or a `ws://` URL.
    pub endpoint: Option<String>,
    /// For containers in which Chromium's sandbox cannot work.
    pub no_sandbox: bool,
    /// The languages for `Accept-Language` and `navigator.languages`, such as `de-DE,de`.
    pub accept_language: Option<String>,
}

/// Returns the browser executable that is tried first.
pub fn find_executable(
    settings: &BrowserSettings,
    headed: bool,
    environment: &Environment,
) -> Result<PathBuf, BrowserError> {
    find_executables(settings, headed, environment).map(|mut programs| programs.swap_remove(0))
}

/// Returns the configured browser, or else all installed browsers in order of preference. Never
/// empty.
pub fn find_executables(
    settings: &BrowserSettings,
    headed: bool,
    environment: &Environment,
) -> Result<Vec<PathBuf>, BrowserError> {
    let variable = environment.get_non_empty(PATH_VARIABLE).map(PathBuf::from);
    let configured = match (&variable, &settings.path) {
        (Some(path), _) => Some((path, PATH_VARIABLE)),
        (None, path) => path.as_ref().map(|path| (path, "`path` under [browser]")),
    };
    let Some((path, setting)) = configured else {
        let programs = find_installed_browsers(headed, environment);
        return if programs.is_empty() {
            Err(BrowserError::BrowserNotInstalled { headed })
        } else {
            Ok(programs)
        };
    };
    let executable = find_program(path, environment);
    let path = path.display().to_string();
    match executable {
        None => Err(BrowserError::BrowserNotExecutable { setting, path }),
        Some(program) if headed && is_headless_shell(&program) => {
            Err(BrowserError::BrowserHeadlessOnly { setting, path })
        }
        Some(program) => Ok(vec![program]),
    }
}

fn find_program(name: &Path, environment: &Environment) -> Option<PathBuf> {
    which::which_in(name, environment.get("PATH"), environment.working_directory()).ok()
}

fn is_headless_shell(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.to_string_lossy().contains("headless"))
}

fn find_installed_browsers(headed: bool, environment: &Environment) -> Vec<PathBuf> {
    let shells = HEADLESS_SHELLS.iter().filter(|_| !headed);
    let applications = MACOS_APPLICATIONS.iter().filter(|_| cfg!(target_os = "macos"));
    shells
        .chain(&FULL_BROWSERS)
        .chain(applications)
        .filter_map(|name| find_program(name.as_ref(), environment))
        .collect()
}
