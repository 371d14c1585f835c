//! Installs a Pack into `packs/`, and updates the lockfile and the settings to match.

use std::path::Path;
use std::{fs, io};

use toml_edit::{DocumentMut, InlineTable};

use super::fetch::{FetchedPack, fetch_pack};
use super::{PACKS_DIRECTORY, PackError, PackSettings, PackSource, check_pack_name};
use crate::flow::lock::{LockedPack, Lockfile};
use crate::flow::resolver::{TOOLS_DIRECTORY, list_tools};
use crate::flow::source::{MAX_FLOW_MIB, read_text};
use crate::util::environment::Environment;
use crate::util::files::{to_absolute_path, to_relative_path, write_atomically};
use crate::util::value::Digest;

/// Installs and updates the Packs of one project.
pub struct PackInstaller<'a> {
    pub root: &'a Path,
    pub settings_file: &'a Path,
    pub settings: &'a PackSettings,
    pub environment: &'a Environment,
}

pub struct InstalledPack {
    pub name: String,
    pub before: Option<LockedPack>,
    pub after: LockedPack,
}

impl PackInstaller<'_> {
    /// Interprets `location` as a directory relative to the working directory, or else a git URL.
    pub fn resolve_source(
        &self,
        location: &str,
        rev: Option<String>,
    ) -> Result<PackSource, PackError> {
        let Ok(directory) = self.environment.resolve_path(location.as_ref()).canonicalize() else {
            if !location.contains(':') {
                return Err(PackError::InvalidLocation { location: location.to_owned() });
            }
            return PackSource::from_git_url(location.to_owned(), rev);
        };
        let path = match to_relative_path(&directory, self.root) {
            _ if Path::new(location).is_absolute() => location.to_owned(),
            root_path if root_path.is_empty() => ".".to_owned(),
            relative_path => relative_path,
        };
        let is_bare_repository = directory.join("HEAD").is_file();
        Ok(match rev.is_some() || is_bare_repository {
            true => PackSource::Git { url: path, rev },
            false => PackSource::Directory(path),
        })
    }

    pub fn add(
        &self,
        source: PackSource,
        name: Option<String>,
    ) -> Result<InstalledPack, PackError> {
        let fetched = fetch_pack(&source, self.root, self.environment)?;
        let name = name.or(fetched.name.clone()).ok_or(PackError::MissingName)?;
        check_pack_name(&name)?;
        let directory = to_absolute_path(&self.root.join(PACKS_DIRECTORY).join(&name));
        let is_source_directory = matches!(&source, PackSource::Directory(path) if to_absolute_path(&self.root.join(path)) == directory);
        match self.settings.get(&name) {
            Some(existing) if *existing == source => return self.install(&name, &source, fetched),
            Some(existing) => {
                return Err(PackError::DuplicateName { name, existing: existing.clone() });
            }
            None if directory.exists() && !is_source_directory => {
                return Err(PackError::DirectoryExists { name });
            }
            None => {}
        }
        // Update the settings first, so that `pack update` can finish an interrupted installation.
        self.add_to_settings(&name, &source).map_err(|source| PackError::EditSettings {
            path: self.settings_file.to_owned(),
            source,
        })?;
        self.install(&name, &source, fetched)
    }

    pub fn update(&self, name: &str) -> Result<InstalledPack, PackError> {
        let source = self.settings.get(name).ok_or_else(|| PackError::Unknown {
            name: name.to_owned(),
            declared: self.settings.names().map(str::to_owned).collect(),
        })?;
        self.install(name, source, fetch_pack(source, self.root, self.environment)?)
    }

    /// Whether the installed file of `tool` matches `digest`.
    pub fn is_intact(&self, pack: &str, tool: &str, digest: &Digest) -> bool {
        let file =
            self.root.join(format!("{PACKS_DIRECTORY}/{pack}/{TOOLS_DIRECTORY}/{tool}.yaml"));
        read_text(&file, MAX_FLOW_MIB, self.environment)
            .is_ok_and(|text| Digest::compute(text.as_bytes()) == *digest)
    }

    fn install(
        &self,
        name: &str,
        source: &PackSource,
        pack: FetchedPack,
    ) -> Result<InstalledPack, PackError> {
        let mut lock = Lockfile::load(self.root, self.environment)?;
        sync_pack_files(&pack, &self.root.join(PACKS_DIRECTORY).join(name), self.environment)
            .map_err(|source| PackError::Write { name: name.to_owned(), source })?;
        let digests =
            pack.tools.into_iter().map(|(tool, text)| (tool, Digest::compute(text.as_bytes())));
        let after =
            LockedPack { commit: pack.commit, source: source.clone(), tools: digests.collect() };
        let before = lock.packs.insert(name.to_owned(), after.clone());
        lock.save(self.root)?;
        Ok(InstalledPack { name: name.to_owned(), before, after })
    }

    fn add_to_settings(&self, name: &str, source: &PackSource) -> io::Result<()> {
        let bytes = match fs::read(self.settings_file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let text = crate::util::text::decode(&bytes)?;
        let mut document: DocumentMut = text.parse().map_err(io::Error::other)?;
        let keys = match source {
            PackSource::Directory(path) => [Some(("path", path)), None],
            PackSource::Git { url, rev } => {
                [Some(("git", url)), rev.as_ref().map(|revision| ("rev", revision))]
            }
        };
        let entry = toml_edit::value(InlineTable::from_iter(keys.into_iter().flatten()));
        let edited = match document.get_mut("packs") {
            Some(packs) => {
                packs[name] = entry;
                document.to_string()
            }
            // Append as text, so that trailing comments stay above the new table.
            None => {
                let table = DocumentMut::from(toml_edit::Table::from_iter([(name, entry)]));
                format!("{}\n\n[packs]\n{table}", text.trim_end()).trim_start().to_owned()
            }
        };
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        write_atomically(self.settings_file, 0o666, |out| {
            edited.lines().try_for_each(|line| write!(out, "{line}{line_end}"))
        })
    }
}

/// Writes only the files that differ, and removes only the Tools that `pack` no longer has.
fn sync_pack_files(
    pack: &FetchedPack,
    directory: &Path,
    environment: &Environment,
) -> io::Result<()> {
    let tool_file = |tool: &str| directory.join(TOOLS_DIRECTORY).join(format!("{tool}.yaml"));
    let metadata_files =
        pack.metadata_files.iter().map(|(file, text)| (directory.join(file), text));
    for (file, text) in
        metadata_files.chain(pack.tools.iter().map(|(tool, text)| (tool_file(tool), text)))
    {
        if !read_text(&file, MAX_FLOW_MIB, environment).is_ok_and(|installed| installed == *text) {
            write_atomically(&file, 0o666, |out| out.write_all(text.as_bytes()))?;
        }
    }
    let installed = list_tools(&directory.join(TOOLS_DIRECTORY), environment);
    let mut removed_tools = installed.iter().filter(|tool| !pack.tools.contains_key(*tool));
    removed_tools.try_for_each(|tool| fs::remove_file(tool_file(tool)))
}
