//! Lowers the actions of a browser step.

use super::values::TemplateContext;
use super::{LoweringContext, Yaml};
use crate::effects::{Action, ElementState, Locator, OptionKey, Scroll, Target, Wait};
use crate::flow::Capability;
use crate::flow::diagnostics::FlowError;
use crate::flow::plan::{NodeKind, StepOperation, ValueNode};
use crate::util::value::Value;

impl LoweringContext<'_, '_> {
    pub(super) fn lower_browser(
        &mut self,
        step: &Yaml,
        list: &Yaml,
        context: TemplateContext,
    ) -> StepOperation {
        let mut is_mode_checked = step.get("mode").is_some();
        let mut actions = Vec::new();
        for yaml in list.items().unwrap_or_default() {
            let Some((key, arguments)) = yaml.entries().and_then(<[_]>::first) else { continue };
            let Some(action) = self.lower_action(key, arguments, context) else { continue };
            if !action.is_read_only() && !std::mem::replace(&mut is_mode_checked, true) {
                let message =
                    format!("a browser step with `{}` must declare its `mode`", key.scalar_text());
                let help = "in the step, add `mode: read` if it is safe to repeat (a search),\n\
                     or `mode: write` if it has side effects (an order)";
                self.report_error(key, FlowError::new(message).with_help(help));
            }
            actions.push(action);
        }
        StepOperation::Browser { actions, allowed_statuses: super::http::parse_status_codes(step) }
    }

    fn lower_action(
        &mut self,
        key: &Yaml,
        arguments: &Yaml,
        context: TemplateContext,
    ) -> Option<Action<ValueNode>> {
        if matches!(key.scalar_text(), "upload" | "download" | "screenshot") {
            self.require_capability(key, Capability::Fs);
        }
        let path_context = context.without_secrets();
        // Lower the target first, so that its errors are reported even if an argument is missing.
        let target = arguments.get("target").and_then(|target| self.lower_target(target, context));
        let skip_verification = arguments.get_bool("verify") == Some(false);
        Some(match key.scalar_text() {
            "goto" => Action::Goto(self.lower_template(arguments, context)),
            "fill" => Action::Fill {
                value: self.lower_argument(arguments, "value", context)?,
                target: target?,
                skip_verification,
            },
            "click" => Action::Click(self.lower_target(arguments, context)?),
            "press" => Action::Press {
                target,
                key: self.lower_template(arguments.get_main_argument("key")?, context),
            },
            "select" => Action::Select {
                values: self.lower_templates(arguments.get("value")?, context),
                target: target?,
                by: arguments
                    .get_str("by")
                    .map(|by| if by == "label" { OptionKey::Label } else { OptionKey::Value }),
                skip_verification,
            },
            "check" => Action::Check {
                checked: self.lower_checked(arguments, context),
                target: target.or_else(|| self.lower_target(arguments, context))?,
            },
            "hover" => Action::Hover(self.lower_target(arguments, context)?),
            "scroll" => Action::Scroll(match arguments.as_scalar() {
                Some("top") => Scroll::Top,
                Some("bottom") => Scroll::Bottom,
                _ => Scroll::To(self.lower_target(arguments, context)?),
            }),
            "upload" => Action::Upload {
                paths: self.lower_templates(arguments.get("path")?, path_context),
                target: target?,
            },
            "download" => Action::Download {
                path: self.lower_argument(arguments, "path", path_context)?,
                target: target?,
            },
            "dialog" => Action::Dialog {
                accept: arguments
                    .get_bool("accept")
                    .unwrap_or(arguments.scalar_text() != "dismiss"),
                text: self.lower_argument(arguments, "text", context),
            },
            "eval" => Action::Eval(self.lower_template(arguments, context.with_code_syntax())),
            "screenshot" => Action::Screenshot {
                path: self.lower_template(arguments.get_main_argument("path")?, path_context),
                target,
                full_page: arguments.get_bool("full_page").unwrap_or(false),
            },
            "wait" => Action::Wait(self.lower_wait(arguments, target, context)?),
            _ => return None,
        })
    }

    fn lower_templates(&mut self, one_or_many: &Yaml, context: TemplateContext) -> Vec<ValueNode> {
        one_or_many.as_slice().iter().map(|item| self.lower_template(item, context)).collect()
    }

    fn lower_checked(&mut self, arguments: &Yaml, context: TemplateContext) -> ValueNode {
        let Some(yaml) = arguments.get("checked") else {
            return ValueNode {
                position: arguments.position(),
                kind: NodeKind::Constant(Value::Bool(true)),
            };
        };
        let node = self.lower_template(yaml, context.without_secrets());
        if node.as_constant().is_some_and(|value| !matches!(value, Value::Bool(_) | Value::Null)) {
            self.report_error(yaml, FlowError::new("expected `true` or `false` here"));
        }
        node
    }

    fn lower_wait(
        &mut self,
        arguments: &Yaml,
        target: Option<Target<ValueNode>>,
        context: TemplateContext,
    ) -> Option<Wait<ValueNode>> {
        if arguments.scalar_text().starts_with(|first: char| first.is_ascii_digit()) {
            let error = FlowError::new("`wait` takes a condition on the page, not a duration")
                .with_help("name the element that should appear, or use a `sleep` step");
            self.report_error(arguments, error);
        }
        if let Some([(key, value)]) = arguments.entries() {
            match key.scalar_text() {
                "text" => return Some(Wait::Text(self.lower_template(value, context))),
                "url" => return Some(Wait::Url(self.lower_template(value, context))),
                "changed" => return self.lower_target(value, context).map(Wait::Changed),
                _ => {}
            }
        }
        let state = match arguments.get_str("state") {
            Some("hidden") => ElementState::Hidden,
            Some("attached") => ElementState::Attached,
            Some("detached") => ElementState::Detached,
            Some("enabled") => ElementState::Enabled,
            _ => ElementState::Visible,
        };
        Some(Wait::For { target: target.or_else(|| self.lower_target(arguments, context))?, state })
    }

    fn lower_target(&mut self, yaml: &Yaml, context: TemplateContext) -> Option<Target<ValueNode>> {
        yaml.get_main_argument("css").into_iter().for_each(|css| self.check_non_css_selector(css));
        let frame = yaml.get("frame").map(|frame| self.lower_templates(frame, context));
        let nth = yaml.get("nth").map(|nth| self.lower_integer(nth, i64::MIN, context));
        let by = (yaml
            .get_main_argument("css")
            .map(|css| Locator::Css(self.lower_template(css, context))))
        .or_else(|| self.lower_argument(yaml, "text", context).map(Locator::Text))
        .or_else(|| self.lower_argument(yaml, "label", context).map(Locator::Label))
        .or_else(|| {
            let role = self.lower_argument(yaml, "role", context)?;
            Some(Locator::Role { role, name: self.lower_argument(yaml, "name", context) })
        })?;
        Some(Target {
            locator: by,
            frame: frame.unwrap_or_default(),
            nth,
            exact: yaml.get_bool("exact"),
        })
    }
}
