//! Streams entries from HTTP archive (HAR) files, holding one entry in memory at a time.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use data_encoding::{BASE64, DecodeError};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer};

use super::{ImportedTraffic, InputError};
use crate::formats::http::{Headers, detect_body_encoding};
use crate::traffic::client::MAX_BODY_BYTES;
use crate::traffic::record::mask::encode_text;
use crate::traffic::snapshot::{self, Body, Exchange, MAX_LINE_MIB, SkipReason, SnapshotError};
use crate::util::limits::MIB;
use crate::util::resolved_path::ResolvedPath;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HarEntry {
    started_date_time: Option<String>,
    time: Option<f64>,
    request: Request,
    response: Response,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    method: String,
    url: String,
    #[serde(default)]
    headers: Vec<Pair>,
    post_data: Option<Content>,
}

#[derive(Deserialize)]
struct Response {
    /// 0 or -1 if there was no response.
    status: i32,
    #[serde(default)]
    headers: Vec<Pair>,
    content: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    size: Option<f64>,
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
    params: Option<Vec<Pair>>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum EntryError {
    #[error("invalid base64: {0}")]
    Base64(#[from] DecodeError),
    #[error(transparent)]
    Spool(#[from] SnapshotError),
}

/// A seed that follows the path `keys` and calls `on_entry` for each element of the list there.
struct EntriesSeed<'a> {
    keys: &'a [&'a str],
    on_entry: &'a mut dyn FnMut(HarEntry) -> Result<(), EntryError>,
}

/// A reader that fails once `entry_bytes` exceeds `MAX_LINE_MIB`. The caller resets it per entry.
struct LimitedReader<'a, R> {
    file: R,
    entry_bytes: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.entry_bytes.get() > MAX_LINE_MIB * MIB {
            return Err(io::Error::other(format!(
                "an entry is over the limit of {MAX_LINE_MIB} MiB"
            )));
        }
        self.file.read(buffer).inspect(|&count| self.entry_bytes.update(|sum| sum + count as u64))
    }
}

fn open_as_utf8(path: &Path) -> io::Result<impl Read> {
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?))
}

pub fn is_har(path: &Path) -> bool {
    let Ok(file) = open_as_utf8(path) else { return false };
    let bytes = BufReader::new(file).bytes().map_while(Result::ok);
    let prefix = br#"{"log":"#;
    bytes.filter(|byte| !byte.is_ascii_whitespace()).take(prefix.len()).eq(*prefix)
}

pub fn read_har(
    path: &ResolvedPath,
    needs_bodies: bool,
    capture: &mut ImportedTraffic,
) -> Result<(), InputError> {
    let file = open_as_utf8(&path.absolute)
        .map_err(|error| SnapshotError::from_read_error(path, error))?;
    let (mut entry_number, entry_bytes) = (0, Cell::new(0));
    let mut on_entry = |entry: HarEntry| {
        entry_number += 1;
        entry_bytes.set(0);
        let url = entry.request.url.clone();
        let exchange = entry.into_exchange(format!("har-{entry_number}"), needs_bodies)?;
        Ok(capture.add_exchange(&url, exchange)?)
    };
    let file = LimitedReader { file, entry_bytes: &entry_bytes };
    let mut parser = serde_json::Deserializer::from_reader(BufReader::with_capacity(1 << 16, file));
    (EntriesSeed { keys: &["log", "entries"], on_entry: &mut on_entry }.deserialize(&mut parser))
        .and_then(|()| parser.end())
        .map_err(|source| InputError::InvalidHar { path: path.name.clone(), source })
}

