//! Selects the examples of each group that are sent to the judge. Outliers come first, because a
//! bug in the same group as an intended change is often rare.

use indexmap::{IndexMap, IndexSet};

use super::needs_judgment;
use crate::traffic::report::{ChangeGroup, Example, Report};

/// Total candidate examples across all partially sampled groups. Limits memory use.
const MAX_TOTAL_CANDIDATES: usize = 20_000;
pub const MIN_CANDIDATES: usize = 40;
const MAX_EXAMPLES: usize = 8;
const MAX_OUTLIER_EXAMPLES: usize = 5;
const MIN_EXAMPLES: usize = 3;

/// Returns a larger number of candidates per group, if `report` has too few.
pub fn compute_candidate_limit(report: &Report) -> Option<usize> {
    let per_group = MAX_TOTAL_CANDIDATES / find_partially_sampled(report).count().max(1);
    (per_group > MIN_CANDIDATES && find_partially_sampled(report).any(needs_judgment))
        .then_some(per_group)
}

pub fn format_sampling_notice(report: &Report) -> Option<String> {
    let sample_count =
        find_partially_sampled(report).find(|group| needs_judgment(group))?.samples.len();
    Some(format!(
        "The judge's examples come from only the first {sample_count} requests of a group."
    ))
}

/// Returns the groups that have more requests than samples.
fn find_partially_sampled(report: &Report) -> impl Iterator<Item = &ChangeGroup> {
    let groups = report.endpoints.iter().flat_map(|endpoint| &endpoint.groups);
    groups.filter(|group| group.count > group.samples.len())
}

/// Selects one example of each of the rarest value formats, then evenly spaced distinct values.
pub fn select_examples(candidates: &[Example], max_value_chars: usize) -> Vec<&Example> {
    let mut seen = foldhash::HashSet::default();
    let mut distinct = Vec::new();
    let mut formats = IndexMap::<_, (usize, usize)>::new();
    for (index, candidate) in candidates.iter().enumerate() {
        let values = candidate.format_values(max_value_chars);
        let [before, after] = values.each_ref().map(|value| value.parse::<f64>().ok());
        let key = (
            values.each_ref().map(|value| extract_value_format(value)),
            before.partial_cmp(&after),
        );
        formats.entry(key).or_insert((0, index)).0 += 1;
        if seen.insert(values) {
            distinct.push(index);
        }
    }
    let mut rarest: Vec<_> = formats.into_values().collect();
    rarest.sort_unstable();
    let mut selected: IndexSet<_> =
        rarest.iter().take(MAX_OUTLIER_EXAMPLES).map(|(_, first_index)| *first_index).collect();
    distinct.retain(|index| !selected.contains(index));
    let count = distinct.len().min(MAX_EXAMPLES - selected.len());
    selected.extend((1..=count).map(|step| distinct[step * distinct.len() / count - 1]));
    // Duplicate values are still useful: they show which requests the change affects.
    let repeats = Vec::from_iter(
        (0..candidates.len())
            .filter(|index| !selected.contains(index))
            .take(MIN_EXAMPLES.saturating_sub(selected.len())),
    );
    selected.extend(repeats);
    selected.sort_unstable();
    selected.into_iter().map(|index| &candidates[index]).collect()
}

/// Reduces each run of digits or letters in `value` to one character. A zero value keeps its
/// digits.
fn extract_value_format(value: &str) -> Vec<char> {
    let is_zero = value.trim_matches('"').parse() == Ok(0.0_f64);
    let classify_char = |c: char| match c {
        _ if c.is_ascii_digit() && !is_zero => '9',
        _ if c.is_uppercase() => 'A',
        _ if c.is_alphabetic() => 'a',
        _ => c,
    };
    let mut value_format: Vec<_> = value.chars().map(classify_char).collect();
    value_format.dedup();
    value_format
}
