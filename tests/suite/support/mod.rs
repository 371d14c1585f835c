//! Shared test helpers: a temporary project, a runner for the binary, and loopback servers.

pub mod echoes;
pub mod model;
mod real_server;
mod runs;
mod sandbox;
mod server;
pub mod shop;
mod steps;
pub mod tools;

use std::io::Read;

use proptest::test_runner::{Config, RngSeed};
pub use real_server::RealServer;
pub use sandbox::{CommandOutput, Sandbox};
pub use server::{Headers, ReceivedRequest, Reply, Server};

/// Returns a proptest configuration that runs `cases` cases from a fixed seed.
pub fn create_proptest_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(8477), failure_persistence: None, ..Config::default() }
}

/// Parses YAML in which, as in a flow, only `true` and `false` are booleans.
pub fn parse_yaml(text: &str) -> serde_json::Value {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true })
        .unwrap()
}

#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(120);
    while !condition() {
        assert!(std::time::Instant::now() < deadline, "timed out waiting until {description}");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

/// Compresses `plain` with the content coding `encoding`. An unknown coding leaves it unchanged.
pub fn compress(encoding: &str, plain: &[u8]) -> Vec<u8> {
    let level = flate2::Compression::fast();
    let mut encoder: Box<dyn Read> = match encoding {
        "gzip" => Box::new(flate2::read::GzEncoder::new(plain, level)),
        "deflate" => Box::new(flate2::read::ZlibEncoder::new(plain, level)),
        "br" => Box::new(brotli::CompressorReader::new(plain, 4096, 1, 20)),
        "zstd" => Box::new(zstd::stream::read::Encoder::new(plain, 1).unwrap()),
        _ => Box::new(plain),
    };
    let mut compressed = Vec::new();
    encoder.read_to_end(&mut compressed).unwrap();
    compressed
}

#[expect(deprecated, reason = "ring is the only provider that is compiled in")]
pub fn create_crypto_provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
