//! The bodies of the fuzz targets in `fuzz/`. Each panics if its input violates an invariant.

use std::fs;

use crate::expr::{CompileOptions, Compiler, TemplatePart, Variables};
use crate::redact::{MaskedNames, Masker, Scrubber};
use crate::report::{self, ReportFormat};
use crate::traffic::compare::{Comparison, DiffSettings, Expectation};
use crate::traffic::pattern::EndpointPattern;
use crate::traffic::snapshot::Request;
use crate::util::environment::Environment;
use crate::util::limits::Limits;
use crate::util::resolved_path::ResolvedPath;
use crate::util::value;
use crate::{diff, journal};

/// `input` is two texts, separated by a NUL. JSON values differ exactly if their canonical forms
/// do.
pub fn check_differ(input: &str) {
    let (before, after) = input.split_once('\0').unwrap_or((input, "null"));
    assert_eq!(diff::diff_json(before, before), []);
    assert_eq!(diff::diff_text(before, after).is_empty(), before == after);
    let changes = diff::diff_json(before, after);
    if let [Ok(old), Ok(new)] = [before, after].map(|text| value::parse(&text.to_owned().into())) {
        let is_equal = value::to_canonical_json(&old) == value::to_canonical_json(&new);
        assert!(is_equal || !changes.is_empty());
        // Parsing drops duplicate keys, which the differ reports.
        let (old, new) = (value::to_json(&old), value::to_json(&new));
        assert_eq!(diff::diff_json(&old, &new).is_empty(), is_equal);
    }
}

/// `input` is a journal file. If it can be read and written, the copy can be read. Returns whether
/// it got that far.
pub fn check_journal(input: &str) -> bool {
    // Recompute the digest, which would otherwise reject every mutation.
    let lines = input.rsplit_once("\"digest\": ").map_or(input, |(lines, _)| lines);
    let text = format!("{lines}\"digest\": \"blake3:{}\"}}\n", blake3::hash(lines.as_bytes()));
    let directory = tempfile::tempdir().unwrap();
    let environment = Environment::new(directory.path());
    let [original, copy, flow] =
        ["a.json", "b.json", "a.yaml"].map(|name| directory.path().join(name));
    fs::write(&original, text).unwrap();
    let is_copied = journal::file::read(&original, &environment)
        .is_ok_and(|journal| journal::file::write(&journal, &copy, &flow).is_ok());
    if is_copied {
        journal::file::read(&copy, &environment).unwrap();
    }
    is_copied
}

/// `input` is an endpoint pattern, a newline and a path. Formatting and parsing a pattern preserves
/// what it matches.
pub fn check_pattern(input: &str) {
    let (pattern, path) = input.split_once('\n').unwrap_or((input, "/"));
    let request = Request { method: "GET".into(), path: path.into(), ..Request::default() };
    assert!("*".parse::<EndpointPattern>().unwrap().matches(&request));
    drop(pattern.parse::<Expectation>());
    if let Ok(pattern) = pattern.parse::<EndpointPattern>() {
        let reparsed: EndpointPattern = pattern.to_string().parse().unwrap();
        assert_eq!(pattern.matches(&request), reparsed.matches(&request));
    }
}

/// `input` is a content type, a newline and a body, in which `@` is replaced by a secret. Redaction
/// removes the secret, and keeps JSON valid.
pub fn check_scrubber(input: &str) {
    const SECRET: &str = "s3/cr+et!xQ7zK9w-Lm2";
    let is_json = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).is_ok();
    let (content_type, body) = input.split_once('\n').unwrap_or(("", input));
    let body = body.replace('@', SECRET).into_bytes();
    let mut scrubber = Scrubber::default();
    scrubber.learn_declared("key", SECRET);
    let masker = Masker::default();
    masker.learn_credential(SECRET);
    for redacted in [
        scrubber.scrub_body(content_type, &body, &mut MaskedNames::default()),
        masker.mask_body(content_type, &body),
    ] {
        assert!(!String::from_utf8_lossy(&redacted).contains(SECRET));
        assert!(is_json(&redacted) || !is_json(&body) || content_type != "application/json");
    }
}

/// `input` is two snapshots, separated by a NUL. Their report renders, and the first does not
/// differ from itself. Returns whether they could be compared.
pub fn check_snapshot(input: &[u8]) -> bool {
    let directory = tempfile::tempdir().unwrap();
    let environment = Environment::new(directory.path());
    let mut contents = input.splitn(2, |byte| *byte == 0);
    let [baseline, candidate] = ["a.jsonl", "b.jsonl"].map(|name| {
        let path = directory.path().join(name);
        fs::write(&path, contents.next().unwrap_or_default()).unwrap();
        ResolvedPath::new(&path, &environment)
    });
    let masker = Masker::default();
    let compare_with = |candidate| {
        Comparison::from_snapshots(&baseline, candidate, DiffSettings::default(), &environment)?
            .build_report(2, &masker)
    };
    let Ok(report) = compare_with(&candidate) else { return false };
    for format in [ReportFormat::Text, ReportFormat::Markdown, ReportFormat::Json] {
        assert!(!report::traffic::render(&report, format).is_empty());
    }
    let json = report::traffic::render(&compare_with(&baseline).unwrap(), ReportFormat::Json);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["changed"], 0);
    true
}

/// `source` is a template. A compile error has a valid range, and each result round-trips as JSON.
pub fn check_template(source: &str) {
    let limits = Limits { expression_work: 20_000, expression_mib: 1, ..Limits::default() };
    let data = br#"{"a": [1, 19.90, 7615917337495251231, "x", null], "b": {"c": "$1,299.00"}}"#;
    let data = value::parse(&data[..].into()).unwrap();
    let variables = Variables { inputs: data.clone(), steps: data, ..Variables::default() };
    let parts = match Compiler::default().compile_template(source, CompileOptions::default()) {
        Ok(parts) => parts,
        Err(error) => return assert!(source.get(error.range).is_some()),
    };
    for part in parts {
        if let TemplatePart::Expr { expr, .. } = part
            && let Ok(result) = expr.eval(&variables, &limits)
        {
            let reparsed = value::parse(&value::to_json(&result).into()).unwrap();
            assert_eq!(value::to_canonical_json(&reparsed), value::to_canonical_json(&result));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_accepts_a_seed() {
        check_differ("[{\"id\":1,\"a\":[1.0]},{\"id\":2}]\0[{\"id\":2},{\"a\":[1],\"id\":1e0}]");
        assert!(check_journal(include_str!("../fix/price-changed.journal.json")));
        check_pattern("GET /a/{id}/**\n/a/1/x.json?q");
        check_scrubber("application/json\n{\"a\":\"x @\",\"password\":\"hunter2hunter2\"}");
        let snapshot = include_str!("../tests/stored/1/traffic.jsonl");
        assert!(check_snapshot(format!("{snapshot}\0{snapshot}").as_bytes()));
        check_template("a ${{ [inputs.a[1] * 2, steps.b] }}");
        check_template("a ${{ [ }}");
    }
}
