//! Verifies the journals in `fix/`, as a program and as a test.

use browserflow::{Environment, Error, Runtime, Verification};

async fn verify_fixtures() -> Result<Verification, Error> {
    Runtime::new(Environment::new(env!("CARGO_MANIFEST_DIR"))).verify(["fix"]).await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    println!("{}", verify_fixtures().await?);
    Ok(())
}

#[tokio::test]
async fn flows_match_their_fixtures() -> Result<(), Error> {
    verify_fixtures().await.map(drop)
}
