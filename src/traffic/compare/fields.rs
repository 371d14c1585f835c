//! Compares JSON bodies, and XML bodies converted to JSON, field by field.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::delta::{DeltaCollector, DiffLocation, generalize_path, to_owned_path};
use super::noise::{NoiseRules, Sides, matches_variation};
use super::volatile::{differs_only_in_volatile_values, has_same_format};
use super::xml;
use crate::diff::{self, ChangeKind, ChangeRef, JsonPath, JsonType, PathSegment};
use crate::redact::REDACTED;
use crate::traffic::report::Severity;
use crate::util::identifier::IdClass;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Json,
    Xml,
}

pub(super) fn compare_fields(
    bodies: &Sides<&str>,
    syntax: Syntax,
    noise: NoiseRules,
    deltas: &mut DeltaCollector,
) {
    compare_subtree(&JsonPath::default(), bodies, syntax, noise, deltas);
}

/// `prefix` is the path of the compared values within their bodies.
fn compare_subtree(
    prefix: &JsonPath,
    bodies: &Sides<&str>,
    syntax: Syntax,
    noise: NoiseRules,
    deltas: &mut DeltaCollector,
) {
    let learned = OnceCell::new();
    let mut removed = HashMap::default();
    diff::visit_changes(bodies.before, bodies.after, &mut |change| {
        if is_automatic_noise(&change, noise)
            || (syntax == Syntax::Xml && xml::is_redundant_change(&change))
        {
            return;
        }
        let build_full_path = || to_owned_path(&JsonPath([&prefix.0[..], &change.path.0].concat()));
        let location = if syntax == Syntax::Xml { DiffLocation::Xml } else { DiffLocation::Json }(
            build_full_path(),
        );
        if deltas.is_ignored(&location) {
            return;
        }
        let learned = learned.get_or_init(|| LearnedNoise::from_bodies(bodies));
        if learned.is_noise(&change, noise) {
            // A row whose key is regenerated in each pass is still the same row, so compare its
            // fields.
            if let (ChangeKind::ItemRemoved, Some(old)) = (change.kind, change.before) {
                removed.insert(to_owned_path(change.path), old.to_owned());
            } else if let (ChangeKind::ItemAdded, Some(after)) = (change.kind, change.after)
                && let Some(before) = removed.get(&to_owned_path(change.path))
                && let baseline_repeats @ [_, ..] =
                    &learned.find_replacement_rows(&change.path.0)[..]
            {
                let rows =
                    Sides { before: &**before, after, baseline_repeats: baseline_repeats.into() };
                return compare_subtree(&build_full_path(), &rows, syntax, noise, deltas);
            }
            return deltas.record_noise(&location);
        }
        let severity = match change.kind {
            ChangeKind::FieldRemoved | ChangeKind::TypeChanged => Severity::Breaking,
            ChangeKind::FieldAdded => Severity::Additive,
            _ => Severity::Behavior,
        };
        let kind = if syntax == Syntax::Xml { ChangeKind::BodyChanged } else { change.kind };
        deltas.add(
            location,
            (kind, severity),
            [change.before, change.after].map(|it| it.map(Into::into)),
        );
    });
}

fn is_automatic_noise(change: &ChangeRef, noise: NoiseRules) -> bool {
    let (Some(before), Some(after)) = (change.before, change.after) else { return false };
    let is_mask = |json: &str| {
        JsonType::from_json(json) == JsonType::String && diff::decode_string(json) == REDACTED
    };
    match (change.kind, JsonType::from_json(before)) {
        (ChangeKind::ValueChanged, JsonType::String) => {
            noise.is_automatic_noise(&diff::decode_string(before), &diff::decode_string(after))
        }
        (ChangeKind::ValueChanged, JsonType::Number) => noise.is_clock_noise(before, after),
        // A snapshot stores a masked number or object as a string.
        (ChangeKind::TypeChanged, _) if before != "null" && after != "null" => {
            (noise.is_masked[0] && is_mask(before))
                || (noise.is_masked[1] && is_mask(after) && before.contains(REDACTED))
        }
        _ => false,
    }
}

/// Differences between the reference and the repeated base passes, for one request.
#[derive(Default)]
struct LearnedNoise {
    /// The kinds of change observed at each path, each with the new value.
    changes_by_path: HashMap<JsonPath<'static>, Vec<(ChangeKind, Option<String>)>>,
    patterns: HashSet<(ChangeKind, String)>,
    /// Lists whose items vary between base passes, except those that only the candidate resized.
    unstable_lists: HashSet<JsonPath<'static>>,
}

impl LearnedNoise {
    fn from_bodies(bodies: &Sides<&str>) -> Self {
        let mut learned = Self::default();
        let mut resized_in_base = HashSet::default();
        for repeat in &bodies.baseline_repeats {
            let mut length_changes = LengthChanges::default();
            diff::visit_changes(bodies.before, repeat, &mut |change| {
                length_changes.record_change(&change);
                learned.unstable_lists.extend(get_list_path(&change).as_ref().map(to_owned_path));
                learned.patterns.insert((change.kind, generalize_path(&change.path.0)));
                let observed = (change.kind, change.after.map(str::to_owned));
                learned
                    .changes_by_path
                    .entry(to_owned_path(change.path))
                    .or_default()
                    .push(observed);
            });
            resized_in_base.extend(length_changes.into_resized_lists());
        }
        if learned.unstable_lists.len() > resized_in_base.len() {
            let mut length_changes = LengthChanges::default();
            diff::visit_changes(bodies.before, bodies.after, &mut |change| {
                length_changes.record_change(&change)
            });
            for list in
                length_changes.into_resized_lists().filter(|list| !resized_in_base.contains(list))
            {
                learned.unstable_lists.remove(&list);
            }
        }
        learned
    }

