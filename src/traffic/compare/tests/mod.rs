//! Tests comparisons of replay passes, with timestamps and origins that a live build cannot fix.

mod masks;
mod noise;
#[expect(dead_code, reason = "the integration tests use the rest")]
#[path = "../../../../tests/suite/traffic_compare/samples.rs"]
mod samples;
mod verdicts;

use samples::*;
use serde_json::{Value, json};

use super::{Comparison, DiffSettings, Replays};
use crate::redact::Masker;
use crate::traffic::snapshot::Spool;
use crate::util::environment::Environment;
use crate::util::resolved_path::ResolvedPath;

/// Compares passes as `traffic check` does.
fn compare_replays(recorded: &[Sample], base: &[&[Sample]], target: &[Sample]) -> Comparison {
    let create_spool = |samples: &[Sample]| {
        let spool = Spool::new(&Environment::new("/")).unwrap();
        for (index, line) in serialize_snapshot(samples).lines().enumerate() {
            spool.put(index, &serde_json::from_str(line).unwrap()).unwrap();
        }
        spool
    };
    let base = base.iter().map(|pass| create_spool(pass)).collect();
    let replays = Replays { recorded: create_spool(recorded), base, target: create_spool(target) };
    Comparison::from_replays(replays, DiffSettings::default())
}

fn build_report(comparison: Comparison) -> Value {
    serde_json::to_value(comparison.build_report(2, &Masker::default()).unwrap()).unwrap()
}

/// Reports on one request, using `base` as both the recording and the first base pass.
fn check_samples(base: Sample, base_repeat: Sample, target: Sample) -> Value {
    let base = [base];
    build_report(compare_replays(&base, &[&base, &[base_repeat]], &[target]))
}

/// Reports on one request, as `traffic diff` does.
fn diff_samples(old: Sample, new: Sample) -> Value {
    let [old, new] = [old, new].map(|sample| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, serialize_snapshot(&[sample])).unwrap();
        file
    });
    let [old, new] = [&old, &new].map(|file| ResolvedPath::from_absolute(file.path()));
    let comparison =
        Comparison::from_snapshots(&old, &new, DiffSettings::default(), &Environment::new("/"));
    build_report(comparison.unwrap())
}
