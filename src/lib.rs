//! Record flows and traffic once, then verify offline that a change altered nothing.
//!
//! A [`Runtime`] compiles a flow, runs it with the real capabilities or [your own](capabilities),
//! and verifies journals. The API may change in any minor release before 1.0.
//!
//! ```
//! use browserflow::capabilities::{CallContext, CallFuture, HttpCall, HttpReply, Net};
//! use browserflow::{Environment, RunOptions, Runtime};
//!
//! struct FakeShop;
//!
//! impl Net for FakeShop {
//!     fn send<'a>(&'a self, call: &'a HttpCall, _: CallContext<'a>) -> CallFuture<'a, HttpReply> {
//!         Box::pin(async { Ok(HttpReply::from_json(call, 200, &serde_json::json!({"price": 42}))) })
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let project = tempfile::tempdir()?;
//! let source = "
//! name: price
//! steps: [{id: quote, http.get: 'https://shop.example/quote'}]
//! output: steps.quote.body.price";
//! std::fs::write(project.path().join("price.yaml"), source)?;
//!
//! let runtime = Runtime::new(Environment::new(project.path()));
//! let flow = runtime.compile("price.yaml").await?;
//! let options = RunOptions::new().with_net(FakeShop).with_journal_file("fix/price.journal.json");
//! assert_eq!(runtime.run(&flow, options).await?.json(), "42");
//!
//! // Offline, and an error unless every journal still matches its flow.
//! runtime.verify(["fix"]).await?;
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs, unnameable_types)]

mod api;
mod cli;
mod config;
mod diff;
mod drivers;
mod effects;
mod engine;
mod expr;
mod flow;
mod format_1;
mod formats;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod journal;
mod login;
mod mcp;
mod redact;
mod report;
mod runtime;
mod store;
mod traffic;
mod util;

pub use api::{Error, Flow, RunOptions, RunOutput, Runtime, Verification, capabilities};
#[doc(hidden)]
pub use cli::main as run_cli;
pub use effects::{ErrorKind, StepError};
pub use util::environment::Environment;
