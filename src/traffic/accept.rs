//! Replaces a baseline snapshot's responses with those of a candidate snapshot.

use std::hash::BuildHasher;
use std::io;
use std::path::PathBuf;

use foldhash::HashSet;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::value::{RawValue, to_raw_value};

use super::credentials::is_auth_rejection;
use super::record::mask;
use super::snapshot::{Body, Exchange, IndexedSnapshot, Request, Response, SnapshotError};
use crate::diff::{self, ChangeKind, find_unpaired_new};
use crate::redact::Masker;
use crate::util::environment::Environment;
use crate::util::files::{PRIVATE_FILE_MODE, write_atomically};
use crate::util::resolved_path::ResolvedPath;
use crate::util::text::split_words;

/// The number of baseline exchanges that were updated, and of those left unchanged, by reason.
#[derive(Debug, Default)]
pub struct AcceptSummary {
    pub updated: usize,
    pub skipped: usize,
    pub failed: usize,
    pub absent: usize,
    /// Exchanges whose response depends on an outbound call that has no recorded response.
    pub with_unrecorded_calls: usize,
    /// Exchanges that the service rejected because a masked credential was not supplied.
    pub rejected: usize,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum AcceptError {
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error("there is nothing to accept: the baseline {baseline} contains no requests")]
    EmptyBaseline { baseline: PathBuf },
    #[error("there is nothing to accept in {candidate}: {}", summary.format_reasons())]
    NoUsableResponse { candidate: PathBuf, summary: AcceptSummary },
}

/// Rewrites `baseline` atomically. Requests and unknown fields are preserved verbatim.
pub fn accept_candidate(
    candidate: &ResolvedPath,
    baseline: &ResolvedPath,
    masker: &Masker,
    environment: &Environment,
) -> Result<AcceptSummary, AcceptError> {
    let (old, new) = (
        IndexedSnapshot::open(baseline, environment)?,
        IndexedSnapshot::open(candidate, environment)?,
    );
    let pairing = old.pair_by_id(&new);
    let warnings = old.warning.iter().chain(&new.warning).cloned().collect();
    let mut summary = AcceptSummary { warnings, ..AcceptSummary::default() };
    let (mut old_cursor, mut new_cursor) = (old.cursor(), new.cursor());
    find_unpaired_new(&pairing, new.len())
        .into_iter()
        .try_for_each(|index| new_cursor.read_exchange(index).map(drop))?;
    if old.is_empty() {
        return Err(AcceptError::EmptyBaseline { baseline: baseline.name.clone() });
    }
    let mut request_words = RequestWords::default();
    (0..old.len()).try_for_each(|position| {
        old_cursor.read_exchange(position).map(|it| request_words.add_request(&it.request))
    })?;
    let mut is_unusable = false;
    let result = write_atomically(&baseline.absolute, PRIVATE_FILE_MODE, |out| {
        for (position, paired_index) in pairing.iter().enumerate() {
            let mut old_exchange = old_cursor.read_exchange(position).map_err(io::Error::other)?;
            let mut update = paired_index
                .map(|index| new_cursor.read_exchange(index))
                .transpose()
                .map_err(io::Error::other)?;
            // The candidate may come from another program that masks fewer values.
            if let Some(update) = &mut update {
                mask::mask_exchange(masker, &mut old_exchange);
                mask::mask_exchange(masker, update);
                let first = old_exchange.issuing_response();
                let is_needed = request_words.is_referenced_value_replaced(first, &update.response);
                update.first_response = is_needed.then(|| Box::new(first.clone()));
            }
            let line = old_cursor.read_line(position).map_err(io::Error::other)?;
            match summary.count_update(&old_exchange, update) {
                Some(update) => serde_json::to_writer(&mut *out, &apply_update(line, &update)?)?,
                None => out.write_all(line)?,
            }
            out.write_all(b"\n")?;
        }
        // An error leaves the baseline unmodified.
        is_unusable = summary.updated == 0;
        if is_unusable { Err(io::ErrorKind::InvalidData.into()) } else { Ok(()) }
    });
    if is_unusable {
        return Err(AcceptError::NoUsableResponse { candidate: candidate.name.clone(), summary });
    }
    result.map_err(|error| {
        error.downcast().unwrap_or_else(|error| SnapshotError::from_write_error(baseline, error))
    })?;
    Ok(summary)
}

