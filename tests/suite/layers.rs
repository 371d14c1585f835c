//! Checks the rules of `docs/architecture.md` against the source.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use regex::Regex;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

const HOSTS: [&str; 2] = ["cli", "mcp"];

/// A source file without its unit tests.
struct SourceFile {
    /// Relative to `src`.
    path: String,
    tokens: TokenStream,
}

impl SourceFile {
    fn top_module(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }

    /// How many `super` segments lead to the crate root.
    fn depth(&self) -> usize {
        self.path.trim_end_matches("/mod.rs").split('/').count()
    }
}

fn read_source_files() -> Vec<SourceFile> {
    let root = Path::new(REPOSITORY).join("src");
    let is_test = |name: &str| ["tests", "tests.rs", "testing.rs", "simulation"].contains(&name);
    let entries = walkdir::WalkDir::new(&root)
        .min_depth(2)
        .into_iter()
        .filter_entry(|entry| !is_test(entry.file_name().to_str().unwrap()));
    let files = entries
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let read_file = |path: std::path::PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let tokens = text.split("#[cfg(test)]\nmod tests {").next().unwrap().parse().unwrap();
        SourceFile { path: path.strip_prefix(&root).unwrap().display().to_string(), tokens }
    };
    let files: Vec<_> = files.map(read_file).collect();
    assert!(files.len() > 200, "found only {} source files", files.len());
    files
}

/// Lists the top-level modules that `tokens` name through `crate::`, or `depth` times `super::`.
fn list_imports(tokens: TokenStream, depth: usize) -> Vec<String> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_root_path = |end: usize| {
        let text: String = tokens[end.saturating_sub(3 * depth.max(1))..end]
            .iter()
            .map(ToString::to_string)
            .collect();
        text.ends_with("crate::") || text == "super::".repeat(depth)
    };
    let mut imports = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let follows_separator = index > 0
            && matches!(&tokens[index - 1], TokenTree::Punct(punct) if punct.as_char() == ':');
        let is_root_item = follows_separator && is_root_path(index);
        match token {
            TokenTree::Ident(name) if is_root_item => imports.push(name.to_string()),
            TokenTree::Group(group) if is_root_item && group.delimiter() == Delimiter::Brace => {
                let items: Vec<_> =
                    group.stream().into_iter().map(|token| token.to_string()).collect();
                imports.extend(
                    items.split(|token| token == ",").filter_map(|item| item.first().cloned()),
                );
            }
            TokenTree::Group(group) => imports.extend(list_imports(group.stream(), depth)),
            _ => {}
        }
    }
    imports
}

#[test]
fn import_scanner_finds_grouped_relative_and_inline_paths() {
    let source = r#"use crate::{a, b::{x, y}}; use super::super::c; use super::sibling;
        fn f() { crate::d::g("crate::text"); } // crate::comment"#;
    assert_eq!(list_imports(source.parse().unwrap(), 2), ["a", "b", "c", "d"]);
}

#[test]
fn modules_import_only_lower_layers() {
    let page = fs::read_to_string(Path::new(REPOSITORY).join("docs/architecture.md")).unwrap();
    let table = page.split("\n## ").find(|section| section.starts_with("Modules")).unwrap();
    let mut layers = BTreeMap::new();
    for (layer, row) in table.lines().filter(|line| line.starts_with("| `")).enumerate() {
        let names = row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
        layers.extend(names.map(|name| (name, layer)));
    }
    let mut violations = Vec::new();
    for file in read_source_files() {
        let module = file.top_module();
        let layer = layers.get(module).unwrap_or_else(|| panic!("the table lacks `{module}`"));
        for import in list_imports(file.tokens.clone(), file.depth()) {
            if import != module && layers.get(&*import).is_none_or(|other| other >= layer) {
                violations.push(format!("{} imports {import}", file.path));
            }
        }
    }
    assert_eq!(violations, [""; 0]);
}

#[test]
fn only_hosts_print_or_read_the_process_environment() {
    let forbidden = Regex::new(
        r"\benv :: (vars?(_os)?|(set_)?current_dir|home_dir|temp_dir)\b|\be?print(ln)? !|\b(clap|signal_hook) ::|\b(io|anstream) :: std(in|out|err)\b|Environment :: from_process",
    ).unwrap();
    let files = read_source_files()
        .into_iter()
        .filter(|file| !HOSTS.contains(&file.top_module()) && file.path != "util/environment.rs");
    let violations: Vec<_> = files
        .filter_map(|file| {
            Some(format!("{}: {}", file.path, forbidden.find(&file.tokens.to_string())?.as_str()))
        })
        .collect();
    assert_eq!(violations, [""; 0]);
}
