//! Maps recorded ids and cursors to those that a build issues, and rewrites later requests.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};
use percent_encoding::percent_decode_str;

use super::rewriter::{
    RequestField, RequestRewriter, extract_resource_name, infer_owners, is_link,
};
use crate::diff::{self, ChangeKind, PathSegment};
use crate::formats::http::{Headers, decode_text};
use crate::redact::contains_mask;
use crate::traffic::credentials::normalize_name;
use crate::traffic::record::mask::decompress_body;
use crate::traffic::snapshot::{Exchange, OutboundCall, Request};
use crate::util::identifier::IdClass;

/// A generated value of at least this length is assumed to be globally unique.
const MIN_UNIQUE_LENGTH: usize = 8;
const ID_SUFFIXES: [&str; 9] =
    ["uuid", "guid", "ids", "id", "slug", "number", "reference", "ref", "key"];
const CURSOR_NAMES: [&str; 5] = ["next", "after", "before", "marker", "continuation"];
/// The scope shared by all cursors, because `next_cursor` may be sent back as `after`.
const CURSOR_SCOPE: &str = "#cursor";
/// The scope of globally unique values.
const GLOBAL_SCOPE: &str = "#";

/// Hashes of the values in the snapshot's requests. Only these values need a mapping.
#[derive(Default)]
pub struct ReferencedValues(HashSet<u64>);

impl ReferencedValues {
    pub fn add_request(&mut self, request: Request) {
        let mut body = request.wire_body().to_owned();
        let Request { mut path, mut headers, .. } = request;
        let replace = |field: RequestField| {
            self.0.insert(self.0.hasher().hash_one(field.value));
            None
        };
        RequestRewriter { resource: "", replace }.rewrite_request(
            &mut path,
            &mut headers,
            &mut body,
        );
    }

    fn contains(&self, value: &str) -> bool {
        self.0.contains(&self.0.hasher().hash_one(value))
    }
}

pub struct IdMapper<'a> {
    referenced: &'a ReferencedValues,
    /// Live values by recorded value, then by scope. A short id needs a scope: order 7 is not user
    /// 7.
    live_values: HashMap<String, HashMap<String, String>>,
}

impl<'a> IdMapper<'a> {
    pub fn new(referenced: &'a ReferencedValues) -> Self {
        Self { referenced, live_values: HashMap::default() }
    }

    pub fn apply_to_request(&self, path: &mut String, headers: &mut Headers, body: &mut Vec<u8>) {
        if !self.live_values.is_empty() {
            let resource = extract_resource_name(path).to_owned();
            let replace = |field: RequestField| self.find_live_value(&field);
            RequestRewriter { resource: &resource, replace }.rewrite_request(path, headers, body);
        }
    }

    /// Rewrites the ids in a recorded outbound call's URL, because the build will send the live
    /// ids.
    pub fn apply_to_call(&self, call: &mut OutboundCall) {
        let replace = |field: RequestField| self.find_live_value(&field);
        call.request.url = RequestRewriter { resource: "", replace }.rewrite_url(&call.request.url);
    }

    fn find_live_value(&self, field: &RequestField) -> Option<String> {
        let by_scope = self.live_values.get(field.value)?;
        let scoped =
            infer_scopes(field.name, field.owners).into_iter().find_map(|it| by_scope.get(&it));
        scoped.or_else(|| by_scope.get(GLOBAL_SCOPE)).cloned()
    }

    /// Learns id mappings by comparing the live response with the recorded one.
    pub fn learn_response(
        &mut self,
        recorded: &Exchange,
        is_write: bool,
        headers: &Headers,
        body: &[u8],
    ) {
        let recorded_response = recorded.issuing_response();
        for (name, old) in recorded_response.headers.iter() {
            match (name, headers.get(name).filter(|new| *new != old)) {
                ("location" | "content-location" | "link", Some(new)) => {
                    let links = |header| str::split(header, ['<', '>']).filter(|it| is_link(it));
                    links(old).zip(links(new)).for_each(|(old, new)| self.learn_link(old, new));
                }
                ("etag", Some(new)) => self.insert_mapping(old, GLOBAL_SCOPE.into(), new),
                (_, Some(new)) if name.starts_with("x-") => {
                    self.learn_value(&name[2..], ["", ""], true, old, new);
                }
                _ => {}
            }
        }
        if recorded_response.body.bytes() == body {
            return;
        }
        let (Some(old), Some(new)) = (
            parse_json_body(&recorded_response.headers, recorded_response.body.bytes()),
            parse_json_body(headers, body),
        ) else {
            return;
        };
        let resource = extract_resource_name(&recorded.request.path);
        diff::visit_changes(old.get(), new.get(), &mut |change| {
            let (ChangeKind::ValueChanged, Some(old), Some(new)) =
                (change.kind, change.before, change.after)
            else {
                return;
            };
            let mut keys = change.path.0.iter().rev().filter_map(|step| match step {
                PathSegment::Key(key) => Some(&**key),
                _ => None,
            });
            let (name, owner) = (keys.next().unwrap_or("id"), keys.next().unwrap_or_default());
            // In a read response, a different short id in a list indicates a different row, not a
            // new id.
            let is_in_list = change.path.0.iter().any(|step| matches!(step, PathSegment::Index(_)));
            let owners = infer_owners(owner, resource);
            let text = |json: &str| serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
            self.learn_value(name, owners, is_write || !is_in_list, &text(old), &text(new));
        });
    }

