//! Updates the [`BrowserState`] from CDP events, and immediately handles new pages and dialogs.

mod navigation;
mod network;
mod prompts;
mod targets;

use chromiumoxide::cdp::browser_protocol::target;
pub use prompts::cancel_download;
use serde::Deserialize;
use tokio::sync::watch;
use url::Url;

use super::auth;
use super::connection::{Connection, EventListener};
use super::state::BrowserState;

/// The union of the fields that are read from all handled events.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EventParams {
    backend_node_id: i64,
    canceled: bool,
    default_prompt: String,
    disposition: String,
    error_text: String,
    frame: FrameInfo,
    frame_id: String,
    frame_tree: FrameTree,
    guid: String,
    loader_id: String,
    message: String,
    mode: String,
    navigation_type: String,
    parent_frame_id: String,
    reason: String,
    received_bytes: f64,
    redirect_response: Option<Response>,
    request: Request,
    request_id: String,
    response: Response,
    session_id: String,
    state: String,
    target_info: TargetInfo,
    r#type: String,
    url: String,
    user_gesture: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FrameInfo {
    id: String,
    loader_id: String,
    url: String,
    url_fragment: String,
    unreachable_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FrameTree {
    frame: FrameInfo,
    child_frames: Vec<FrameTree>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    has_post_data: bool,
    post_data: Option<String>,
    method: String,
    url: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response {
    mime_type: String,
    status: u16,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TargetInfo {
    target_id: String,
    r#type: String,
    opener_id: String,
    browser_context_id: Option<String>,
}

struct Event<'a> {
    state: &'a mut BrowserState,
    connection: &'a Connection,
    session: &'a str,
    params: EventParams,
}

/// Returns `None` if the event does not affect the tracked state.
type EventHandler = fn(Event) -> Option<()>;

fn find_handler(method: &str) -> Option<EventHandler> {
    Some(match method {
        "Target.attachedToTarget" => targets::handle_target_attached,
        "Target.detachedFromTarget" => targets::handle_target_detached,
        "Inspector.targetCrashed" => targets::handle_target_crashed,
        "Page.frameAttached" => targets::handle_frame_attached,
        "Page.frameDetached" => targets::handle_frame_detached,
        "Page.frameRequestedNavigation" => navigation::handle_navigation_requested,
        "Page.frameStartedNavigating" => navigation::handle_navigation_started,
        "Page.frameNavigated" => navigation::handle_frame_navigated,
        "Page.getFrameTree" => navigation::handle_frame_tree,
        "Page.navigatedWithinDocument" => navigation::handle_same_document_navigation,
        "Page.frameStoppedLoading" => navigation::handle_stopped_loading,
        "Page.windowOpen" => targets::handle_window_open,
        "Page.javascriptDialogOpening" => prompts::handle_dialog_opened,
        "Page.fileChooserOpened" => prompts::handle_file_chooser_opened,
        "Network.requestWillBeSent" => network::handle_request_sent,
        "Network.responseReceived" => network::handle_response_received,
        "Network.loadingFinished" => network::remove_pending_request,
        "Network.loadingFailed" => network::handle_loading_failed,
        "Browser.downloadWillBegin" => prompts::handle_download_started,
        "Browser.downloadProgress" => prompts::handle_download_progress,
        _ => return None,
    })
}

impl EventListener for watch::Sender<BrowserState> {
    fn on_event(&self, connection: &Connection, session: &str, method: &str, params: &str) {
        if method == "Network.responseReceivedExtraInfo" {
            // No step waits for this change, so do not notify watchers.
            self.send_if_modified(|state| {
                state.raw_cookies.record_response(params);
                false
            });
        } else if matches!(method, "Fetch.requestPaused" | "Fetch.authRequired")
            && let Ok(request) = serde_json::from_str(params)
        {
            self.send_if_modified(|state| {
                auth::continue_request(state, connection, request);
                false
            });
        } else if let Some(handle) = find_handler(method)
            && let Ok(params) = serde_json::from_str(params)
        {
            self.send_if_modified(|state| {
                network::log_request(state, session, method, &params);
                handle(Event { state, connection, session, params }).is_some()
            });
        }
    }

    fn on_close(&self) {
        self.send_modify(|state| state.is_closed = true);
    }
}

/// Builds the command that auto-attaches new targets of `target_types` and pauses them until their
/// session is set up.
pub fn build_auto_attach(target_types: &[&str]) -> target::SetAutoAttachParams {
    let entries = target_types
        .iter()
        .map(|name| target::FilterEntry { r#type: Some((*name).to_owned()), exclude: None });
    target::SetAutoAttachParams {
        flatten: Some(true),
        filter: Some(target::TargetFilter::new(entries.collect::<Vec<_>>())),
        ..target::SetAutoAttachParams::new(true, true)
    }
}

/// Parses `text`, falling back to `about:blank`, which has no host.
pub fn parse_url_or_blank(text: &str) -> Url {
    Url::parse(text)
        .unwrap_or_else(|_| Url::parse("about:blank").expect("`about:blank` is a valid URL"))
}
