//! Serves the demo shop from the binary.

use std::process::Command;

use super::RealServer;

pub const WEBHOOK_TOKEN: &str = "demo-webhook-token";
pub const PASSWORD: &str = "demo-shop-password";
pub const TOTP_SEED: &str = "MJZG653TMVZGM3DPO4QGIZLNN4";
pub const COUPON: &str = "WELCOME10";

#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    Main,
    /// Adds `currency` to products, and has a bug: a coupon replaces a promotion.
    PullRequest,
}

pub fn start_shop(build: Build) -> RealServer {
    RealServer::start(
        Command::new(env!("CARGO_BIN_EXE_browserflow"))
            .args(["demo", "serve", "--port", "0"])
            .args((build == Build::PullRequest).then_some("--pull-request")),
    )
}
