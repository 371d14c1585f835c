//! Executes the `browser` step.

use super::files;
use crate::effects::{Action, ActionResult, BrowserCall, Call, Reply};
use crate::engine::block::StepFrame;
use crate::engine::{ExecutionError, views};
use crate::expr;
use crate::flow::plan::ValueNode;
use crate::util::value::Value;

pub async fn execute(
    frame: &mut StepFrame<'_, '_>,
    planned_actions: &[Action<ValueNode>],
    accepted_statuses: &[u16],
) -> Result<Value, ExecutionError> {
    let evaluator = frame.evaluator().with_forbidden_masks(&frame.masks);
    let actions = planned_actions
        .iter()
        .map(|action| action.try_map(&mut |node, syntax| evaluator.eval_template(node, syntax)));
    let actions = actions.collect::<Result<_, _>>()?;
    let mut uploads = Vec::new();
    for action in planned_actions {
        if let Action::Upload { paths, .. } = action {
            for path in paths {
                uploads.push(files::read_upload(frame, evaluator.eval_string(path)?).await?);
            }
        }
    }
    let call = BrowserCall { actions, uploads, capture: frame.qualify_captures() };
    let reply = frame
        .perform_call_with(
            Call::Browser(call.clone()),
            frame.step.policy.is_write,
            accepted_statuses,
        )
        .await?;
    frame.bind_captures(call.capture.clone());
    let page = match reply {
        Reply::Page(page) => page,
        Reply::Assumed {} => return Ok(expr::get_assumed_output()),
        _ => return Err(frame.build_reply_mismatch_error()),
    };
    let output_files = page.results.iter().filter_map(|result| match result {
        ActionResult::File(content) => Some(content),
        ActionResult::Value(_) => None,
    });
    for (path, content) in planned_actions.iter().filter_map(Action::output_path).zip(output_files)
    {
        files::save_file(frame, &evaluator.eval_string(path)?, content.clone()).await?;
    }
    frame.is_output_derived = true;
    views::build_browser_output(&call, &page).map_err(|error| frame.convert_view_error(error))
}
