//! Builds a [`Journal`] from events, in an order that does not depend on timing.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use indexmap::map::Entry;

use super::{
    Attempt, BlobStore, CallId, CallOutcome, CallRecord, Event, EventOrderError, FORMAT_VERSION,
    Journal, RecordedStepState, RunFinished, RunInfo, RunResumed, RunStarted, StepEntered,
    StepKind, StepPath, StepRecord,
};

#[derive(Default)]
pub struct JournalBuilder {
    start: Option<RunStarted>,
    end: Option<RunFinished>,
    last_event_ms: u64,
    steps: IndexMap<Box<StepPath>, StepRecord, RandomState>,
    calls: IndexMap<Box<CallId>, CallRecord, RandomState>,
    dropped_steps: HashSet<usize>,
    dropped_calls: HashSet<usize>,
    /// For each step that a resume restarted: the step count and the restart count at that time.
    /// The step sorts after the steps that a replacement flow inserted before it.
    restart_positions: HashMap<usize, (usize, usize)>,
    restart_count: usize,
    has_items: bool,
}

type BuildResult<T = ()> = Result<T, EventOrderError>;

impl JournalBuilder {
    pub fn push(&mut self, event: Event, elapsed_ms: u64) -> BuildResult {
        self.last_event_ms = elapsed_ms;
        match event {
            Event::RunStarted(start) => self.start = Some(start),
            Event::RunResumed(resumed) => self.apply_resume(resumed)?,
            Event::StepStarted(step) => {
                self.start_step(step, RecordedStepState::Unfinished, elapsed_ms)
            }
            Event::StepSkipped(step) => {
                self.start_step(step, RecordedStepState::Skipped, elapsed_ms)
            }
            Event::StepSucceeded(succeeded) => {
                self.end_step(
                    &succeeded.step,
                    RecordedStepState::Succeeded(succeeded.output_digest),
                    elapsed_ms,
                )?;
            }
            Event::StepFailed(failed) => {
                let state = RecordedStepState::Failed {
                    error: failed.error.into(),
                    tolerated: failed.tolerated,
                };
                self.end_step(&failed.step, state, elapsed_ms)?;
            }
            Event::EffectStarted(intent) => {
                let outcome =
                    if intent.is_write { CallOutcome::InDoubt } else { CallOutcome::Failed };
                let attempt = Attempt {
                    request: intent.request_digest,
                    result: None,
                    outcome,
                    ended_ms: elapsed_ms,
                };
                self.record_attempt(&intent.step, intent.call_id, intent.is_write, attempt)?
                    .checkpoint = intent.checkpoint;
            }
            Event::EffectRecorded(effect) => {
                let attempt = Attempt {
                    request: effect.request_digest,
                    result: Some(effect.result_digest),
                    outcome: effect.outcome,
                    ended_ms: elapsed_ms,
                };
                self.record_attempt(&effect.step, effect.call_id, effect.is_write, attempt)?
                    .is_amended = effect.is_amended;
            }
            Event::RunFinished(end) => self.end = Some(end),
        }
        Ok(())
    }

    fn apply_resume(&mut self, resumed: RunResumed) -> BuildResult {
        let start = self.start.as_mut().ok_or(EventOrderError::RunNotStarted)?;
        if let Some(replacement_flow) = resumed.replacement_flow {
            (start.flow, start.sources) = replacement_flow;
        }
        let steps =
            resumed.dropped_steps.iter().filter_map(|path| self.steps.get_index_of(&**path));
        self.dropped_steps.extend(steps);
        let calls = resumed.dropped_calls.iter().filter_map(|key| self.calls.get_index_of(&**key));
        self.dropped_calls.extend(calls);
        self.end = None;
        Ok(())
    }

    fn start_step(&mut self, entered: StepEntered, state: RecordedStepState, elapsed_ms: u64) {
        self.has_items |= entered.kind == StepKind::Item;
        if self.has_items
            && let Some(item) = entered.step.item().filter(|item| **item != *entered.step)
        {
            // The item is being retried, so drop its earlier failure.
            self.dropped_steps.extend(self.steps.get_index_of(item));
        }
        let record =
            StepRecord { kind: entered.kind, state, started_ms: elapsed_ms, ended_ms: elapsed_ms };
        let (index, previous) = self.steps.insert_full(entered.step, record);
        if previous.is_some() {
            self.dropped_steps.remove(&index);
            self.restart_count += 1;
            self.restart_positions.insert(index, (self.steps.len(), self.restart_count));
        }
    }

