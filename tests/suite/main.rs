//! The integration tests, built as one binary because linking dominates the build time.

mod action;
mod ai;
mod applications;
mod browser;
mod clock;
mod compile;
mod engine;
mod examples;

mod extract_text;
mod files;
mod journals;
mod json;
mod judge;
mod layers;
mod limits;
mod manual;
mod mcp;
mod net;
mod packs;
mod real_servers;
mod resume;
mod rust_api;
mod schema;
mod secrets;
mod stored;
mod stored_errors;
mod stored_upgrade;
mod support;
mod traffic_compare;
mod traffic_wire;
mod walkthrough;
mod writes;
