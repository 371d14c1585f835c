//! Mutation tests: every flow edit that changes behaviour against the live shop must fail to
//! verify.

use rayon::prelude::*;
use serde_json::Value;

use super::{create_project, run_example, start_logged_shop};
use crate::support::{Sandbox, Server, parse_yaml};

const TOOL: &str = "flows/tools/search-price@1.2.0.yaml";
const JOURNAL: &str = "fix/original.journal.json";
/// A jq filter that returns a different value of the same type.
const MUTATE_VALUE_FILTER: &str = r#"if type == "number" then . + 1 elif type == "string" then . + "x"
    elif type == "boolean" then not elif type == "array" then .[1:]
    elif type == "object" then . + {extra: 1} else 1 end"#;
const OPERATOR_REPLACEMENTS: [(&str, &str); 7] = [
    (" < ", " <= "),
    (" < ", " > "),
    (" == ", " != "),
    (" != ", " == "),
    (" and ", " or "),
    (" / ", " * "),
    (" // 1", " // 2"),
];

/// Returns every document that differs from `node` in one scalar or lacks one of its keys.
fn generate_mutants(node: &Value, is_expression: bool) -> Vec<Value> {
    let replace_child = |key: &dyn Fn(&mut Value) -> &mut Value, mutant: Value| {
        let mut copy = node.clone();
        *key(&mut copy) = mutant;
        copy
    };
    match node {
        Value::Object(members) => (members.iter())
            .filter(|(key, _)| {
                !matches!(key.as_str(), "id" | "name" | "description" | "type" | "version")
            })
            .flat_map(|(key, child)| {
                let is_expression = is_expression
                    || matches!(
                        key.as_str(),
                        "when" | "transform" | "over" | "until" | "from" | "output"
                    );
                let mut remaining_members = members.clone();
                remaining_members.shift_remove(key);
                let changed = generate_mutants(child, is_expression)
                    .into_iter()
                    .map(|mutant| replace_child(&|copy| &mut copy[key], mutant));
                changed.chain([remaining_members.into()]).collect::<Vec<_>>()
            })
            .collect(),
        Value::Array(items) => (items.iter().enumerate())
            .flat_map(|(index, item)| {
                generate_mutants(item, is_expression)
                    .into_iter()
                    .map(move |mutant| replace_child(&|copy| &mut copy[index], mutant))
            })
            .collect(),
        Value::String(text) => {
            generate_text_mutants(text, is_expression).into_iter().map(Value::from).collect()
        }
        Value::Number(number) => [0, number.as_i64().unwrap() + 1].map(Value::from).into(),
        Value::Bool(flag) => vec![(!flag).into()],
        Value::Null => vec![1.into()],
    }
}

fn generate_text_mutants(text: &str, is_expression: bool) -> Vec<String> {
    let operator_mutants = OPERATOR_REPLACEMENTS
        .iter()
        .filter(|(old, _)| text.contains(old))
        .map(|(old, new)| text.replacen(old, new, 1));
    let template_mutants = text.match_indices("}}").map(|(offset, _)| {
        format!("{} | {MUTATE_VALUE_FILTER} {}", &text[..offset], &text[offset..])
    });
    let whole_text_mutant = if is_expression {
        format!("({text}) | {MUTATE_VALUE_FILTER}")
    } else {
        format!("{text}x")
    };
    operator_mutants.chain(template_mutants).chain([whole_text_mutant]).collect()
}

struct Example {
    name: &'static str,
    args: &'static [&'static str],
}

impl Example {
    fn create_project(&self) -> Sandbox {
        let project = create_project();
        project.write("out/price-1.json", r#"{"price_cents": 8999}"#);
        project
    }

    /// Runs the example live and returns its observable behaviour: requests, output files, exit
    /// code and stdout.
    fn observe_behaviour(
        &self,
        project: &Sandbox,
        shop: &Server,
        extra_args: &[&str],
    ) -> Vec<String> {
        let initial_request_count = shop.requests().len();
        let output = run_example(project, self.name, shop, &[self.args, extra_args].concat());
        let requests = shop
            .requests()
            .split_off(initial_request_count)
            .into_iter()
            .filter(|request| request.path() != "/favicon.ico");
        let mut observations: Vec<_> = requests
            .map(|request| {
                // Drop the one-time code, which differs between runs.
                let body = request.body_text().split("&code=").next().unwrap().to_owned();
                format!(
                    "{} {} {:?} {body}",
                    request.method,
                    request.target,
                    request.headers.get("authorization")
                )
            })
            .collect();
        observations.sort();
        let files = project.list_files().into_iter().filter(|file| {
            file.starts_with(project.temp_directory().with_file_name("project/out"))
        });
        observations.extend(
            files.map(|file| format!("{:?} {:?}", file.file_name(), std::fs::read(&file).unwrap())),
        );
        observations.push(format!("{:?} {}", output.code, output.stdout));
        observations
    }

    /// Returns the number of mutants that compiled, and how many of those changed behaviour.
    fn check_mutants(&self) -> (usize, usize) {
        let (shop, original) = (start_logged_shop(), self.create_project());
        let expected = self.observe_behaviour(&original, &shop, &["--record-journal", JOURNAL]);
        original.run(&["replay", JOURNAL, "--verify"]).assert_success();
        let flow = format!("flows/{}.yaml", self.name);
        let files = [Some(flow.as_str()), original.read(&flow).contains("tool:").then_some(TOOL)];
        let (mut compiled_count, mut changed_count) = (0, 0);
        for file in files.into_iter().flatten() {
            for mutant in generate_mutants(&parse_yaml(&original.read(file)), false) {
                let project = self.create_project();
                project.write(JOURNAL, original.read(JOURNAL));
                project.write(file, format!("{mutant:#}"));
                if project.run(&["compile", &flow]).code != Some(0) {
                    continue;
                }
                let is_verified = project.run(&["replay", JOURNAL, "--verify"]).code == Some(0);
                if !is_verified {
                    // Verification already caught this mutant, so shorten the browser timeout.
                    project.write(
                        file,
                        project
                            .read(file)
                            .replace(r#""browser": ["#, r#""timeout": "1s", "browser": ["#),
                    );
                }
                let has_changed = self.observe_behaviour(&project, &shop, &[]) != expected;
                assert!(
                    !(is_verified && has_changed),
                    "mutant changes behaviour but passes verification:\n{mutant:#}"
                );
                compiled_count += 1;
                changed_count += usize::from(has_changed);
            }
        }
        (compiled_count, changed_count)
    }
}

#[test]
fn verify_fails_on_every_mutant_that_changes_behaviour() {
    let examples = [
        Example { name: "daily-price-watch", args: &["--input", "query=wireless headphones"] },
        Example { name: "download-price-list", args: &[] },
        Example { name: "place-orders", args: &[] },
        Example { name: "price-change-alert", args: &[] },
        Example { name: "products-to-csv", args: &[] },
    ];
    let example_flow_count = create_project()
        .list_files()
        .iter()
        .filter(|file| {
            file.parent().unwrap().ends_with("flows") && file.extension().unwrap() == "yaml"
        })
        .count();
    assert_eq!(examples.len(), example_flow_count);
    examples.par_iter().for_each(|example| {
        let (compiled_count, changed_count) = example.check_mutants();
        println!(
            "{}: {compiled_count} mutants ran live, and verify caught all {changed_count} that differed",
            example.name
        );
        assert!(changed_count >= 10, "{}", example.name);
    });
}
