//! The protocol of the `echoproof/laravel` package, which stubs outbound calls inside the service.

use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};

use super::error::{ReportedCallsError, SendError};
use super::service_client::{ServiceClient, ServiceResponse};
use crate::formats::http::Headers;
use crate::redact::URL_RESERVED;
use crate::traffic::snapshot::OutboundCall;

pub const EXCHANGE_HEADER: &str = "x-echoproof-exchange";
pub const COUNT_HEADER: &str = "x-echoproof-outbound";

#[derive(Serialize, Deserialize)]
struct CallsPayload {
    outbound: Vec<OutboundCall>,
}

pub struct LaravelClient<'a> {
    pub client: &'a ServiceClient<'a>,
    /// Headers from the settings, for any proxy or authentication layer in front of the build.
    pub headers: &'a Headers,
}

impl LaravelClient<'_> {
    pub async fn probe_support(&self) -> bool {
        self.fetch_calls("echoproof-probe").await.is_ok()
    }

    /// Sends the build the `outbound` calls to stub for the exchange `id`.
    pub async fn send_fixtures(
        &self,
        id: &str,
        outbound: Vec<OutboundCall>,
    ) -> Result<(), SendError> {
        let mut headers = self.headers.clone();
        headers.insert("content-type".into(), "application/json".into());
        let body =
            serde_json::to_vec(&CallsPayload { outbound }).expect("calls are always serializable");
        match self
            .client
            .send_request("POST", &build_control_path("fixtures", id), &headers, body)
            .await?
            .status
        {
            200..300 => Ok(()),
            status => Err(SendError::FixturesRejected { status }),
        }
    }

    /// Fetches the calls counted in the `COUNT_HEADER` of `response`. Returns `None` if it is
    /// absent.
    pub async fn fetch_reported_calls(
        &self,
        id: &str,
        response: &mut ServiceResponse,
    ) -> Result<Option<Vec<OutboundCall>>, ReportedCallsError> {
        let Some(count) = response.headers.remove(COUNT_HEADER) else { return Ok(None) };
        let expected = count.trim().parse().map_err(|_| ReportedCallsError::InvalidCount)?;
        let calls = if expected == 0 { Vec::new() } else { self.fetch_calls(id).await? };
        match calls.len() {
            actual if actual == expected => Ok(Some(calls)),
            actual => Err(ReportedCallsError::CountMismatch { expected, actual }),
        }
    }

    async fn fetch_calls(&self, id: &str) -> Result<Vec<OutboundCall>, ReportedCallsError> {
        let response = self
            .client
            .send_request("GET", &build_control_path("outbound", id), self.headers, Vec::new())
            .await;
        let response = response.map_err(Box::new)?;
        if response.status != 200 {
            return Err(ReportedCallsError::Status { status: response.status });
        }
        let calls = serde_json::from_slice::<CallsPayload>(&response.body);
        calls.map(|calls| calls.outbound).map_err(|_| ReportedCallsError::InvalidJson)
    }
}

fn build_control_path(action: &str, id: &str) -> String {
    format!("/__echoproof/{action}/{}", utf8_percent_encode(id, URL_RESERVED))
}
