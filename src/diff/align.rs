//! Pairs the items of an old and a new array, in linear time.

use std::hash::Hash;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::raw::{self, JsonType, Member};
use crate::util::identifier::IdClass;

/// Maximum number of fields tried as the row key.
const MAX_KEYS_TRIED: usize = 6;

pub(super) struct Alignment<'a> {
    /// For each old item, its index in the new array.
    pub new_indices: Vec<Option<usize>>,
    pub is_reordered: bool,
    /// The key of each old item, if the items were paired by key.
    pub keys: Option<Vec<&'a str>>,
}

pub(super) fn align_items<'a>(
    before: &[&'a str],
    after: &[&'a str],
    depth: usize,
) -> Alignment<'a> {
    // There is only one pairing, and nested arrays would otherwise be hashed once per level.
    if before.len() == 1 && after.len() == 1 {
        return align_by_position(1, 1);
    }
    align_by_key(before, after, depth).unwrap_or_else(|| align_by_content(before, after, depth))
}

fn parse_row(item: &str) -> Option<Vec<Member<'_>>> {
    (JsonType::from_json(item) == JsonType::Object).then(|| raw::split_members(item, &[]))
}

fn align_by_position<'a>(old_count: usize, new_count: usize) -> Alignment<'a> {
    let new_indices = (0..old_count).map(|index| (index < new_count).then_some(index)).collect();
    Alignment { new_indices, is_reordered: false, keys: None }
}

/// Ranks `name` as a row key. A lower rank is more likely to identify the row.
fn rank_key_name(name: &str) -> Option<u8> {
    let name = name.trim_start_matches('@');
    let is_one_of =
        |names: &[&str]| names.iter().any(|candidate| candidate.eq_ignore_ascii_case(name));
    let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    if is_one_of(&["id", "_id", "uuid", "guid", "ulid", "pk", "rowid"]) {
        Some(0)
    } else if is_one_of(&["sku", "key", "slug", "code", "isbn", "handle"])
        || has_suffix(&["_id", "-id", "Id", "ID", "_uuid", "Uuid", "_key", "Key", "_code", "Code"])
    {
        Some(1)
    } else {
        is_one_of(&["name", "username", "email", "login", "url", "href", "path"]).then_some(2)
    }
}

/// Pairs rows by the key field that yields the most pairs.
fn align_by_key<'a>(before: &[&'a str], after: &[&'a str], depth: usize) -> Option<Alignment<'a>> {
    let parse_rows =
        |items: &[&'a str]| items.iter().map(|item| parse_row(item)).collect::<Option<Vec<_>>>();
    let (old_rows, new_rows) = (parse_rows(before)?, parse_rows(after)?);
    let ranked =
        old_rows.first()?.iter().filter_map(|(name, _)| Some((rank_key_name(name)?, &**name)));
    let mut names: Vec<_> = ranked.collect();
    names.sort_unstable();
    let candidates = names.iter().take(MAX_KEYS_TRIED).filter_map(|&(_, name)| {
        let (old_keys, new_keys) =
            (collect_unique_keys(&old_rows, name)?, collect_unique_keys(&new_rows, name)?);
        let canonicalize = |key: &&'a str| raw::canonicalize_scalar(key);
        let new_indices =
            pair_equal_items(old_keys.iter().map(canonicalize), new_keys.iter().map(canonicalize));
        let pair_count = new_indices.iter().flatten().count();
        (pair_count > 0).then_some((pair_count, name, new_indices, old_keys, new_keys))
    });
    let (_, name, mut new_indices, old_keys, new_keys) =
        candidates.min_by_key(|(pair_count, ..)| std::cmp::Reverse(*pair_count))?;
    let is_reordered = !new_indices.iter().flatten().is_sorted();
    // A row that is recreated in each run has a new key at the same position.
    let hash_other_fields = |row: &[Member]| -> Option<u64> {
        let others = row.iter().filter(|(other, _)| other != name);
        others.map(|(_, value)| raw::hash_json(value, depth)).reduce(u64::wrapping_add)
    };
    pair_neighbours(&mut new_indices, after.len(), |old, new| {
        [old_keys[old], new_keys[new]].iter().all(|key| IdClass::LongToken.matches(key))
            || hash_other_fields(&old_rows[old])
                .is_some_and(|old| Some(old) == hash_other_fields(&new_rows[new]))
    });
    Some(Alignment { new_indices, is_reordered, keys: Some(old_keys) })
}

/// Returns the values of the field `name`, if every row has a unique scalar there.
fn collect_unique_keys<'a>(rows: &[Vec<Member<'a>>], name: &str) -> Option<Vec<&'a str>> {
    let mut seen = HashSet::default();
    let keys = rows.iter().map(|row| {
        let (_, key) = row.iter().find(|(other, _)| other == name)?;
        let is_scalar = matches!(JsonType::from_json(key), JsonType::String | JsonType::Number);
        (is_scalar && seen.insert(raw::canonicalize_scalar(key))).then_some(*key)
    });
    keys.collect()
}

