//! Tracks the names that are in scope for an expression, and resolves its references.

use std::ops::Range;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::outputs::OutputKeys;
use super::{LoweringContext, Yaml};
use crate::expr::{RootVariable, VariableReference};
use crate::flow::diagnostics::{FlowError, MAX_ERRORS_PER_FILE};

type NameSet = IndexSet<String, foldhash::fast::RandomState>;

#[derive(Default)]
pub struct Scope {
    pub inputs: NameSet,
    /// The completed steps of this block and the enclosing blocks.
    steps: NameSet,
    /// The output keys of the latest step with each id, which is the one in scope.
    outputs: HashMap<String, Option<OutputKeys>>,
    secrets: NameSet,
    /// The steps being lowered, outermost first: all but the last are loops.
    open_steps: Vec<OpenStep>,
    loops: Vec<LoopKind>,
    pub aliases: Vec<String>,
    /// Maps the id of each step lowered so far to the id of its enclosing loop.
    parent_loop_by_step: HashMap<String, Option<String>>,
    /// References to steps that are not in scope. Reported at the end of the file, when it is known
    /// whether they are defined later.
    unknown_steps: Vec<(Range<usize>, String, FlowError)>,
}

struct OpenStep {
    id: String,
    referenced_steps: Option<NameSet>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopKind {
    ForEach { is_parallel: bool },
    Repeat,
}

/// The sizes of the scope's name lists before a loop body, which `leave_loop` restores.
pub struct ScopeCheckpoint {
    step_count: usize,
    secret_count: usize,
    alias_count: usize,
}

impl Scope {
    pub fn add_secret(&mut self, secret_name: &str) {
        self.secrets.insert(secret_name.to_owned());
    }

    pub fn has_secret(&self, secret_name: &str) -> bool {
        self.secrets.contains(secret_name)
    }

    /// Whether a step in scope or an enclosing loop has this `id`.
    pub fn has_step(&self, id: &str) -> bool {
        self.steps.contains(id) || self.open_steps.iter().any(|step| step.id == id)
    }

    pub fn open_step(&mut self, id: &str) {
        self.parent_loop_by_step.insert(
            id.to_owned(),
            self.open_steps.last().map(|parent_loop| parent_loop.id.clone()),
        );
        self.open_steps
            .push(OpenStep { id: id.to_owned(), referenced_steps: Some(NameSet::default()) });
    }

    /// Brings the open step into scope, and returns the steps that its own expressions reference.
    pub fn close_step(&mut self, outputs: Option<OutputKeys>) -> Option<Vec<String>> {
        let step = self.open_steps.pop().expect("a step is open");
        self.outputs.insert(step.id.clone(), outputs);
        self.steps.insert(step.id);
        step.referenced_steps.map(Vec::from_iter)
    }

    pub fn enter_loop(&mut self, kind: LoopKind, alias: Option<&str>) -> ScopeCheckpoint {
        let (step_count, secret_count, alias_count) =
            (self.steps.len(), self.secrets.len(), self.aliases.len());
        self.loops.push(kind);
        self.aliases.extend(alias.map(str::to_owned));
        ScopeCheckpoint { step_count, secret_count, alias_count }
    }

    pub fn leave_loop(&mut self, checkpoint: ScopeCheckpoint) {
        self.loops.pop();
        self.steps.truncate(checkpoint.step_count);
        self.secrets.truncate(checkpoint.secret_count);
        self.aliases.truncate(checkpoint.alias_count);
    }

    pub fn loop_depth(&self) -> usize {
        self.loops.len()
    }

    pub fn is_in_for_each(&self) -> bool {
        self.loops.iter().any(|kind| *kind != LoopKind::Repeat)
    }

    pub fn is_in_repeat(&self) -> bool {
        self.loops.contains(&LoopKind::Repeat)
    }

    pub fn is_in_parallel_loop(&self) -> bool {
        self.loops.contains(&LoopKind::ForEach { is_parallel: true })
    }

