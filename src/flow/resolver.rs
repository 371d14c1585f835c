//! Resolves Tool names to sources, from the project directory or from a journal's embedded sources.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::diagnostics::{FlowError, format_name_list, join_phrases};
use super::discover::FLOWS_DIRECTORY;
use super::lock::{LOCK_FILE, LockError, LockedPack, Lockfile};
use super::packs::{PACKS_DIRECTORY, PackSettings, is_valid_name};
use super::plan::SourceFile;
use super::source::{MAX_FLOW_MIB, read_text};
use crate::util::environment::Environment;
use crate::util::files::to_relative_path;
use crate::util::suggest::suggest_name;
use crate::util::value::Digest;

pub const TOOLS_DIRECTORY: &str = "tools";

/// `NAME@VERSION` or `PACK/NAME@VERSION`.
#[derive(Clone, Copy)]
pub struct ToolName<'a> {
    pub pack: Option<&'a str>,
    pub name: &'a str,
    pub version: &'a str,
}

impl<'a> ToolName<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (pack, rest) =
            text.split_once('/').map_or((None, text), |(pack, rest)| (Some(pack), rest));
        let (name, version) = rest.split_once('@')?;
        let is_valid = pack.into_iter().chain([name, version]).all(is_valid_name);
        is_valid.then_some(Self { pack, name, version })
    }

    /// Returns the name of the Tool that `path` must define, if it is in a `tools` directory.
    pub fn from_path(path: &'a str) -> Option<Self> {
        let (directory, file) = path.rsplit_once('/')?;
        let is_in_tools_directory = directory.rsplit('/').next() == Some(TOOLS_DIRECTORY);
        Self::parse(file.strip_suffix(".yaml").filter(|_| is_in_tools_directory)?)
    }

    fn to_unqualified_string(self) -> String {
        Self { pack: None, ..self }.to_string()
    }
}

impl fmt::Display for ToolName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.pack.iter().try_for_each(|pack| write!(f, "{pack}/"))?;
        write!(f, "{}@{}", self.name, self.version)
    }
}

pub trait ToolResolver {
    /// A name without a Pack resolves to the project's Tool, or else to the only Pack that has it.
    fn resolve_tool(&mut self, tool: ToolName) -> Result<Arc<SourceFile>, FlowError>;
}

pub struct EmbeddedResolver<'a>(pub &'a [Arc<SourceFile>]);

impl ToolResolver for EmbeddedResolver<'_> {
    fn resolve_tool(&mut self, tool: ToolName) -> Result<Arc<SourceFile>, FlowError> {
        let full_name = tool.to_string();
        let pack_suffix = format!("/{full_name}");
        let find_source = |predicate: &dyn Fn(&str) -> bool| {
            self.0.iter().find(|source| source.tool.as_deref().is_some_and(predicate)).cloned()
        };
        find_source(&|identity| identity == full_name)
            .or_else(|| find_source(&|identity| identity.ends_with(&pack_suffix)))
            .ok_or_else(|| FlowError::new(format!("the journal does not embed Tool `{tool}`")))
    }
}

pub struct FileResolver<'a> {
    display_path: &'a Path,
    flow_path: PathBuf,
    root: PathBuf,
    packs: &'a PackSettings,
    environment: &'a Environment,
    /// Loaded lazily, when a Pack is first needed.
    lock: Option<Lockfile>,
}

impl<'a> FileResolver<'a> {
    pub fn new(
        flow: &'a Path,
        root: &Path,
        packs: &'a PackSettings,
        environment: &'a Environment,
    ) -> Self {
        let root = environment
            .resolve_path(root)
            .canonicalize()
            .unwrap_or_else(|_| environment.to_absolute_path(root));
        Self {
            display_path: flow,
            flow_path: environment.to_absolute_path(flow),
            root,
            packs,
            environment,
            lock: None,
        }
    }

