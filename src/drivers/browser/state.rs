//! The browser state that is derived from CDP events.

use std::collections::{HashMap, VecDeque};

use super::auth::Authentication;
use super::raw_cookies::RawCookies;
use super::requests::RequestLog;
use super::submission::InvalidField;

/// A page is identified by the id of its main frame, and a tab by the id of its first page.
#[derive(Default)]
pub struct BrowserState {
    /// The browser context that holds the run's pages, cookies and storage.
    pub context: Option<String>,
    pub tabs: HashMap<String, Tab>,
    pub frames: HashMap<String, Frame>,
    /// Maps each CDP session to its root frame.
    pub sessions: HashMap<String, String>,
    pub is_closed: bool,
    pub raw_cookies: RawCookies,
    pub authentication: Authentication,
}

/// A page and the pop-ups that it opened.
#[derive(Default)]
pub struct Tab {
    /// The last page is the active page, which receives actions.
    pub pages: Vec<String>,
    /// Set when the page crashed or hangs.
    pub is_broken: bool,
    pub pending_popup: Option<Popup>,
    pub dialog_responses: VecDeque<DialogResponse>,
    /// The first dialog of the current step that no `dialog` action handled.
    pub unexpected_dialog: Option<Dialog>,
    /// The page's unfinished `fetch` and XHR requests by id. `Some` from a write step's first
    /// input.
    pub pending_requests: Option<HashMap<String, PendingRequest>>,
    pub submission: Submission,
    /// The frame of the last `fill`.
    pub filled_frame: Option<String>,
    pub download: DownloadState,
    pub file_chooser: Option<FileChooser>,
    /// `Some` only while a step runs.
    pub request_log: Option<RequestLog>,
}

/// The page's reaction to the last click or key press.
#[derive(Default)]
pub struct Submission {
    /// A page has started to navigate, or has sent a request with an unsafe method.
    pub has_started: bool,
    /// A field that a script's validation rejected.
    pub invalid_field: Option<InvalidField>,
}

pub struct Dialog {
    /// `alert`, `confirm` or `prompt`.
    pub kind: String,
    pub message: String,
}

pub struct PendingRequest {
    pub frame: String,
    /// The loader id of the document that sent the request.
    pub loader_id: String,
    /// The request has an unsafe method, is same-site with its frame, and has no response headers
    /// yet.
    pub is_pending_write: bool,
}

/// A file input that has opened its file chooser.
#[derive(Clone)]
pub struct FileChooser {
    pub session: String,
    pub node_id: i64,
    pub allows_multiple: bool,
}

pub struct Popup {
    /// False for a pop-up that a page opens without user input, such as an advertisement.
    pub has_user_gesture: bool,
    pub is_blank: bool,
}

pub struct DialogResponse {
    pub accept: bool,
    pub text: Option<String>,
    /// The only origin that may receive `text`, if it contains a secret that has `hosts`.
    pub allowed_origin: Option<url::Origin>,
}

#[derive(Clone, Default)]
pub enum DownloadState {
    /// Any download that starts is cancelled.
    #[default]
    NotExpected,
    Expected,
    Running {
        guid: String,
        bytes: u64,
    },
    Complete {
        guid: String,
    },
    Failed,
}

#[derive(Default)]
pub struct Frame {
    pub tab: String,
    pub page: String,
    pub session: String,
    /// Identifies the document. Empty before the first document.
    pub loader_id: String,
    pub url: String,
    pub status: Option<u16>,
    /// The load error, if the document is the browser's error page.
    pub load_error: Option<LoadError>,
    /// The object id of the document's `Agent`.
    pub agent_id: Option<String>,
    /// The page has requested a navigation that the browser has not started yet.
    pub is_navigation_requested: bool,
    pub navigation: Option<Navigation>,
    /// The last navigation that did not commit a new document.
    pub aborted_navigation: Option<Navigation>,
    /// Whether the last navigation was redirected, which shows that a server received it.
    pub is_redirected: bool,
}

pub enum LoadError {
    /// A Chromium error code, such as `net::ERR_CONNECTION_REFUSED`.
    Network(String),
    ProxyAuthentication,
}

/// A navigation in progress.
#[derive(Default)]
pub struct Navigation {
    /// Empty if the navigation started before the session was attached.
    pub loader_id: String,
    pub status: Option<u16>,
    pub load_error: Option<String>,
    /// Its request has an unsafe method, or had one before a redirect.
    pub is_write: bool,
}

impl BrowserState {
    /// Returns the id of the page that receives the actions of `tab`.
    pub fn get_active_page(&self, tab: &str) -> Option<&String> {
        self.tabs.get(tab).filter(|tab| !tab.is_broken)?.pages.last()
    }

    /// Omits the requests of replaced documents, whose end the browser does not always report.
    pub fn pending_requests(&self, tab: &str) -> impl Iterator<Item = &PendingRequest> {
        let tab = self.tabs.get(tab).filter(|tab| !tab.is_broken);
        let requests = tab.and_then(|tab| tab.pending_requests.as_ref());
        requests.into_iter().flat_map(HashMap::values).filter(|request| {
            self.frames
                .get(&request.frame)
                .is_some_and(|frame| frame.loader_id == request.loader_id)
        })
    }

    /// Whether the active page is navigating or, with `includes_writes`, any frame is submitting a
    /// form.
    pub fn has_pending_navigation(&self, tab: &str, includes_writes: bool) -> bool {
        let Some(active_page) = self.get_active_page(tab) else { return false };
        self.frames.iter().filter(|(_, frame)| frame.tab == tab).any(|(id, frame)| {
            let navigation = frame.navigation.as_ref();
            navigation.is_some_and(|it| id == active_page || (includes_writes && it.is_write))
        })
    }

    pub fn find_tab_by_frame(&mut self, frame: &str) -> Option<&mut Tab> {
        self.tabs.get_mut(&self.frames.get(frame)?.tab)
    }

    pub fn find_tab_by_session(&mut self, session: &str) -> Option<&mut Tab> {
        self.tabs.get_mut(&self.frames.get(self.sessions.get(session)?)?.tab)
    }

    pub fn remove_page(&mut self, page: &str) {
        if let Some(tab) = self.find_tab_by_frame(page) {
            tab.pages.retain(|other| other != page);
        }
        self.frames.retain(|_, frame| frame.page != page);
    }
}

impl Frame {
    pub fn start_navigation(&mut self, loader_id: String) {
        self.is_navigation_requested = false;
        let is_known = self.navigation.as_ref().is_some_and(|it| it.loader_id == loader_id);
        if !is_known && loader_id != self.loader_id {
            self.is_redirected = false;
            self.navigation = Some(Navigation { loader_id, ..Navigation::default() });
        }
    }

    pub fn is_loading(&self, loader_id: &str) -> bool {
        self.navigation
            .as_ref()
            .is_some_and(|it| it.loader_id == loader_id || it.loader_id.is_empty())
    }
}
