//! Implements the engine's capability traits with a caller's capabilities.

use serde::Serialize;

use super::capabilities::{Browser, Fs, Net};
use crate::effects::{
    self, Action, ActionResult, AiCall, BrowserCall, CallContext, CallError, CallFuture, Capture,
    CodedError, ErrorKind, FileRead, FileReply, FileWrite, HttpCall, HttpReply, PageReply, Payload,
    Reply,
};

pub struct Adapter<T>(pub T);

#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
enum AdapterError {
    #[error("capturing the secret `{secret}` requires the real capability, which redacts it")]
    CaptureUnsupported { secret: String },
    #[error(
        "expected one result in the `PageReply` for each `eval`, `screenshot` and `download` action, in order"
    )]
    PageResultsMismatch,
}

impl CodedError for AdapterError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::CaptureUnsupported { .. } => ErrorKind::Secret,
            Self::PageResultsMismatch => ErrorKind::Browser,
        }
    }
}

/// A caller's reply is not redacted, so the journal would store a captured value.
fn reject_captures(captures: &[Capture]) -> Result<(), CallError> {
    let Some(capture) = captures.first() else { return Ok(()) };
    let secret = capture.secret_name.local_name().to_owned();
    Err(CallError::not_sent(AdapterError::CaptureUnsupported { secret }))
}

/// Without this check, a step would succeed although its file was not written.
fn check_results(call: &BrowserCall, page: &PageReply) -> Result<(), CallError> {
    let expected_is_file = call.actions.iter().filter_map(|action| match action {
        Action::Eval(_) => Some(false),
        _ => action.output_path().map(|_| true),
    });
    let actual_is_file = page.results.iter().map(|result| matches!(result, ActionResult::File(_)));
    match expected_is_file.eq(actual_is_file) {
        true => Ok(()),
        false => Err(CallError::in_flight(AdapterError::PageResultsMismatch)),
    }
}

impl<T: Net> effects::Net for Adapter<T> {
    fn send<'a>(
        &'a self,
        call: &'a HttpCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, HttpReply> {
        Box::pin(async move {
            reject_captures(&call.capture)?;
            Ok(self.0.send(call, context).await?.0)
        })
    }

    fn query_model<'a>(
        &'a self,
        call: &'a AiCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, Reply> {
        Box::pin(async move { Ok(Reply::Ai(self.0.query_model(call, context).await?.0)) })
    }
}

impl<T: Fs> effects::Fs for Adapter<T> {
    fn read(&self, call: &FileRead) -> Result<FileReply, CallError> {
        Ok(FileReply { content: self.0.read(call)?.map(Payload::new), masked_secrets: Vec::new() })
    }

    fn file_size(&self, path: &str) -> Result<u64, CallError> {
        self.0.file_size(path)
    }

    fn write(&self, call: &FileWrite, offset: u64) -> Result<(), CallError> {
        self.0.write(call, offset)
    }
}

impl<T: Browser> effects::Browser for Adapter<T> {
    fn perform<'a>(
        &'a self,
        call: &'a BrowserCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, PageReply> {
        Box::pin(async move {
            reject_captures(&call.capture)?;
            let page = self.0.perform(call, context).await?.0;
            check_results(call, &page).map(|()| page)
        })
    }

    fn release_tab(&self, tab: &str) {
        self.0.release_tab(tab);
    }

    fn reset_if_crashed(&self) -> bool {
        self.0.reset_if_crashed()
    }
}
