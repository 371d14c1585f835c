//! Classifies one request by comparing its recorded, base and candidate responses.

use std::cell::LazyCell;

use super::content::{self, Message};
use super::delta::{Delta, DeltaCollector, DiffLocation};
use super::noise::{NoiseRules, ReplayTiming, Sides};
use super::origins::OriginNormalizer;
use super::rules::DiffSettings;
use super::{calls, headers};
use crate::diff::ChangeKind;
use crate::redact::contains_mask;
use crate::traffic::credentials::is_auth_rejection;
use crate::traffic::record::mask::BodyTooLargeError;
use crate::traffic::report::Severity;
use crate::traffic::snapshot::{Exchange, Response, SkipReason};

#[derive(Clone)]
pub(super) struct ComparisonCase {
    pub recorded: Exchange,
    /// One exchange per base pass. If there is no base, `recorded` is the reference.
    pub base: Vec<Exchange>,
    pub candidate: Option<Exchange>,
}

/// Configuration shared by all requests of a comparison.
pub(super) struct ComparisonRules {
    pub settings: DiffSettings,
    pub headers: Vec<String>,
    /// Used instead of `headers` if the reference was recorded from a loopback origin.
    pub local_headers: Vec<String>,
    pub has_base: bool,
    /// Whether the candidate was read from a snapshot.
    pub is_candidate_masked: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum CaseStatus {
    #[default]
    Unchanged,
    Changed,
    /// The target did not respond. Counted as changed.
    NoResponse,
    Missing,
    Skipped(String),
    NotReproduced,
}

#[derive(Default)]
pub(super) struct CaseResult {
    pub status: CaseStatus,
    pub deltas: Vec<Delta>,
    pub noise_patterns: Vec<String>,
    /// Whether the request contained a masked value and the service rejected it.
    pub is_masked_request_rejected: bool,
    /// Whether only the candidate's response is too large to compare.
    pub is_candidate_too_large: bool,
    /// Whether the reference made outbound calls and the candidate's were not captured.
    pub has_uncaptured_calls: bool,
    /// Recorded calls that neither build made.
    pub missing_calls: Vec<String>,
    /// Calls that both builds made but that are not in the recording.
    pub unrecorded_calls: Vec<String>,
}

impl ComparisonCase {
    /// Selects the base exchange that best matches the recorded status, else the first with a
    /// response.
    pub fn select_reference(&self) -> &Exchange {
        let recorded = self.recorded.response.status;
        let with_response = || self.base.iter().filter(|run| run.has_response());
        (with_response().find(|run| run.response.status == recorded))
            .or_else(|| with_response().find(|run| run.response.status / 100 == recorded / 100))
            .or_else(|| with_response().next())
            .or(self.base.first())
            .unwrap_or(&self.recorded)
    }

    pub fn evaluate(&self, rules: &ComparisonRules) -> CaseResult {
        let reference = self.select_reference();
        let from_status = |case_status| CaseResult { status: case_status, ..CaseResult::default() };
        let skipped = self.candidate.iter().chain([reference]).find_map(|it| it.skipped.clone());
        let candidate = match (&self.candidate, skipped) {
            (_, Some(reason)) => {
                let is_candidate_too_large = reference.has_response()
                    && reference.skipped.is_none()
                    && matches!(reason, SkipReason::TooLarge { .. });
                return CaseResult {
                    is_candidate_too_large,
                    ..from_status(CaseStatus::Skipped(reason.into()))
                };
            }
            _ if !reference.has_response() || (rules.has_base && self.base.is_empty()) => {
                return from_status(CaseStatus::NotReproduced);
            }
            (None, _) => return from_status(CaseStatus::Missing),
            (Some(candidate), _) => candidate,
        };
        let (old_status, new_status) = (reference.response.status, candidate.response.status);
        // A base pass also returned the target's status, so the status is nondeterministic.
        if new_status != old_status
            && new_status != 0
            && self.base.iter().any(|run| run.response.status == new_status)
        {
            return from_status(CaseStatus::NotReproduced);
        }
        let mut deltas = DeltaCollector {
            settings: &rules.settings,
            call: None,
            deltas: vec![],
            noise_patterns: vec![],
        };
        if new_status != old_status {
            let is_breaking = new_status == 0 || (old_status < 400 && new_status >= 400);
            let severity = if is_breaking { Severity::Breaking } else { Severity::Behavior };
            let statuses = [old_status, new_status].map(|status| Some(status.to_string()));
            deltas.add(DiffLocation::Status, (ChangeKind::StatusChanged, severity), statuses);
        }
        if new_status == 0 {
            return CaseResult { deltas: deltas.deltas, ..from_status(CaseStatus::NoResponse) };
        }
        let is_too_large =
            self.compare_exchanges(reference, candidate, rules, &mut deltas).is_err();
        let (missing_calls, unrecorded_calls) =
            self.diff_calls_with_recording(reference, candidate);
        let case_status = if !deltas.deltas.is_empty() {
            CaseStatus::Changed
        } else if is_too_large {
            CaseStatus::Skipped(SkipReason::too_large("a decompressed body").into())
        } else if old_status / 100 != self.recorded.response.status / 100
            || !(missing_calls.is_empty() && unrecorded_calls.is_empty())
        {
            CaseStatus::NotReproduced
        } else {
            CaseStatus::Unchanged
        };
        let is_masked_request_rejected =
            is_auth_rejection(self.recorded.response.status, new_status)
                && (candidate.has_unfilled_mask
                    || (matches!(new_status, 401 | 403) && self.has_masked_request()));
        let DeltaCollector { deltas, noise_patterns, .. } = deltas;
        let has_uncaptured_calls = candidate.outbound.is_none()
            && reference.outbound.as_ref().is_some_and(|calls| !calls.is_empty());
        CaseResult {
            status: case_status,
            deltas,
            noise_patterns,
            is_masked_request_rejected,
            is_candidate_too_large: false,
            has_uncaptured_calls,
            missing_calls,
            unrecorded_calls,
        }
    }

