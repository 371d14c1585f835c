//! Helpers that run a flow given only its steps.

use serde_json::Value;

use super::{CommandOutput, Sandbox};

impl Sandbox {
    /// Records a flow with `steps`, a YAML list optionally followed by other top-level keys.
    pub fn record_steps(&self, steps: &str) -> CommandOutput {
        self.record(&format!("name: flow\nsteps:\n{steps}\n"), &[])
    }

    /// Records a flow with `steps`, asserts that its journal verifies, and returns its output.
    #[track_caller]
    pub fn run_and_verify(&self, steps: &str) -> Value {
        let output = self.record_steps(steps).assert_success().parse_json();
        self.verify().assert_success();
        output
    }

    /// Asserts that `step`, given as the entries of a YAML mapping, fails with `kind`, `code` and a
    /// message that contains `text`, and returns the message. This uses `on_error: continue` and
    /// expects exit code 0, so an in-doubt write does not pass.
    #[track_caller]
    pub fn assert_step_fails(&self, step: &str, kind: &str, code: &str, text: &str) -> String {
        let output = self.run_and_verify(&format!("- {{id: call, on_error: continue, {step}}}"));
        let message = output["error"]["message"].as_str().unwrap_or_else(|| panic!("{output}"));
        assert!(output["error"]["kind"] == kind && message.contains(text), "{output}");
        assert_eq!(self.list_error_codes(), [code], "{message}");
        message.to_owned()
    }
}
