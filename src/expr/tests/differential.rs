//! Compares expressions with the real jq, which `scripts/install-test-tools` installs.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::{Captures, Regex};

use super::{evaluate, parse_json};
use crate::util::limits::Limits;
use crate::util::value::{self, Value, ValueExt, canonicalize_number, to_json};

const GENERATED_PROGRAM_COUNT: usize = 2000;
const MAX_EXPANSION_DEPTH: usize = 4;
/// The result of a program that fails. Otherwise the result is the JSON array of its outputs.
const ERROR: &str = "error";

/// Serializes with numbers in canonical form, because jq rewrites literals such as `1e3`.
fn format_outputs(outputs: &Value) -> String {
    fn normalize_numbers(value: &Value) -> Value {
        match value {
            Value::Num(_) => match canonicalize_number(&to_json(value)).as_ref() {
                "null" => Value::Null,
                number => value::parse_number(number),
            },
            Value::Arr(items) => items.iter().map(normalize_numbers).collect(),
            Value::Obj(members) => Value::obj(
                members
                    .iter()
                    .map(|(key, member)| (key.clone(), normalize_numbers(member)))
                    .collect(),
            ),
            _ => value.clone(),
        }
    }
    outputs.as_array().map_or(ERROR.to_owned(), |_| to_json(&normalize_numbers(outputs)))
}

fn run_ours(program: &str) -> String {
    // On the left of `//`, a missing key evaluates to null, as in jq.
    match evaluate(&format!("[{program}] // null"), &Limits::default()) {
        Ok(outputs) => format_outputs(&parse_json(&outputs)),
        Err(_) => ERROR.to_owned(),
    }
}

/// Runs all `programs` in one jq process.
fn run_jq(programs: &[&str]) -> Vec<String> {
    let jq = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools/conda/bin/jq");
    assert!(jq.exists(), "{} is missing; run scripts/test to install it", jq.display());
    // jq limits the bytecode size and the number of local functions of each function.
    let mut source = String::new();
    for chunk in programs.chunks(50) {
        source += "(def chunk: ";
        for program in chunk {
            writeln!(source, "(def case: try [{program}] catch null; case),").unwrap();
        }
        source += "empty; chunk),\n";
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source + "empty").unwrap();
    let mut command = Command::new(jq);
    command.env_clear().args(["--null-input", "--compact-output", "--from-file"]).arg(file.path());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let lines = str::from_utf8(&output.stdout).unwrap().lines();
    let results: Vec<_> = lines.map(|line| format_outputs(&parse_json(line))).collect();
    assert_eq!(results.len(), programs.len());
    results
}

/// Returns our result of each program.
#[track_caller]
fn assert_same_as_jq(programs: &[&str]) -> Vec<String> {
    let results: Vec<_> = programs.iter().copied().map(run_ours).collect();
    let mut mismatches = String::new();
    for ((program, actual), expected) in programs.iter().zip(&results).zip(run_jq(programs)) {
        if *actual != expected {
            writeln!(mismatches, "{program}\n  jq   {expected}\n  ours {actual}").unwrap();
        }
    }
    assert!(mismatches.is_empty(), "{mismatches}");
    results
}

/// Splits `table` into cases at blank lines, and each case into lines. Skips the header comment.
fn parse_table<const LINE_COUNT: usize>(table: &str) -> Vec<[&str; LINE_COUNT]> {
    let cases = table.split("\n\n").skip(1);
    cases.map(|case| case.lines().collect::<Vec<_>>().try_into().expect(case)).collect()
}

fn list_known_differences() -> Vec<[&'static str; 3]> {
    parse_table(include_str!("jq_differences.txt"))
}

#[test]
fn table_matches_jq() {
    let differences = list_known_differences();
    let programs = parse_table(include_str!("like_jq.txt")).into_iter().map(|[program, _]| program);
    let programs = programs.filter(|program| differences.iter().all(|case| case[0] != *program));
    assert_same_as_jq(&programs.collect::<Vec<_>>());
}

#[test]
fn known_differences_are_unchanged() {
    let differences = list_known_differences();
    let programs: Vec<_> = differences.iter().map(|case| case[0]).collect();
    for (case, jq_result) in differences.iter().zip(run_jq(&programs)) {
        assert_eq!([case[0], &run_ours(case[0]), &jq_result], *case);
        assert_ne!(case[1], case[2], "{}", case[0]);
    }
}

struct ProgramGenerator {
    templates_by_type: HashMap<&'static str, Vec<&'static str>>,
    rng: fastrand::Rng,
}

impl ProgramGenerator {
    fn new(seed: u64) -> Self {
        let mut templates_by_type: HashMap<_, Vec<_>> = HashMap::default();
        let rules = include_str!("generator.txt").lines().filter(|line| !line.starts_with('#'));
        for (type_name, template) in rules.filter_map(|line| line.split_once(": ")) {
            templates_by_type.entry(type_name).or_default().push(template);
        }
        Self { templates_by_type, rng: fastrand::Rng::with_seed(seed) }
    }

    fn expand_template(&mut self, template: &str, depth: usize) -> String {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new("<([a-z]+)>").unwrap());
        let expand_placeholder = |placeholder: &Captures| {
            let templates = &self.templates_by_type[&placeholder[1]];
            let count = if depth < MAX_EXPANSION_DEPTH { templates.len() } else { 1 };
            let template = templates[self.rng.u32(..count as u32) as usize];
            self.expand_template(template, depth + 1)
        };
        PLACEHOLDER.replace_all(template, expand_placeholder).into_owned()
    }
}

#[test]
fn generated_programs_match_jq() {
    let mut generator = ProgramGenerator::new(8477);
    let programs: Vec<_> = (0..GENERATED_PROGRAM_COUNT)
        .map(|_| generator.expand_template("<input> as $in | <program>", 0))
        .collect();
    let results = assert_same_as_jq(&programs.iter().map(String::as_str).collect::<Vec<_>>());
    let error_count = results.iter().filter(|result| *result == ERROR).count();
    assert!(error_count < GENERATED_PROGRAM_COUNT / 4, "{error_count} programs failed in both");
}
