//! Handles the events of requests.

use super::navigation::abort_navigation;
use super::{Event, EventParams, parse_url_or_blank};
use crate::drivers::browser::state::{BrowserState, Frame, PendingRequest};
use crate::formats::http::{is_safe_method, is_same_site};

/// No step waits for the request log, so its changes do not notify watchers.
pub(super) fn log_request(
    state: &mut BrowserState,
    session: &str,
    method: &str,
    params: &EventParams,
) -> Option<()> {
    let EventParams { request_id: id, request, r#type, .. } = params;
    let is_page = state.frames.get(&params.frame.id).is_some_and(|it| it.page == params.frame.id);
    let log = state.find_tab_by_session(session)?.request_log.as_mut()?;
    match (method, r#type.as_str()) {
        ("Network.requestWillBeSent", "Document" | "Fetch" | "XHR") => {
            let body = request.post_data.as_deref().or((!request.has_post_data).then_some(""));
            log.record_request(id, &request.method, &request.url, body, r#type == "Document");
        }
        ("Network.responseReceived", _) => {
            let is_html = params.response.mime_type == "text/html";
            log.set_response(id, session, params.response.status, is_html);
        }
        ("Network.loadingFailed", _) => log.get_mut(id)?.has_network_error = !params.canceled,
        ("Page.frameNavigated", _) if is_page => log.follows_input = false,
        _ => {}
    }
    Some(())
}

pub(super) fn handle_request_sent(Event { state, params, .. }: Event) -> Option<()> {
    let is_document = params.r#type == "Document";
    (is_document || matches!(params.r#type.as_str(), "Fetch" | "XHR")).then_some(())?;
    let is_write = !is_safe_method(&params.request.method);
    let frame = state.frames.get_mut(&params.frame_id)?;
    let tab = state.tabs.get_mut(&frame.tab)?;
    tab.submission.has_started |= is_write || (is_document && frame.page == params.frame_id);
    if is_document {
        frame.start_navigation(params.loader_id);
        frame.is_redirected |= params.redirect_response.is_some();
        frame.navigation.iter_mut().for_each(|navigation| navigation.is_write |= is_write);
    } else if let Some(requests) = &mut tab.pending_requests {
        let EventParams { frame_id, loader_id: loader, request, request_id, .. } = params;
        let is_pending_write = is_write
            && is_same_site(&parse_url_or_blank(&request.url), &parse_url_or_blank(&frame.url));
        requests.insert(
            request_id,
            PendingRequest { frame: frame_id, loader_id: loader, is_pending_write },
        );
    }
    Some(())
}

pub(super) fn remove_pending_request(Event { state, session, params, .. }: Event) -> Option<()> {
    state
        .find_tab_by_session(session)?
        .pending_requests
        .as_mut()?
        .remove(&params.request_id)
        .map(drop)
}

/// Finds the frame that a document request belongs to. Its request id equals the loader id.
fn find_requesting_frame<'s>(
    state: &'s mut BrowserState,
    params: &EventParams,
) -> Option<(&'s String, &'s mut Frame)> {
    state.frames.iter_mut().find(|(_, frame)| {
        frame
            .navigation
            .as_ref()
            .is_some_and(|navigation| navigation.loader_id == params.request_id)
    })
}

pub(super) fn handle_response_received(Event { state, session, params, .. }: Event) -> Option<()> {
    if params.r#type != "Document" {
        let requests = state.find_tab_by_session(session)?.pending_requests.as_mut()?;
        requests.get_mut(&params.request_id)?.is_pending_write = false;
        return Some(());
    }
    let (_, frame) = find_requesting_frame(state, &params)?;
    frame.navigation.as_mut()?.status = Some(params.response.status);
    Some(())
}

pub(super) fn handle_loading_failed(event: Event) -> Option<()> {
    if event.params.r#type != "Document" {
        return remove_pending_request(event);
    }
    let Event { state, params, .. } = event;
    let (id, frame) = find_requesting_frame(state, &params)?;
    if params.canceled {
        let id = id.clone();
        return abort_navigation(state, &id);
    }
    // The browser then navigates to its error page.
    frame.navigation.as_mut()?.load_error = Some(params.error_text);
    Some(())
}
