//! The variables, secrets and path that are visible to the steps of one block.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::masks::Masks;
use crate::effects::{AllowedHosts, SecretName};
use crate::expr::Variables;
use crate::flow::plan::{Flow, Step};
use crate::journal::{CallScope, StepPath};
use crate::util::value::{self, Value};

#[derive(Clone)]
pub struct Scope<'a> {
    /// The flow or Tool that defines the block.
    pub flow: &'a Flow,
    /// The path of the enclosing Tool step or loop item; empty at the top level.
    pub path: Box<StepPath>,
    pub variables: Variables,
    /// The path of the nearest parallel item; empty if there is none.
    pub tab: Rc<str>,
    pub tool: Option<ToolScope>,
    /// The local name of each secret, paired with its qualified name in the run.
    pub secret_bindings: Rc<Vec<(String, Box<SecretName>)>>,
    pub allowed_hosts: Rc<Vec<AllowedHosts>>,
    /// The masks that `inputs`, `item` and `previous` may contain.
    pub inherited_masks: Masks,
    step_masks: Vec<(&'a str, Masks)>,
}

/// Inside a Tool, calls are keyed by their ordinal instead of their step's path.
#[derive(Clone)]
pub struct ToolScope {
    /// The path of the outermost Tool step.
    pub root_path: Box<StepPath>,

    pub call_scope: Box<CallScope>,
    call_counts: Rc<RefCell<HashMap<Box<CallScope>, u32>>>,
}

impl<'a> Scope<'a> {
    pub fn root(flow: &'a Flow, inputs: Value) -> Self {
        let secret_bindings = flow
            .secrets
            .iter()
            .map(|secret| (secret.name.clone(), SecretName::new(&secret.name).to_owned()));
        Self::new(flow, inputs, secret_bindings.collect(), Vec::new())
    }

    fn new(
        flow: &'a Flow,
        inputs: Value,
        secret_bindings: Vec<(String, Box<SecretName>)>,
        mut hosts: Vec<AllowedHosts>,
    ) -> Self {
        for (name, qualified_name) in &secret_bindings {
            let declared = flow.secrets.iter().find(|secret| secret.name == *name);
            let allowed = declared.and_then(|secret| secret.hosts.clone());
            hosts.extend(
                allowed.map(|hosts| AllowedHosts { secret_name: qualified_name.clone(), hosts }),
            );
        }
        Self {
            flow,
            path: StepPath::root().to_owned(),
            variables: Variables { inputs, steps: value::new_object([]), ..Variables::default() },
            tab: Rc::default(),
            tool: None,
            secret_bindings: Rc::new(secret_bindings),
            allowed_hosts: Rc::new(hosts),
            inherited_masks: Masks::default(),
            step_masks: Vec::new(),
        }
    }

    pub fn for_tool(
        &self,
        tool: &'a Flow,
        path: &StepPath,
        inputs: Value,
        secret_bindings: Vec<(String, Box<SecretName>)>,
        masks: Masks,
    ) -> Self {
        let tool_scope = self.tool.clone().unwrap_or_else(|| ToolScope {
            root_path: path.to_owned(),
            call_scope: path.as_call_scope().to_owned(),
            call_counts: Rc::default(),
        });
        Self {
            path: path.to_owned(),
            tab: self.tab.clone(),
            tool: Some(tool_scope),
            inherited_masks: masks,
            ..Self::new(tool, inputs, secret_bindings, self.allowed_hosts.to_vec())
        }
    }

    pub fn for_iteration(&self, loop_path: &StepPath, index: usize, masks: Masks) -> Self {
        let mut scope =
            Self { path: loop_path.join_iteration(index), inherited_masks: masks, ..self.clone() };
        scope.variables.loop_state = value::new_object([("index", index.into())]);
        if let Some(tool_scope) = &mut scope.tool {
            tool_scope.call_scope = tool_scope.call_scope.join_iteration(index);
        }
        scope
    }

    pub fn step_path(&self, step: &Step) -> Box<StepPath> {
        self.path.join_step(&step.id)
    }

    pub fn set_output(&mut self, step: &'a Step, output: Value, masks: Masks) {
        if let Value::Obj(steps) = &mut self.variables.steps {
            Arc::make_mut(steps).insert(value::new_string(&step.id), output);
        }
        if !masks.is_empty() {
            self.step_masks.push((&step.id, masks));
        }
    }

    /// Returns the masks that the outputs of `steps` may contain, or of all steps if it is `None`.
    pub fn collect_masks(&self, steps: Option<&[String]>) -> Masks {
        let mut masks = self.inherited_masks.clone();
        for (id, output_masks) in &self.step_masks {
            if steps.is_none_or(|steps| steps.iter().any(|used| used == id)) {
                masks.extend(output_masks);
            }
        }
        masks
    }

    pub fn resolve_secret_name(&self, name: &str) -> Option<&SecretName> {
        self.secret_bindings
            .iter()
            .find(|(local_name, _)| local_name == name)
            .map(|(_, qualified_name)| &**qualified_name)
    }
}

impl ToolScope {
    pub fn next_ordinal(&self) -> u32 {
        self.call_counts.borrow().get(&self.call_scope).copied().unwrap_or(0)
    }

    pub fn increment_call_count(&self) {
        *self.call_counts.borrow_mut().entry(self.call_scope.clone()).or_default() += 1;
    }
}