    fn end_step(
        &mut self,
        step: &StepPath,
        state: RecordedStepState,
        elapsed_ms: u64,
    ) -> BuildResult {
        let record = self.steps.get_mut(step).ok_or(EventOrderError::StepNotStarted)?;
        (record.state, record.ended_ms) = (state, elapsed_ms);
        Ok(())
    }

    fn record_attempt(
        &mut self,
        step: &StepPath,
        stored_id: Option<Box<CallId>>,
        is_write: bool,
        attempt: Attempt,
    ) -> BuildResult<&mut CallRecord> {
        let call_id = CallId::from_event(step, stored_id);
        let step = self.steps.get_index_of(step).ok_or(EventOrderError::StepNotStarted)?;
        Ok(match self.calls.entry(call_id) {
            Entry::Vacant(entry) => entry.insert(CallRecord {
                step_index: step,
                is_write,
                is_amended: false,
                checkpoint: None,
                last_attempt: attempt,
                earlier_attempts: Vec::new(),
            }),
            Entry::Occupied(entry) => {
                self.dropped_calls.remove(&entry.index());
                let call = entry.into_mut();
                let completes_intent =
                    call.last_attempt.result.is_none() && attempt.result.is_some();
                if !completes_intent {
                    call.earlier_attempts.push(call.last_attempt);
                }
                (call.step_index, call.is_write, call.last_attempt) = (step, is_write, attempt);
                call
            }
        })
    }

    pub fn finish(mut self, run: RunInfo, blobs: Box<dyn BlobStore>) -> BuildResult<Journal> {
        let ranks = self.compute_ranks()?;
        for (index, call) in self.calls.values_mut().enumerate() {
            call.step_index =
                if self.dropped_calls.contains(&index) { DROPPED } else { ranks[call.step_index] };
        }
        self.calls.retain(|_, call| call.step_index != DROPPED);
        if !self.calls.values().is_sorted_by_key(|call| call.step_index) {
            self.calls.sort_by_cached_key(|_, call| call.step_index);
        }
        if !ranks.is_sorted() {
            let mut next = ranks.iter();
            self.steps.sort_by_cached_key(|_, _| next.next());
        }
        self.steps.truncate(ranks.iter().filter(|rank| **rank != DROPPED).count());
        Ok(Journal {
            format: FORMAT_VERSION,
            run,
            start: self.start.ok_or(EventOrderError::RunNotStarted)?,
            end: self.end,
            last_event_ms: self.last_event_ms,
            steps: self.steps,
            calls: self.calls,
            blobs,
        })
    }

    /// Computes each step's index in sequential order, with loop iterations one after another.
    fn compute_ranks(&self) -> BuildResult<Vec<usize>> {
        let mut children = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.keys().enumerate() {
            let (parent, iteration) = match step.parent() {
                Some((parent, iteration)) => (
                    Some(self.steps.get_index_of(parent).ok_or(EventOrderError::StepNotStarted)?),
                    iteration,
                ),
                None => (None, None),
            };
            if !self.dropped_steps.contains(&index) {
                let position =
                    self.restart_positions.get(&index).copied().unwrap_or((index + 1, 0));
                let parent = parent.map_or(0, |parent| parent + 1);
                // Use `u32`, because the memory use of a long run peaks here.
                let key = [parent, iteration.unwrap_or(0) as usize, position.0, position.1, index];
                children.push(key.map(|number| u32::try_from(number).unwrap_or(u32::MAX)));
            }
        }
        children.sort_unstable();
        let get_children = |parent| {
            let first = children.partition_point(|child| child[0] < parent);
            children[first..].iter().take_while(move |child| child[0] == parent)
        };
        let mut ranks = vec![DROPPED; self.steps.len()];
        let mut stack = vec![get_children(0)];
        let mut rank = 0;
        while let Some(siblings) = stack.last_mut() {
            match siblings.next() {
                Some(&[.., index]) => {
                    ranks[index as usize] = rank;
                    rank += 1;
                    stack.push(get_children(index + 1));
                }
                None => drop(stack.pop()),
            }
        }
        Ok(ranks)
    }
}

const DROPPED: usize = usize::MAX;
