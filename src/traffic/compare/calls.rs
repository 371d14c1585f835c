//! Compares the outbound calls of two builds.

use super::content::{self, Message};
use super::delta::{DeltaCollector, DiffLocation};
use super::noise::{NoiseRules, Sides};
use super::origins::OriginNormalizer;
use super::{headers, rules};
use crate::diff::{self, ChangeKind, find_unpaired_new, pair_equal_items};
use crate::traffic::endpoint::push_path_template;
use crate::traffic::record::mask::BodyTooLargeError;
use crate::traffic::report::Severity;
use crate::traffic::snapshot::OutboundCall;

/// Headers whose presence is always compared, although their values may differ. The stub server
/// accepts a call without them, but the real service would reject it or charge twice.
const REQUIRED_HEADERS: [&str; 2] = ["authorization", "idempotency-key"];

/// Formats the method, host and path template, as in `POST api.example.com/charges/{id}`.
pub fn format_call_name(call: &OutboundCall) -> String {
    let url = &*call.request.url;
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default().to_ascii_lowercase();
    let mut name = format!("{} {host}", call.request.method.to_ascii_uppercase());
    push_path_template(&mut name, path);
    name
}

/// Returns, for each call in `before`, the index of its match in `after`. Concurrent calls arrive
/// in any order, so calls are paired by URL and body, then by URL, then by name.
pub(super) fn pair_calls(before: &[OutboundCall], after: &[OutboundCall]) -> Vec<Option<usize>> {
    let mut pairing = vec![None; before.len()];
    for (by_url, by_body) in [(true, true), (true, false), (false, false)] {
        let old: Vec<_> = (0..before.len()).filter(|&index| pairing[index].is_none()).collect();
        let new = find_unpaired_new(&pairing, after.len());
        let [old_keys, new_keys] = [(before, &old), (after, &new)].map(|(calls, indexes)| {
            indexes.iter().map(move |&index| {
                let request = &calls[index].request;
                let body = by_body.then(|| request.body.bytes());
                (format_call_name(&calls[index]), by_url.then_some(&request.url), body)
            })
        });
        for (&index, match_index) in old.iter().zip(pair_equal_items(old_keys, new_keys)) {
            pairing[index] = match_index.map(|match_index| new[match_index]);
        }
    }
    pairing
}

/// A side of `calls` is `None` if its calls were not captured.
pub(super) fn compare_calls(
    calls: &Sides<Option<&[OutboundCall]>>,
    header_names: &[String],
    origins: &OriginNormalizer,
    noise: NoiseRules,
    deltas: &mut DeltaCollector,
) -> Result<(), BodyTooLargeError> {
    let Some(Sides { before, after, baseline_repeats }) = calls.filter_map(|calls| *calls) else {
        let unrecorded = calls.after.unwrap_or_default().iter().filter(|call| call.unrecorded);
        unrecorded
            .for_each(|call| report_unpaired_call(call, ChangeKind::CallAdded, false, deltas));
        return Ok(());
    };
    let pairing = pair_calls(before, after);
    let baseline_repeats: Vec<_> =
        baseline_repeats.into_iter().map(|calls| (calls, pair_calls(before, calls))).collect();
    for (index, old) in before.iter().enumerate() {
        let repeats =
            baseline_repeats.iter().filter_map(|(calls, pairing)| Some(&calls[pairing[index]?]));
        let repeats: Vec<_> = repeats.collect();
        match pairing[index].map(|paired_index| &after[paired_index]) {
            None => report_unpaired_call(
                old,
                ChangeKind::CallRemoved,
                repeats.len() < baseline_repeats.len(),
                deltas,
            ),
            Some(new) => {
                if new.unrecorded && !old.unrecorded {
                    report_unpaired_call(new, ChangeKind::CallAdded, false, deltas);
                }
                let call_sides = Sides { before: old, after: new, baseline_repeats: repeats };
                compare_call_requests(&call_sides, header_names, origins, noise, deltas)?;
            }
        }
    }
    // Each extra call in a repeated base pass marks one added call with the same name as noise.
    let mut extra_names: Vec<_> = (baseline_repeats.iter())
        .flat_map(|(calls, pairing)| {
            find_unpaired_new(pairing, calls.len())
                .into_iter()
                .map(|extra_index| format_call_name(&calls[extra_index]))
        })
        .collect();
    for new in find_unpaired_new(&pairing, after.len()).into_iter().map(|index| &after[index]) {
        let matched_extra = extra_names
            .iter()
            .position(|extra| *extra == format_call_name(new))
            .map(|extra_index| extra_names.swap_remove(extra_index));
        report_unpaired_call(
            new,
            ChangeKind::CallAdded,
            matched_extra.is_some() && !new.unrecorded,
            deltas,
        );
    }
    Ok(())
}

