//! Sends Chrome DevTools Protocol (CDP) commands and dispatches responses and events.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use chromiumoxide::Command;
use chromiumoxide::types::MethodId;
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::task::JoinSet;

use super::error::{ActionError, BrowserError};
use super::transport::Transport;

/// The session id of browser-level commands.
pub const BROWSER_SESSION: &str = "";

pub struct Connection {
    outgoing: mpsc::UnboundedSender<String>,
    calls: Mutex<CallTable>,
}

#[derive(Default)]
struct CallTable {
    last_id: u64,
    pending: HashMap<u64, PendingCall>,
    is_closed: bool,
}

struct PendingCall {
    session: String,
    method: MethodId,
    sender: oneshot::Sender<Result<Box<RawValue>, ActionError>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OutgoingMessage<'a, C> {
    id: u64,
    method: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    session_id: &'a str,
    params: C,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct IncomingMessage<'a> {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<ProtocolError>,
    #[serde(default)]
    method: &'a str,
    #[serde(default)]
    session_id: &'a str,
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ProtocolError {
    message: String,
}

/// Receives browser events in order, each before any response that arrived after it.
pub trait EventListener: Send + 'static {
    fn on_event(&self, connection: &Connection, session: &str, method: &str, params: &str);
    fn on_close(&self);
}

impl Connection {
    /// The connection stays open until the returned tasks are dropped.
    pub fn open(transport: Transport, listener: impl EventListener) -> (Arc<Self>, JoinSet<()>) {
        let Transport { outgoing: sink, mut incoming } = transport;
        let (outgoing, queue) = mpsc::unbounded();
        let connection = Arc::new(Self { outgoing, calls: Mutex::default() });
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            // Ignore errors: the reader task also detects a broken connection.
            let _ = queue.map(Ok).forward(sink).await;
        });
        let reader = connection.clone();
        tasks.spawn(async move {
            while let Some(message) = incoming.next().await {
                reader.dispatch_message(&message, &listener);
            }
            reader.close(&listener);
        });
        (connection, tasks)
    }

    /// Fails every pending and future call.
    pub fn close(&self, listener: &impl EventListener) {
        // Notify `listener` first, so that a caller whose call fails sees the state as closed.
        listener.on_close();
        *self.lock_calls() = CallTable { is_closed: true, ..CallTable::default() };
    }

    /// Sends `command` immediately, so that several commands can be in flight before any is
    /// awaited.
    ///
    /// `R` should declare only the fields in use: Chromium's responses diverge from the generated
    /// types.
    pub fn call<R: DeserializeOwned, C: Command>(
        &self,
        session: &str,
        command: C,
    ) -> impl Future<Output = Result<R, ActionError>> + use<R, C> {
        let (sender, receiver) = oneshot::channel();
        let method = command.identifier();
        let mut calls = self.lock_calls();
        if !calls.is_closed {
            calls.last_id += 1;
            let id = calls.last_id;
            calls.pending.insert(
                id,
                PendingCall { session: session.to_owned(), method: method.clone(), sender },
            );
            let message =
                OutgoingMessage { id, method: &method, session_id: session, params: command };
            let message = serde_json::to_string(&message).expect("commands are serializable");
            let _ = self.outgoing.unbounded_send(message);
        }
        async move {
            let result = receiver.await.map_err(|_| ActionError::browser_exited())??;
            serde_json::from_str(result.get()).map_err(|error| {
                BrowserError::InvalidBrowserResponse {
                    method: method.to_string(),
                    reason: error.to_string(),
                }
                .into()
            })
        }
    }

    /// Like [`Connection::call`], but discards the response body.
    pub fn execute<C: Command>(
        &self,
        session: &str,
        command: C,
    ) -> impl Future<Output = Result<(), ActionError>> + use<C> {
        let response = self.call::<IgnoredAny, C>(session, command);
        async { response.await.map(drop) }
    }

    /// Sends `command` without waiting. The listener receives the response as an event with the
    /// command's method name.
    pub fn send_no_wait(&self, session: &str, command: impl Command) {
        drop(self.execute(session, command));
    }

    /// Fails the pending calls of an ended `session`, to which the browser never responds.
    pub fn fail_session_calls(&self, session: &str) {
        for (_, call) in self.lock_calls().pending.extract_if(|_, call| call.session == session) {
            let _ = call.sender.send(Err(ActionError::stale_document()));
        }
    }

    fn dispatch_message(&self, message: &[u8], listener: &impl EventListener) {
        let message = crate::util::value::replace_lone_surrogates(message);
        let Ok(message) = serde_json::from_slice::<IncomingMessage>(&message) else { return };
        let Some(id) = message.id else {
            let params = message.params.map_or("{}", RawValue::get);
            return listener.on_event(self, message.session_id, message.method, params);
        };
        let Some(call) = self.lock_calls().pending.remove(&id) else { return };
        let get_error_message = || message.error.map(|error| error.message).unwrap_or_default();
        if let Err(Ok(unawaited_response)) = call.sender.send(message.result.ok_or_else(|| {
            ActionError::Stale(BrowserError::BrowserCommandRejected { reason: get_error_message() })
        })) {
            listener.on_event(self, &call.session, &call.method, unawaited_response.get());
        }
    }

    fn lock_calls(&self) -> MutexGuard<'_, CallTable> {
        self.calls.lock().expect("the `calls` mutex is not poisoned")
    }
}