    fn compare_exchanges(
        &self,
        reference: &Exchange,
        candidate: &Exchange,
        rules: &ComparisonRules,
        deltas: &mut DeltaCollector,
    ) -> Result<(), BodyTooLargeError> {
        let baseline_repeats = self.base.iter().filter(|run| {
            !std::ptr::eq(*run, reference)
                && run.has_response()
                && run.response.status == reference.response.status
        });
        let sides = Sides {
            before: reference,
            after: candidate,
            baseline_repeats: baseline_repeats.collect(),
        };
        let origins = OriginNormalizer::from_exchanges([reference, candidate], !rules.has_base);
        let recorded_text = LazyCell::new(|| self.collect_recorded_text());
        let was_recorded =
            |text: &str| memchr::memmem::find(&recorded_text, text.as_bytes()).is_some();
        let auto_noise = rules.settings.auto_noise;
        let noise = NoiseRules {
            auto_noise,
            ignores_volatile_values: auto_noise && sides.baseline_repeats.is_empty(),
            is_masked: [!rules.has_base, rules.is_candidate_masked],
            clock: (auto_noise && rules.has_base).then(|| ReplayTiming {
                base_sent_ms: reference.recorded_at_ms as i64,
                target_responded_ms: (candidate.recorded_at_ms + candidate.response.latency_ms)
                    as i64,
                was_recorded: &was_recorded,
            }),
        };
        let headers = sides.map(|exchange| &exchange.response.headers);
        // With a base, `headers` and `local_headers` are equal.
        let origin = reference.origin.as_ref().filter(|_| !rules.has_base);
        let origin = origin.and_then(|origin| origin.parse().ok());
        let is_local = origin.is_some_and(|origin| crate::formats::http::is_loopback(&origin));
        for name in if is_local { &rules.local_headers } else { &rules.headers } {
            headers::compare_header(&headers, name, &origins, noise, deltas);
        }
        let body_result = content::compare_bodies(
            &sides.map(|it| get_response_message(&it.response)),
            &origins,
            noise,
            deltas,
        );
        let outbound_calls = sides.map(|it| it.outbound.as_deref());
        calls::compare_calls(&outbound_calls, &rules.headers, &origins, noise, deltas)
            .and(body_result)
    }

    /// Concatenates the recorded response's body and header values, and the outbound URLs and
    /// bodies.
    fn collect_recorded_text(&self) -> Vec<u8> {
        let response = &self.recorded.response;
        let mut text = get_response_message(response).decompress().unwrap_or_default().into_owned();
        text.extend(response.headers.iter().flat_map(|(_, value)| value.bytes()));
        for call in self.recorded.outbound.iter().flatten() {
            text.extend(call.request.url.as_bytes().iter().chain(call.request.body.bytes()));
        }
        text
    }

    fn has_masked_request(&self) -> bool {
        let request = &self.recorded.request;
        contains_mask(&request.path)
            || request.headers.iter().any(|(_, value)| contains_mask(value))
            || contains_mask(request.body.bytes())
    }

    /// Returns the names of the recorded calls that neither build made, and of the unrecorded calls
    /// that both made.
    fn diff_calls_with_recording(
        &self,
        base: &Exchange,
        target: &Exchange,
    ) -> (Vec<String>, Vec<String>) {
        let (Some(base_calls), Some(target_calls)) = (&base.outbound, &target.outbound) else {
            return Default::default();
        };
        let recorded = self.recorded.outbound.as_deref().unwrap_or_default();
        let pairing = calls::pair_calls(recorded, base_calls)
            .into_iter()
            .zip(calls::pair_calls(recorded, target_calls));
        let missing = recorded.iter().zip(pairing).filter(|(_, pairing)| *pairing == (None, None));
        let unrecorded = base_calls.iter().zip(calls::pair_calls(base_calls, target_calls));
        let unrecorded =
            unrecorded.filter(|(call, paired_index)| call.unrecorded && paired_index.is_some());
        (
            missing.map(|(call, _)| calls::format_call_name(call)).collect(),
            unrecorded.map(|(call, _)| calls::format_call_name(call)).collect(),
        )
    }
}

pub(super) fn get_response_message(response: &Response) -> Message<'_> {
    Message { headers: &response.headers, body: &response.body }
}
