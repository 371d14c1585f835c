//! Checks the documentation: shell examples, links, and pages that must match the code.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use regex::Regex;

use crate::support::{CommandOutput, Sandbox};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn read_repository_file(name: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(REPOSITORY).join(name)).unwrap()
}

fn find_files(directory: &str, extension: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(Path::new(REPOSITORY).join(directory)).into_iter();
    let included = entries.filter_entry(|entry| {
        entry.depth() == 0 || !matches!(entry.file_name().to_str(), Some("target" | ".git"))
    });
    let paths = included.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|actual| actual == extension)).collect()
}

fn find_captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|groups| groups[1].to_owned()).collect()
}

struct ShopProcess(Child);

impl Drop for ShopProcess {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Runs the `sh` blocks of `page` as one script, with the demo shop on an ephemeral port. Each
/// `yaml` block is written to the file that its first line names.
fn run_page_commands(page: &str, project: &Sandbox) -> CommandOutput {
    let mut shop = ShopProcess(project.command(&["demo", "serve", "--port", "0"]).spawn().unwrap());
    let first_line =
        BufReader::new(shop.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let address = find_captures(r"(127\.0\.0\.1:\d+)", &first_line).remove(0);
    for file in project.list_files() {
        let text = fs::read_to_string(&file).unwrap();
        fs::write(file, text.replace("127.0.0.1:8477", &address)).unwrap();
    }
    let page = read_repository_file(page).replace("127.0.0.1:8477", &address);
    let blocks =
        find_captures(r"(?s)```(?:sh|yaml)\n(.*?)```", &page).into_iter().map(|block| match block
            .strip_prefix("# ")
            .and_then(|rest| rest.split_once('\n'))
        {
            Some((name, text)) => format!("cat >{name} <<'END'\n{text}END\n"),
            None => block.replace("browserflow demo serve &", ""),
        });
    let binary = project.command(&[]);
    let directory = Path::new(binary.get_program()).parent().unwrap().display();
    let script = format!("PATH='{directory}':$PATH\n{}", blocks.collect::<String>());
    let environment = binary.get_envs().map(|(name, value)| (name, value.unwrap()));
    let mut shell = Command::new("bash");
    shell.args(["-exc", &script]).current_dir(project.root()).env_clear().envs(environment);
    CommandOutput::capture(&mut shell).assert_success()
}

#[test]
fn readme_commands_succeed() {
    let project = Sandbox::new();
    project.copy_from_repository("flows");
    run_page_commands("README.md", &project)
        .assert_output_contains("Aria Wireless Headphones")
        .assert_output_contains("currency");
    assert!(project.read("out/price.html").contains("notify"));
}

#[test]
fn getting_started_commands_succeed() {
    run_page_commands("docs/getting-started.md", &Sandbox::without_config())
        .assert_output_contains("recorded fix/");
}

#[test]
fn links_resolve_and_readme_links_to_every_page() {
    let read_without_code_blocks = |page: &Path| {
        Regex::new(r"(?s)```.*?```")
            .unwrap()
            .replace_all(&read_repository_file(page), "")
            .into_owned()
    };
    let to_anchor = |heading: String| {
        let slug = heading.to_lowercase().replace(' ', "-");
        slug.replace(
            |character: char| !character.is_alphanumeric() && !"-_".contains(character),
            "",
        )
    };
    let mut broken_links = Vec::new();
    for page in find_files("", "md") {
        for link in find_captures(r"\]\(([^):\s]+)\)", &read_without_code_blocks(&page)) {
            let (name, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if name.is_empty() { page.clone() } else { page.with_file_name(name) };
            let has_anchor = || {
                find_captures(r"(?m)^#+ (.*)", &read_without_code_blocks(&target))
                    .into_iter()
                    .any(|it| to_anchor(it) == anchor)
            };
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken_links.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken_links, [""; 0]);
    for page in find_files("docs", "md") {
        let name = page.strip_prefix(REPOSITORY).unwrap().to_str().unwrap();
        assert!(
            read_repository_file("README.md").contains(&format!("({name})")),
            "README.md has no link to {name}"
        );
    }
}
/// Journals store the codes, so this also fails when a variant is renamed.
#[test]
fn every_error_code_is_documented() {
    let to_snake_case =
        |name: &str| Regex::new("(.)([A-Z])").unwrap().replace_all(name, "${1}_$2").to_lowercase();
    let untagged = Regex::new(r"#\[serde\(untagged\)\]\s+").unwrap();
    let mut declared = BTreeSet::new();
    for file in find_files("src", "rs") {
        let pattern = r#"(?ms)^#\[serde\(tag = "code".*?enum \w+ \{(.*?)^\}"#;
        for body in find_captures(pattern, &read_repository_file(file)) {
            // An untagged variant has the code of the error that it wraps.
            let body = untagged.replace_all(&body, "_");
            declared.extend(
                find_captures(r"(?m)^    ([A-Z]\w+)", &body).iter().map(|name| to_snake_case(name)),
            );
        }
    }
    let page = read_repository_file("docs/errors.md");
    let cells = find_captures(r"(?m)^\| `\w+` \| (`.*) \|$", &page).concat();
    assert_eq!(declared, find_captures(r"`(\w+)`", &cells).into_iter().collect());
}
