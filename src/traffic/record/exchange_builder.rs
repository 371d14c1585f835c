//! Converts transcripts to the masked exchanges stored in a snapshot.

use std::borrow::Cow;

use super::mask;
use super::relay::{CaptureStatus, Transcript};
use crate::redact::Masker;
use crate::traffic::client::is_framing_header;
use crate::traffic::credentials::{self, SESSION_HEADER, SessionTracker};
use crate::traffic::snapshot::{
    Body, Exchange, OutboundCall, OutboundRequest, Request, Response, SkipReason,
};

pub struct ExchangeBuilder<'a> {
    masker: &'a Masker,
    sessions: SessionTracker,
}

impl<'a> ExchangeBuilder<'a> {
    pub fn new(masker: &'a Masker) -> Self {
        Self { masker, sessions: SessionTracker::default() }
    }

    /// Call this in request order, because an exchange may echo credentials from earlier ones.
    pub fn build_exchange(
        &mut self,
        id: String,
        inbound: Transcript,
        calls: Option<Vec<Transcript>>,
    ) -> Exchange {
        let masker = self.masker;
        let mut skipped = inbound.skipped.clone().or_else(|| describe_incomplete_capture(&inbound));
        let Transcript { request: raw_request, response: raw_response, .. } = inbound;
        let mut session =
            self.sessions.find_session(masker, &raw_request.headers, &raw_request.body);

        let mut request = Request {
            method: inbound.method,
            path: inbound.target,
            headers: raw_request.headers,
            ..Request::default()
        };
        let masked =
            mask::mask_request(masker, &mut request.path, &mut request.headers, &raw_request.body);
        request.set_body(masked.as_deref().unwrap_or_default());
        let mut is_complete = masked.is_ok();

        let outbound = calls.map(|calls| {
            let stored = calls.into_iter().map(|call| {
                // A replay cannot reproduce the failure of an outbound call.
                if let (None, Some(reason)) = (&skipped, &call.skipped) {
                    skipped = Some(format!("an outbound call failed: {reason}").into());
                }
                is_complete &= ![call.request.capture_status, call.response.capture_status]
                    .contains(&CaptureStatus::TooLarge);
                let mut call = OutboundCall::from(call);
                is_complete &= mask::mask_call(masker, &mut call);
                call
            });
            stored.collect()
        });

        let mut headers = raw_response.headers.clone();
        let masked = mask::mask_response(masker, &mut headers, &raw_response.body);
        is_complete &= masked.is_ok();
        let masked = masked.unwrap_or_default();
        let was_masked = matches!(masked, Cow::Owned(_)) || headers != raw_response.headers;
        if was_masked || request.method == "POST" {
            let issued = credentials::extract_issued_credentials(
                masker,
                &raw_response.headers,
                &raw_response.body,
            );
            self.sessions.register_credentials(&id, &mut session, issued);
        }
        if let Some(session) = session {
            request.headers.insert(SESSION_HEADER.into(), session.to_string());
        }
        if !is_complete {
            skipped.get_or_insert_with(|| {
                SkipReason::too_large("a decompressed body or an outbound call")
            });
        }
        let response = match skipped {
            Some(_) => Response::default(),
            None => Response {
                status: inbound.status,
                body: Body::from_wire(&headers, &masked),
                headers,
                latency_ms: inbound.latency_ms,
            },
        };
        let recorded_at_ms = inbound.started_at_ms;
        Exchange { id, recorded_at_ms, request, response, skipped, outbound, ..Exchange::default() }
    }
}

fn describe_incomplete_capture(transcript: &Transcript) -> Option<SkipReason> {
    let sides = [("the request", &transcript.request), ("the response", &transcript.response)];
    sides.into_iter().find_map(|(name, message)| match message.capture_status {
        CaptureStatus::Complete => None,
        CaptureStatus::Truncated => Some(format!("{name} was a stream, or was truncated").into()),
        CaptureStatus::TooLarge => Some(SkipReason::too_large(name)),
    })
}

impl From<Transcript> for OutboundCall {
    fn from(transcript: Transcript) -> Self {
        let Transcript { request: mut raw_request, response: raw_response, .. } = transcript;
        raw_request.headers.retain(|name, _| !is_framing_header(name));
        let request = OutboundRequest {
            method: transcript.method,
            url: transcript.target,
            body: Body::from_wire(&raw_request.headers, &raw_request.body),
            headers: raw_request.headers,
        };
        let response = Response {
            status: transcript.status,
            body: Body::from_wire(&raw_response.headers, &raw_response.body),
            headers: raw_response.headers,
            latency_ms: transcript.latency_ms,
        };
        Self { request, response, unrecorded: false }
    }
}
