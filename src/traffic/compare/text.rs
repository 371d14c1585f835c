//! Compares HTML and other text, word by word.

use std::cell::LazyCell;
use std::ops::Range;

use super::delta::{DeltaCollector, DiffLocation};
use super::noise::{NoiseRules, Sides, matches_variation};
use super::volatile;
use crate::diff::{self, ChangeKind, Hunk, is_word_byte};
use crate::redact::{REDACTED, REDACTED_IN_URL};
use crate::traffic::report::Severity;

/// Maximum hunks reported per text. They all belong to one group, so more add no information.
const MAX_HUNKS: usize = 50;

pub(super) fn compare_text(texts: &Sides<&str>, noise: NoiseRules, deltas: &mut DeltaCollector) {
    let (hunks, has_noise) = find_significant_hunks(texts, noise);
    if has_noise {
        deltas.record_noise(&DiffLocation::Body(None));
    }
    for hunk in hunks.into_iter().take(MAX_HUNKS) {
        let excerpts = [(texts.before, hunk.before), (texts.after, hunk.after)]
            .map(|(text, range)| Some(diff::to_json_string(&diff::format_excerpt(text, range))));
        deltas.add(
            DiffLocation::Body(Some(hunk.line)),
            (ChangeKind::BodyChanged, Severity::Behavior),
            excerpts,
        );
    }
}

/// Returns the hunks that are not noise, and whether any hunk was dropped as learned noise.
pub(super) fn find_significant_hunks(texts: &Sides<&str>, noise: NoiseRules) -> (Vec<Hunk>, bool) {
    let Sides { before, after, .. } = *texts;
    let learned = LazyCell::new(|| {
        texts
            .baseline_repeats
            .iter()
            .map(|repeat| (*repeat, compute_expanded_hunks(before, repeat)))
            .collect::<Vec<_>>()
    });
    let mut hunks = compute_expanded_hunks(before, after);
    hunks.retain(|hunk| {
        !noise.is_automatic_noise(&before[hunk.before.clone()], &after[hunk.after.clone()])
    });
    let count = hunks.len();
    hunks.retain(|hunk| {
        !learned.iter().any(|(repeat, noisy)| {
            let first = noisy.partition_point(|it| it.before.end < hunk.before.end);
            let mut covering =
                noisy[first..].iter().take_while(|it| it.before.start <= hunk.before.start);
            covering.any(|noisy| {
                let (old, repeated) = (&before[noisy.before.clone()], &repeat[noisy.after.clone()]);
                let new = [
                    &before[noisy.before.start..hunk.before.start],
                    &after[hunk.after.clone()],
                    &before[hunk.before.end..noisy.before.end],
                ];
                let new = new.concat();
                // A token may change to another token, but not to markup.
                let is_known = |byte: u8| {
                    is_word_byte(byte)
                        || old.as_bytes().contains(&byte)
                        || repeated.as_bytes().contains(&byte)
                };
                matches_variation(old, repeated, &new) && new.bytes().all(is_known)
            })
        })
    });
    let has_noise = hunks.len() < count;
    (hunks, has_noise)
}

/// Returns the diff hunks, each expanded to cover any volatile value or mask that it overlaps.
fn compute_expanded_hunks(before: &str, after: &str) -> Vec<Hunk> {
    let hunks = diff::find_hunks(before, after);
    if hunks.is_empty() {
        return hunks;
    }
    let [old_ranges, new_ranges] = [before, after].map(find_atomic_ranges);
    let measure_overhang = |atoms: &[Range<usize>], range: &Range<usize>| {
        let find_enclosing = |offset: usize| {
            atoms
                .get(atoms.partition_point(|atom| atom.end <= offset))
                .filter(|atom| atom.start < offset)
        };
        let left = find_enclosing(range.start).map_or(0, |atom| range.start - atom.start);
        (left, find_enclosing(range.end).map_or(0, |atom| atom.end - range.end))
    };
    let mut expanded: Vec<Hunk> = Vec::with_capacity(hunks.len());
    let mut pending_bytes = 0;
    for (index, hunk) in hunks.iter().enumerate() {
        let (old, new) = (
            measure_overhang(&old_ranges, &hunk.before),
            measure_overhang(&new_ranges, &hunk.after),
        );
        let (left, right) = (old.0.max(new.0), old.1.max(new.1));
        // The texts are equal between hunks, so both sides expand by the same bytes.
        let gap = hunk.before.start - expanded.last().map_or(0, |last| last.before.end);
        let next_gap =
            hunks.get(index + 1).map_or(before.len(), |next| next.before.start) - hunk.before.end;
        let ends = [hunk.before.end, hunk.after.end].map(|end| end + right.min(next_gap));
        match expanded.last_mut() {
            Some(last) if pending_bytes > 0 || left > gap => {
                [last.before.end, last.after.end] = ends
            }
            _ => expanded.push(Hunk {
                before: hunk.before.start - left.min(gap)..ends[0],
                after: hunk.after.start - left.min(gap)..ends[1],
                line: hunk.line,
            }),
        }
        pending_bytes = right.saturating_sub(next_gap);
    }
    expanded
}

/// Returns the sorted ranges of volatile values and masks, which a hunk must not split.
fn find_atomic_ranges(text: &str) -> Vec<Range<usize>> {
    let masks = [REDACTED, REDACTED_IN_URL].into_iter().flat_map(|mask| text.match_indices(mask));
    let mut atoms: Vec<_> = volatile::find_volatile_values(text)
        .chain(masks)
        .map(|(start, atom)| start..start + atom.len())
        .collect();
    atoms.sort_unstable_by_key(|atom| atom.start);
    atoms
}
