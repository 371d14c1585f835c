//! `browserflow init`: creates a project's settings, example flow and CI workflow.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::output::{self, quote_shell_argument};
use super::{CommandError, CommandResult, ExitStatus};
use crate::config::SETTINGS_FILE;
use crate::flow::lock::{LOCK_FILE, Lockfile};
use crate::flow::{self, FLOWS_DIRECTORY, PackSettings};
use crate::util::environment::Environment;
use crate::util::files::{normalize_path, to_relative_path};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow init
  browserflow init price-watch

No file is overwritten, and a project that has flows gets no example.")]
pub struct Args {
    /// The project directory; created if it does not exist
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
}

const SETTINGS_TEMPLATE: &str =
    concat!(include_str!("settings.toml"), "\n", include_str!("../traffic/init.toml"));
const WORKFLOW_TEMPLATE: &str = include_str!("workflow.yml");

macro_rules! from_repository {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../", $path)))),*] };
}

/// The path and contents of each example file. The flow must be at index 0.
const EXAMPLE_FILES: [(&str, &str); 4] = from_repository!(
    "flows/daily-price-watch.yaml",
    "flows/tools/search-price@1.2.0.yaml",
    "fix/price-on-sale.journal.json",
    "fix/price-no-notify.journal.json"
);

pub fn run(Args { directory }: Args) -> CommandResult {
    let environment = &super::load_environment()?;
    let include_example = can_create_example(&directory, environment);
    create_file(&directory, SETTINGS_FILE, SETTINGS_TEMPLATE)?;
    let workflow = create_workflow(&directory, environment)?;
    if include_example {
        EXAMPLE_FILES.iter().try_for_each(|(name, text)| create_file(&directory, name, text))?;
        let root = directory.canonicalize()?;
        let plan = flow::compile_file(
            &root.join(EXAMPLE_FILES[0].0),
            &root,
            &PackSettings::default(),
            environment,
        )?;
        let mut lock = Lockfile::load(&root, environment)?;
        lock.add_plan_tools(&plan);
        lock.save(&root)?;
        print_file_status("wrote", &directory.join(LOCK_FILE))?;
    }
    output::print_note(&format_next_steps(&directory, &workflow, include_example));
    Ok(ExitStatus::Success)
}

/// Creates the workflow file at the repository root, the only location that GitHub searches, and
/// returns its path.
fn create_workflow(directory: &Path, environment: &Environment) -> CommandResult<PathBuf> {
    let project = directory.canonicalize()?;
    let root =
        project.ancestors().find(|ancestor| ancestor.join(".git").exists()).unwrap_or(&project);
    let (mut name, mut text) = ("browserflow".to_owned(), WORKFLOW_TEMPLATE.to_owned());
    if root != project {
        let relative_path = to_relative_path(&project, root);
        name += &format!("-{}", relative_path.replace('/', "--"));
        let quoted = serde_json::Value::from(relative_path);
        text = text.replace("working-directory: .", &format!("working-directory: {quoted}"));
    }
    let root = PathBuf::from(to_relative_path(root, environment.working_directory()));
    let name = format!(".github/workflows/{name}.yml");
    create_file(&root, &name, &text)?;
    Ok(normalize_path(&root.join(name)))
}

/// Returns true if `directory` has no flows, example files or lock file. The example files only
/// verify together, so either all or none are written.
fn can_create_example(directory: &Path, environment: &Environment) -> bool {
    let has_flows = flow::find_flow_files(&directory.join(FLOWS_DIRECTORY), environment)
        .is_ok_and(|flows| !flows.is_empty());
    let mut names = EXAMPLE_FILES.iter().map(|(name, _)| *name).chain([LOCK_FILE]);
    !has_flows && names.all(|name| directory.join(name).symlink_metadata().is_err())
}

fn create_file(directory: &Path, name: &str, text: &str) -> CommandResult<()> {
    let path = directory.join(name);
    let write_error =
        |error| CommandError::invalid(format!("cannot write {}: {error}", path.display()));
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(write_error)?;
    match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Ok(()) => print_file_status("wrote", &path),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => print_file_status("kept ", &path),
        Err(error) => Err(write_error(error)),
    }
}

fn print_file_status(status: &str, path: &Path) -> CommandResult<()> {
    output::print_result(&format!("{status} {}", normalize_path(path).display()))
}

fn format_next_steps(directory: &Path, workflow: &Path, has_example: bool) -> String {
    let mut text = "\nNext:\n".to_owned();
    if directory != Path::new(".") {
        text += &format!("  cd {}\n", quote_shell_argument(&directory.to_string_lossy()));
    }
    text += match has_example {
        true => "  browserflow inspect fix/price-on-sale.journal.json\n",
        false => "  browserflow run flows/NAME.yaml --record-journal fix/SCENARIO.journal.json\n",
    };
    text += "  browserflow replay fix/ --verify --coverage\n\n";
    text + &format!("For CI, fill in the two values at the top of {}.", workflow.display())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Project, Settings};

    #[test]
    fn generated_config_documents_each_setting_and_default_limit() {
        assert!(SETTINGS_TEMPLATE.lines().all(|line| line.is_empty() || line.starts_with('#')));
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        fs::write(root.join(SETTINGS_FILE), SETTINGS_TEMPLATE.replace("\n# ", "\n")).unwrap();
        let parsed = Project::from_root(root.into(), &Environment::new(root)).unwrap().settings;
        let default = Settings::default();
        assert_eq!(format!("{:?}", parsed.limits), format!("{:?}", default.limits));
        let fields = format!("{:#?}{:#?}{:#?}", default.limits, default.http, default.browser);
        for (name, _) in fields.lines().filter_map(|line| line.trim().split_once(':')) {
            assert!(SETTINGS_TEMPLATE.contains(&format!("\n# {name} = ")), "{name}");
        }
    }
}
