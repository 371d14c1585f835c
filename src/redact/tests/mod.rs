//! Tests redaction with thousands of generated inputs.

#[expect(dead_code, reason = "the integration tests use the rest")]
#[path = "../../../tests/suite/support/echoes.rs"]
mod echoes;
mod flows;
mod traffic;