    /// Returns the rows that repeated base passes have instead of the reference's row at `row`.
    fn find_replacement_rows(&self, row: &[PathSegment]) -> Vec<&str> {
        let observed = self.get_changes(row);
        let was_removed = observed.iter().any(|(kind, _)| *kind == ChangeKind::ItemRemoved);
        let added =
            observed.iter().filter(|(kind, _)| was_removed && *kind == ChangeKind::ItemAdded);
        added.filter_map(|(_, row)| row.as_deref()).collect()
    }

    fn get_changes(&self, steps: &[PathSegment]) -> &[(ChangeKind, Option<String>)] {
        self.changes_by_path
            .get(&to_owned_path(&JsonPath(steps.to_vec())))
            .map_or(&[], Vec::as_slice)
    }

    fn is_noise(&self, change: &ChangeRef, noise: NoiseRules) -> bool {
        if self.changes_by_path.is_empty() {
            return false;
        }
        let steps = &change.path.0[..];
        let observed = self.get_changes(steps);
        let mut same_kind_values =
            observed.iter().filter(|(kind, _)| *kind == change.kind).map(|(_, it)| it.as_deref());
        match (change.kind, change.before, change.after) {
            (ChangeKind::ValueChanged, Some(before), Some(after)) => {
                self.is_value_noise(steps, before, after, noise)
            }
            (ChangeKind::TypeChanged, ..) => same_kind_values
                .any(|it| it.map(JsonType::from_json) == change.after.map(JsonType::from_json)),
            // An empty list is noise only if a repeated base pass also returned it empty.
            (ChangeKind::LengthChanged, _, Some("0")) => {
                same_kind_values.any(|length| length == Some("0"))
            }
            (ChangeKind::LengthChanged | ChangeKind::ItemAdded | ChangeKind::ItemRemoved, ..) => {
                get_list_path(change)
                    .is_some_and(|list| self.unstable_lists.contains(&to_owned_path(&list)))
            }
            (ChangeKind::FieldAdded, ..) if matches!(steps, [.., PathSegment::Key(key)] if IdClass::ObjectKey.matches(key)) => {
                self.patterns.contains(&(ChangeKind::FieldAdded, generalize_path(steps)))
            }
            _ => same_kind_values.next().is_some(),
        }
    }

    fn is_value_noise(
        &self,
        steps: &[PathSegment],
        before: &str,
        after: &str,
        noise: NoiseRules,
    ) -> bool {
        let texts = (JsonType::from_json(before) == JsonType::String)
            .then(|| [before, after].map(diff::decode_string));
        let has_matching_variation =
            self.get_changes(steps).iter().any(|observed| match (observed, &texts) {
                ((ChangeKind::ValueChanged, Some(repeat)), Some([before, after])) => {
                    matches_variation(before, &diff::decode_string(repeat), after)
                }
                ((kind, _), _) => {
                    matches!(kind, ChangeKind::ValueChanged | ChangeKind::TypeChanged)
                }
            });
        // If a repeated pass lacks the item, fall back to its sibling items and the value's format.
        let is_removal = |(kind, _): &(ChangeKind, _)| {
            matches!(
                kind,
                ChangeKind::ItemRemoved | ChangeKind::FieldRemoved | ChangeKind::TypeChanged
            )
        };
        has_matching_variation
            || ((0..=steps.len())
                .any(|depth| self.get_changes(&steps[..depth]).iter().any(is_removal))
                && (self.patterns.contains(&(ChangeKind::ValueChanged, generalize_path(steps)))
                    || texts.is_some_and(|[old, new]| {
                        noise.auto_noise
                            && differs_only_in_volatile_values(&old, &new, has_same_format)
                    })))
    }
}

/// The net change in each list's length.
#[derive(Default)]
struct LengthChanges(HashMap<JsonPath<'static>, isize>);

impl LengthChanges {
    fn record_change(&mut self, change: &ChangeRef) {
        if let Some(list) = get_list_path(change) {
            *self.0.entry(to_owned_path(&list)).or_default() +=
                isize::from(change.kind == ChangeKind::ItemAdded)
                    - isize::from(change.kind == ChangeKind::ItemRemoved);
        }
    }

    fn into_resized_lists(self) -> impl Iterator<Item = JsonPath<'static>> {
        self.0.into_iter().filter(|(_, difference)| *difference != 0).map(|(list, _)| list)
    }
}

/// Returns the path of the affected list, if `change` adds or removes items.
fn get_list_path<'a>(change: &ChangeRef<'a>) -> Option<JsonPath<'a>> {
    match (change.kind, &change.path.0[..]) {
        (ChangeKind::LengthChanged, list)
        | (ChangeKind::ItemAdded | ChangeKind::ItemRemoved, [list @ .., _]) => {
            Some(JsonPath(list.to_vec()))
        }
        _ => None,
    }
}
