//! Manages a launched or attached browser and the run's tabs in it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::{browser, emulation, page, target};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::auth::Authentication;
use super::connection::{BROWSER_SESSION, Connection};
use super::cookies::CookieSnapshot;
use super::error::ActionError;
use super::events::build_auto_attach;
use super::launch::create_startup_error;
use super::process::BrowserProcess;
use super::state::BrowserState;
use super::temp_dir::BrowserTempDir;
use super::transport::Transport;
use crate::drivers::proxy::ProxySettings;

const VIEWPORT: (i64, i64) = (1280, 720);

pub struct Chromium {
    pub connection: Arc<Connection>,
    pub state: watch::Sender<BrowserState>,
    pub context: browser::BrowserContextId,
    /// The cookies at the end of the last step.
    pub jar: RefCell<Rc<CookieSnapshot>>,
    /// The last observed digest of each web storage, by origin and, for `sessionStorage`, tab.
    pub storage_digests: RefCell<HashMap<(String, Option<String>), i64>>,
    /// Contains uploads and downloads.
    pub temp_directory: PathBuf,
    /// Whether the browser was started externally, and so may have no access to local files.
    pub is_attached: bool,
    /// Maps the tab names that steps use to ids in `state`.
    tabs: RefCell<HashMap<String, String>>,
    resources: RefCell<Option<OwnedResources>>,
}

/// The process is dropped first, so that it has stopped writing when its directory is removed.
type OwnedResources = (Option<BrowserProcess>, BrowserTempDir, JoinSet<()>);

impl Chromium {
    /// Creates the run's browser context. `process` is `None` for an attached browser.
    pub async fn connect(
        transport: Transport,
        process: Option<BrowserProcess>,
        temp_dir: BrowserTempDir,
        proxies: &ProxySettings,
    ) -> Result<Self, ActionError> {
        // Locals are dropped before parameters, so the process exits before its directory is
        // removed.
        let mut process = process;
        let authentication = Authentication::new(proxies, process.is_none());
        let state = watch::Sender::new(BrowserState { authentication, ..BrowserState::default() });
        let (connection, tasks) = Connection::open(transport, state.clone());
        // A separate browser context is held in memory, so cookies are never written to disk.
        let context_params = target::CreateBrowserContextParams {
            dispose_on_detach: Some(true),
            ..Default::default()
        };
        let created = connection
            .call::<target::CreateBrowserContextReturns, _>(BROWSER_SESSION, context_params);
        temp_dir.remove_stale_siblings();
        let context = match (created.await, &mut process) {
            (Ok(created), _) => created.browser_context_id,
            (Err(_), Some(process)) => return Err(create_startup_error(&process.kill())),
            (Err(error), None) => return Err(error),
        };
        state.send_modify(|state| state.context = Some(context.inner().clone()));
        let temp_directory = temp_dir.path().to_owned();
        let download_params = browser::SetDownloadBehaviorParams {
            behavior: browser::SetDownloadBehaviorBehavior::AllowAndName,
            browser_context_id: Some(context.clone()),
            download_path: Some(temp_directory.to_string_lossy().into_owned()),
            events_enabled: Some(true),
        };
        connection.send_no_wait(BROWSER_SESSION, download_params);
        connection.send_no_wait(BROWSER_SESSION, build_auto_attach(&["page"]));
        let chromium = Self {
            connection,
            state,
            context,
            jar: RefCell::default(),
            storage_digests: RefCell::default(),
            temp_directory,
            is_attached: process.is_none(),
            tabs: RefCell::default(),
            resources: RefCell::new(Some((process, temp_dir, tasks))),
        };
        chromium.intercept_challenges().await?;
        Ok(chromium)
    }

    pub async fn close(&self) {
        if self.is_attached {
            let dispose = target::DisposeBrowserContextParams::new(self.context.clone());
            // If this fails, the context is disposed of when the connection closes.
            let disposed = self.connection.execute(BROWSER_SESSION, dispose);
            let _ = tokio::time::timeout(Duration::from_secs(1), disposed).await;
        }
        self.terminate();
    }

    /// Kills the process, closes the connection, fails pending calls and removes temporary files.
    pub fn terminate(&self) {
        self.resources.take();
        self.connection.close(&self.state);
    }

    pub fn has_crashed(&self) -> bool {
        // The process may exit before the reader task sees the end of the pipe.
        self.state.borrow().is_closed
            || matches!(&*self.resources.borrow(), Some((Some(process), ..)) if process.has_exited())
    }

    /// Returns the id of the tab `name`, if it is open and responsive.
    pub fn find_tab(&self, name: &str) -> Option<String> {
        self.tabs
            .borrow()
            .get(name)
            .filter(|tab| self.state.borrow().get_active_page(tab).is_some())
            .cloned()
    }

    /// Returns the id of the tab `name`, opening a new tab if it is unknown, closed or broken.
    pub async fn get_or_open_tab(&self, name: &str) -> Result<String, ActionError> {
        if let Some(tab) = self.find_tab(name) {
            return Ok(tab);
        }
        self.release_tab(name);
        let (width, height) = VIEWPORT;
        let target_params = target::CreateTargetParams {
            browser_context_id: Some(self.context.clone()),
            new_window: Some(true),
            width: Some(width),
            height: Some(height),
            ..target::CreateTargetParams::new("about:blank")
        };
        let created: target::CreateTargetReturns =
            self.connection.call(BROWSER_SESSION, target_params).await?;
        let tab = String::from(created.target_id);
        self.tabs.borrow_mut().insert(name.to_owned(), tab.clone());
        let session =
            self.wait_until(|state| Some(state.frames.get(&tab)?.session.clone())).await?;
        // Set the viewport explicitly, since a full browser's toolbar occupies part of the window.
        let viewport = emulation::SetDeviceMetricsOverrideParams::new(width, height, 0.0, false);
        self.connection.send_no_wait(&session, viewport);
        if self.is_attached {
            // With `RenderDocument` enabled, navigating before focus emulation is applied crashes
            // the page.
            self.connection.execute(&session, page::GetFrameTreeParams::default()).await?;
        }
        Ok(tab)
    }

    pub fn release_tab(&self, name: &str) {
        if let Some(tab) = self.tabs.borrow_mut().remove(name) {
            self.close_pages(|page_tab, _| page_tab == tab);
            self.state.send_modify(|state| drop(state.tabs.remove(&tab)));
        }
    }

    /// Closes each page for which `should_close(tab_id, page_id)` returns true.
    pub fn close_pages(&self, should_close: impl Fn(&str, &str) -> bool) {
        self.state.send_if_modified(|state| {
            let pages =
                state.frames.iter().filter(|(id, it)| it.page == **id && should_close(&it.tab, id));
            let pages: Vec<_> = pages.map(|(id, _)| id.clone()).collect();
            for page in &pages {
                self.connection
                    .send_no_wait(BROWSER_SESSION, target::CloseTargetParams::new(page.clone()));
                state.remove_page(page);
            }
            !pages.is_empty()
        });
    }

    /// Waits until `condition` returns `Some` for the browser state.
    pub async fn wait_until<T>(
        &self,
        mut condition: impl FnMut(&BrowserState) -> Option<T>,
    ) -> Result<T, ActionError> {
        let mut result = None;
        let mut changes = self.state.subscribe();
        let _ = changes
            .wait_for(|state| {
                result = condition(state);
                result.is_some() || state.is_closed
            })
            .await;
        result.ok_or_else(ActionError::browser_exited)
    }
}
