//! Loads recorded traffic: a snapshot, a HAR file or a flow's journal.

mod har;
mod journal;

use std::io;
use std::path::PathBuf;

use indexmap::IndexMap;
use url::{Position, Url};

use super::client::ServiceUrl;
use super::record::{ExchangeBuilder, Transcript};
use super::snapshot::{Exchange, SnapshotError, SnapshotReader, Spool};
use crate::formats::http::MediaKind;
use crate::journal::JournalError;
use crate::redact::Masker;
use crate::util::environment::Environment;
use crate::util::resolved_path::ResolvedPath;

pub struct TrafficInput<'a> {
    pub environment: &'a Environment,
    pub file: &'a ResolvedPath,
    /// For a HAR file or a journal, the origin whose requests are selected.
    pub origin: Option<&'a ServiceUrl>,
    /// If `origin` is `None`, the first of these origins that occurs in the file is selected.
    pub builds: Vec<&'a ServiceUrl>,
    /// Whether recorded responses will be compared, which requires their bodies.
    pub is_reference: bool,
}

pub struct LoadedTraffic {
    pub exchanges: Spool,
    pub warning: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("cannot read a response body in {path}: {source}")]
    JournalBody { path: PathBuf, source: io::Error },
    #[error("{path} cannot be read as a HAR file: {source}")]
    InvalidHar { path: PathBuf, source: serde_json::Error },
    #[error("{path} contains no HTTP requests")]
    NoRequests { path: PathBuf },
    #[error("{path} has no request to {origin}; its origins are: {other_origins}")]
    OriginNotFound { path: PathBuf, origin: String, other_origins: String },
}

/// Imported requests to all origins, before the service's origin is selected.
struct ImportedTraffic {
    /// Unmasked.
    exchanges: Spool,
    /// The send time and position of each request, by origin.
    by_origin: IndexMap<String, Vec<(u64, usize)>>,
    /// The number of HTML and JSON responses, by origin.
    document_counts: IndexMap<String, usize>,
}

impl TrafficInput<'_> {
    /// Reads the entire file, so that corruption is detected before any request is sent.
    pub fn load(&self, masker: &Masker) -> Result<LoadedTraffic, InputError> {
        let mut capture = ImportedTraffic {
            exchanges: Spool::new(self.environment)?,
            by_origin: IndexMap::new(),
            document_counts: IndexMap::new(),
        };
        let path = &self.file.absolute;
        // A pipe can be read only once, so skip format detection and read it as a snapshot.
        if path.is_file() && crate::journal::file::is_journal(path) {
            journal::read_journal(&self.file.name, &mut capture, self.environment)?;
        } else if path.is_file() && har::is_har(path) {
            har::read_har(self.file, self.is_reference, &mut capture)?;
        } else {
            let mut reader = SnapshotReader::open(self.file)?;
            for (position, exchange) in reader.by_ref().enumerate() {
                capture.exchanges.put(position, &exchange?)?;
            }
            return Ok(LoadedTraffic { exchanges: capture.exchanges, warning: reader.warning() });
        }
        self.select_origin(capture, masker)
    }

    /// Selects one origin's requests and masks them in the same way as the recorder.
    fn select_origin(
        &self,
        mut capture: ImportedTraffic,
        masker: &Masker,
    ) -> Result<LoadedTraffic, InputError> {
        let path = &self.file.name;
        let mut build_origins = self.builds.iter().map(|build| build.origin());
        let most_frequent = capture.document_counts.iter().rev().max_by_key(|(_, count)| **count);
        let origin = (self.origin.map(ServiceUrl::origin))
            .or_else(|| build_origins.find(|origin| capture.by_origin.contains_key(origin)))
            .or_else(|| Some(most_frequent?.0.clone()))
            .ok_or_else(|| InputError::NoRequests { path: path.clone() })?;
        let selected = capture.by_origin.shift_remove(&origin);
        let other_origins =
            Vec::from_iter(capture.by_origin.keys().take(5).map(String::as_str)).join(", ");
        let mut selected = selected.ok_or_else(|| InputError::OriginNotFound {
            path: path.clone(),
            origin: origin.clone(),
            other_origins: other_origins.clone(),
        })?;
        selected.sort_unstable();

        let exchanges = Spool::new(self.environment)?;
        let mut builder = ExchangeBuilder::new(masker);
        for (position, (_, source_position)) in selected.into_iter().enumerate() {
            let captured = capture.exchanges.get_required(source_position)?;
            let mut exchange = builder.build_exchange(captured.id.clone(), captured.into(), None);
            exchange.origin = Some(origin.clone());
            exchanges.put(position, &exchange)?;
        }
        let warning = (self.origin.is_none() && !other_origins.is_empty()).then(|| {
            format!(
                "replaying the requests to {origin} in {}, and not those to {other_origins}; \
                 --recorded-origin selects another",
                self.file
            )
        });
        Ok(LoadedTraffic { exchanges, warning })
    }
}

impl ImportedTraffic {
    /// Adds `exchange`, unless `url` is not HTTP, such as a `data:` URL.
    fn add_exchange(&mut self, url: &str, mut exchange: Exchange) -> Result<(), SnapshotError> {
        let Some(url) = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
        else {
            return Ok(());
        };
        exchange.request.path = url[Position::BeforePath..Position::AfterQuery].to_owned();
        let host = url[Position::BeforeHost..Position::AfterPort].to_owned();
        exchange.request.headers.insert("host".into(), host);
        let origin = url.origin().ascii_serialization();
        let kind = MediaKind::detect(exchange.response.headers.get("content-type"), &[]);
        let is_document = matches!(kind, MediaKind::Json | MediaKind::Html);
        *self.document_counts.entry(origin.clone()).or_default() += usize::from(is_document);
        let position = self.exchanges.len();
        self.by_origin.entry(origin).or_default().push((exchange.recorded_at_ms, position));
        self.exchanges.put(position, &exchange)
    }
}

impl From<Exchange> for Transcript {
    fn from(Exchange { recorded_at_ms, request, response, skipped, .. }: Exchange) -> Self {
        let mut transcript = Self { started_at_ms: recorded_at_ms, skipped, ..Self::default() };
        transcript.request.body = request.wire_body().to_owned();
        transcript.request.headers = request.headers;
        (transcript.method, transcript.target) = (request.method, request.path);
        transcript.response.body = response.body.bytes().to_owned();
        transcript.response.headers = response.headers;
        (transcript.status, transcript.latency_ms) = (response.status, response.latency_ms);
        transcript
    }
}
