//! Constructs the five capability drivers of one run.

use std::path::PathBuf;
use std::rc::Rc;

use super::browser::{BrowserDriver, BrowserOptions, BrowserSettings};
use super::client::ClientOptions;
use super::clock::SystemClock;
use super::fs::FsDriver;
use super::net::{NetDriver, NetOptions};
use super::random::SystemRandom;
use super::secrets::Vault;
use crate::effects::Capabilities;
use crate::util::limits::Limits;

pub struct CapabilityOptions {
    pub run_id: String,
    pub project_root: PathBuf,
    pub output_directory: PathBuf,
    /// Directories outside the project that `fs` may access.
    pub allowed_paths: Vec<PathBuf>,
    pub headed: bool,
    pub limits: Limits,

    pub browser: BrowserSettings,
    pub client: ClientOptions,
}

pub struct SystemCapabilities {
    pub capabilities: Capabilities,
    browser: Rc<BrowserDriver>,
}

impl SystemCapabilities {
    /// Opens no connection and starts no browser until a call needs one.
    pub fn new(options: CapabilityOptions, vault: Vault) -> Self {
        let CapabilityOptions { run_id, project_root, output_directory, headed, limits, .. } =
            options;
        let vault = Rc::new(vault);
        let client = options.client;
        let resolve_path = |path| client.environment.working_directory().join(path);
        let allowed_paths = options.allowed_paths.iter().map(resolve_path).collect();

        let browser_options = BrowserOptions {
            headed,
            output_directory,
            run_id: run_id.clone(),
            limits,
            client: client.clone(),
        };
        let browser = Rc::new(BrowserDriver::new(options.browser, browser_options, vault.clone()));
        let net_options = NetOptions { run_id, limits, client };
        let capabilities = Capabilities {
            net: Rc::new(NetDriver::new(net_options, vault.clone(), browser.clone())),
            clock: Rc::new(SystemClock),
            random: Rc::new(SystemRandom),
            fs: Rc::new(FsDriver::new(project_root, allowed_paths, limits, vault)),
            browser: browser.clone(),
        };
        Self { capabilities, browser }
    }

    pub async fn close(&self) {
        self.browser.close().await;
    }
}
