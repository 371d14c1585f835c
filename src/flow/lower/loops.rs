//! Lowers the `for_each` and `repeat` steps.

use super::scope::LoopKind;
use super::values::TemplateContext;
use super::{LoweringContext, Yaml};
use crate::flow::diagnostics::FlowError;
use crate::flow::plan::{ForEach, Repeat, StepOperation, ValueNode};
use crate::util::value::{Value, ValueExt};

/// The built-in variables and jq's keywords.
const RESERVED_NAMES: [&str; 25] = [
    "inputs", "steps", "secrets", "loop", "previous", "and", "or", "not", "if", "then", "elif",
    "else", "end", "as", "def", "reduce", "foreach", "try", "catch", "label", "break", "import",
    "true", "false", "null",
];

impl LoweringContext<'_, '_> {
    pub(super) fn lower_for_each(&mut self, arguments: &Yaml) -> Option<StepOperation> {
        let over = arguments.get("over").map(|over| self.lower_expression(over));
        let parallel = self.lower_count_argument(arguments, "parallel", 1);
        let max_failures = self.lower_count_argument(arguments, "max_failures", 0);
        let alias = arguments.get("as").and_then(|alias| self.parse_alias(alias));
        let is_sequential = parallel
            .as_ref()
            .is_none_or(|node| node.as_constant().and_then(Value::to_i64) == Some(1));
        let scope_checkpoint =
            self.scope.enter_loop(LoopKind::ForEach { is_parallel: !is_sequential }, alias);
        let body = self.lower_block(arguments);
        self.scope.leave_loop(scope_checkpoint);
        let has_alias = alias.is_some();
        Some(StepOperation::ForEach(ForEach {
            over: over?,
            body,
            parallel,
            has_alias,
            max_failures,
        }))
    }

    fn parse_alias<'y>(&mut self, yaml: &'y Yaml) -> Option<&'y str> {
        let name = yaml.as_scalar().filter(|name| *name != "item")?;
        if RESERVED_NAMES.contains(&name) || self.scope.aliases.iter().any(|outer| outer == name) {
            let error = FlowError::new(format!("`{name}` is reserved or already in scope"));
            self.report_error(yaml, error.with_help("choose another name for the item"));
            return None;
        }
        Some(name)
    }

    pub(super) fn lower_repeat(&mut self, arguments: &Yaml) -> Option<StepOperation> {
        let max = self.lower_count_argument(arguments, "max", 1);
        let scope_checkpoint = self.scope.enter_loop(LoopKind::Repeat, None);
        let body = self.lower_block(arguments);
        let until = self.lower_condition(arguments, "until");
        self.scope.leave_loop(scope_checkpoint);
        let stop_on_max =
            arguments.get_str("on_max").map_or(until.is_none(), |action| action == "stop");
        if let Some(on_max) = arguments.get("on_max").filter(|_| until.is_none() && !stop_on_max) {
            let error = FlowError::new("without `until`, this `repeat` would always fail");
            self.report_error(on_max, error.with_help("add `until`, or remove `on_max`"));
        }
        Some(StepOperation::Repeat(Repeat { body, until, max_rounds: max?, stop_on_max }))
    }

    fn lower_count_argument(
        &mut self,
        arguments: &Yaml,
        key: &str,
        minimum: i64,
    ) -> Option<ValueNode> {
        arguments.get(key).map(|yaml| self.lower_integer(yaml, minimum, TemplateContext::default()))
    }
}
