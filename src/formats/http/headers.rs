//! HTTP headers as a serializable multimap.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::MediaKind;
use super::cookies::split_set_cookies;
use crate::util::value::{self, Value};

const SET_COOKIE: &str = "set-cookie";

/// Headers sorted by lowercase name. As in the Fetch standard, each `Set-Cookie` is its own entry,
/// and the values of any other repeated header are joined by `", "`.
///
/// `http::HeaderMap` is unordered, and rejects a name that contains a mask.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers(Vec<(String, String)>);

impl Headers {
    /// Returns the first entry for `name`, which must be lowercase.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (other, value) =
            self.0.get(self.0.partition_point(|(other, _)| other.as_str() < name))?;
        (other == name).then_some(value)
    }

    pub fn get_all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.0[self.find_range(name)].iter().map(|(_, value)| value.as_str())
    }

    /// Returns all entries for `name`, joined by `", "`.
    pub fn get_joined(&self, name: &str) -> Option<Cow<'_, str>> {
        join_values(&self.0[self.find_range(name)])
    }

    /// Splits a joined `Set-Cookie`, as stored in journals, snapshots and HAR files and as sent by
    /// some gateways.
    pub fn append(&mut self, name: impl Into<String>, value: impl Into<String>) {
        let (name, value) = (normalize_name(name.into()), value.into());
        let Range { start, end } = self.find_range(&name);
        if name == SET_COOKIE {
            let lines = split_set_cookies(&value).map(|line| (name.clone(), line.to_owned()));
            self.0.splice(end..end, lines);
        } else if start < end {
            self.0[start].1.extend([", ", &value]);
        } else {
            self.0.insert(end, (name, value));
        }
    }

    /// Replaces all entries for `name`, which must be lowercase.
    pub fn insert(&mut self, name: String, value: String) {
        self.remove(&name);
        self.append(name, value);
    }

    pub fn insert_if_absent(&mut self, name: &str, value: impl Into<String>) {
        if self.get(name).is_none() {
            self.append(name, value);
        }
    }

    /// Removes all entries for `name`, and returns the first.
    pub fn remove(&mut self, name: &str) -> Option<String> {
        self.0.drain(self.find_range(name)).next().map(|(_, value)| value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut String) -> bool) {
        self.0.retain_mut(|(name, value)| keep(name, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut String)> {
        self.0.iter_mut().map(|(name, value)| (name.as_str(), value))
    }

    /// Yields each name once, with its values joined. Flows and stored files use this form.
    pub fn iter_joined(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        let groups = self.0.chunk_by(|left, right| left.0 == right.0);
        groups.filter_map(|entries| Some((entries[0].0.as_str(), join_values(entries)?)))
    }

    /// Returns the `headers` of an http step's output.
    pub fn to_value(&self) -> Value {
        let to_member =
            |(name, text): (_, Cow<str>)| (value::new_string(name), value::new_string(&text));
        Value::obj(self.iter_joined().map(to_member).collect())
    }

    fn find_range(&self, name: &str) -> Range<usize> {
        let start = self.0.partition_point(|(other, _)| other.as_str() < name);
        start..start + self.0[start..].partition_point(|(other, _)| other == name)
    }

    /// Whether the content type is `application/json`, `text/json` or ends in `+json`.
    pub fn is_json(&self) -> bool {
        self.get("content-type").and_then(MediaKind::from_content_type) == Some(MediaKind::Json)
    }

    /// Parses the retry delay that the server requests, as milliseconds, seconds or a date.
    pub fn parse_retry_after(&self, now: SystemTime) -> Option<Duration> {
        let parse_delay = |name, per_second: f64| {
            Duration::try_from_secs_f64(self.get(name)?.trim().parse::<f64>().ok()? / per_second)
                .ok()
        };
        parse_delay("retry-after-ms", 1000.0).or_else(|| parse_delay("retry-after", 1.0)).or_else(
            || {
                let date = httpdate::parse_http_date(self.get("retry-after")?).ok()?;
                Some(date.duration_since(now).unwrap_or_default())
            },
        )
    }
}

/// Lowercases `name`, except the name of a secret in its mask.
fn normalize_name(mut name: String) -> String {
    if !name.contains('{') {
        name.make_ascii_lowercase();
    }
    name
}

fn join_values(entries: &[(String, String)]) -> Option<Cow<'_, str>> {
    let values = entries.iter().map(|(_, value)| Cow::from(value));
    values.reduce(|joined, value| joined + ", " + value)
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(entries: I) -> Self {
        let to_entry = |(name, value): (N, V)| (normalize_name(name.into()), value.into());
        let mut entries: Vec<(String, String)> = entries.into_iter().map(to_entry).collect();
        entries.sort_by(|left, right| left.0.cmp(&right.0));
        let has_repeats = entries.array_windows().any(|[left, right]| left.0 == right.0);
        if !has_repeats && entries.iter().all(|(name, _)| name != SET_COOKIE) {
            return Self(entries);
        }
        // Appending in order takes linear time.
        let mut headers = Self(Vec::with_capacity(entries.len()));
        entries.into_iter().for_each(|(name, value)| headers.append(name, value));
        headers
    }
}

impl From<&::http::HeaderMap> for Headers {
    fn from(map: &::http::HeaderMap) -> Self {
        map.iter().map(|(name, it)| (name.as_str(), decode_header_value(it.as_bytes()))).collect()
    }
}

impl Serialize for Headers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter_joined())
    }
}

/// Also accepts `[]`, which is how PHP serializes an empty map.
impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(HeadersVisitor)
    }
}

struct HeadersVisitor;

impl<'de> de::Visitor<'de> for HeadersVisitor {
    type Value = Headers;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map of header names to strings")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Headers, A::Error> {
        match items.next_element::<de::IgnoredAny>()? {
            None => Ok(Headers::default()),
            Some(_) => Err(de::Error::invalid_type(de::Unexpected::Seq, &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Headers, A::Error> {
        let mut pairs = Vec::new();
        while let Some(pair) = entries.next_entry::<String, String>()? {
            pairs.push(pair);
        }
        Ok(pairs.into_iter().collect())
    }
}

/// Decodes `bytes` as UTF-8, or else losslessly as Windows-1252, as browsers do for Latin-1.
pub fn decode_header_value(bytes: &[u8]) -> Cow<'_, str> {
    let decode_latin1 = |_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0;
    str::from_utf8(bytes).map_or_else(decode_latin1, Cow::Borrowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const COOKIES: [&str; 2] = ["a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT", "b=x, y; Path=/"];

    #[test]
    fn only_set_cookie_keeps_separate_entries() {
        let [first, second] = COOKIES;
        let entries = [("Vary", "b"), ("Set-Cookie", first), ("vary", "a"), (SET_COOKIE, second)];
        assert_eq!(
            Vec::from_iter(Headers::from_iter(entries).iter()),
            [(SET_COOKIE, first), (SET_COOKIE, second), ("vary", "b, a")]
        );
    }

    #[test]
    fn stored_form_round_trips_and_equals_received_headers() {
        let joined = COOKIES.join(", ");
        let stored = format!(r#"{{"set-cookie":"{joined}","x-{{secret:KEY}}":"é"}}"#);
        let mut received = Headers::from_iter(COOKIES.map(|line| (SET_COOKIE, line)));
        received.append("x-{secret:KEY}", "é");
        assert_eq!(serde_json::from_str::<Headers>(&stored).unwrap(), received);
        assert_eq!(serde_json::to_string(&received).unwrap(), stored);
    }
}