impl HarEntry {
    fn into_exchange(self, id: String, needs_bodies: bool) -> Result<Exchange, DecodeError> {
        let Self { request: har_request, response: har_response, .. } = self;
        let mut request = snapshot::Request { method: har_request.method, ..Default::default() };
        request.headers = convert_headers(&har_request.headers);
        let expects_request_body =
            request.headers.get("content-length").is_some_and(|length| length != "0");
        let request_body =
            har_request.post_data.unwrap_or_default().into_bytes(&mut request.headers)?;
        request.set_body(request_body.as_deref().unwrap_or_default());

        let mut headers = convert_headers(&har_response.headers);
        // A HAR stores decompressed bodies.
        headers.remove("content-encoding");
        let mut content = har_response.content.unwrap_or_default();
        // Browsers infer a MIME type if the response has none.
        content.mime_type = None;
        let expects_response_body = content.size.is_some_and(|size| size != 0.0)
            && !matches!(har_response.status, 204 | 300..400)
            && request.method != "HEAD";
        let body = content.into_bytes(&mut headers)?;

        let skipped = if har_response.status < 200 {
            Some("the HAR has no final response to it".into())
        } else if expects_request_body && request_body.is_none() {
            Some("the HAR lacks the request's body".into())
        } else if needs_bodies && expects_response_body && body.is_none() {
            Some("the HAR lacks the response's body; export it with content, or use --base".into())
        } else {
            let is_too_large = body.iter().chain(&request_body).any(|it| it.len() > MAX_BODY_BYTES);
            is_too_large.then(|| SkipReason::too_large("a body"))
        };
        let started = self.started_date_time.and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let response = snapshot::Response {
            status: har_response.status.try_into().unwrap_or(0),
            body: Body::from_wire(&headers, &body.unwrap_or_default()),
            headers,
            latency_ms: self.time.unwrap_or(0.0) as u64,
        };
        let recorded_at_ms = started.map_or(0, |time| time.as_millisecond() as u64);
        Ok(Exchange { id, recorded_at_ms, request, response, skipped, ..Exchange::default() })
    }
}

impl Content {
    /// Returns the body in its original charset, or `None` if the HAR omits it.
    fn into_bytes(self, headers: &mut Headers) -> Result<Option<Vec<u8>>, DecodeError> {
        if let Some(mime_type) = self.mime_type.filter(|it| !it.is_empty()) {
            headers.insert_if_absent("content-type", mime_type);
        }
        let content_type = headers.get("content-type");
        let is_form = content_type.is_some_and(|it| it.contains("urlencoded"));
        Ok(match (self.text.filter(|text| !text.is_empty()), self.params) {
            (Some(text), _) if self.encoding.as_deref() == Some("base64") => {
                Some(BASE64.decode(text.as_bytes())?)
            }
            (Some(text), _) => {
                Some(encode_text(&text, detect_body_encoding(text.as_bytes(), content_type)))
            }
            (None, Some(params)) if is_form => {
                let pairs = params.into_iter().map(|it| (it.name, it.value.unwrap_or_default()));
                let mut form = url::form_urlencoded::Serializer::new(String::new());
                Some(form.extend_pairs(pairs).finish().into())
            }
            (None, _) => None,
        })
    }
}

fn convert_headers(pairs: &[Pair]) -> Headers {
    let mut headers = Headers::default();
    // Skip HTTP/2 pseudo-headers such as `:path`. Firefox joins repeated headers with newlines.
    for Pair { name, value } in pairs.iter().filter(|pair| !pair.name.starts_with(':')) {
        value
            .iter()
            .flat_map(|value| value.split('\n'))
            .for_each(|line| headers.append(name, line));
    }
    headers
}

impl<'de> DeserializeSeed<'de> for EntriesSeed<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.keys {
            [] => deserializer.deserialize_seq(self),
            _ => deserializer.deserialize_map(self),
        }
    }
}

impl<'de> de::Visitor<'de> for EntriesSeed<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("`log`, with a list of `entries`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            match key == self.keys[0] {
                true => members.next_value_seed(EntriesSeed {
                    keys: &self.keys[1..],
                    on_entry: self.on_entry,
                })?,
                false => drop(members.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(entry) = entries.next_element()? {
            (self.on_entry)(entry).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