    pub fn read_flow(&mut self) -> Result<SourceFile, FlowError> {
        let text = read_text(&self.flow_path, MAX_FLOW_MIB, self.environment).map_err(|error| {
            FlowError::new(format!("cannot read the flow {}: {error}", self.display_path.display()))
        })?;
        let source =
            SourceFile { path: to_relative_path(&self.flow_path, &self.root), tool: None, text };
        if let Some(tool) = self.parse_pack_tool_path(&source.path) {
            self.verify_locked_digest(tool, &source)?;
        }
        Ok(source)
    }

    fn parse_pack_tool_path<'p>(&self, path: &'p str) -> Option<ToolName<'p>> {
        let pack = path.strip_prefix(PACKS_DIRECTORY)?.strip_prefix('/')?.split('/').next()?;
        self.packs.get(pack)?;
        Some(ToolName { pack: Some(pack), ..ToolName::from_path(path)? })
    }

    /// Lists the project's Tool directories in lookup order. A Tool that is compiled directly
    /// resolves its siblings.
    fn list_project_directories(&self) -> Vec<PathBuf> {
        let flow_directory = self.flow_path.parent().unwrap_or(&self.root);
        let first = match flow_directory.ends_with(TOOLS_DIRECTORY) {
            true => flow_directory.to_owned(),
            false => flow_directory.join(TOOLS_DIRECTORY),
        };
        let mut directories = vec![first, self.root.join(FLOWS_DIRECTORY).join(TOOLS_DIRECTORY)];
        directories.dedup();
        directories
    }

    fn get_pack_directory(&self, pack: &str) -> PathBuf {
        self.root.join(PACKS_DIRECTORY).join(pack).join(TOOLS_DIRECTORY)
    }

    fn read_tool(&self, directory: &Path, tool: ToolName) -> Result<SourceFile, FlowError> {
        let file = build_tool_path(directory, tool);
        let path = to_relative_path(&file, &self.root);
        let text = read_text(&file, MAX_FLOW_MIB, self.environment)
            .map_err(|error| FlowError::new(format!("cannot read {path}: {error}")))?;
        Ok(SourceFile { path, tool: Some(tool.to_string()), text })
    }

    fn get_locked_pack(&mut self, pack: &str) -> Result<&LockedPack, FlowError> {
        let source = self.packs.get(pack).ok_or_else(|| {
            FlowError::from_unknown_name("Pack", pack, self.packs.names())
                .with_fallback_help("add it with `browserflow pack add`")
        })?;
        let (root, environment) = (&self.root, self.environment);
        let lock = match &mut self.lock {
            Some(lock) => lock,
            unloaded => unloaded
                .insert(Lockfile::load(&self.root, environment).map_err(convert_lock_error)?),
        };
        lock.find_installed_pack(pack, self.packs).ok_or_else(|| {
            FlowError::new(format!("Pack `{pack}` is not installed from {source}"))
                .with_help(suggest_pack_update(root, pack, environment))
        })
    }

    fn verify_locked_digest(
        &mut self,
        tool: ToolName,
        source: &SourceFile,
    ) -> Result<(), FlowError> {
        let pack = tool.pack.unwrap_or_default();
        let digest = self.get_locked_pack(pack)?.tools.get(&tool.to_unqualified_string());
        if digest == Some(&Digest::compute(source.text.as_bytes())) {
            return Ok(());
        }
        Err(FlowError::new(format!("{} differs from {LOCK_FILE}", source.path)).with_help(format!(
            "undo the change, or {}; to change a Pack's Tool, copy it to {FLOWS_DIRECTORY}/{TOOLS_DIRECTORY}/",
            suggest_pack_update(&self.root, pack, self.environment)
        )))
    }

    fn find_in_pack(&mut self, pack: &str, tool: ToolName) -> Result<SourceFile, FlowError> {
        let tool = ToolName { pack: Some(pack), ..tool };
        let directory = self.get_pack_directory(pack);
        let tools = &self.get_locked_pack(pack)?.tools;
        if !tools.contains_key(&tool.to_unqualified_string())
            && !build_tool_path(&directory, tool).exists()
        {
            let known_tools: Vec<_> = tools.keys().map(|name| format!("{pack}/{name}")).collect();
            return Err(build_unknown_tool_error(
                tool,
                &known_tools,
                format!(
                    "`{}` shows what `{pack}` has",
                    self.environment.format_project_command(&self.root, "pack list")
                ),
            ));
        }
        let source = self.read_tool(&directory, tool).map_err(|error| {
            error.with_help(suggest_pack_update(&self.root, pack, self.environment))
        })?;
        self.verify_locked_digest(tool, &source).map(|()| source)
    }

    fn find_unqualified(&mut self, tool: ToolName) -> Result<SourceFile, FlowError> {
        let project_directories = self.list_project_directories();
        if let Some(directory) =
            project_directories.iter().find(|directory| build_tool_path(directory, tool).exists())
        {
            return self.read_tool(directory, tool);
        }
        let packs = self.packs;
        let contains_tool =
            |pack: &&str| build_tool_path(&self.get_pack_directory(pack), tool).exists();
        match packs.names().filter(contains_tool).collect::<Vec<_>>()[..] {
            [pack] => self.find_in_pack(pack, tool),
            [] => {
                packs.names().try_for_each(|pack| self.get_locked_pack(pack).map(drop))?;
                let files = project_directories.iter().map(|directory| {
                    to_relative_path(&build_tool_path(directory, tool), &self.root)
                });
                let help = format!("expected the file {}", join_phrases(files.collect(), "or"));
                let directories = project_directories
                    .into_iter()
                    .chain(packs.names().map(|pack| self.get_pack_directory(pack)));
                let known_tools: Vec<_> = directories
                    .flat_map(|directory| list_tools(&directory, self.environment))
                    .collect();
                Err(build_unknown_tool_error(tool, &known_tools, help))
            }
            ref candidates => {
                let names = candidates.iter().map(|pack| ToolName { pack: Some(pack), ..tool });
                Err(FlowError::new(format!("several Packs have `{tool}`"))
                    .with_help(format!("write {}", format_name_list(names, "or"))))
            }
        }
    }
}

