//! Serves calls from a journal and checks that execution matches it.

mod check;
mod divergence;
mod locate;
mod lookup;
mod order;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

pub use divergence::{Divergence, DivergenceKind};
pub use lookup::ReplySource;

use self::order::CallOrderChecker;
use super::Mode;
use super::scope::Scope;
use crate::flow::plan::{Block, Plan};
use crate::journal::{CallId, CallScope, Journal, RunResumed, StepPath};

/// The user's options for a resume.
#[derive(Debug, Default)]
pub struct ResumeOptions {
    /// Steps whose in-doubt write did not take effect and must be sent again.
    pub retry: BTreeSet<Box<StepPath>>,
    /// Steps whose in-doubt write took effect.
    pub assume_done: BTreeSet<Box<StepPath>>,
    /// Continue even if cookies that a write set cannot be restored.
    pub without_session: bool,
    /// For a run of format 1, the plan of its embedded flow.
    pub format_1_plan: Option<Arc<Plan>>,
}

/// A write that may have taken effect.
#[derive(Debug)]
pub struct InDoubtWrite {
    pub step: Box<StepPath>,
    /// A summary such as `POST https://shop.example/orders`.
    pub call: String,
    /// Whether a resume option or `idempotent` determines how to handle it.
    pub is_resolved: bool,
}

pub struct ResumePlan {
    pub in_doubt_writes: Vec<InDoubtWrite>,
    /// The event to append, listing the steps and calls that the flow no longer contains.
    pub resume_event: RunResumed,
}

pub struct ReplayState<'a> {
    pub journal: &'a Journal,
    plan: &'a Plan,
    mode: Mode<'a>,
    reached_steps: Vec<Cell<bool>>,
    used_calls: Vec<Cell<bool>>,
    order: RefCell<CallOrderChecker>,
    /// The first divergence inside the current Tool, reported as the cause of one in its output.
    tool_divergence: RefCell<Option<Box<Divergence>>>,
    /// The first amended write of each Tool that has one.
    amended_in_tools: RefCell<Vec<(Box<StepPath>, Box<Divergence>)>>,
    in_doubt_writes: RefCell<Vec<InDoubtWrite>>,
}

impl<'a> ReplayState<'a> {
    pub fn new(journal: &'a Journal, plan: &'a Plan, mode: Mode<'a>) -> Self {
        Self {
            journal,
            plan,
            mode,
            reached_steps: vec![Cell::new(false); journal.steps.len()],
            used_calls: vec![Cell::new(false); journal.calls.len()],
            order: RefCell::default(),
            tool_divergence: RefCell::default(),
            amended_in_tools: RefCell::default(),
            in_doubt_writes: RefCell::default(),
        }
    }

    /// Whether the journal that a resume appends to already contains the final result of this step.
    pub fn has_final_record(&self, path: &StepPath) -> bool {
        matches!(self.mode, Mode::Resume(..))
            && self.journal.steps.contains_key(path)
            && self.journal.is_step_final(path)
    }

    /// Whether the recorded run started this item of the loop at `loop_path`. After a failure, a
    /// replay uses this to run exactly the items that were in progress.
    pub fn has_started_item(&self, loop_path: &StepPath, item: &Scope, body: &Block) -> bool {
        if matches!(self.mode, Mode::Rerun(..)) {
            return false;
        }
        match &item.tool {
            Some(tool_scope) if !self.journal.steps.contains_key(loop_path) => self
                .unused_calls()
                .any(|index| self.is_call_in_scope(index, &tool_scope.call_scope)),
            _ => body
                .steps
                .iter()
                .any(|step| self.journal.steps.contains_key(&*item.step_path(step))),
        }
    }

    fn unused_calls(&self) -> impl Iterator<Item = usize> {
        (0..self.used_calls.len()).filter(|index| !self.used_calls[*index].get())
    }

    fn call_id(&self, index: usize) -> &CallId {
        self.journal.calls.get_index(index).map_or(CallId::new(""), |(key, _)| key)
    }

    fn is_call_in_scope(&self, index: usize, scope: &CallScope) -> bool {
        self.call_id(index).scopes().any(|candidate| candidate == scope)
    }
}
