//! Creates snapshot files and appends exchanges to them.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::Exchange;
use super::reader::is_truncated_line;
use crate::util::files::open_private_file;

/// The action to take if the file already exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    /// Fail with [`io::ErrorKind::AlreadyExists`].
    Fail,
    Append,
    Replace,
}

/// Appends exchanges to a snapshot, one per line. It does not mask them.
///
/// To replace a file atomically, use [`super::SnapshotDestination`].
pub struct SnapshotWriter {
    file: BufWriter<File>,
}

pub fn write_line(mut out: impl Write, exchange: &Exchange) -> io::Result<()> {
    serde_json::to_writer(&mut out, exchange)?;
    out.write_all(b"\n")
}

impl SnapshotWriter {
    pub fn create(path: &Path, if_exists: IfExists) -> io::Result<Self> {
        if let Some(directory) = path.parent() {
            std::fs::create_dir_all(directory)?;
        }
        let mut options = OpenOptions::new();
        match if_exists {
            IfExists::Fail => options.write(true).create_new(true),
            IfExists::Append => options.read(true).append(true).create(true),
            IfExists::Replace => options.write(true).create(true).truncate(true),
        };
        let mut file = open_private_file(path, &mut options)?;
        if file.metadata()?.is_file() {
            prepare_for_append(&mut file)?;
        }
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file) })
    }

    /// Writes to a buffer. Data is lost if the process is killed before [`SnapshotWriter::flush`].
    pub fn write(&mut self, exchange: &Exchange) -> io::Result<()> {
        write_line(&mut self.file, exchange)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }

    pub fn finish(self) -> io::Result<()> {
        let file = self.file.into_inner()?;
        match file.metadata()?.is_file() {
            true => file.sync_all(),
            false => Ok(()),
        }
    }
}

/// Prepares `file` for appending: terminates its last line, or removes it if it is truncated, since
/// it would otherwise become a corrupt line in the middle of the file.
fn prepare_for_append(file: &mut File) -> io::Result<()> {
    let length = file.metadata()?.len();
    if length == 0 {
        return Ok(());
    }
    let mut head = [0; 2];
    file.read_at(&mut head, 0)?;
    if encoding_rs::Encoding::for_bom(&head).is_some() {
        return Err(io::Error::other("it is UTF-16 text; save it as UTF-8 to append to it"));
    }
    let mut window = 1 << 16;
    let last_line = loop {
        let mut tail = vec![0; length.min(window) as usize];
        file.read_exact_at(&mut tail, length.saturating_sub(window))?;
        match memchr::memrchr(b'\n', &tail) {
            Some(end) => break tail.split_off(end + 1),
            None if window >= length => break tail,
            None => window *= 4,
        }
    };
    match last_line.as_slice() {
        [] => Ok(()),
        line if is_truncated_line(line) => file.set_len(length - line.len() as u64),
        _ => file.write_all(b"\n"),
    }
}
