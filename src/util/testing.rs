//! Helpers for unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Runs `cases` cases from a fixed seed, so that a failure is reproducible.
pub fn create_proptest_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(8477), failure_persistence: None, ..Config::default() }
}