fn report_unpaired_call(
    call: &OutboundCall,
    kind: ChangeKind,
    is_noise: bool,
    deltas: &mut DeltaCollector,
) {
    deltas.call = Some(format_call_name(call));
    if is_noise {
        return deltas.record_noise(&DiffLocation::Call);
    }
    let body = get_request_message(call)
        .decode_content(&OriginNormalizer::default())
        .ok()
        .and_then(|content| content.render_json());
    let [method, url] =
        [&call.request.method, &call.request.url].map(|text| diff::to_json_string(text));
    let body = body.as_deref().unwrap_or("null");
    let rendered = Some(format!(r#"{{"method":{method},"url":{url},"body":{body}}}"#));
    let (severity, values) = match kind {
        ChangeKind::CallAdded if call.unrecorded => (Severity::Breaking, [None, rendered]),
        ChangeKind::CallAdded => (Severity::Behavior, [None, rendered]),
        _ => (Severity::Behavior, [rendered, None]),
    };
    deltas.add(DiffLocation::Call, (kind, severity), values);
}

fn get_request_message(call: &OutboundCall) -> Message<'_> {
    Message { headers: &call.request.headers, body: &call.request.body }
}

fn compare_call_requests(
    calls: &Sides<&OutboundCall>,
    header_names: &[String],
    origins: &OriginNormalizer,
    noise: NoiseRules,
    deltas: &mut DeltaCollector,
) -> Result<(), BodyTooLargeError> {
    deltas.call = Some(format_call_name(calls.before));
    let urls =
        calls.map(|call| normalize_url(&origins.normalize((&call.request.url).into()), deltas));
    if headers::has_significant_change(
        &urls.map(|url| Some(&**url)),
        &DiffLocation::Url,
        noise,
        deltas,
    ) {
        let quoted_urls =
            [calls.before, calls.after].map(|call| Some(diff::to_json_string(&call.request.url)));
        deltas.add(DiffLocation::Url, (ChangeKind::ValueChanged, Severity::Behavior), quoted_urls);
    }
    let request_headers = calls.map(|call| &call.request.headers);
    for name in header_names {
        headers::compare_header(&request_headers, name, origins, noise, deltas);
    }
    for name in
        REQUIRED_HEADERS.into_iter().filter(|name| !header_names.iter().any(|it| it == name))
    {
        if request_headers.before.get(name).is_some() != request_headers.after.get(name).is_some() {
            headers::compare_header(&request_headers, name, origins, noise, deltas);
        }
    }
    content::compare_bodies(&calls.map(|call| get_request_message(call)), origins, noise, deltas)
}

/// Sorts and re-encodes the query parameters of `url`, and removes the ignored ones.
fn normalize_url(url: &str, deltas: &DeltaCollector) -> String {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let mut pairs: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).collect();
    pairs.retain(|(name, _)| !deltas.is_ignored(&rules::get_parameter_location(name)));
    pairs.sort_by(|a, b| a.0.cmp(&b.0));
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    format!("{path}?{}", query.extend_pairs(pairs).finish())
}
