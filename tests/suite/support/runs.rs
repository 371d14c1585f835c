//! Reads runs from a sandbox's store, and asserts on their error codes (docs/errors.md).

use serde_json::Value;

use super::{CommandOutput, Sandbox};

impl Sandbox {
    #[track_caller]
    pub fn get_last_run_id(&self) -> String {
        self.run(&["runs", "last"]).assert_success().stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn resume_last_run(&self, flags: &[&str]) -> CommandOutput {
        self.run(&[&["resume", &self.get_last_run_id()], flags].concat())
    }

    /// Returns the error of each failed step of the last run, tolerated failures included.
    #[track_caller]
    pub fn list_step_errors(&self) -> Vec<Value> {
        let report = self.inspect_run(&self.get_last_run_id());
        let steps = report["steps"].as_array().unwrap();
        steps.iter().filter_map(|step| step.get("error").cloned()).collect()
    }

    /// Returns the `code` of each of [`Sandbox::list_step_errors`].
    #[track_caller]
    pub fn list_error_codes(&self) -> Vec<String> {
        let errors = self.list_step_errors();
        errors.iter().map(|error| error["code"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn inspect_run(&self, run_id: &str) -> Value {
        self.run(&["inspect", run_id, "--format", "json"]).assert_success().parse_json()
    }
}

impl CommandOutput {
    /// Returns the code of the error that ended the run whose id this command printed.
    #[track_caller]
    pub fn get_error_code(&self) -> Option<String> {
        let sandbox = self.sandbox.as_ref().expect("the output is from `Sandbox::capture`");
        let run_id = regex::Regex::new(r"\d{8}-\d{6}-[0-9a-f]+").unwrap().find(&self.stderr)?;
        sandbox.inspect_run(run_id.as_str())["error"]["code"].as_str().map(str::to_owned)
    }

    /// Asserts that the command exited with `exit_code` because a step failed with `error_code`.
    #[track_caller]
    pub fn assert_run_fails(self, exit_code: i32, error_code: &str) -> Self {
        self.assert_run_result(exit_code, Some(error_code))
    }

    /// Like [`CommandOutput::assert_run_fails`], for test cases of which some have no error.
    #[track_caller]
    pub fn assert_run_result(self, exit_code: i32, error_code: Option<&str>) -> Self {
        let actual_error_code = self.get_error_code();
        assert_eq!(
            (self.code, actual_error_code.as_deref()),
            (Some(exit_code), error_code),
            "\n{}",
            self.combined_output()
        );
        self
    }
}
