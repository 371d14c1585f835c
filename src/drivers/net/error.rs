//! Errors of HTTP calls. They contain no address or timestamp.

use std::error::Error;
use std::io;
use std::time::Duration;

use rustls::CertificateError;
use serde::Serialize;

use super::connection::{MAX_HEAD_BYTES, MAX_HEADERS, MAX_URL_BYTES};
use super::dial::DnsError;
use super::receive::SizeLimit;
use crate::drivers::browser::BrowserError;
use crate::drivers::error::{ResourceError, format_root_cause, iter_causes};
use crate::drivers::proxy::ProxyError;
use crate::drivers::secrets::VaultError;
use crate::drivers::tls::CaFileError;
use crate::effects::{CodedError, ErrorKind};
use crate::formats::http::{DecompressError, MAX_CODINGS};

/// The stage at which a connection failed.
#[derive(Clone, Copy, Debug, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[error("cannot connect")]
    Connect,
    #[error("cannot connect securely")]
    TlsHandshake,
    #[error("cannot connect to the proxy")]
    ProxyConnect,
    #[error("the proxy did not connect to the server")]
    ProxyTunnel,
    #[error("no response")]
    Request,
    #[error("the response is truncated")]
    ResponseBody,
}

/// Does not record whether the request may have reached the server: the caller tracks that per
/// call.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub enum RequestError {
    #[error("the URL must start with http:// or https://")]
    UnsupportedUrlScheme,
    #[error("the URL cannot be sent: {reason}")]
    InvalidRequestTarget { reason: String },
    #[error("the method is not valid")]
    InvalidMethod,
    #[error("{name:?} is not a valid header name")]
    InvalidHeaderName { name: String },
    #[error("the header `{name}` contains a line break or another control character")]
    InvalidHeaderValue { name: String },
    #[error("the header `host` must be HOST or HOST:PORT")]
    InvalidHostHeader,
    #[error("there are too many headers")]
    TooManyHeaders,
    #[error("a secret is outside the quotes of a JSON `body`, and is not JSON itself")]
    UnquotedSecretInJson,
    #[error("the content type of the part `{name}` has a line break")]
    InvalidPartContentType { name: String },

    #[error("the URL is over the limit of {MAX_URL_BYTES} bytes")]
    UrlTooLong,
    #[error("the response's headers are over the limit of {MAX_HEADERS} lines or {} KiB", MAX_HEAD_BYTES >> 10)]
    ResponseHeadersTooLarge,
    #[error("the body is compressed more often than the limit of {MAX_CODINGS} times")]
    TooManyContentCodings,

    #[error("the body is not valid {coding} data, though its Content-Encoding says so")]
    CorruptCompressedBody { coding: String },
    #[error("a cookie contains a control character, and cannot be sent")]
    InvalidCookie,

    #[error("no connection within the timeout of {timeout:?}")]
    ConnectTimeout {
        #[serde(serialize_with = "serialize_duration")]
        timeout: Duration,
    },
    #[error("no complete response within the timeout of {timeout:?}")]
    ResponseTimeout {
        #[serde(serialize_with = "serialize_duration")]
        timeout: Duration,
    },

    #[error("the host name is not valid")]
    InvalidHostName,
    #[error("cannot build the request: {reason}")]
    InvalidModelRequest { reason: String },
    #[error("{stage}: the host name was not found")]
    HostNotFound { stage: Stage },
    #[error("{stage}: connection refused")]
    ConnectionRefused { stage: Stage },
    #[error("{stage}: the server closed the connection")]
    ConnectionClosed { stage: Stage },
    #[error("{stage}: {reason}")]
    ConnectionFailed { stage: Stage, reason: String },
    #[error("{stage}: the server's certificate has expired")]
    CertificateExpired { stage: Stage },
    #[error("{stage}: the server's certificate is not valid yet")]
    CertificateNotYetValid { stage: Stage },
    #[error("{stage}: the server's certificate is for another host name")]
    CertificateNameMismatch { stage: Stage },
    #[error("{stage}: the server's certificate is revoked")]
    CertificateRevoked { stage: Stage },
    #[error(
        "{stage}: the server's certificate is not from a trusted authority; to trust your own, \
         set `ca_file` under [http] in browserflow.toml"
    )]
    CertificateUntrusted { stage: Stage },
    #[error("{stage}: the server does not speak TLS")]
    TlsUnsupported { stage: Stage },
    #[error("{stage}: {reason}")]
    TlsFailed { stage: Stage, reason: String },
    #[error("{stage}: {reason}")]
    InvalidCaFile { stage: Stage, reason: String },
    #[error(transparent)]
    InvalidProxyVariable(ProxyError),

    #[error("the server redirects to something that is not an http or https URL")]
    InvalidRedirectLocation,
    #[error(
        "the server responded 302 with this same URL, and following it would repeat the {method}; \
         if 302 means success here, list it in `status`"
    )]
    RedirectRepeatsWrite { method: String },
    #[error(
        "the server responded {status} with a variant of this URL, and following it would turn \
         the POST into a GET; check the URL's scheme, host and trailing slash{}",
        if *status == 302 { ", or list 302 in `status` if it means success here" } else { "" }
    )]
    RedirectDropsPost { status: u16 },
    #[error(
        "the server responded 301, so the endpoint has moved, and following it would turn the \
         POST into a GET; use the new URL, or list 301 in `status` if it means success here"
    )]
    EndpointMoved,
    #[error(
        "the server responded {status} with another origin, and the request's {part} contains a \
         secret, which is not sent there; use the new URL in the step"
    )]
    RedirectForwardsSecret { status: u16, part: &'static str },
    #[error("the server redirects to another origin, by a URL that contains a secret")]
    SecretInRedirectUrl,

    #[error(transparent)]
    #[serde(untagged)]
    Resource(#[from] ResourceError),
    #[error(transparent)]
    #[serde(untagged)]
    Vault(#[from] VaultError),
    #[error(transparent)]
    #[serde(untagged)]
    Browser(#[from] BrowserError),
}

fn serialize_duration<S: serde::Serializer>(
    duration: &Duration,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{duration:?}"))
}

impl CodedError for RequestError {
    fn kind(&self) -> ErrorKind {
        use RequestError::*;
        match self {
            UnsupportedUrlScheme
            | InvalidRequestTarget { .. }
            | InvalidMethod
            | InvalidHeaderName { .. }
            | InvalidHeaderValue { .. }
            | InvalidHostHeader
            | TooManyHeaders
            | UnquotedSecretInJson
            | InvalidPartContentType { .. } => ErrorKind::Expression,
            UrlTooLong | ResponseHeadersTooLarge | TooManyContentCodings => ErrorKind::Limit,
            CorruptCompressedBody { .. } | InvalidCookie => ErrorKind::Parse,
            ConnectTimeout { .. } | ResponseTimeout { .. } => ErrorKind::Timeout,
            InvalidHostName
            | InvalidModelRequest { .. }
            | HostNotFound { .. }
            | ConnectionRefused { .. }
            | ConnectionClosed { .. }
            | ConnectionFailed { .. }
            | CertificateExpired { .. }
            | CertificateNotYetValid { .. }
            | CertificateNameMismatch { .. }
            | CertificateRevoked { .. }
            | CertificateUntrusted { .. }
            | TlsUnsupported { .. }
            | TlsFailed { .. }
            | InvalidCaFile { .. }
            | InvalidProxyVariable(_)
            | InvalidRedirectLocation
            | RedirectRepeatsWrite { .. }
            | RedirectDropsPost { .. }
            | EndpointMoved => ErrorKind::Network,
            RedirectForwardsSecret { .. } | SecretInRedirectUrl => ErrorKind::Secret,
            Resource(error) => error.kind(),
            Vault(error) => error.kind(),
            Browser(error) => error.kind(),
        }
    }
}

impl RequestError {
    /// Classifies the `error` of a library by its causes.
    pub fn from_cause(stage: Stage, error: &(dyn Error + 'static)) -> Self {
        use io::ErrorKind::*;
        let classified = iter_causes(error).find_map(|cause| {
            if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
                return Some(Self::from_tls_error(stage, tls));
            }
            if let Some(http) = cause.downcast_ref::<hyper::Error>() {
                return (http.is_incomplete_message() || http.is_canceled())
                    .then_some(Self::ConnectionClosed { stage });
            }
            if cause.is::<DnsError>() {
                return Some(Self::HostNotFound { stage });
            }
            let io = cause.downcast_ref::<io::Error>()?;
            match io.kind() {
                BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => {
                    Some(Self::ConnectionClosed { stage })
                }
                ConnectionRefused => Some(Self::ConnectionRefused { stage }),
                _ => io.raw_os_error().map(|code| {
                    let reason = io.to_string().replace(&format!(" (os error {code})"), "");
                    Self::ConnectionFailed { stage, reason: reason.to_lowercase() }
                }),
            }
        });
        classified
            .unwrap_or_else(|| Self::ConnectionFailed { stage, reason: format_root_cause(error) })
    }

    fn from_tls_error(stage: Stage, error: &rustls::Error) -> Self {
        use CertificateError::*;
        match error {
            rustls::Error::InvalidCertificate(error) => match error {
                Expired | ExpiredContext { .. } => Self::CertificateExpired { stage },
                NotValidYet | NotValidYetContext { .. } => Self::CertificateNotYetValid { stage },
                NotValidForName | NotValidForNameContext { .. } => {
                    Self::CertificateNameMismatch { stage }
                }
                Revoked => Self::CertificateRevoked { stage },
                _ => Self::CertificateUntrusted { stage },
            },
            rustls::Error::InvalidMessage(_) => Self::TlsUnsupported { stage },
            rustls::Error::Other(other) if other.0.is::<CaFileError>() => {
                Self::InvalidCaFile { stage, reason: other.to_string() }
            }
            rustls::Error::General(reason) => Self::TlsFailed { stage, reason: reason.clone() },
            other => Self::TlsFailed { stage, reason: other.to_string() },
        }
    }

    pub fn from_temp_file_error(error: io::Error) -> Self {
        Self::Resource(error.into())
    }

    pub fn from_decompress_error(error: DecompressError, size_limit: SizeLimit) -> Self {
        match error {
            DecompressError::TooLarge => size_limit.to_error("the decompressed response"),
            DecompressError::TooManyCodings => Self::TooManyContentCodings,
            DecompressError::Corrupt { coding } => Self::CorruptCompressedBody { coding },
            DecompressError::Write(error) => Self::from_temp_file_error(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::effects::StepError;

    #[test]
    fn wrapped_error_keeps_its_code_parameters_and_kind() {
        let error =
            StepError::from(RequestError::from_temp_file_error(io::ErrorKind::NotFound.into()));
        assert_eq!((error.kind, &*error.code), (ErrorKind::File, "temp_file_failed"));
        assert_eq!(Vec::from_iter(error.params.keys()), ["reason"]);
    }

    #[test]
    fn cause_determines_the_code() {
        for (cause, expected) in [
            (io::ErrorKind::ConnectionRefused.into(), "connection_refused"),
            (io::ErrorKind::ConnectionReset.into(), "connection_closed"),
            (io::Error::other(DnsError), "host_not_found"),
            (
                io::Error::other(rustls::Error::from(CertificateError::Expired)),
                "certificate_expired",
            ),
            (io::Error::other("unknown"), "connection_failed"),
        ] {
            let error = StepError::from(RequestError::from_cause(Stage::Connect, &cause));
            assert_eq!((&*error.code, &*error.params["stage"]), (expected, "connect"));
        }
    }
}
