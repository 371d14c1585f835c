//! Calls methods of the `Agent`, the script that is injected into each document.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::{dom, page};
use chromiumoxide::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, EvaluateParams,
};
use futures::future::{Either, select};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::chromium::Chromium;
use super::error::{ActionError, BrowserError};
use super::state::Frame;

/// Evaluates to the document's singleton `Agent`.
const AGENT_SCRIPT: &str = concat!(
    "globalThis[Symbol.for('agent')] ??= (() => { 'use strict';\n",
    include_str!("page/tree.js"),
    include_str!("page/names.js"),
    include_str!("page/locate.js"),
    include_str!("page/values.js"),
    include_str!("page/pointer.js"),
    include_str!("page/record.js"),
    include_str!("page/waiting.js"),
    include_str!("page/controls.js"),
    include_str!("page/submission.js"),
    include_str!("page/agent.js"),
    "return new Agent(); })()",
);

/// How long to wait for a navigation to start after the page has requested it.
const NAVIGATION_START_TIMEOUT: Duration = Duration::from_millis(250);

/// One document of one frame. Its calls fail as stale once the frame has another document.
#[derive(Clone)]
pub struct Document<'c> {
    chromium: &'c Chromium,
    pub frame: String,
    pub session: String,
    loader_id: String,
    agent_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EvaluationResult<T> {
    pub result: RemoteObject<T>,
    pub exception_details: Option<ExceptionDetails>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteObject<T> {
    pub value: Option<T>,
    pub object_id: Option<String>,
    pub unserializable_value: Option<String>,
    description: Option<String>,
}

#[derive(Deserialize)]
pub struct ExceptionDetails {
    text: String,
    exception: Option<RemoteObject<Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum AgentResponse<T> {
    Value(T),
    NotFound(String),
    NotActionable(String),
    NonRetryable(String),
}

impl ExceptionDetails {
    /// Returns the exception's message without its stack trace.
    pub fn message(&self) -> String {
        let thrown = self.exception.as_ref().and_then(|thrown| {
            thrown.description.clone().or_else(|| Some(thrown.value.as_ref()?.as_str()?.to_owned()))
        });
        let thrown = thrown.unwrap_or_else(|| self.text.clone());
        thrown.split("\n    at ").next().unwrap_or_default().to_owned()
    }
}

impl<T> EvaluationResult<T> {
    /// Converts an exception of the `Agent`, which is not expected to throw, into an error.
    fn into_result(self) -> Result<RemoteObject<T>, ActionError> {
        match self.exception_details {
            Some(exception) => {
                // Not `Stale`, or a check that threw would pass as if its page had navigated.
                Err(ActionError::NotActionable(BrowserError::PageReadFailed {
                    reason: exception.message(),
                }))
            }
            None => Ok(self.result),
        }
    }
}

/// Builds the command that calls `function` with `object` as `this` and awaits its result.
pub fn build_function_call(
    object: &str,
    function: &str,
    arguments: Vec<Value>,
) -> CallFunctionOnParams {
    let argument = |value| CallArgument { value: Some(value), ..Default::default() };
    CallFunctionOnParams {
        object_id: Some(object.to_owned().into()),
        arguments: Some(arguments.into_iter().map(argument).collect()),
        return_by_value: Some(true),
        await_promise: Some(true),
        ..CallFunctionOnParams::new(function)
    }
}

impl Chromium {
    /// Waits until `frame` has no pending navigation, then returns its document.
    pub async fn wait_for_document(&self, frame: &str) -> Result<Document<'_>, ActionError> {
        let wait_while = |predicate: fn(&Frame) -> bool| {
            self.wait_until(move |state| {
                (!state.frames.get(frame).is_some_and(predicate)).then_some(())
            })
        };
        if tokio::time::timeout(
            NAVIGATION_START_TIMEOUT,
            wait_while(|frame| frame.is_navigation_requested),
        )
        .await
        .is_err()
        {
            self.update_frame(frame, |frame| frame.is_navigation_requested = false);
        }
        wait_while(|frame| frame.navigation.is_some()).await?;
        self.get_document(frame).await
    }

    pub async fn get_document(&self, frame: &str) -> Result<Document<'_>, ActionError> {
        let existing = self.state.borrow().frames.get(frame).map(|existing| Document {
            chromium: self,
            frame: frame.to_owned(),
            session: existing.session.clone(),
            loader_id: existing.loader_id.clone(),
            agent_id: existing.agent_id.clone().unwrap_or_default(),
        });
        let mut document = existing.ok_or_else(ActionError::stale_document)?;
        if document.agent_id.is_empty() {
            document.agent_id = document.run_until_replaced(document.install_agent()).await?;
            self.update_frame(frame, |frame| frame.agent_id = Some(document.agent_id.clone()));
        }
        Ok(document)
    }

    pub fn update_frame(&self, frame: &str, update: impl FnOnce(&mut Frame)) {
        self.state.send_if_modified(|state| {
            state.frames.get_mut(frame).map(update);
            false
        });
    }
}