impl ToolResolver for FileResolver<'_> {
    fn resolve_tool(&mut self, tool: ToolName) -> Result<Arc<SourceFile>, FlowError> {
        match tool.pack {
            Some(pack) => self.find_in_pack(pack, tool),
            None => self.find_unqualified(tool),
        }
        .map(Arc::new)
    }
}

fn build_tool_path(directory: &Path, tool: ToolName) -> PathBuf {
    directory.join(tool.to_unqualified_string() + ".yaml")
}

/// Returns the sorted `NAME@VERSION` of each Tool in `directory`.
pub fn list_tools(directory: &Path, environment: &Environment) -> Vec<String> {
    let files = environment
        .check_path(directory)
        .and_then(|directory| directory.read_dir())
        .into_iter()
        .flatten()
        .flatten();
    let mut tools: Vec<_> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".yaml")?.to_owned()))
        .filter(|stem| ToolName::parse(stem).is_some())
        .collect();
    tools.sort();
    tools
}

fn build_unknown_tool_error(
    tool: ToolName,
    known_tools: &[String],
    fallback_help: String,
) -> FlowError {
    let has_same_name =
        |other: &&String| ToolName::parse(other).is_some_and(|parsed| parsed.name == tool.name);
    let mut suggestions: Vec<_> =
        known_tools.iter().filter(has_same_name).map(String::as_str).collect();
    if suggestions.is_empty() {
        suggestions.extend(suggest_name(&tool.to_string(), known_tools.iter().map(String::as_str)));
    }
    FlowError::new(format!("unknown Tool `{tool}`")).with_help(match suggestions.is_empty() {
        true => fallback_help,
        false => format!("did you mean {}?", format_name_list(suggestions, "or")),
    })
}

fn convert_lock_error(error: LockError) -> FlowError {
    let help = matches!(error, LockError::Corrupt { .. })
        .then(|| "restore it, or delete it and run `browserflow pack update`".to_owned());
    FlowError { message: error.to_string(), help }
}

fn suggest_pack_update(root: &Path, pack: &str, environment: &Environment) -> String {
    format!("run `{}`", environment.format_project_command(root, &format!("pack update {pack}")))
}
