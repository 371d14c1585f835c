//! The browser driver, backed by Chromium.
//!
//! `connection` implements the protocol, and `events` applies its events to `state`. A `step`
//! performs an action by locating its target with the script under `page/`, then dispatching input
//! events.

mod actions;
mod activity;
mod auth;
mod chromium;
mod connection;
mod cookies;
mod dialogs;
mod document;
mod error;
mod error_context;
mod eval;
mod events;
mod forms;
mod keys;
mod launch;
mod navigate;
mod pointer;
mod process;
mod raw_cookies;
mod record;
mod requests;
mod resolved_target;
mod screenshot;
mod settings;
mod state;
mod step;
mod submission;
mod temp_dir;
mod transfer;
mod transport;

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use chromium::Chromium;
use error::ActionError;
pub use error::BrowserError;
pub use settings::{BrowserSettings, find_executable};
use url::Url;

use super::client::ClientOptions;
use super::secrets::Vault;
use crate::effects::{Browser, BrowserCall, CallContext, CallFuture, PageReply};
use crate::util::limits::Limits;

pub struct BrowserOptions {
    pub headed: bool,
    /// The directory for screenshots of failed actions.
    pub output_directory: PathBuf,
    pub run_id: String,
    pub limits: Limits,
    pub client: ClientOptions,
}

/// Starts the browser lazily, at the first step that needs it.
pub struct BrowserDriver {
    settings: BrowserSettings,
    options: BrowserOptions,
    vault: Rc<Vault>,
    instance: RefCell<Option<Rc<Chromium>>>,
    startup_lock: tokio::sync::Mutex<()>,
    /// The names of the tabs that steps have used, in this browser or in one that crashed.
    used_tabs: RefCell<HashSet<String>>,
}

impl BrowserDriver {
    pub fn new(settings: BrowserSettings, options: BrowserOptions, vault: Rc<Vault>) -> Self {
        Self {
            settings,
            options,
            vault,
            instance: RefCell::default(),
            startup_lock: Default::default(),
            used_tabs: RefCell::default(),
        }
    }

    /// Returns the `Cookie` header that the browser would send to `url`. Its values are registered
    /// with the vault.
    pub async fn get_cookie_header(&self, url: &Url) -> Result<Option<Vec<u8>>, BrowserError> {
        let Some(chromium) = self.instance.borrow().clone() else { return Ok(None) };
        cookies::build_cookie_header(&chromium, &self.vault, url)
            .await
            .map_err(ActionError::into_cause)
    }

    /// Kills the process and removes its profile. For an attached browser, disposes of only the
    /// run's context.
    pub async fn close(&self) {
        if let Some(chromium) = self.instance.take() {
            chromium.close().await;
        }
    }

    async fn get_or_start_browser(&self) -> Result<Rc<Chromium>, ActionError> {
        let _guard = self.startup_lock.lock().await;
        if let Some(chromium) = self.instance.borrow().clone() {
            return if chromium.has_crashed() {
                Err(ActionError::browser_exited())
            } else {
                Ok(chromium)
            };
        }
        let chromium = Rc::new(launch::start_browser(&self.settings, &self.options).await?);
        self.instance.replace(Some(chromium.clone()));
        Ok(chromium)
    }

    /// Returns the browser and the id of the tab `name`. A lost tab is replaced only if `call`
    /// starts with `goto`: any other call would read a blank page instead of the expected one.
    async fn open_tab(
        &self,
        name: &str,
        call: &BrowserCall,
    ) -> Result<(Rc<Chromium>, String), ActionError> {
        let chromium = self.get_or_start_browser().await?;
        let is_lost = self.used_tabs.borrow().contains(name) && chromium.find_tab(name).is_none();
        if is_lost && call.first_url().is_none() {
            return Err(BrowserError::PreviousPageLost.into());
        }
        let tab = chromium.get_or_open_tab(name).await?;
        self.used_tabs.borrow_mut().insert(name.to_owned());
        Ok((chromium, tab))
    }
}

impl Browser for BrowserDriver {
    fn perform<'a>(
        &'a self,
        call: &'a BrowserCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, PageReply> {
        Box::pin(step::execute_step(self, call, context))
    }

    fn release_tab(&self, tab: &str) {
        self.used_tabs.borrow_mut().remove(tab);
        if let Some(chromium) = &*self.instance.borrow() {
            chromium.release_tab(tab);
        }
    }

    fn reset_if_crashed(&self) -> bool {
        let crashed = self.instance.borrow_mut().take_if(|chromium| chromium.has_crashed());
        crashed.inspect(|chromium| chromium.terminate()).is_some()
    }
}
