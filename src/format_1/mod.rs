//! Reads journals of format 1 (version 0.1) with the meaning that they had when recorded.

mod errors;
mod extract;

pub use errors::{is_same_error, is_same_state};
pub use extract::{is_extract_unedited, order_keys};

use crate::effects::{Call, HttpReply, JournalPayload, Reply};
use crate::journal::{CallOutcome, CallRecord, Journal, JournalError};
use crate::util::value;

/// Whether `body` stays text although it is JSON. Version 0.1 parsed only the subtypes `json` and
/// `+json`, and rejected lone surrogates.
pub fn is_unparsed_json(reply: &HttpReply, body: &[u8]) -> bool {
    let has_json_suffix = |content_type: &str| {
        let essence = content_type.split([';', ',']).next().unwrap_or_default().trim();
        essence.rsplit(['/', '+']).next().is_some_and(|last| last.eq_ignore_ascii_case("json"))
    };
    reply.is_format_1()
        && !(reply.headers.get("content-type").is_some_and(has_json_suffix)
            && *value::replace_lone_surrogates(body) == *body)
}

/// Whether `record` equals `call` without `accepted_redirects`, which 0.1 lacked. A replay also
/// requires a reply that was not redirected, because a listed redirect is no longer followed.
pub fn is_same_request(
    journal: &Journal,
    is_resume: bool,
    record: &CallRecord,
    call: &Call,
) -> Result<bool, JournalError> {
    let Call::Http(call) = call else { return Ok(false) };
    let mut call = call.clone();
    call.accepted_redirects.clear();
    if Call::Http(call).encode().digest != record.last_attempt.request {
        return Ok(false);
    }
    Ok(
        match record
            .last_attempt
            .result
            .map(|digest| journal.load_without_blobs(&digest))
            .transpose()?
        {
            Some(Reply::Http(reply)) => reply.is_format_1() && (is_resume || !reply.is_redirected),
            _ => is_resume && journal.format == 1,
        },
    )
}

/// Marks as in doubt each write that a resume would repeat after a 408, which 0.1 recorded as
/// failed.
pub fn mark_timed_out_writes(journal: &mut Journal) -> Result<(), JournalError> {
    for index in 0..journal.calls.len() {
        let record = &journal.calls[index];
        if !record.is_write
            || record.last_attempt.outcome != CallOutcome::Failed
            || journal.is_step_final(journal.step_path(record.step_index))
        {
            continue;
        }
        let mut has_timed_out = false;
        for digest in record.attempts().filter_map(|attempt| attempt.result) {
            if let Reply::Http(reply) = journal.load_without_blobs(&digest)? {
                // A reply of a later format implies that the user has resolved the earlier
                // attempts.
                has_timed_out = reply.is_format_1() && (has_timed_out || reply.status == 408);
            }
        }
        if has_timed_out {
            journal.calls[index].last_attempt.outcome = CallOutcome::InDoubt;
        }
    }
    Ok(())
}