    fn learn_value(
        &mut self,
        name: &str,
        owners: [&str; 2],
        is_newly_issued: bool,
        old: &str,
        new: &str,
    ) {
        if is_link(old) && is_link(new) {
            self.learn_link(old, new);
        }
        if !self.referenced.contains(old) {
            return;
        }
        let scopes = infer_scopes(name, owners);
        let is_unique = old.len() >= MIN_UNIQUE_LENGTH && !old.contains(' ');
        if is_unique && (IdClass::Alphanumeric.matches(old) || !scopes.is_empty()) {
            self.insert_mapping(old, GLOBAL_SCOPE.into(), new);
        } else if is_newly_issued {
            let named_scopes = scopes.into_iter().filter(|scope| !scope.is_empty());
            named_scopes.for_each(|scope| self.insert_mapping(old, scope, new));
        }
    }

    /// Pairs path segments from the end, because only one link may have a host or a prefix.
    fn learn_link(&mut self, old: &str, new: &str) {
        let [(old_path, old_query), (new_path, new_query)] =
            [old, new].map(|link| link.split_once('?').unwrap_or((link, "")));
        let owners = old_path.rsplit('/').skip(1);
        for ((old, new), owner) in old_path.rsplit('/').zip(new_path.rsplit('/')).zip(owners) {
            // Require digits: a redirect to `/login` instead of `/dashboard` is a change, not a new
            // id.
            if old != new && [old, new].iter().all(|it| IdClass::WithDigit.matches(it)) {
                let [old, new] = [old, new].map(|it| percent_decode_str(it).decode_utf8_lossy());
                self.learn_value("id", [owner, ""], !owner.is_empty(), &old, &new);
            }
        }
        for (name, old) in url::form_urlencoded::parse(old_query.as_bytes()) {
            let mut pairs = url::form_urlencoded::parse(new_query.as_bytes());
            if let Some((_, new)) = pairs.find(|(other, new)| *other == name && *new != old) {
                self.learn_value(&name, [extract_resource_name(old_path), ""], true, &old, &new);
            }
        }
    }

    fn insert_mapping(&mut self, old: &str, scope: String, new: &str) {
        if self.referenced.contains(old) && !old.is_empty() && !contains_mask(old) {
            self.live_values.entry(old.to_owned()).or_default().insert(scope, new.to_owned());
        }
    }
}

fn parse_json_body(headers: &Headers, body: &[u8]) -> Option<Box<serde_json::value::RawValue>> {
    let body = decompress_body(headers, body).ok()?;
    serde_json::from_str(&decode_text(&body, headers.get("content-type"))).ok()
}

/// Returns the entity types that field `name` may identify: a cart for `cartId`, `owners` for `id`.
fn infer_scopes(name: &str, owners: [&str; 2]) -> Vec<String> {
    let name = normalize_name(name);
    if name.contains("cursor") || name.ends_with("token") || CURSOR_NAMES.contains(&&*name) {
        return vec![CURSOR_SCOPE.into()];
    }
    match ID_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)) {
        None => Vec::new(),
        Some("") => owners.iter().map(|owner| stem_noun(&normalize_name(owner))).collect(),
        Some(entity) => vec![stem_noun(entity)],
    }
}

/// Returns the stem shared by the singular and plural of `noun`, such as `categor` or `addr`.
fn stem_noun(noun: &str) -> String {
    noun.trim_end_matches(['s', 'e', 'i', 'y']).to_owned()
}