impl<'c> Document<'c> {
    /// Calls `method` of the `Agent` once the DOM is ready. `arguments` is a JSON array.
    pub async fn call_agent<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: Value,
    ) -> Result<T, ActionError> {
        self.send_agent_call(method, arguments, true).await
    }

    /// Like [`Document::call_agent`], but does not wait for the DOM.
    pub async fn call_agent_now<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: Value,
    ) -> Result<T, ActionError> {
        self.send_agent_call(method, arguments, false).await
    }

    async fn send_agent_call<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: Value,
        needs_dom: bool,
    ) -> Result<T, ActionError> {
        let function = "function (...all) { return this.invoke(...all); }";
        let call = build_function_call(
            &self.agent_id,
            function,
            vec![json!(method), arguments, json!(needs_dom)],
        );
        let response = self
            .chromium
            .connection
            .call::<EvaluationResult<AgentResponse<T>>, _>(&self.session, call);
        let response = self.run_until_replaced(response).await.inspect_err(|_| {
            // A document can be replaced without a navigation.
            self.chromium.update_frame(&self.frame, |frame| frame.agent_id = None);
        });
        match response?.into_result()?.value.ok_or_else(ActionError::stale_document)? {
            AgentResponse::Value(value) => Ok(value),
            AgentResponse::NotFound(reason) => {
                Err(ActionError::NotActionable(BrowserError::TargetNotFound { reason }))
            }
            AgentResponse::NotActionable(reason) => {
                Err(ActionError::NotActionable(BrowserError::TargetNotActionable { reason }))
            }
            AgentResponse::NonRetryable(reason) => {
                Err(BrowserError::TargetUnsuitable { reason }.into())
            }
        }
    }

    /// Returns the CDP object id of the element at `index` among those that the last call found.
    pub async fn get_element_object_id(&self, index: usize) -> Result<String, ActionError> {
        let call = build_function_call(
            &self.agent_id,
            "function (index) { return this.elements[index]; }",
            vec![json!(index)],
        );
        let call = CallFunctionOnParams { return_by_value: None, ..call };
        let response: EvaluationResult<Value> =
            self.chromium.connection.call(&self.session, call).await?;
        response.into_result()?.object_id.ok_or_else(ActionError::stale_document)
    }

    /// Returns the id of the frame that the found element at `index` embeds.
    pub async fn get_element_frame_id(&self, index: usize) -> Result<String, ActionError> {
        let object_id = Some(self.get_element_object_id(index).await?.into());
        let describe = dom::DescribeNodeParams { object_id, ..Default::default() };
        let description: Value = self.chromium.connection.call(&self.session, describe).await?;
        let frame = description["node"]["frameId"].as_str();
        frame.map(str::to_owned).ok_or(ActionError::NotActionable(BrowserError::FrameEmpty))
    }

    /// Runs `future`, failing as stale if the frame gets another document first.
    pub async fn run_until_replaced<T>(
        &self,
        future: impl Future<Output = Result<T, ActionError>>,
    ) -> Result<T, ActionError> {
        let replaced = self.chromium.wait_until(|state| {
            state
                .frames
                .get(&self.frame)
                .is_none_or(|frame| frame.loader_id != self.loader_id)
                .then_some(())
        });
        match select(std::pin::pin!(replaced), std::pin::pin!(future)).await {
            Either::Left((wait_result, _)) => {
                Err(wait_result.err().unwrap_or_else(ActionError::stale_document))
            }
            Either::Right((result, _)) => result,
        }
    }

    async fn install_agent(&self) -> Result<String, ActionError> {
        let connection = &self.chromium.connection;
        let isolated_world = page::CreateIsolatedWorldParams {
            world_name: Some("browserflow".into()),
            ..page::CreateIsolatedWorldParams::new(self.frame.clone())
        };
        let isolated_world: page::CreateIsolatedWorldReturns =
            connection.call(&self.session, isolated_world).await?;
        let context_id = Some(isolated_world.execution_context_id);
        let evaluate = EvaluateParams { context_id, ..EvaluateParams::new(AGENT_SCRIPT) };
        let response: EvaluationResult<Value> = connection.call(&self.session, evaluate).await?;
        response.into_result()?.object_id.ok_or_else(ActionError::stale_document)
    }
}
