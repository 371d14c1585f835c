//! The traits through which a flow performs effects, and the types of their calls and replies.
//!
//! # Secrets
//!
//! A call contains references to secrets, never their values; [`SecretTemplate::resolve`]
//! substitutes values of your own. Only the real capabilities enforce a secret's `hosts` and redact
//! what they return. Your replies and errors are journaled unchanged, so they must not contain a
//! secret. For that reason, a step that captures a secret fails before it calls your capability.

pub use super::replies::{HttpReply, ModelReply, PageReply};
use crate::effects::NetError;
pub use crate::effects::{
    Action, AiCall, Auth, BrowserCall, CallContext, CallError, CallFuture, Clock, ElementState,
    FileRead, FileWrite, HttpCall, Locator, MultipartPart, OptionKey, Payload, Random, RequestBody,
    Scroll, SecretRef, SecretTemplate, SignatureEncoding, SigningOptions, Target, Time, Wait,
    WriteMode,
};

/// The capability of `http` and `ai` steps.
pub trait Net {
    /// Sends `call` and follows redirects. Any status is `Ok`; the step decides which it accepts.
    ///
    /// The implementation enforces `context.timeout`, and honours [`CallContext::is_idempotent`].
    fn send<'a>(
        &'a self,
        call: &'a HttpCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, HttpReply>;

    /// Sends the prompt of an `ai` step to a model. By default, the step fails.
    fn query_model<'a>(
        &'a self,
        _call: &'a AiCall,
        _context: CallContext<'a>,
    ) -> CallFuture<'a, ModelReply> {
        Box::pin(async { Err(CallError::not_sent(NetError::ModelUnsupported)) })
    }
}

/// The capability of file steps, uploads and downloads.
///
/// Only the real one restricts paths to the project.
pub trait Fs {
    /// Returns the content, or `None` if the file does not exist. Unless `call.raw` is set, the
    /// content must be UTF-8.
    fn read(&self, call: &FileRead) -> Result<Option<Vec<u8>>, CallError>;

    /// Returns the file size in bytes, or 0 if the file does not exist. It becomes the `offset` of
    /// an append.
    fn file_size(&self, path: &str) -> Result<u64, CallError>;

    /// Returns once the write is durable. It can be repeated, so a replacement must be atomic, and
    /// an append that already began at `offset` must be completed, not duplicated.
    fn write(&self, call: &FileWrite, offset: u64) -> Result<(), CallError>;
}

/// The capability of `browser` steps.
pub trait Browser {
    /// Performs the actions of `call` in `context.tab`, and returns the resulting page.
    fn perform<'a>(
        &'a self,
        call: &'a BrowserCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, PageReply>;

    /// Closes the tab of a finished parallel item, if the item opened one.
    fn release_tab(&self, _tab: &str) {}

    /// Returns true once for each crash, after which the next `perform` starts a new browser.
    /// `perform` must not restart the browser otherwise, because a new one has no session.
    fn reset_if_crashed(&self) -> bool {
        false
    }
}
