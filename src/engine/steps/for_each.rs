//! Executes the `for_each` step, sequentially or in parallel.

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::engine::ExecutionError;
use crate::engine::block::StepFrame;
use crate::engine::masks::Masks;
use crate::engine::scope::Scope;
use crate::engine::step_errors::EngineError;
use crate::flow::plan::{ForEach, ValueNode};
use crate::journal::StepPath;
use crate::util::value::{Value, ValueExt};

pub async fn execute<'a>(
    frame: &mut StepFrame<'_, 'a>,
    each: &'a ForEach,
) -> Result<Value, ExecutionError> {
    let evaluator = frame.evaluator();
    let over = evaluator.eval_value(&each.over)?;
    let items = over.as_array().ok_or_else(|| {
        evaluator.build_error(
            each.over.position,
            EngineError::ExpectedList { key: "over", actual: (&over).into() },
        )
    })?;
    let eval_count = |node: &Option<ValueNode>, key, minimum| {
        node.as_ref()
            .map_or(Ok(minimum), |node| evaluator.eval_integer(node, key, minimum))
            .map(|count| count as usize)
    };
    let parallel = eval_count(&each.parallel, "parallel", 1)?;
    let max_failures = eval_count(&each.max_failures, "max_failures", 0)?;
    let limits = &frame.run.options.limits;
    let (count, limit) = (items.len() as u64, limits.loop_rounds);
    if count > limit {
        return Err(frame.build_error(EngineError::ItemLimit { count, limit }));
    }
    let (count, limit) = (parallel as u64, limits.parallel);
    if count > limit {
        return Err(frame.build_error(EngineError::ParallelLimit { count, limit }));
    }

    let mut results = LoopResults {
        outputs: vec![Value::Null; items.len()],
        max_failures,
        ..LoopResults::default()
    };
    let loop_frame = &*frame;
    // Offline modes run the items sequentially, in journal order.
    let concurrency = if frame.run.capabilities.is_some() { parallel } else { 1 };
    let mut remaining_items = items.iter().enumerate();
    let mut running = FuturesUnordered::new();
    loop {
        while running.len() < concurrency
            && let Some((index, item)) = remaining_items.next()
        {
            let scope = build_item_scope(loop_frame, each, index, item, parallel > 1);
            match results.may_start_item(loop_frame, each, &scope) {
                true => running.push(run_item(loop_frame, each, index, scope)),
                false => remaining_items = [].iter().enumerate(),
            }
        }
        let Some(item_result) = running.next().await else { break };
        results.add_result(loop_frame, item_result);
    }
    drop(running);
    frame.masks.extend(&results.masks);
    results.finish()
}

fn build_item_scope<'a>(
    frame: &StepFrame<'_, 'a>,
    each: &ForEach,
    index: usize,
    item: &Value,
    has_own_tab: bool,
) -> Scope<'a> {
    let mut scope = frame.scope.for_iteration(frame.path, index, frame.masks.clone());
    scope.variables.item = item.clone();
    if each.has_alias {
        scope.variables.aliases.push(item.clone());
    }
    if has_own_tab {
        scope.tab = (&**scope.path).into();
    }
    scope
}

struct ItemResult {
    index: usize,
    path: Box<StepPath>,
    result: Result<Value, ExecutionError>,
    masks: Masks,
}

async fn run_item<'a>(
    frame: &StepFrame<'_, 'a>,
    each: &'a ForEach,
    index: usize,
    mut scope: Scope<'a>,
) -> ItemResult {
    let result = frame.run.execute_block(&each.body, &mut scope).await;
    if let Some(capabilities) = frame.run.capabilities.filter(|_| *scope.tab == **scope.path) {
        capabilities.browser.release_tab(&scope.tab);
        frame.run.session.release_tab(&scope.tab);
    }
    ItemResult { index, result, masks: scope.collect_masks(None), path: scope.path }
}

#[derive(Default)]
struct LoopResults {
    outputs: Vec<Value>,
    masks: Masks,
    max_failures: usize,
    failure_count: usize,
    /// The error with the highest priority so far. Ties go to the lowest item index.
    primary_error: Option<(usize, ExecutionError)>,
}

impl LoopResults {
    fn may_start_item(&self, frame: &StepFrame, each: &ForEach, item: &Scope) -> bool {
        match &self.primary_error {
            None => true,
            Some((_, error)) if error.is_tolerable() && self.failure_count <= self.max_failures => {
                true
            }
            Some((
                _,
                ExecutionError::Failed(_)
                | ExecutionError::InDoubt { .. }
                | ExecutionError::EndOfJournal,
            )) => frame
                .run
                .replay
                .as_ref()
                .is_some_and(|replay| replay.has_started_item(frame.path, item, &each.body)),
            Some(_) => false,
        }
    }

    fn add_result(
        &mut self,
        frame: &StepFrame,
        ItemResult { index, path, result, masks }: ItemResult,
    ) {
        self.masks.extend(&masks);
        let error = match result {
            Ok(output) => return self.outputs[index] = output,
            Err(error) => frame.run.restore_recorded_message(&path, error),
        };
        if let Some(failure) = error.failure().filter(|_| error.is_tolerable()) {
            self.failure_count += 1;
            self.outputs[index] = failure.to_output();
            if self.failure_count <= self.max_failures
                && let Err(journal_error) = frame.run.record_tolerated_item(&path, failure)
            {
                self.update_primary_error(index, journal_error);
            }
        }
        self.update_primary_error(index, error);
    }

    fn update_primary_error(&mut self, index: usize, error: ExecutionError) {
        let rank = |index: usize, error: &ExecutionError| {
            (error_priority(error), std::cmp::Reverse(index))
        };
        if self.primary_error.as_ref().is_none_or(|(current_index, current_error)| {
            rank(index, &error) > rank(*current_index, current_error)
        }) {
            self.primary_error = Some((index, error));
        }
    }

    fn finish(self) -> Result<Value, ExecutionError> {
        match self.primary_error {
            Some((_, error)) if !error.is_tolerable() || self.failure_count > self.max_failures => {
                Err(error)
            }
            _ => Ok(Value::Arr(self.outputs.into())),
        }
    }
}

/// Ranks errors so that a loop ends as failed or in doubt only if every started item ran to its
/// end, because a replay must be able to reach the same end.
fn error_priority(error: &ExecutionError) -> u8 {
    match error {
        _ if error.is_tolerable() => 0,
        ExecutionError::Failed(_) => 1,
        ExecutionError::InDoubt { .. } => 2,
        ExecutionError::EndOfJournal => 3,
        ExecutionError::Interrupted => 4,
        ExecutionError::WriteDenied { .. } | ExecutionError::SessionLost { .. } => 5,
        ExecutionError::Diverged(_) => 6,
        ExecutionError::Journal(_) => 7,
    }
}
