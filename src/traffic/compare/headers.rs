//! Compares headers after normalizing their values.

use std::collections::BTreeMap;

use super::delta::{DeltaCollector, DiffLocation};
use super::noise::{NoiseRules, Sides};
use super::origins::OriginNormalizer;
use super::text;
use crate::diff::{self, ChangeKind};
use crate::formats::http::Headers;
use crate::formats::http::cookies::{iter_cookie_attributes, parse_cookie_pair};
use crate::redact::REDACTED;
use crate::traffic::report::Severity;

const HEADER_CHANGE: (ChangeKind, Severity) = (ChangeKind::HeaderChanged, Severity::Behavior);

#[derive(PartialEq)]
struct Cookie {
    value: String,
    /// Normalized and sorted.
    attributes: String,
}

pub(super) fn compare_header(
    headers: &Sides<&Headers>,
    name: &str,
    origins: &OriginNormalizer,
    noise: NoiseRules,
    deltas: &mut DeltaCollector,
) {
    if headers.before.get_all(name).eq(headers.after.get_all(name)) {
        return;
    }
    let values = headers.map(|headers| Some(origins.normalize(headers.get_joined(name)?)));
    let values = values.map(Option::as_deref);
    let location = DiffLocation::Header(name.to_owned(), None);
    // Some snapshots mask the entire header, so only its presence can be compared.
    let is_opaque = values.before == Some(REDACTED) || values.after == Some(REDACTED);
    if name == "set-cookie" && !is_opaque {
        return compare_cookies(
            &headers.map(|headers| parse_set_cookies(headers, origins)),
            noise,
            deltas,
        );
    }
    let normalized = values.map(|value| match name {
        "content-type" => value.map(normalize_media_type),
        "allow" | "cache-control" | "vary" => value.map(sort_list_header),
        _ if name.starts_with("access-control-") => value.map(sort_list_header),
        _ => value.map(str::to_owned),
    });
    if has_significant_change(&normalized.map(Option::as_deref), &location, noise, deltas) {
        deltas.add(
            location,
            HEADER_CHANGE,
            [values.before, values.after].map(|value| value.map(diff::to_json_string)),
        );
    }
}

/// Returns whether the optional `values` differ by more than noise.
pub(super) fn has_significant_change(
    values: &Sides<Option<&str>>,
    location: &DiffLocation,
    noise: NoiseRules,
    deltas: &mut DeltaCollector,
) -> bool {
    let (has_changed, has_noise) = match values.filter_map(|value| *value) {
        Some(texts) if noise.is_masked_match(texts.before, texts.after) => (false, false),
        Some(texts) => {
            let (hunks, has_noise) = text::find_significant_hunks(&texts, noise);
            (!hunks.is_empty(), has_noise)
        }
        None if values.before == values.after => (false, false),
        None => {
            let is_intermittent = values
                .baseline_repeats
                .iter()
                .any(|repeat| repeat.is_some() == values.after.is_some());
            (!is_intermittent, is_intermittent)
        }
    };
    if has_noise {
        deltas.record_noise(location);
    }
    has_changed
}

/// Sorts a comma-separated list, because some frameworks order it differently in each process.
fn sort_list_header(header: &str) -> String {
    let mut members: Vec<_> = header.split(',').map(str::trim).collect();
    members.sort_unstable();
    members.join(",")
}

/// Normalizes a content type and removes `boundary`, which is random for each message.
fn normalize_media_type(header: &str) -> String {
    let header =
        header.to_ascii_lowercase().replace([' ', '\t', '"'], "").replace("=utf8", "=utf-8");
    let is_significant = |part: &&str| !part.is_empty() && !part.starts_with("boundary=");
    let mut parts: Vec<_> = header.split(';').filter(is_significant).collect();
    parts.get_mut(1..).unwrap_or_default().sort_unstable();
    parts.join(";")
}

fn compare_cookies(
    jars: &Sides<BTreeMap<String, Cookie>>,
    noise: NoiseRules,
    deltas: &mut DeltaCollector,
) {
    let added = jars.after.keys().filter(|name| !jars.before.contains_key(*name));
    for name in jars.before.keys().chain(added) {
        let cookies = jars.map(|jar| jar.get(name));
        let location = DiffLocation::Header("set-cookie".to_owned(), Some(name.clone()));
        let attributes = cookies.map(|cookie| cookie.map(|cookie| &*cookie.attributes));
        let values = cookies.map(|cookie| cookie.map(|cookie| &*cookie.value));
        // An expiry depends on the clock, even if two base passes ran in the same second.
        if has_significant_change(
            &attributes,
            &location,
            NoiseRules { ignores_volatile_values: noise.auto_noise, ..noise },
            deltas,
        ) || has_significant_change(&values, &location, noise, deltas)
        {
            let rendered = [cookies.before, cookies.after].map(|cookie| {
                cookie.map(|it| {
                    diff::to_json_string(&format!("{name}={}{}", it.value, it.attributes))
                })
            });
            deltas.add(location, HEADER_CHANGE, rendered);
        }
    }
}

/// A duplicate cookie name gets a numeric suffix.
fn parse_set_cookies(headers: &Headers, origins: &OriginNormalizer) -> BTreeMap<String, Cookie> {
    let mut jar = BTreeMap::new();
    for line in headers.get_all("set-cookie").filter(|line| !line.is_empty()) {
        let line = origins.normalize(line.into());
        let (name, value) = parse_cookie_pair(&line);
        let mut attributes: Vec<_> =
            iter_cookie_attributes(&line).map(normalize_attribute).collect();
        attributes.sort_unstable();
        let name = match jar.contains_key(name) {
            true => format!("{name} ({})", jar.len()),
            false => name.to_owned(),
        };
        jar.insert(name, Cookie { value: value.to_owned(), attributes: attributes.concat() });
    }
    jar
}

fn normalize_attribute(text: &str) -> String {
    const NAMES: [&str; 8] =
        ["Domain", "Expires", "HttpOnly", "Max-Age", "Partitioned", "Path", "SameSite", "Secure"];
    let (name, value) = text.split_at(text.find('=').unwrap_or(text.len()));
    match NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(name)).unwrap_or(name) {
        name @ ("Domain" | "SameSite") => format!("; {name}{}", value.to_ascii_lowercase()),
        name => format!("; {name}{value}"),
    }
}
