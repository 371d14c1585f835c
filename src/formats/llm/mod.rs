//! Request and response types of Anthropic's Messages API, for `ai` steps and the intent judge.
//! Performs no I/O.

mod api_config;
mod request;
mod response;
mod schema;

pub use api_config::{ApiConfig, ApiConfigError, KEY_VARIABLES};
pub use request::{DEFAULT_MODEL, DEFAULT_TIMEOUT, Effort, ModelRequest};
pub use response::{Completion, CompletionError, ModelResponse, Usage};
