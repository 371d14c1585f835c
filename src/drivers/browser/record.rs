//! Records the page at the end of a step, and redacts all of the step's output.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader};
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::cookies::{self, CookieSnapshot};
use super::document::Document;
use super::error::{ActionError, BrowserError};
use super::events::parse_url_or_blank;
use super::step::StepExecutor;
use super::transfer::create_payload;
use crate::drivers::secrets::{MaskedNames, StreamScrubber, build_cookies_object};
use crate::effects::{Action, ActionResult, PageReply, Payload, SessionKey};
use crate::formats::http::MediaKind;
use crate::util::limits::MIB;
use crate::util::value::{self, Value};

/// How long frames may take to load after the last action. Some, such as advertisements, never
/// finish.
const FRAME_LOAD_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct DocumentRecording {
    storage: HashMap<String, i64>,
    title: String,
    /// HTML fragments, with a frame's content belonging between each two. `None` if they exceed the
    /// limit.
    parts: Option<Vec<String>>,
}

struct PageSnapshot {
    /// The digests of `localStorage` and `sessionStorage`.
    storage: HashMap<String, i64>,
    url: String,
    title: String,
    status: Option<u16>,
    html: String,
}

impl StepExecutor<'_> {
    /// `previous_cookies` are the cookies from before the step.
    pub async fn record_page(
        &self,
        results: Vec<ActionResult>,
        previous_cookies: &CookieSnapshot,
    ) -> Result<PageReply, ActionError> {
        let vault = &self.browser.vault;
        let page = self.retry_until_actionable(async || self.snapshot_page().await).await?;
        let current_cookies = Rc::new(cookies::read_cookies(self.chromium, vault).await?);
        if !self.call.capture.is_empty() {
            vault.capture_secrets(
                &self.call.capture,
                &build_capture_input(&page, &results, &current_cookies),
            )?;
        }
        let mut masked = MaskedNames::default();
        let actions = self.call.actions.iter();
        let sources =
            actions.filter(|it| it.output_path().is_some() || matches!(it, Action::Eval(_)));
        let results = results.into_iter().zip(sources);
        let results =
            results.map(|(result, source)| self.redact_result(result, source, &mut masked));
        let results = results.collect::<Result<_, _>>()?;
        // Redact the URL first, so that a token in it is already registered when the page echoes
        // it.
        let url = vault.redact_text(&page.url, &mut masked).into_owned();
        let html = vault.redact_body("text/html", page.html.as_bytes(), &mut masked).into_owned();
        let title = vault.redact_text(&page.title, &mut masked).into_owned();
        let mut session = self.detect_storage_changes(&page);
        session.extend(current_cookies.changes_since(previous_cookies));
        self.chromium.jar.replace(current_cookies);
        Ok(PageReply {
            url,
            title,
            status: page.status,
            html: Payload::new(html),
            results,
            masked_secrets: masked.names(),
            session_changes: session.into_iter().collect(),
            secret_origins: self.disclosed_secrets.take().into_iter().collect(),
            rejection: None,
            activity: self.take_activity(None),
        })
    }

    /// Compares digests, because the browser's storage events arrive too late to attribute to a
    /// step.
    fn detect_storage_changes(&self, page: &PageSnapshot) -> BTreeSet<SessionKey> {
        let url = parse_url_or_blank(&page.url);
        let mut digests = self.chromium.storage_digests.borrow_mut();
        let changed = page.storage.iter().filter(|(name, digest)| {
            let tab = (*name == "sessionStorage").then(|| self.tab.clone());
            let previous = digests.insert((url.origin().ascii_serialization(), tab), **digest);
            previous.unwrap_or(0) != **digest
        });
        let domain = url.host_str().unwrap_or_default();
        changed.map(|(name, _)| SessionKey { domain: domain.into(), name: name.clone() }).collect()
    }

    async fn snapshot_page(&self) -> Result<PageSnapshot, ActionError> {
        let main_document = self.get_main_document().await?;
        let recording: DocumentRecording =
            main_document.call_agent("record", json!([self.max_page_bytes()])).await?;
        let (url, status) = {
            let state = self.chromium.state.borrow();
            let page =
                state.frames.get(&main_document.frame).ok_or_else(ActionError::stale_document)?;
            (page.url.clone(), page.status)
        };
        let time_left = self.deadline.time_left();
        let frames_deadline = Instant::now() + FRAME_LOAD_TIMEOUT.min(time_left / 2);
        let html = main_document
            .run_until_replaced(self.inline_frames(
                &main_document,
                recording.parts,
                frames_deadline,
            ))
            .await?;
        Ok(PageSnapshot { storage: recording.storage, url, title: recording.title, status, html })
    }

    async fn inline_frames(
        &self,
        document: &Document<'_>,
        parts: Option<Vec<String>>,
        frames_deadline: Instant,
    ) -> Result<String, ActionError> {
        let limit = self.browser.options.limits.page_mib;
        let create_limit_error = || ActionError::limit_exceeded("the page", "page_mib", limit);
        let mut parts = parts.ok_or_else(create_limit_error)?.into_iter();
        let mut html = parts.next().unwrap_or_default();
        let frames = (0..parts.len())
            .map(|index| Box::pin(self.serialize_frame(document, index, frames_deadline)));
        for (frame, part) in join_all(frames).await.into_iter().zip(parts) {
            match frame {
                Ok(frame) => html.push_str(&frame),
                Err(error @ ActionError::Fatal(..)) => return Err(error),
                // The frame was removed or has no document.
                Err(_) => {}
            }
            html.push_str(&part);
        }
        if html.len() as u64 > self.max_page_bytes() { Err(create_limit_error()) } else { Ok(html) }
    }

    async fn serialize_frame(
        &self,
        parent: &Document<'_>,
        index: usize,
        frames_deadline: Instant,
    ) -> Result<String, ActionError> {
        let frame = parent.get_element_frame_id(index).await?;
        let arguments = json!([self.max_page_bytes()]);
        let record_when_loaded = self.retry_until_actionable(async || {
            if self
                .chromium
                .state
                .borrow()
                .frames
                .get(&frame)
                .is_none_or(|it| it.load_error.is_some())
            {
                return Ok(None);
            }
            let document = self.chromium.wait_for_document(&frame).await?;
            let recording: DocumentRecording =
                document.call_agent("record", arguments.clone()).await?;
            Ok(Some((document, recording)))
        });
        let record_immediately = async {
            let document = self.chromium.get_document(&frame).await?;
            let recording = document.call_agent_now("record", arguments.clone()).await?;
            Ok(Some((document, recording)))
        };
        let recorded = match timeout_at(frames_deadline, record_when_loaded).await {
            Ok(recorded) => recorded,
            Err(_) => timeout_at(frames_deadline + FRAME_LOAD_TIMEOUT / 10, record_immediately)
                .await
                .unwrap_or(Ok(None)),
        };
        let Some((document, recording)) = recorded? else { return Ok(String::new()) };
        self.inline_frames(&document, recording.parts, frames_deadline).await
    }

    pub fn max_page_bytes(&self) -> u64 {
        self.browser.options.limits.page_mib.saturating_mul(MIB)
    }

    fn redact_result<T>(
        &self,
        result: ActionResult,
        source: &Action<T>,
        masked: &mut MaskedNames,
    ) -> Result<ActionResult, ActionError> {
        Ok(match (result, source) {
            (ActionResult::Value(json), _) => {
                let json = self.browser.vault.redact_body(
                    "application/json",
                    json.get().as_bytes(),
                    masked,
                );
                let json = serde_json::from_slice::<Box<RawValue>>(&json);
                ActionResult::Value(json.map_err(|error| BrowserError::RedactedResultNotJson {
                    reason: error.to_string(),
                })?)
            }
            (ActionResult::File(file), Action::Download { .. }) => {
                ActionResult::File(self.redact_download(file, masked)?)
            }
            (screenshot, _) => screenshot,
        })
    }

    fn redact_download(&self, file: Payload, masked: &mut MaskedNames) -> io::Result<Payload> {
        let mut reader = BufReader::with_capacity(MIB as usize, file.reader()?);
        if !MediaKind::detect(None, reader.fill_buf()?).is_text() {
            return Ok(file.clone());
        }
        let mut redacted = self.create_download_file()?;
        let stream = StreamScrubber::for_response("");
        self.browser.vault.redact_stream(stream, &mut reader, &mut redacted, masked)?;
        create_payload(redacted)
    }
}

/// Builds the step's unredacted output, from which captures are selected.
fn build_capture_input(
    page: &PageSnapshot,
    results: &[ActionResult],
    cookies: &CookieSnapshot,
) -> Value {
    let results = results.iter().map(|result| match result {
        ActionResult::Value(json) => {
            value::parse(&json.get().to_owned().into()).unwrap_or(Value::Null)
        }
        ActionResult::File(_) => Value::Null,
    });
    value::new_object([
        ("url", value::new_string(&page.url)),
        ("title", value::new_string(&page.title)),
        ("status", page.status.map_or(Value::Null, |status| value::new_integer(status.into()))),
        ("html", value::new_string(&page.html)),
        ("results", results.collect()),
        (
            "cookies",
            build_cookies_object(cookies.iter_host_cookies(&parse_url_or_blank(&page.url))),
        ),
    ])
}
