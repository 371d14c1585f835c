//! Handles dialogs, file choosers and downloads.

use chromiumoxide::cdp::browser_protocol::{browser, page};

use super::{Event, parse_url_or_blank};
use crate::drivers::browser::connection::{BROWSER_SESSION, Connection};
use crate::drivers::browser::state::{BrowserState, Dialog, DownloadState, FileChooser};

pub(super) fn handle_dialog_opened(
    Event { state, connection, session, params }: Event,
) -> Option<()> {
    // Dismissing "Leave this page?" would cancel the action that triggered it.
    let is_before_unload = params.r#type == "beforeunload";
    let mut command = page::HandleJavaScriptDialogParams::new(is_before_unload);
    if let Some(tab) = state.find_tab_by_session(session) {
        let origin = parse_url_or_blank(&params.url).origin();
        let response = tab.dialog_responses.pop_front_if(|response| {
            response.allowed_origin.as_ref().is_none_or(|allowed_origin| *allowed_origin == origin)
        });
        match response {
            Some(response) => {
                command.accept = response.accept;
                command.prompt_text = response.text.or(Some(params.default_prompt));
            }
            None if is_before_unload => {}
            None => {
                let dialog = Dialog { kind: params.r#type, message: params.message };
                tab.unexpected_dialog.get_or_insert(dialog);
            }
        }
    }
    connection.send_no_wait(session, command);
    Some(())
}

pub(super) fn handle_file_chooser_opened(
    Event { state, session, params, .. }: Event,
) -> Option<()> {
    state.find_tab_by_session(session)?.file_chooser = Some(FileChooser {
        session: session.to_owned(),
        node_id: params.backend_node_id,
        allows_multiple: params.mode == "selectMultiple",
    });
    Some(())
}

pub(super) fn handle_download_started(
    Event { state, connection, params, .. }: Event,
) -> Option<()> {
    match state.find_tab_by_frame(&params.frame_id).map(|tab| &mut tab.download) {
        Some(download @ DownloadState::Expected) => {
            *download = DownloadState::Running { guid: params.guid, bytes: 0 };
        }
        _ => cancel_download(state, connection, params.guid),
    }
    Some(())
}

pub fn cancel_download(state: &BrowserState, connection: &Connection, guid: String) {
    let browser_context_id = state.context.clone().map(Into::into);
    connection
        .send_no_wait(BROWSER_SESSION, browser::CancelDownloadParams { guid, browser_context_id });
}

pub(super) fn handle_download_progress(Event { state, params, .. }: Event) -> Option<()> {
    let download = state.tabs.values_mut().map(|tab| &mut tab.download).find(
        |download| matches!(download, DownloadState::Running { guid, .. } if *guid == params.guid),
    )?;
    *download = match params.state.as_str() {
        "completed" => DownloadState::Complete { guid: params.guid },
        "canceled" => DownloadState::Failed,
        _ => DownloadState::Running { guid: params.guid, bytes: params.received_bytes as u64 },
    };
    Some(())
}
