//! Tests the commands that verify, update, compare and inspect journals.

mod declarations;
mod diff;
mod edits;
mod init;
mod inspect;
mod inspector;
mod reports;
mod terminal;
mod unverifiable;
mod update;

use serde_json::json;

use crate::support::{CommandOutput, Reply, Sandbox, Server};

const FLOW: &str = "flows/watch.yaml";
const CHEAP_JOURNAL: &str = "fix/cheap.journal.json";
const EXPENSIVE_JOURNAL: &str = "fix/dear.journal.json";
/// Text with markup, terminal escapes, CI workflow commands and a bidirectional override.
const INJECTION_TEXT: &str = "</script><img src=x onerror=alert(1)>]]>`|\u{1b}[2J\u{0}\n::error::a\n##[error]b\n# Title\u{202e}";

const WATCH_FLOW_SOURCE: &str = "\
name: watch
inputs:
  item: { type: string }
  limit: { type: number, default: 100 }
steps:
  - id: quote
    http.get: URL/quote/${{ inputs.item }}
  - id: shape
    transform:
      title: steps.quote.body.title
      price: steps.quote.body.price
  - id: notify
    when: steps.shape.price < inputs.limit
    http.post:
      url: URL/hook
      json:
        text: ${{ steps.shape.title }} is now ${{ steps.shape.price }}
output: steps.shape
";

/// Creates a project with two journals of the price watch flow. Its server is stopped on return.
fn create_watch_project() -> Sandbox {
    create_watch_project_with_title("Kettle")
}

fn create_watch_project_with_title(title: &'static str) -> Sandbox {
    let shop = Server::start(move |request| match request.path() {
        "/quote/cheap" => Reply::json(json!({"title": title, "price": 79.5})),
        "/quote/dear" => Reply::json(json!({"title": "Grinder", "price": 250.25})),
        _ => Reply::json(json!({"ok": true})),
    });
    let project = Sandbox::new();
    project.write(FLOW, WATCH_FLOW_SOURCE.replace("URL", &shop.url));
    for (item, journal) in [("item=cheap", CHEAP_JOURNAL), ("item=dear", EXPENSIVE_JOURNAL)] {
        project.run(&["run", FLOW, "--input", item, "--record-journal", journal]).assert_success();
    }
    project
}

/// Edits the flow so that it diverges from both journals.
fn add_price_rounding(project: &Sandbox) {
    project.edit(FLOW, "body.price", "body.price | round");
}

fn run_replay(project: &Sandbox, args: &[&str]) -> CommandOutput {
    project.run(&[&["replay"], args].concat())
}

/// Returns the lines that a diff from `old` to `new` inserts.
fn find_added_lines<'a>(old: &str, new: &'a str) -> Vec<&'a str> {
    let diff = similar::TextDiff::from_lines(old, new);
    let added = diff.iter_all_changes().filter(|it| it.tag() == similar::ChangeTag::Insert);
    added.filter_map(|change| new.lines().nth(change.new_index()?)).collect()
}

#[track_caller]
fn assert_injection_escaped(output: CommandOutput) {
    let control_sequences = ["\u{1b}[2J", "\0", "\u{202e}", "\n::error::a", "##[", "\n# Title"];
    control_sequences.iter().fold(output.assert_output_contains("onerror"), |output, text| {
        output.assert_output_excludes(text)
    });
}