    fn record_step_reference(&mut self, step: Option<&str>) {
        let Some(OpenStep { referenced_steps, .. }) = self.open_steps.last_mut() else { return };
        match (step, referenced_steps.as_mut()) {
            (Some(id), Some(step_ids)) => _ = step_ids.insert(id.to_owned()),
            _ => *referenced_steps = None,
        }
    }
}

fn iter_names(name_set: &NameSet) -> impl Iterator<Item = &str> {
    name_set.iter().map(String::as_str)
}

impl LoweringContext<'_, '_> {
    /// Checks `reference` in the expression that starts at byte `offset` of `scalar`.
    pub(super) fn resolve_reference(
        &mut self,
        scalar: &Yaml,
        offset: usize,
        reference: &VariableReference,
    ) {
        if self.diagnostics.is_full() {
            return;
        }
        let shift_range = |range: &Range<usize>| offset + range.start..offset + range.end;
        let mut range = shift_range(&reference.range);
        let scope = &mut self.scope;
        let build_scope_error = |name: &str, required_scope: &str| {
            FlowError::new(format!("`{name}` exists only inside {required_scope}")).with_help(
                "a loop's `steps`, `output` and `until` are inside it, and its other keys are not",
            )
        };
        let error = match (reference.root, reference.key.as_deref()) {
            (RootVariable::Inputs, Some(name)) if !scope.inputs.contains(name) => {
                let error = FlowError::from_unknown_name("input", name, iter_names(&scope.inputs));
                match scope.has_secret(name) {
                    true => error
                        .with_help(format!("it is a secret: write `${{{{ secrets.{name} }}}}`")),
                    false => error.with_fallback_help(format!(
                        "declare it: `inputs: {{ {name}: {{ type: string }} }}`"
                    )),
                }
            }
            (RootVariable::Steps, Some(id)) if !scope.steps.contains(id) => {
                return self.record_unknown_step(self.map_to_source_span(scalar, range), id);
            }
            (RootVariable::Steps, step) => {
                scope.record_step_reference(step);
                let check_output_keys =
                    |id| scope.outputs.get(id)?.as_ref()?.check_path(id, &reference.inner_keys);
                let Some((key_range, error)) = step.and_then(check_output_keys) else { return };
                range = shift_range(&key_range);
                error
            }
            (RootVariable::Item, _) if !scope.is_in_for_each() => {
                build_scope_error("item", "a `for_each`")
            }
            (RootVariable::Previous, _) if !scope.is_in_repeat() => {
                build_scope_error("previous", "a `repeat`")
            }
            (RootVariable::Loop, _) if scope.loops.is_empty() => {
                build_scope_error("loop", "a loop")
            }
            (RootVariable::Loop, Some(key)) if key != "index" => {
                FlowError::from_unknown_name("`loop` key", key, ["index"])
            }
            _ => return,
        };
        self.diagnostics.add(self.map_to_source_span(scalar, range), error);
    }

    fn record_unknown_step(&mut self, span: Range<usize>, id: &str) {
        let scope = &mut self.scope;
        let error = match scope.parent_loop_by_step.get(id) {
            _ if scope.has_step(id) => FlowError::new(format!("step `{id}` has not finished here"))
                .with_help("a step can reference only earlier steps; in a `repeat`, `previous` is the output of the previous iteration"),
            Some(Some(parent_loop)) => FlowError::new(format!("step `{id}` is inside the loop `{parent_loop}`"))
                .with_help(format!("put it in that loop's `output`, and read the list `steps.{parent_loop}`")),
            // Further errors would not be reported, and each needs a search for its suggestion.
            _ if scope.unknown_steps.len() < MAX_ERRORS_PER_FILE => {
                let error = FlowError::from_unknown_name("step", id, iter_names(&scope.steps));
                return scope.unknown_steps.push((span, id.to_owned(), error));
            }
            _ => return,
        };
        self.diagnostics.add(span, error);
    }

    pub(super) fn report_unknown_steps(&mut self) {
        for (span, id, unknown_step_error) in std::mem::take(&mut self.scope.unknown_steps) {
            let error = match self.scope.parent_loop_by_step.contains_key(&id) {
                true => FlowError::new(format!("step `{id}` is defined later"))
                    .with_help("a step can reference only earlier steps"),
                false => unknown_step_error,
            };
            self.diagnostics.add(span, error);
        }
    }

    pub(super) fn build_unknown_secret_error(&self, secret_name: &str) -> FlowError {
        FlowError::from_unknown_name("secret", secret_name, iter_names(&self.scope.secrets))
            .with_fallback_help(format!(
                "declare it at the top of the file: `secrets: {{ {secret_name}: {{}} }}`"
            ))
    }
}
