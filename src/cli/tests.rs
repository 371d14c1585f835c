//! Tests the help texts, and the manual page that is generated from them.

use std::fs;
use std::path::Path;

use clap::{CommandFactory, Parser};

use super::Cli;

#[test]
fn help_of_every_command_has_examples_that_parse() {
    let cli = Cli::command();
    let names = cli.get_subcommands().map(clap::Command::get_name);
    for name in names.filter(|name| *name != "traffic") {
        let help = Cli::try_parse_from(["browserflow", name, "--help"]).err().unwrap();
        assert_eq!(help.exit_code(), 0);
        let help = help.to_string();
        let examples = help.split_once("\nExample").unwrap_or_else(|| panic!("{help}")).1;
        for example in examples.lines().filter(|line| line.starts_with("  browserflow ")) {
            let example = example.replace("$(browserflow runs last)", "RUN-ID");
            let args = shlex::split(example.split(['>', '&', '|']).next().unwrap()).unwrap();
            assert_eq!(Cli::try_parse_from(args).err().map(|error| error.to_string()), None);
        }
    }
}

fn render_help(command: &mut clap::Command, name: &str, page: &mut String) {
    let help = command.render_long_help().to_string();
    let lines: Vec<_> = help.lines().map(str::trim_end).collect();
    *page += &format!("\n## {name}\n\n```text\n{}\n```\n", lines.join("\n"));
    for subcommand in
        command.get_subcommands_mut().filter(|subcommand| subcommand.get_name() != "help")
    {
        render_help(subcommand, &format!("{name} {}", subcommand.get_name()), page);
    }
}

#[test]
fn command_reference_matches_help_output() {
    let mut page = "# Commands\n\nThis page is generated from `--help`.\n".to_owned();
    let mut command = Cli::command().term_width(100);
    command.build();
    render_help(&mut command, "browserflow", &mut page);
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &page).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == page, "run this test again with UPDATE_DOCS=1");
}
