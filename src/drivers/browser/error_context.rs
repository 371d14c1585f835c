//! Adds the failed action to an error. Actions are shown with secret references unresolved.

use std::time::Duration;

use super::error::BrowserError;
use crate::drivers::error::add_context;
use crate::effects::{
    Action, BrowserCall, ErrorKind, Locator, Scroll, SecretTemplate, StepError, Target, Wait,
};

/// `action_index` is `None` if the error occurred while the page was being recorded.
pub fn create_failure(
    call: &BrowserCall,
    action_index: Option<usize>,
    cause: BrowserError,
) -> StepError {
    let action = format_subject(call, action_index);
    add_context(cause, &format!("{action} failed"), [("action", action)])
}

pub fn create_timeout(
    call: &BrowserCall,
    action_index: Option<usize>,
    timeout: Duration,
    cause: BrowserError,
) -> StepError {
    let (action, timeout) = (format_subject(call, action_index), format!("{timeout:?}"));
    let prefix = format!("{action} timed out after {timeout}");
    let error = add_context(cause, &prefix, [("action", action), ("timeout", timeout)]);
    StepError { kind: ErrorKind::Timeout, ..error }
}

fn format_subject(call: &BrowserCall, action_index: Option<usize>) -> String {
    match action_index {
        Some(index) => format!("action {} ({})", index + 1, format_action(&call.actions[index])),
        None => "recording the page".into(),
    }
}

fn format_action(action: &Action<SecretTemplate>) -> String {
    let with_target =
        |verb: &str, target: &Target<SecretTemplate>| format!("{verb} {}", format_target(target));
    match action {
        Action::Goto(url) => format!("goto {url}"),
        Action::Fill { target, .. } => with_target("fill", target),
        Action::Click(target) => with_target("click", target),
        Action::Press { target: Some(target), key } => {
            with_target(&format!("press {key} on"), target)
        }
        Action::Press { target: None, key } => format!("press {key}"),
        Action::Select { target, .. } => with_target("select in", target),
        Action::Check { target, .. } => with_target("check", target),
        Action::Hover(target) => with_target("hover", target),
        Action::Scroll(Scroll::To(target)) => with_target("scroll to", target),
        Action::Scroll(_) => "scroll".into(),
        Action::Upload { target, .. } => with_target("upload to", target),
        Action::Download { target, .. } => with_target("download from", target),
        Action::Dialog { .. } => "dialog".into(),
        Action::Eval(_) => "eval".into(),
        Action::Screenshot { target: Some(target), .. } => with_target("screenshot of", target),
        Action::Screenshot { target: None, .. } => "screenshot".into(),
        Action::Wait(Wait::For { target, state }) => {
            format!(
                "{} to be {}",
                with_target("wait for", target),
                format!("{state:?}").to_lowercase()
            )
        }
        Action::Wait(Wait::Text(text)) => format!("wait for the text \"{text}\""),
        Action::Wait(Wait::Url(url)) => format!("wait for the URL {url}"),
        Action::Wait(Wait::Changed(target)) => with_target("wait for a change of", target),
    }
}

fn format_target(target: &Target<SecretTemplate>) -> String {
    let mut description = match &target.locator {
        Locator::Css(css) => format!("`{css}`"),
        Locator::Text(text) => format!("text \"{text}\""),
        Locator::Label(label) => format!("label \"{label}\""),
        Locator::Role { role, name: Some(name) } => format!("{role} \"{name}\""),
        Locator::Role { role, name: None } => format!("role {role}"),
    };
    description.extend(target.nth.iter().map(|nth| format!(", nth {nth}")));
    description.extend(target.frame.iter().rev().map(|frame| format!(" in frame `{frame}`")));
    description
}
