//! Runs the step in `action.yml` the way the GitHub Actions runner does.

mod download;
mod verdicts;

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{CommandOutput, Sandbox};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const BINARY_INPUT: (&str, &str) = ("binary", env!("CARGO_BIN_EXE_browserflow"));

struct StepResult {
    output: CommandOutput,
    outputs: BTreeMap<String, String>,
    /// The job summary, which is identical to the report.
    summary: String,
    added_to_path: String,
}

fn read_yaml(name: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(format!("{REPOSITORY}/{name}")).unwrap()).unwrap()
}

fn run_step(
    sandbox: &Sandbox,
    inputs: &[(&str, &str)],
    env_variables: &[(&str, &str)],
) -> StepResult {
    let action = read_yaml("action.yml");
    let step = &action["runs"]["steps"][0];
    assert!(inputs.iter().all(|(name, _)| action["inputs"][name].is_object()), "unknown input");
    let evaluate = |expression: &Value| {
        let name = expression.as_str().unwrap().trim_matches(['$', '{', '}', ' ']);
        if name == "github.action_repository" {
            return "acme/browserflow";
        }
        let name = name.strip_prefix("inputs.").unwrap();
        let default = action["inputs"].get(name).unwrap()["default"].as_str().unwrap_or("");
        inputs.iter().find(|input| input.0 == name).map_or(default, |input| input.1)
    };
    let script = step["run"].as_str().unwrap();
    assert!(!script.contains("${{"), "the runner would interpolate inputs into the script");
    let files = ["GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_PATH"];
    let files = files.map(|name| (name, sandbox.temp_directory().join(name)));
    files.iter().for_each(|(_, file)| fs::write(file, "").unwrap());
    let command_output = CommandOutput::capture(
        Command::new("bash")
            .args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script])
            .current_dir(sandbox.root())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .envs([("CI", "true"), ("GITHUB_ACTIONS", "true"), ("GITHUB_REPOSITORY", "acme/shop")])
            .env("GITHUB_ACTION_PATH", REPOSITORY)
            .env("GITHUB_WORKSPACE", sandbox.root())
            .env("RUNNER_TEMP", sandbox.temp_directory())
            .envs(files.clone())
            .envs(
                step["env"]
                    .as_object()
                    .unwrap()
                    .iter()
                    .map(|(name, value)| (name, evaluate(value))),
            )
            .envs(env_variables.iter().copied()),
    );
    let [outputs, summary, added_to_path] =
        files.map(|(_, file)| fs::read_to_string(file).unwrap());
    let outputs = outputs.lines().map(|line| line.split_once('=').unwrap());
    let outputs: BTreeMap<_, _> =
        outputs.map(|(name, value)| (name.into(), value.into())).collect();
    for (name, output) in action["outputs"].as_object().unwrap() {
        let id = step["id"].as_str().unwrap();
        assert_eq!(output["value"], format!("${{{{ steps.{id}.outputs.{name} }}}}"));
        assert!(outputs.contains_key(name), "no {name}:\n{}", command_output.combined_output());
    }
    assert_eq!(fs::read_to_string(&outputs["report"]).unwrap(), summary);
    StepResult { output: command_output, outputs, summary, added_to_path }
}

impl StepResult {
    #[track_caller]
    fn assert_result(self, code: i32, verdict: &str) -> Self {
        assert_eq!(self.outputs["verdict"], verdict, "{}", self.output.combined_output());
        Self { output: self.output.assert_exit_code(code), ..self }
    }

    #[track_caller]
    fn assert_summary_contains(self, text: &str) -> Self {
        assert!(self.summary.contains(text), "expected {text:?} in:\n{}", self.summary);
        self
    }

    /// Returns the log lines that the runner would interpret as workflow commands.
    fn parse_workflow_commands(&self) -> Vec<&str> {
        let (mut commands, mut resume_marker) = (Vec::new(), None);
        for line in
            self.output.stdout.lines().chain(self.output.stderr.lines()).map(str::trim_start)
        {
            match (line.strip_prefix("::stop-commands::"), &resume_marker) {
                (_, Some(marker)) if line == marker => resume_marker = None,
                (_, Some(_)) => {}
                (Some(token), None) => resume_marker = Some(format!("::{token}::")),
                _ if line.starts_with("::") || line.contains("##[") => commands.push(line),
                _ => {}
            }
        }
        assert_eq!(resume_marker, None, "workflow commands must be re-enabled for later steps");
        commands
    }
}
