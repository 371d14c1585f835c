//! Groups requests into endpoints, such as `GET /products/{id}`.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::graphql;
use super::pattern::split_segments;
use super::snapshot::Request;
use crate::util::identifier::IdClass;

const ID_PLACEHOLDER: &str = "{id}";
/// Slug merging stops at this depth. Deeper segments are classified by [`IdClass`] only.
const MAX_DEPTH: usize = 12;

/// Infers the endpoint name from a single request. [`merge_slugs`] refines it across requests.
pub fn infer_endpoint(request: &Request) -> String {
    let mut endpoint = String::with_capacity(request.method.len() + request.path.len() + 4);
    endpoint.extend([&request.method, " "]);
    endpoint.make_ascii_uppercase();
    push_path_template(&mut endpoint, &request.path);
    if let Some(name) = graphql::parse_operation(request).and_then(|operation| operation.name) {
        endpoint.extend(["#", &name]);
    }
    endpoint
}

/// Appends `path` to `out` without its query, replacing each id-like segment with `{id}`.
pub fn push_path_template(out: &mut String, path: &str) {
    let start = out.len();
    for segment in split_segments(path) {
        let extension = segment.rfind('.').filter(|&dot| {
            let extension = &segment[dot + 1..];
            (2..=4).contains(&extension.len())
                && extension.starts_with(|c: char| c.is_ascii_alphabetic())
                && !segment.contains(['@', '%'])
        });
        let (stem, extension) = segment.split_at(extension.unwrap_or(segment.len()));
        out.extend([
            "/",
            if IdClass::Resource.matches(stem) { ID_PLACEHOLDER } else { stem },
            extension,
        ]);
    }
    if out.len() == start {
        out.push('/');
    }
}

/// Returns `endpoints` with slugs replaced by `{id}`. A slug looks like a fixed name, so it is
/// detected by its sibling segments.
pub fn merge_slugs(endpoints: &[&str]) -> Vec<String> {
    let mut paths: Vec<Vec<&str>> =
        endpoints.iter().map(|endpoint| endpoint.split('/').collect()).collect();
    // Index 0 is the method.
    for depth in 1..MAX_DEPTH {
        let mut children: HashMap<&[&str], HashSet<&str>> = HashMap::default();
        for path in paths.iter().filter(|path| path.len() > depth && !path[depth].contains('#')) {
            children.entry(&path[1..depth]).or_default().insert(path[depth]);
        }
        let slugs: HashMap<_, _> = (children.into_iter())
            .map(|(parent, names)| (parent, find_slugs(parent.last().copied(), names)))
            .collect();
        let is_slug = |path: &Vec<&str>| {
            path.get(depth).is_some_and(|name| {
                slugs.get(&path[1..depth]).is_some_and(|slugs| slugs.contains(name))
            })
        };
        let merged: Vec<bool> = paths.iter().map(is_slug).collect();
        paths
            .iter_mut()
            .zip(merged)
            .filter(|(_, merged)| *merged)
            .for_each(|(path, _)| path[depth] = ID_PLACEHOLDER);
    }
    paths.iter().map(|path| path.join("/")).collect()
}

fn find_slugs<'a>(parent: Option<&str>, mut names: HashSet<&'a str>) -> HashSet<&'a str> {
    let count_words = |name: &str| name.split('-').count();
    let count_with_min_words =
        |min_count| names.iter().filter(|name| count_words(name) >= min_count).count();
    let parent = parent.map(str::to_ascii_lowercase).map_or(Cow::Borrowed(""), Cow::Owned);
    let is_collection = (parent.ends_with('s') && !matches!(&*parent, "settings" | "status"))
        || matches!(&*parent, "blog" | "post" | "article" | "product" | "wiki" | "tag" | "p");
    let min_words = match is_collection {
        _ if names.len() > 200 => 1,
        true if names.len() > 20 => 1,
        true if count_with_min_words(2) >= 2 => 2,
        true => 3,
        false if count_with_min_words(3) >= 3 => 3,
        false => usize::MAX,
    };
    names.retain(|name| count_words(name) >= min_words && !is_action(name));
    names
}

/// Returns whether `name` is an action, as in `/users/sign-in`, rather than a collection member.
fn is_action(name: &str) -> bool {
    const VERBS: [&str; 14] = [
        "sign", "log", "login", "logout", "reset", "forgot", "change", "verify", "confirm", "bulk",
        "search", "new", "me", "export",
    ];
    let mut words = name.split('-');
    words.next().is_some_and(|first| VERBS.contains(&first)) && words.count() <= 1
}
