//! A stub of Anthropic's Messages API. No test calls the real API.

use serde_json::{Value, json};

use super::{ReceivedRequest, Reply, Sandbox, Server};

pub const API_KEY: &str = "made-up/model+key-4711";

impl Sandbox {
    /// Sets the environment variables that make later commands use `api` as the Messages API.
    pub fn with_model_api(self, api: &Server) -> Self {
        self.env("ANTHROPIC_BASE_URL", &api.url).env("ANTHROPIC_API_KEY", API_KEY)
    }
}

/// Starts a server that returns `replies` in order and then repeats the last one.
pub fn start_model_api(replies: Vec<Reply>) -> Server {
    let request_count = std::sync::atomic::AtomicUsize::new(0);
    Server::start(move |_| {
        let index = request_count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        replies[index.min(replies.len() - 1)].clone()
    })
}

pub fn build_message(text: &str, stop_reason: &str) -> Value {
    json!({
        "id": "msg_01", "type": "message", "role": "assistant", "model": "claude-opus-5-5",
        "content": [
            { "type": "thinking", "thinking": "", "signature": "c2lnbmF0dXJl" },
            { "type": "text", "text": text },
        ],
        "stop_reason": stop_reason, "stop_sequence": null, "stop_details": null,
        "usage": { "input_tokens": 1000, "output_tokens": 100, "iterations": null },
    })
}

pub fn build_text_reply(text: impl ToString) -> Reply {
    Reply::json(build_message(&text.to_string(), "end_turn"))
}

pub fn build_stop_reply(text: &str, stop_reason: &str) -> Reply {
    Reply::json(build_message(text, stop_reason))
}

/// Builds an error reply with a `retry-after-ms` of 1.
pub fn build_error_reply(status: u16, kind: &str, message: &str) -> Reply {
    let body = json!({ "type": "error", "error": { "type": kind, "message": message } });
    Reply::json(body).status(status).header("retry-after-ms", "1")
}

pub fn parse_request_body(request: &ReceivedRequest) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}
