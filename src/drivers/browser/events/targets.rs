//! Handles the creation and removal of pages and frames.

use chromiumoxide::cdp::browser_protocol::{emulation, network, page, target};
use chromiumoxide::cdp::js_protocol::runtime;

use super::{Event, TargetInfo, build_auto_attach};
use crate::drivers::browser::connection::BROWSER_SESSION;
use crate::drivers::browser::state::{BrowserState, Frame, Navigation, Popup};

pub(super) fn handle_target_attached(
    Event { state, connection, session: parent, params }: Event,
) -> Option<()> {
    let (session, info) = (params.session_id, params.target_info);
    let resume = runtime::RunIfWaitingForDebuggerParams::default();
    let is_worker = !matches!(info.r#type.as_str(), "page" | "iframe");
    if is_worker {
        connection.send_no_wait(&session, resume);
        return None;
    }
    if parent == BROWSER_SESSION && info.browser_context_id != state.context {
        // The page belongs to another client of a shared browser.
        connection.send_no_wait(&session, resume);
        let detach = target::DetachFromTargetParams { session_id: Some(session.into()) };
        connection.send_no_wait(BROWSER_SESSION, detach);
        return None;
    }
    let without_bodies = network::EnableParams {
        max_total_buffer_size: Some(0),
        max_resource_buffer_size: Some(0),
        max_post_data_size: Some(1),
        ..Default::default()
    };
    connection.send_no_wait(&session, page::EnableParams::default());
    connection.send_no_wait(&session, page::GetFrameTreeParams::default());
    connection.send_no_wait(&session, without_bodies);
    connection.send_no_wait(&session, emulation::SetFocusEmulationEnabledParams::new(true));
    // Dedicated workers and worklets start paused even if the filter omits them.
    connection.send_no_wait(&session, build_auto_attach(&["iframe", "worker", "worklet"]));
    connection.send_no_wait(&session, resume);
    state.sessions.insert(session.clone(), info.target_id.clone());
    if info.r#type == "page" {
        add_page(state, session, info);
    } else {
        let parent = state.sessions.get(parent)?.clone();
        let frame = add_frame(state, info.target_id, &parent)?;
        (frame.session, frame.agent_id) = (session, None);
    }
    Some(())
}

fn add_page(state: &mut BrowserState, session: String, info: TargetInfo) {
    let page = info.target_id;
    let opener = state.frames.get(&info.opener_id).map(|opener| opener.tab.clone());
    let mut frame = Frame {
        tab: opener.unwrap_or_else(|| page.clone()),
        page: page.clone(),
        session,
        url: "about:blank".into(),
        ..Frame::default()
    };
    let tab = state.tabs.entry(frame.tab.clone()).or_default();
    let popup = tab.pending_popup.take();
    if popup.as_ref().is_some_and(|popup| !popup.is_blank) {
        frame.navigation = Some(Navigation::default());
    }
    if popup.is_none_or(|popup| popup.has_user_gesture) {
        tab.pages.push(page.clone());
        tab.submission.has_started |= frame.navigation.is_some();
    }
    state.frames.insert(page, frame);
}

pub(super) fn add_frame<'s>(
    state: &'s mut BrowserState,
    id: String,
    parent: &str,
) -> Option<&'s mut Frame> {
    let Frame { tab, page, session, .. } = state.frames.get(parent)?;
    let (tab, page, session) = (tab.clone(), page.clone(), session.clone());
    Some(state.frames.entry(id).or_insert(Frame { tab, page, session, ..Frame::default() }))
}

pub(super) fn handle_target_detached(Event { state, connection, params, .. }: Event) -> Option<()> {
    connection.fail_session_calls(&params.session_id);
    let frame = state.sessions.remove(&params.session_id)?;
    if state.frames.get(&frame)?.page == frame {
        state.remove_page(&frame);
    }
    Some(())
}

pub(super) fn handle_target_crashed(Event { state, connection, session, .. }: Event) -> Option<()> {
    connection.fail_session_calls(session);
    let frame = state.sessions.get(session)?.clone();
    let tab = state.find_tab_by_frame(&frame)?;
    tab.is_broken |= tab.pages.last() == Some(&frame);
    Some(())
}

pub(super) fn handle_frame_attached(Event { state, params, .. }: Event) -> Option<()> {
    add_frame(state, params.frame_id, &params.parent_frame_id).map(drop)
}

pub(super) fn handle_frame_detached(Event { state, params, .. }: Event) -> Option<()> {
    // A swapped frame continues to exist in another process.
    let is_subframe = state.frames.get(&params.frame_id)?.page != params.frame_id;
    (is_subframe && params.reason != "swap")
        .then(|| state.frames.remove(&params.frame_id))
        .map(drop)
}

pub(super) fn handle_window_open(Event { state, session, params, .. }: Event) -> Option<()> {
    let popup =
        Popup { has_user_gesture: params.user_gesture, is_blank: !params.url.starts_with("http") };
    state.find_tab_by_session(session)?.pending_popup = Some(popup);
    Some(())
}
