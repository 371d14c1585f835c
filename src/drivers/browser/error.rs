//! Errors of browser actions.

use std::io;

use serde::Serialize;

use super::settings::PATH_VARIABLE;
use crate::drivers::error::ResourceError;
use crate::drivers::proxy::ProxyError;
use crate::drivers::secrets::VaultError;
use crate::effects::{CodedError, ErrorKind};

/// The reason that one attempt at an action failed.
#[derive(Debug)]
pub enum ActionError {
    /// A precondition is not met yet, so a retry may succeed.
    NotActionable(BrowserError),
    /// The browser rejected a command, nearly always because its document was just replaced.
    Stale(BrowserError),
    /// A retry cannot succeed.
    Fatal(BrowserError),
}

impl ActionError {
    pub fn browser_exited() -> Self {
        Self::Fatal(BrowserError::BrowserExited)
    }

    pub fn stale_document() -> Self {
        Self::Stale(BrowserError::PageReplaced)
    }

    pub fn limit_exceeded(subject: &'static str, setting: &'static str, limit: u64) -> Self {
        Self::Fatal(ResourceError::LimitExceeded { subject, setting, limit }.into())
    }

    pub fn into_cause(self) -> BrowserError {
        let (Self::NotActionable(cause) | Self::Stale(cause) | Self::Fatal(cause)) = self;
        cause
    }
}

impl<E: Into<BrowserError>> From<E> for ActionError {
    fn from(error: E) -> Self {
        Self::Fatal(error.into())
    }
}

