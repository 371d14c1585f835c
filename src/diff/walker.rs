//! Traverses two JSON documents together and reports their differences.

use foldhash::{HashMap, HashMapExt};

use super::align::{Alignment, align_items, find_unpaired_new};
use super::raw::{self, JsonType, Member};
use super::{ChangeKind, JsonPath, PathSegment};
use crate::util::value::MAX_DEPTH;

/// Maximum number of items shown in an order change, starting at the first one that moved.
const MAX_ORDER_ITEMS: usize = 12;

/// A change that borrows from the traversal.
pub struct ChangeRef<'a> {
    pub path: &'a JsonPath<'a>,
    pub kind: ChangeKind,
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
}

/// Calls `report` for each change. `before` and `after` must be valid JSON without surrounding
/// white space. Values nested deeper than [`MAX_DEPTH`] are compared as text.
pub fn visit_changes(before: &str, after: &str, report: &mut dyn FnMut(ChangeRef)) {
    DiffWalker { path: JsonPath::default(), report }.diff_values(before, after);
}

struct DiffWalker<'a, 'r> {
    path: JsonPath<'a>,
    report: &'r mut dyn FnMut(ChangeRef),
}

impl<'a> DiffWalker<'a, '_> {
    fn report_change(&mut self, kind: ChangeKind, before: Option<&str>, after: Option<&str>) {
        (self.report)(ChangeRef { path: &self.path, kind, before, after });
    }

    fn with_segment(&mut self, segment: PathSegment<'a>, visit: impl FnOnce(&mut Self)) {
        self.path.0.push(segment);
        visit(self);
        self.path.0.pop();
    }

    fn diff_values(&mut self, before: &'a str, after: &'a str) {
        let may_descend = self.path.0.len() < MAX_DEPTH;
        let kind = match JsonType::from_json(before) {
            _ if before == after => return,
            kind if kind != JsonType::from_json(after) => ChangeKind::TypeChanged,
            JsonType::Object if may_descend => return self.diff_objects(before, after),
            JsonType::Array if may_descend => return self.diff_arrays(before, after),
            _ if raw::canonicalize_scalar(before) == raw::canonicalize_scalar(after) => return,
            _ => ChangeKind::ValueChanged,
        };
        self.report_change(kind, Some(before), Some(after));
    }

    fn diff_objects(&mut self, before: &'a str, after: &'a str) {
        let before = raw::split_members(before, &[]);
        let after = raw::split_members(after, &before);
        if before.iter().map(|(key, _)| key).eq(after.iter().map(|(key, _)| key)) {
            for ((key, old), (_, new)) in before.into_iter().zip(after) {
                if old != new {
                    self.with_segment(PathSegment::Key(key), |walker| walker.diff_values(old, new));
                }
            }
            return;
        }
        let (old_indices, new_indices) = (index_keys(&before), index_keys(&after));
        for (index, (key, old)) in before.iter().enumerate() {
            let occurrence =
                old_indices[&**key].partition_point(|&member_index| member_index < index);
            match new_indices.get(&**key).and_then(|indices| indices.get(occurrence)) {
                Some(&member_index) => self.with_segment(PathSegment::Key(key.clone()), |it| {
                    it.diff_values(old, after[member_index].1)
                }),
                None => self.report_unpaired_member(
                    &before[index],
                    occurrence,
                    ChangeKind::FieldRemoved,
                ),
            }
        }
        for (index, (key, _)) in after.iter().enumerate() {
            let occurrence =
                new_indices[&**key].partition_point(|&member_index| member_index < index);
            if old_indices.get(&**key).is_none_or(|indices| indices.len() <= occurrence) {
                self.report_unpaired_member(&after[index], occurrence, ChangeKind::FieldAdded);
            }
        }
    }

    fn report_unpaired_member(
        &mut self,
        (key, value): &Member<'a>,
        occurrence: usize,
        kind: ChangeKind,
    ) {
        let (before, after) = if kind == ChangeKind::FieldAdded {
            (None, Some(*value))
        } else {
            (Some(*value), None)
        };
        self.with_segment(PathSegment::Key(key.clone()), |walker| match occurrence {
            0 => walker.report_change(kind, before, after),
            // Parsers disagree on which duplicate key wins, so for some clients the value changed.
            _ => walker.with_segment(PathSegment::Duplicate, |it| {
                it.report_change(ChangeKind::ValueChanged, before, after)
            }),
        });
    }

    fn diff_arrays(&mut self, before: &'a str, after: &'a str) {
        let before = raw::split_items(before, &[]);
        let after = raw::split_items(after, &before);
        let alignment = align_items(&before, &after, self.path.0.len());
        let added = find_unpaired_new(&alignment.new_indices, after.len());
        // If keyed rows were only added or only removed, a length change would be redundant.
        let is_length_redundant = alignment.keys.is_some()
            && (added.is_empty() || !alignment.new_indices.contains(&None));
        if before.len() != after.len() && !is_length_redundant {
            let [old, new] = [before.len(), after.len()].map(|length| length.to_string());
            self.report_change(ChangeKind::LengthChanged, Some(&old), Some(&new));
        }
        if alignment.is_reordered {
            let [old, new] = format_orders(&alignment, &before);
            self.with_segment(PathSegment::Order, |it| {
                it.report_change(ChangeKind::OrderChanged, Some(&old), Some(&new))
            });
        }
        for (index, (old, new_index)) in before.iter().zip(&alignment.new_indices).enumerate() {
            self.with_segment(PathSegment::Index(index), |walker| match new_index {
                Some(new_index) => walker.diff_values(old, after[*new_index]),
                None => walker.report_change(ChangeKind::ItemRemoved, Some(old), None),
            });
        }
        for index in added {
            self.with_segment(PathSegment::Index(index), |it| {
                it.report_change(ChangeKind::ItemAdded, None, Some(after[index]))
            });
        }
    }
}

/// Maps each key to the indices at which it occurs.
fn index_keys<'m>(members: &'m [Member]) -> HashMap<&'m str, Vec<usize>> {
    let mut indices = HashMap::<_, Vec<_>>::with_capacity(members.len());
    for (index, (key, _)) in members.iter().enumerate() {
        indices.entry(&**key).or_default().push(index);
    }
    indices
}

/// Formats the paired items, or their keys, as JSON arrays in the old and the new order.
fn format_orders(alignment: &Alignment, before: &[&str]) -> [String; 2] {
    let pairs = alignment.new_indices.iter().enumerate();
    let old: Vec<_> = pairs.filter_map(|(index, new_index)| Some(((*new_index)?, index))).collect();
    let mut new = old.clone();
    new.sort_unstable();
    let unmoved_count = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let skip_count = if old.len() > MAX_ORDER_ITEMS { unmoved_count } else { 0 };
    let labels = alignment.keys.as_deref().unwrap_or(before);
    [old, new].map(|order| {
        let items =
            order.iter().skip(skip_count).take(MAX_ORDER_ITEMS).map(|&(_, index)| labels[index]);
        format!("[{}]", items.collect::<Vec<_>>().join(","))
    })
}
