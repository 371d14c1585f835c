//! Lowers a file's YAML tree to the plan: resolves names, and compiles expressions and templates.
//!
//! The grammar check has already reported missing keys and type mismatches, so lowering skips them
//! without another error and still checks the rest of the file.

mod browser;
mod data;
mod declarations;
mod http;
mod lints;
mod loops;
mod outputs;
mod scope;
mod steps;
mod tool;
mod values;

use std::sync::Arc;

pub use lints::convert_yaml_error;
use scope::Scope;

use super::diagnostics::{DiagnosticCollector, FlowError};
use super::grammar::Capability;
use super::link::Linker;
use super::plan::{Flow, Position, SourceFile};
use crate::formats::yaml::Node as Yaml;
use crate::util::value::Value;

/// The maximum nesting depth of loops and Tools.
pub const MAX_NESTING: usize = 32;
/// The maximum number of steps in a flow. A Tool's steps count once per calling step.
const MAX_STEPS: u64 = 1_000_000;

#[derive(Clone)]
pub struct CompiledFile {
    pub flow: Arc<Flow>,
    summary: FlowSummary,
}

/// The properties that a caller needs, aggregated over a file's steps and the Tools they call.
#[derive(Clone, Default)]
struct FlowSummary {
    capabilities: Vec<Capability>,
    has_append: bool,
    max_nesting: usize,
    step_count: u64,
}

struct LoweringContext<'a, 'l> {
    source: &'a SourceFile,
    linker: &'a mut Linker<'l>,
    diagnostics: &'a mut DiagnosticCollector,
    scope: Scope,
    /// `None` if the file may use any capability.
    declared_capabilities: Option<Vec<Capability>>,
    /// The number of loops and Tools that enclose this file's steps.
    outer_depth: usize,
    summary: FlowSummary,
}

pub fn lower_file(
    root: &Yaml,
    source: &Arc<SourceFile>,
    outer_depth: usize,
    linker: &mut Linker,
    diagnostics: &mut DiagnosticCollector,
) -> Option<CompiledFile> {
    root.entries()?;
    let mut lowering = LoweringContext {
        source,
        linker,
        diagnostics,
        scope: Scope::default(),
        declared_capabilities: None,
        outer_depth,
        summary: FlowSummary::default(),
    };
    lowering.lower_tool_header(root);
    let inputs = lowering.lower_inputs(root);
    let secrets = lowering.lower_secrets(root);
    let body = lowering.lower_block(root);
    lowering.report_unknown_steps();
    let name = root.get_str("name").unwrap_or_default().to_owned();
    let flow = Arc::new(Flow { name, source: source.clone(), inputs, secrets, body });
    Some(CompiledFile { flow, summary: lowering.summary })
}

pub fn build_nesting_error() -> FlowError {
    FlowError::new(format!("loops and Tools nest over the limit of {MAX_NESTING} levels"))
}

impl LoweringContext<'_, '_> {
    fn report_error(&mut self, node: &Yaml, flow_error: FlowError) {
        self.diagnostics.add(node.span.clone(), flow_error);
    }

    /// Records that `node` uses `capability`, and reports an error if it is not declared.
    fn require_capability(&mut self, node: &Yaml, capability: Capability) {
        if !self.summary.capabilities.contains(&capability) {
            self.summary.capabilities.push(capability);
        }
        if self
            .declared_capabilities
            .as_ref()
            .is_some_and(|declared| !declared.contains(&capability))
        {
            let name = node.scalar_text();
            let message = format!("`{name}` uses `{capability}`, which this Tool does not declare");
            let help = format!("add it to the Tool's `capabilities: [{capability}]`");
            self.report_error(node, FlowError::new(message).with_help(help));
        }
    }

    /// Counts `step_count` steps nested `nesting` levels below the current step, and enforces the
    /// nesting and step limits.
    fn record_steps(&mut self, node: &Yaml, step_count: u64, nesting: usize) {
        let nesting = self.scope.loop_depth() + nesting;
        if self.outer_depth + nesting > MAX_NESTING && nesting > self.summary.max_nesting {
            self.report_error(node, build_nesting_error());
        }
        self.summary.max_nesting = self.summary.max_nesting.max(nesting);
        let previous_count = self.summary.step_count;
        self.summary.step_count = previous_count.saturating_add(step_count);
        if previous_count <= MAX_STEPS
            && step_count <= MAX_STEPS
            && self.summary.step_count > MAX_STEPS
        {
            let message = format!("the flow is over the limit of {MAX_STEPS} steps");
            let help = "a Tool's steps count again for each step that calls it";
            self.report_error(node, FlowError::new(message).with_help(help));
        }
    }
}

/// Accessors for the mappings of the flow language.
impl<'t> Yaml<'t> {
    /// Returns the value of `name`, or the node itself if it is the scalar shorthand for it.
    fn get_main_argument(&self, name: &str) -> Option<&Yaml<'t>> {
        self.as_scalar().map_or_else(|| self.get(name), |_| Some(self))
    }

    fn get_str(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|value| !value.is_null())?.as_scalar()
    }

    fn get_bool(&self, name: &str) -> Option<bool> {
        self.get(name)?.parse_literal().map(|value| matches!(value, Value::Bool(true)))
    }

    /// The entries of the mapping under `name`.
    fn get_entries(&self, name: &str) -> &[(Yaml<'t>, Yaml<'t>)] {
        self.get(name).and_then(Yaml::entries).unwrap_or_default()
    }

    fn as_slice(&self) -> &[Yaml<'t>] {
        self.items().unwrap_or(std::slice::from_ref(self))
    }

    fn position(&self) -> Position {
        Position { line: self.line, column: self.column }
    }
}
