//! Checks references against the statically known keys of a step's output.

use std::ops::Range;

use crate::flow::diagnostics::{FlowError, format_name_list};
use crate::flow::plan::{OutputSource, StepOperation};
use crate::flow::{OutputShape, StepKind};
use crate::util::suggest::suggest_name;

pub struct OutputKeys {
    keys: Vec<String>,
    is_response: bool,
}

impl OutputKeys {
    /// Returns `None` if the output's keys are known only at run time.
    pub fn new(kind: StepKind, operation: &StepOperation) -> Option<Self> {
        let shape = kind.definition().output;
        let keys: Vec<_> = match operation.output_source() {
            Some(OutputSource::Fields(fields)) => {
                fields.iter().map(|field| field.name.clone()).collect()
            }
            Some(OutputSource::Expression(_) | OutputSource::LoopOutput(_)) | None => {
                shape.keys()?.iter().map(ToString::to_string).collect()
            }
        };
        (!keys.is_empty()).then_some(Self { keys, is_response: shape == OutputShape::HttpResponse })
    }

    /// Checks the keys in `path`, which follow `steps.ID`. Returns the first error and its range.
    pub fn check_path(
        &self,
        id: &str,
        path: &[(String, Range<usize>)],
    ) -> Option<(Range<usize>, FlowError)> {
        let ((key, range), inner) = path.split_first()?;
        // A step that failed under `on_error: continue` and an assumed write have these keys
        // instead.
        if !matches!(key.as_str(), "error" | "assumed") && !self.keys.contains(key) {
            let iter_known_keys = || self.keys.iter().map(String::as_str);
            let mut help = match suggest_name(key, iter_known_keys()) {
                Some(suggestion) => format!("did you mean `{suggestion}`?"),
                None => format!("it has {}", format_name_list(iter_known_keys(), "and")),
            };
            if self.is_response && !help.ends_with('?') {
                help += &format!("; the response body is `steps.{id}.body`");
            }
            let error = FlowError::new(format!("the output of step `{id}` has no `{key}`"));
            return Some((range.clone(), error.with_help(help)));
        }
        let (header, range) = inner.first().filter(|_| self.is_response && key == "headers")?;
        let lowercase = header.to_ascii_lowercase();
        (*header != lowercase).then(|| {
            let error = FlowError::new("the names of a response's headers are lowercase");
            (range.clone(), error.with_help(format!("write `{lowercase}`")))
        })
    }
}
