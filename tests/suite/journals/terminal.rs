//! Tests colour and progress output.

use super::{add_price_rounding, create_watch_project};

#[test]
fn colour_and_progress_require_terminal_and_respect_no_color() {
    let project = create_watch_project();
    add_price_rounding(&project);
    project.write("slow.yaml", "name: slow\nsteps: [{id: delay, sleep: 200ms}]");
    let colour = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
    for (args, exit_code, progress) in
        [(&["replay", "fix", "--verify"][..], 1, "/2"), (&["run", "slow.yaml"], 0, " steps, ")]
    {
        let output = project.run_in_terminal(args, "").assert_exit_code(exit_code).stdout;
        assert!(colour.is_match(&output) && output.contains(progress), "{output:?}");
        let plain = project
            .clone()
            .env("NO_COLOR", "1")
            .run_in_terminal(args, "")
            .assert_exit_code(exit_code)
            .stdout;
        assert!(!colour.is_match(&plain), "{plain:?}");
        project
            .run(args)
            .assert_exit_code(exit_code)
            .assert_output_excludes("\x1b")
            .assert_output_excludes("\r")
            .assert_output_excludes(progress);
    }
}
