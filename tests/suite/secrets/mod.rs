//! End-to-end tests of secrets: their providers, their allowed hosts, and that none is stored.

#[cfg(target_os = "linux")]
mod keyring;
mod leaks;
mod providers;
mod undeclared;
mod uses;

use crate::support::Sandbox;

/// Creates a project that cannot reach the keyring of the user who runs the tests.
fn create_project_without_keyring() -> Sandbox {
    let sandbox = Sandbox::new();
    let missing_bus_address =
        format!("unix:path={}", sandbox.temp_directory().join("no-bus").display());
    sandbox.env("DBUS_SESSION_BUS_ADDRESS", &missing_bus_address)
}

/// Builds a flow that sends the secret `token`, declared as `declaration`, to `url`.
fn build_bearer_flow(declaration: &str, url: &str) -> String {
    format!(
        "name: bearer
secrets:
  token: {declaration}
steps:
  - id: call
    http.get:
      url: {url}
      auth:
        bearer: ${{{{ secrets.token }}}}
"
    )
}

fn get_last_authorization(server: &crate::support::Server) -> String {
    server.requests().last().unwrap().headers.get("authorization").unwrap().to_owned()
}
