//! Reads a response body, enforcing its size limit.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use bytes::Bytes;
use hyper::body::{Body, Incoming};

use super::connection::Connection;
use super::error::RequestError;
use crate::drivers::deadline::Deadline;
use crate::drivers::error::ResourceError;
use crate::util::limits::{Limits, MIB};

/// The size limit of one body, with the name of the setting that configures it.
#[derive(Clone, Copy)]
pub struct SizeLimit {
    setting: &'static str,
    mib: u64,
}

/// A body as received, neither decompressed nor redacted.
pub enum RawBody {
    Memory(Bytes),
    /// An unnamed temporary file, so a killed process leaves nothing on disk. Positioned at offset
    /// 0.
    File(File),
}

impl SizeLimit {
    pub fn new(limits: &Limits, is_download: bool) -> Self {
        match is_download {
            true => Self { setting: "download_mib", mib: limits.download_mib },
            false => Self { setting: "response_mib", mib: limits.response_mib },
        }
    }

    pub fn max_bytes(self) -> u64 {
        self.mib.saturating_mul(MIB)
    }

    pub fn to_error(self, subject: &'static str) -> RequestError {
        ResourceError::LimitExceeded { subject, setting: self.setting, limit: self.mib }.into()
    }
}

/// If `download` is set, writes the body to a file in its directory, and extends its deadline as
/// data arrives.
pub async fn receive_body(
    connection: &mut Connection,
    body: &mut Incoming,
    size_limit: SizeLimit,
    download: Option<(&Deadline, &Path)>,
) -> Result<RawBody, RequestError> {
    let declared_size = body.size_hint().lower();
    let mut size = 0;
    let mut buffer = Vec::new();
    let file = download
        .map(|(_, directory)| tempfile::tempfile_in(directory).map(BufWriter::new))
        .transpose();
    let mut file = file.map_err(RequestError::from_temp_file_error)?;
    while declared_size.max(size) <= size_limit.max_bytes() {
        let Some(chunk) = connection.read_chunk(body).await? else {
            return match file {
                Some(file) => flush_and_rewind(file)
                    .map(RawBody::File)
                    .map_err(RequestError::from_temp_file_error),
                None => Ok(RawBody::Memory(buffer.into())),
            };
        };
        size += chunk.len() as u64;
        download.inspect(|(deadline, _)| deadline.record_download_progress(size));
        match &mut file {
            Some(file) => file.write_all(&chunk).map_err(RequestError::from_temp_file_error)?,
            // Copy the chunk, which would otherwise keep the connection's whole buffer alive.
            None => {
                buffer.reserve((declared_size as usize).saturating_sub(buffer.len()));
                buffer.extend_from_slice(&chunk);
            }
        }
    }
    Err(size_limit.to_error("the response"))
}

fn flush_and_rewind(writer: BufWriter<File>) -> io::Result<File> {
    let mut file = writer.into_inner()?;
    file.rewind()?;
    Ok(file)
}
