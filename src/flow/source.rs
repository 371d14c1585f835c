//! Reads source files: flows, Tools, inputs, Pack manifests and the lockfile.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::util::environment::Environment;
use crate::util::limits::MIB;

pub const MAX_FLOW_MIB: u64 = 8;

#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {limit_mib} MiB")]
struct SizeLimitError {
    limit_mib: u64,
}

/// Reads and decodes the file at `path`, normalizing its line endings to LF.
pub fn read_text(path: &Path, limit_mib: u64, environment: &Environment) -> io::Result<String> {
    let path = environment.check_path(path)?;
    let mut bytes = Vec::with_capacity(1 << 13);
    File::open(path)?.take(limit_mib * MIB + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit_mib * MIB {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, SizeLimitError { limit_mib }));
    }
    let text = crate::util::text::decode(&bytes)?;
    Ok(match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n"),
        false => text.into_owned(),
    })
}
