//! Compiles YAML flows to checked plans.
//!
//! A file's keys are first checked against the [`grammar`]. The file is then lowered to the
//! [`plan`], which resolves names and compiles expressions. Both passes report all their errors.

mod diagnostics;
mod discover;
mod duration;
mod grammar;
pub mod inputs;
mod link;
pub mod lock;
mod lower;
pub mod packs;
pub mod plan;
mod resolver;
mod source;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use diagnostics::{Diagnostics, render_excerpt};
pub use discover::{FLOWS_DIRECTORY, find_flow_files, is_yaml};
pub use duration::{DurationError, parse_duration};
pub use grammar::{Capability, OutputShape, StepKind, build_json_schema};
use lock::Lockfile;
pub use packs::PackSettings;
use plan::{Plan, SourceFile};
pub use resolver::ToolName;

use crate::util::environment::Environment;

/// Compiles the flow at `path` and the project's Tools that it calls.
pub fn compile_file(
    path: &Path,
    project_root: &Path,
    packs: &PackSettings,
    environment: &Environment,
) -> Result<Plan, Diagnostics> {
    let mut resolver = resolver::FileResolver::new(path, project_root, packs, environment);
    let flow = resolver.read_flow().map_err(|error| Diagnostics::from_file_error(path, error))?;
    link::compile_plan(Arc::new(flow), &mut resolver)
}

/// Compiles each of `flows`, and returns the lockfile that should replace `saved`.
pub fn compile_all(
    flows: &[PathBuf],
    project_root: &Path,
    packs: &PackSettings,
    saved: &Lockfile,
    environment: &Environment,
) -> Result<Lockfile, Diagnostics> {
    let mut current = saved.clone();
    current.remove_stale_entries(project_root, packs);
    let mut errors = Diagnostics::default();
    for path in flows {
        match compile_file(path, project_root, packs, environment) {
            Ok(plan) => current.add_plan_tools(&plan),
            Err(diagnostics) => errors.merge(diagnostics),
        }
    }
    if errors.list.is_empty() { Ok(current) } else { Err(errors) }
}

/// Recompiles the `sources` of a plan without I/O. The first source is the flow.
pub fn compile_embedded(sources: &[Arc<SourceFile>]) -> Result<Plan, Diagnostics> {
    let Some((flow, tools)) = sources.split_first() else {
        let error = diagnostics::FlowError::new("the journal embeds no flow");
        return Err(Diagnostics::from_file_error(Path::new(""), error));
    };
    link::compile_plan(flow.clone(), &mut resolver::EmbeddedResolver(tools))
}
