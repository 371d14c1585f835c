//! Locates the third-party programs that `scripts/test` installs under `target/test-tools`.

use std::path::{Path, PathBuf};

/// Returns the absolute path of `name`, such as `venv/bin/python`, `conda/bin/node` or
/// `node_modules/.bin/json-server`.
pub fn find_tool(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools").join(name);
    assert!(path.exists(), "{} is missing; run scripts/test to install it", path.display());
    path
}

/// Returns the browser that the binary uses by default.
pub fn find_browser(is_headed: bool) -> std::path::PathBuf {
    let configured = std::env::var("BROWSERFLOW_BROWSER").ok();
    let shells =
        ["chromium-headless-shell", "chrome-headless-shell"].into_iter().filter(|_| !is_headed);
    let full_browsers = [
        "chromium",
        "chromium-browser",
        "google-chrome-stable",
        "google-chrome",
        "microsoft-edge",
        "/Applications/Chromium.app/Contents/MacOS/Chromium",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ];
    let mut names = configured.as_deref().into_iter().chain(shells).chain(full_browsers);
    names.find_map(|name| which::which(name).ok()).expect("Chromium is installed")
}
