//! Handles the start and end of navigations.

use super::targets::add_frame;
use super::{Event, FrameInfo, FrameTree};
use crate::drivers::browser::state::{BrowserState, LoadError, Navigation};

pub(super) fn handle_navigation_requested(Event { state, params, .. }: Event) -> Option<()> {
    state.frames.get_mut(&params.frame_id)?.is_navigation_requested |=
        params.disposition == "currentTab";
    Some(())
}

pub(super) fn handle_navigation_started(Event { state, params, .. }: Event) -> Option<()> {
    let is_same_document = params.navigation_type.to_lowercase().contains("samedocument");
    let frame = state.frames.get_mut(&params.frame_id).filter(|_| !is_same_document)?;
    frame.start_navigation(params.loader_id);
    Some(())
}

pub(super) fn handle_stopped_loading(Event { state, params, .. }: Event) -> Option<()> {
    // A navigation with a response or error ends through another event, and this event may then
    // refer to the old document.
    let navigation = state.frames.get(&params.frame_id)?.navigation.as_ref()?;
    (navigation.status.is_none() && navigation.load_error.is_none()).then_some(())?;
    abort_navigation(state, &params.frame_id)
}

/// Ends a navigation whose response was a download or had no content, keeping the old document.
pub(super) fn abort_navigation(state: &mut BrowserState, id: &str) -> Option<()> {
    let frame = state.frames.get_mut(id)?;
    frame.aborted_navigation = frame.navigation.take();
    if frame.page == id && frame.tab != id && frame.loader_id.is_empty() {
        // A pop-up without a document.
        state.find_tab_by_frame(id)?.pages.retain(|page| page != id);
    }
    Some(())
}

pub(super) fn handle_frame_navigated(Event { state, session, params, .. }: Event) -> Option<()> {
    let id = &params.frame.id;
    if state.frames.get(id)?.page == *id {
        state.frames.retain(|other, frame| frame.page != *id || other == id);
    }
    commit_navigation(state, session, params.frame)
}

/// Picks up documents that were committed during session setup, for which no event is sent.
pub(super) fn handle_frame_tree(Event { state, session, params, .. }: Event) -> Option<()> {
    let mut trees = vec![params.frame_tree];
    while let Some(FrameTree { frame, child_frames }) = trees.pop() {
        for child in &child_frames {
            add_frame(state, child.frame.id.clone(), &frame.id);
        }
        trees.extend(child_frames);
        let is_initial = matches!(frame.url.as_str(), "" | ":" | "about:blank");
        if !is_initial && state.frames.get(&frame.id)?.loader_id != frame.loader_id {
            commit_navigation(state, session, frame);
        }
    }
    Some(())
}

fn commit_navigation(state: &mut BrowserState, session: &str, frame_info: FrameInfo) -> Option<()> {
    let FrameInfo { id, loader_id, url, url_fragment, unreachable_url } = frame_info;
    let frame = state.frames.get_mut(&id)?;
    let navigation = if frame.is_loading(&loader_id) { frame.navigation.take() } else { None };
    let Navigation { status, load_error, .. } = navigation.unwrap_or_default();
    // The browser also shows its error page for an error status with an empty body.
    frame.load_error = load_error
        .filter(|_| unreachable_url.is_some() && status.is_none())
        .map(LoadError::Network);
    if status == Some(407) {
        frame.load_error = Some(LoadError::ProxyAuthentication);
    }
    frame.status = status;
    frame.url = unreachable_url.unwrap_or(url + &url_fragment);
    frame.session = session.to_owned();
    frame.loader_id = loader_id;
    frame.agent_id = None;
    frame.is_navigation_requested = false;
    Some(())
}

pub(super) fn handle_same_document_navigation(Event { state, params, .. }: Event) -> Option<()> {
    let frame = state.frames.get_mut(&params.frame_id)?;
    (frame.url, frame.is_navigation_requested) = (params.url, false);
    Some(())
}