/// Hashes of the words in the baseline's requests. Requests still refer to order 9812 after a
/// response with order 57 is accepted, so a replay needs the original response to map the id.
#[derive(Default)]
struct RequestWords(HashSet<u64>);

impl RequestWords {
    fn add_request(&mut self, request: &Request) {
        let path: Vec<_> = percent_decode_str(&request.path).collect();
        let headers = request.headers.iter().map(|(_, value)| value.as_bytes());
        for word in headers.chain([&path, request.body.bytes()]).flat_map(split_words) {
            self.0.insert(self.0.hasher().hash_one(word));
        }
    }

    /// Returns whether `new` replaces a value of `old` that a request refers to.
    fn is_referenced_value_replaced(&self, old: &Response, new: &Response) -> bool {
        let is_replaced = |old: &str, new: &str| {
            let new_words: HashSet<_> = split_words(new.as_bytes()).collect();
            split_words(old.as_bytes()).any(|word| {
                !new_words.contains(word) && self.0.contains(&self.0.hasher().hash_one(word))
            })
        };
        let may_contain_id = |name: &str| {
            name.starts_with("x-")
                || matches!(name, "location" | "content-location" | "link" | "etag")
        };
        let mut has_replacement = (old.headers.iter().filter(|(name, _)| may_contain_id(name)))
            .any(|(name, old)| new.headers.get(name).is_some_and(|new| is_replaced(old, new)));
        if let (Body::Json(old), Body::Json(new)) = (&old.body, &new.body) {
            diff::visit_changes(old.get(), new.get(), &mut |change| {
                if let (ChangeKind::ValueChanged, Some(old), Some(new)) =
                    (change.kind, change.before, change.after)
                {
                    has_replacement |= is_replaced(old, new);
                }
            });
        }
        has_replacement
    }
}

impl AcceptSummary {
    /// Increments the counter that applies to `update`, and returns `update` if it is accepted.
    fn count_update(&mut self, old: &Exchange, update: Option<Exchange>) -> Option<Exchange> {
        let (count, is_accepted) = match &update {
            None => (&mut self.absent, false),
            Some(update) if update.skipped.is_some() => (&mut self.skipped, false),
            Some(update) if !update.has_response() => (&mut self.failed, false),
            Some(update) if update.outbound.iter().flatten().any(|call| call.unrecorded) => {
                (&mut self.with_unrecorded_calls, false)
            }
            Some(update)
                if update.has_unfilled_mask
                    && is_auth_rejection(old.response.status, update.response.status) =>
            {
                (&mut self.rejected, false)
            }
            Some(_) => (&mut self.updated, true),
        };
        *count += 1;
        update.filter(|_| is_accepted)
    }

    pub fn unchanged_count(&self) -> usize {
        self.skipped + self.failed + self.absent + self.with_unrecorded_calls + self.rejected
    }

    /// Formats the counts of unchanged exchanges by reason, as in `2 skipped, 1 failed`.
    pub fn format_reasons(&self) -> String {
        let reasons = [
            (self.skipped, "skipped"),
            (self.failed, "failed"),
            (self.absent, "absent"),
            (self.with_unrecorded_calls, "with a call that was never recorded"),
            (
                self.rejected,
                "rejected because a masked value was not supplied (see [replay] headers)",
            ),
        ];
        let reasons = reasons.iter().filter(|(count, _)| *count > 0);
        reasons.map(|(count, reason)| format!("{count} {reason}")).collect::<Vec<_>>().join(", ")
    }
}

fn apply_update(
    line: &[u8],
    update: &Exchange,
) -> serde_json::Result<IndexMap<String, Box<RawValue>>> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let mut fields: IndexMap<String, Box<RawValue>> = serde_json::from_slice(line)?;
    fields.shift_remove("skipped");
    fields.insert("response".to_owned(), to_raw_value(&update.response)?);
    if let Some(calls) = &update.outbound {
        fields.insert("outbound".to_owned(), to_raw_value(calls)?);
    }
    match &update.first_response {
        Some(first) => fields.insert("first_response".to_owned(), to_raw_value(first)?),
        None => fields.shift_remove("first_response"),
    };
    if let Some(origin) = &update.origin {
        fields.insert("origin".to_owned(), to_raw_value(origin)?);
    }
    Ok(fields)
}