/// Pairs equal items, unless pairing by position describes the change better.
fn align_by_content<'a>(before: &[&str], after: &[&str], depth: usize) -> Alignment<'a> {
    let [old, new] = [before, after]
        .map(|items| items.iter().map(|item| raw::hash_json(item, depth)).collect::<Vec<_>>());
    let mut new_indices = pair_unmoved_items(&old, &new);
    let old_unpaired = find_unpaired_old(&new_indices);
    let new_unpaired = find_unpaired_new(&new_indices, new.len());
    let matched = pair_equal_items(
        old_unpaired.iter().map(|&item_index| old[item_index]),
        new_unpaired.iter().map(|&item_index| new[item_index]),
    );
    let moved_count = matched.iter().flatten().count();
    for (&index, matched) in old_unpaired.iter().zip(matched) {
        new_indices[index] = matched.map(|matched| new_unpaired[matched]);
    }
    // A few equal values among many changed ones are coincidences, not moves.
    if moved_count * 2 <= old_unpaired.len().min(new_unpaired.len()) {
        old_unpaired.iter().for_each(|&index| new_indices[index] = None);
    }
    let is_reordered = !new_indices.iter().flatten().is_sorted();
    pair_neighbours(&mut new_indices, new.len(), |_, _| true);
    let (removed, added) =
        (find_unpaired_old(&new_indices), find_unpaired_new(&new_indices, new.len()));
    if !is_reordered && !removed.is_empty() && !added.is_empty() {
        return align_by_position(old.len(), new.len());
    }
    removed
        .into_iter()
        .zip(added)
        .for_each(|(index, new_index)| new_indices[index] = Some(new_index));
    Alignment { new_indices, is_reordered, keys: None }
}

/// Pairs equal items at the same index. If the lengths differ, pairs the common prefix and suffix.
fn pair_unmoved_items(old: &[u64], new: &[u64]) -> Vec<Option<usize>> {
    if old.len() == new.len() {
        return (0..old.len()).map(|index| (old[index] == new[index]).then_some(index)).collect();
    }
    let prefix_length = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let reversed_pairs = old[prefix_length..].iter().rev().zip(new[prefix_length..].iter().rev());
    let suffix_length = reversed_pairs.take_while(|(old, new)| old == new).count();
    let middle = std::iter::repeat_n(None, old.len() - prefix_length - suffix_length);
    (0..prefix_length)
        .map(Some)
        .chain(middle)
        .chain((new.len() - suffix_length..new.len()).map(Some))
        .collect()
}

/// Returns, for each item of `old`, the first unused index of an equal item in `new`.
pub fn pair_equal_items<T: Hash + Eq>(
    old: impl Iterator<Item = T>,
    new: impl ExactSizeIterator<Item = T> + DoubleEndedIterator,
) -> Vec<Option<usize>> {
    let mut first_indices = HashMap::with_capacity(new.len());
    let mut next_indices = vec![None; new.len()];
    for (index, item) in new.enumerate().rev() {
        next_indices[index] = first_indices.insert(item, Some(index)).flatten();
    }
    old.map(|item| {
        let unused = first_indices.get_mut(&item)?;
        std::mem::replace(unused, next_indices[(*unused)?])
    })
    .collect()
}

/// Pairs unpaired items that start both arrays or directly follow the two items of a pair.
fn pair_neighbours(
    new_indices: &mut [Option<usize>],
    new_count: usize,
    may_pair: impl Fn(usize, usize) -> bool,
) {
    let mut taken = mark_paired_indices(new_indices, new_count);
    let mut next = Some(0);
    for (index, new_index) in new_indices.iter_mut().enumerate() {
        if new_index.is_none()
            && let Some(candidate) = next.filter(|&next| taken.get(next) == Some(&false))
            && may_pair(index, candidate)
        {
            (*new_index, taken[candidate]) = (Some(candidate), true);
        }
        next = new_index.map(|new_index| new_index + 1);
    }
}

fn mark_paired_indices(new_indices: &[Option<usize>], new_count: usize) -> Vec<bool> {
    let mut taken = vec![false; new_count];
    new_indices.iter().flatten().for_each(|&new_index| taken[new_index] = true);
    taken
}

fn find_unpaired_old(new_indices: &[Option<usize>]) -> Vec<usize> {
    (0..new_indices.len()).filter(|&index| new_indices[index].is_none()).collect()
}

pub fn find_unpaired_new(new_indices: &[Option<usize>], new_count: usize) -> Vec<usize> {
    let taken = mark_paired_indices(new_indices, new_count);
    (0..new_count).filter(|&index| !taken[index]).collect()
}
