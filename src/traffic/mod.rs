//! Records HTTP traffic, replays it to a service and compares the responses.

pub mod accept;
pub mod client;
pub mod compare;
pub mod credentials;
pub mod endpoint;
pub mod graphql;
pub mod hosts;
pub mod input;
pub mod judge;
pub mod outbound;
pub mod pattern;
pub mod record;
pub mod replay;
pub mod report;
pub mod serve;
pub mod snapshot;