/// Not redacted. "It" in a message is the action's target.
///
/// If a step times out, its error is the condition that it was waiting on, with the kind `timeout`.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub enum BrowserError {
    #[error(
        "no Chromium{} was found; install one with `sudo apt-get install {}` (Debian) or \
         `brew install --cask google-chrome` (macOS), or name one in {PATH_VARIABLE}",
        if *headed { " with a window, which headed mode needs," } else { "" },
        if *headed { "chromium" } else { "chromium-headless-shell" }
    )]
    BrowserNotInstalled { headed: bool },
    #[error("{setting} names {path}, which is not a program")]
    BrowserNotExecutable { setting: &'static str, path: String },
    #[error("{setting} names {path}, which has no window for headed mode")]
    BrowserHeadlessOnly { setting: &'static str, path: String },
    #[error("cannot start {path}: {reason}")]
    BrowserSpawnFailed { path: String, reason: String },
    #[error(
        "the browser exited as it started: its sandbox does not work here; install a browser that \
         may use one (on Ubuntu, Google Chrome or the `chromium` snap), or allow user namespaces \
         in the container; as a last resort, and only for pages that you trust, set \
         `no_sandbox = true` under [browser]"
    )]
    BrowserSandboxUnavailable,
    #[error("the browser exited as it started: headed mode needs a display, and there is none")]
    DisplayUnavailable,
    #[error("the browser exited as it started: {reason}")]
    BrowserStartupFailed { reason: String },
    #[error("cannot attach to the browser that `endpoint` names: {reason}")]
    BrowserAttachFailed { reason: String },
    #[error(transparent)]
    InvalidProxyVariable(ProxyError),
    #[error("the browser has exited")]
    BrowserExited,
    #[error("the browser did not open a tab within {timeout}")]
    TabOpenTimeout { timeout: String },
    #[error("{reason}")]
    BrowserCommandRejected { reason: String },
    #[error("the browser's response to {method} is invalid: {reason}")]
    InvalidBrowserResponse { method: String, reason: String },
    #[error("the browser's cookie `{name}` is not UTF-8, and its bytes cannot be read")]
    UnreadableBrowserCookie { name: String },

    #[error("the page of the previous step crashed, hung or was closed; start with `goto`")]
    PreviousPageLost,
    #[error("the page crashed")]
    PageCrashed,
    #[error("the page was closed")]
    PageClosed,
    #[error("the page was closed or replaced")]
    PageReplaced,
    #[error("the page does not respond")]
    PageUnresponsive,
    #[error("reading the page failed: {reason}")]
    PageReadFailed { reason: String },
    #[error("the page opened an unexpected {dialog}: \"{text}\"")]
    UnexpectedDialog { dialog: String, text: String },
    #[error("no dialog opened after it; it goes before the action that opens one")]
    DialogNotOpened,

    #[error("the URL must start with http:// or https://")]
    UnsupportedUrlScheme,
    #[error(
        "the URL is a file to download; use `download` on a link to it, or `http.get` with `save`"
    )]
    UrlIsDownload,
    /// `reason` is a Chromium error code, such as `net::ERR_CONNECTION_REFUSED`.
    #[error("the page could not be loaded ({reason})")]
    PageLoadFailed { reason: String },
    #[error(
        "the page could not be loaded (status 407: check the user name and password in \
         `http_proxy` or `https_proxy`)"
    )]
    ProxyAuthenticationFailed,
    #[error("the server responded 401 to the user name and password in the URL")]
    UrlCredentialsRejected,
    #[error("an earlier `goto` gave other credentials for this origin, and the browser keeps them")]
    UrlCredentialsConflict,
    #[error("the page's server has not responded")]
    NavigationPending,
    #[error(
        "a request that the page sent has no response; if it is a long poll, end the step with a \
         `wait` for the result"
    )]
    PageRequestPending,
    #[error("the page is at another URL")]
    PageUrlMismatch,

    #[error("`nth` must be an integer, got `{value}`")]
    InvalidNth { value: String },
    #[error("`checked` must be true or false, got `{value}`")]
    InvalidChecked { value: String },
    #[error("`{key}` is not a key such as Enter, ArrowDown or Control+a; `fill` types text")]
    UnknownKeyboardKey { key: String },
    #[error("{reason}")]
    TargetNotFound { reason: String },
    #[error("{reason}")]
    TargetNotActionable { reason: String },
    #[error("{reason}")]
    TargetUnsuitable { reason: String },
    #[error("it moves or gets covered when the mouse comes near")]
    TargetUnstable,
    #[error("its frame is empty")]
    FrameEmpty,
    #[error("the mouse does not reach its frame")]
    FrameUnreachable,
    #[error("the click did not reach it")]
    ClickNotReceived,

    #[error("the value is longer than its maxlength of {max_length}")]
    FieldValueTooLong { max_length: usize },
    #[error("it takes a number, and the value is not a number")]
    FieldValueNotNumeric,
    #[error(
        "the field did not keep the value; if the page is meant to change it, add `verify: false`"
    )]
    FieldValueChanged,
    #[error(
        "the field of the previous `fill` did not keep the value; if the page is meant to change \
         it, add `verify: false` to that `fill`"
    )]
    PreviousFieldValueChanged,
    #[error("typing the value key by key has not finished")]
    TypingPending,
    #[error("the page changed the selection; if it is meant to, add `verify: false`")]
    SelectionChanged,
    #[error("the form was not submitted: field `{field}` is invalid: {reason}")]
    FormValidationFailed { field: String, reason: String },

    #[error("the script threw {reason}")]
    ScriptThrew { reason: String },
    #[error("the script has not finished")]
    ScriptPending,
    #[error("the page was replaced before the script finished")]
    ScriptInterrupted,
    #[error("its result is not JSON")]
    ScriptResultNotJson,
    #[error("its result is not JSON after redaction: {reason}")]
    RedactedResultNotJson { reason: String },
    #[error("the screenshot is not valid base64")]
    InvalidScreenshot,

    #[error("it takes only one file")]
    TooManyUploadFiles,
    #[error("the browser cannot read the file")]
    UploadUnreadable,
    #[error("the attached browser does not share this machine's temporary directory")]
    TempDirectoryNotShared,
    #[error("it is not a file input, and a click on it opened no file chooser")]
    FileChooserNotOpened,
    #[error("the click started no download")]
    DownloadNotStarted,
    #[error("the download has not finished")]
    DownloadPending,
    #[error("the download was interrupted")]
    DownloadInterrupted,

    #[error(transparent)]
    #[serde(untagged)]
    Frame(Box<FrameError>),
    #[error(transparent)]
    #[serde(untagged)]
    Resource(#[from] ResourceError),
    #[error(transparent)]
    #[serde(untagged)]
    Vault(#[from] VaultError),
}

/// An error in locating a frame of the target. It has the code of `cause`.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("for its frame `{selector}`, {cause}")]
#[serde(transparent)]
pub struct FrameError {
    #[serde(skip)]
    selector: String,
    cause: BrowserError,
}

impl BrowserError {
    pub fn in_frame(self, selector: &str) -> Self {
        Self::Frame(Box::new(FrameError { selector: selector.to_owned(), cause: self }))
    }
}

impl CodedError for BrowserError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::PageLoadFailed { .. }
            | Self::ProxyAuthenticationFailed
            | Self::DownloadInterrupted => ErrorKind::Network,
            Self::UrlCredentialsRejected => ErrorKind::Status,
            Self::TabOpenTimeout { .. } => ErrorKind::Timeout,
            Self::RedactedResultNotJson { .. } => ErrorKind::Parse,
            Self::Frame(error) => error.cause.kind(),
            Self::Resource(error) => error.kind(),
            Self::Vault(error) => error.kind(),
            _ => ErrorKind::Browser,
        }
    }
}

impl From<io::Error> for BrowserError {
    fn from(error: io::Error) -> Self {
        Self::Resource(error.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::effects::StepError;

    #[test]
    fn frame_error_has_the_code_of_its_cause() {
        let cause = BrowserError::TargetNotFound { reason: "nothing matches it".into() };
        let error = StepError::from(cause.in_frame("#a"));
        assert_eq!(error.code, "target_not_found");
        assert_eq!(error.message, "for its frame `#a`, nothing matches it");
    }
}
