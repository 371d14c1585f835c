//! Lowers a file's top-level declarations: inputs, secrets and Tool metadata.

use super::{LoweringContext, Yaml};
use crate::flow::diagnostics::FlowError;
use crate::flow::plan::{Input, InputType, SecretDeclaration};
use crate::flow::resolver::ToolName;
use crate::redact::find_well_known_name;

impl LoweringContext<'_, '_> {
    /// Checks `name` and `version` if the file's path is a Tool's. A flow is restricted to
    /// `capabilities` only if it declares them.
    pub(super) fn lower_tool_header(&mut self, root: &Yaml) {
        let name_from_path = ToolName::from_path(&self.source.path);
        let declared = root.get("capabilities");
        if name_from_path.is_some() || declared.is_some() {
            let declared_items = declared.map_or(&[][..], Yaml::as_slice);
            let capabilities =
                declared_items.iter().filter_map(|item| item.scalar_text().parse().ok());
            self.declared_capabilities = Some(capabilities.collect());
        }
        let Some(tool) = name_from_path else { return };
        for (key, expected) in [("name", tool.name), ("version", tool.version)] {
            let help = format!("its file name is that of `{tool}`, so write `{key}: {expected}`");
            match (root.get(key), root.get_entry("name")) {
                (Some(value), _) if value.scalar_text() != expected => {
                    let message = format!("the Tool's {key} differs from its file name");
                    self.report_error(value, FlowError::new(message).with_help(help));
                }
                (None, Some((name, _))) => {
                    self.report_error(
                        name,
                        FlowError::new(format!("a Tool requires `{key}`")).with_help(help),
                    );
                }
                _ => {}
            }
        }
    }

    pub(super) fn lower_inputs(&mut self, root: &Yaml) -> Vec<Input> {
        let declared = root.get_entries("inputs");
        self.scope.inputs.extend(declared.iter().map(|(name, _)| name.scalar_text().to_owned()));
        declared.iter().filter_map(|(name, input)| self.lower_input(name, input)).collect()
    }

    fn lower_input(&mut self, name: &Yaml, yaml: &Yaml) -> Option<Input> {
        let kind: InputType = yaml.get_str("type")?.parse().ok()?;
        let mut input = Input {
            name: name.scalar_text().to_owned(),
            kind,
            default: yaml.get("default").map(|default| kind.convert_node(default)),
            choices: Vec::new(),
        };
        if kind == InputType::String && find_well_known_name(input.name.as_bytes()).is_some() {
            yaml.get("default")
                .into_iter()
                .for_each(|node| self.diagnostics.redact_span(node.span.clone()));
            let help = format!(
                "declare it under `secrets`, and write `${{{{ secrets.{} }}}}`",
                input.name
            );
            let message =
                format!("`{}` is the name of a credential, and journals store inputs", input.name);
            self.report_error(name, FlowError::new(message).with_help(help));
        }
        if let Some(choices) = yaml.get("enum") {
            let choices = self.require_items(choices, "`enum`");
            choices.iter().for_each(|choice| self.check_input_value(&input, choice));
            input.choices = choices.iter().map(|choice| kind.convert_node(choice)).collect();
        }
        if let Some(default) = yaml.get("default") {
            match default.scalar_text().contains("${{") {
                true => self.report_error(
                    default,
                    FlowError::new("a default is not a template").with_help(
                        "write `default: null`, and `inputs.NAME // EXPRESSION` where it is used",
                    ),
                ),
                false => self.check_input_value(&input, default),
            }
        }
        Some(input)
    }

    pub(super) fn check_input_value(&mut self, input: &Input, value: &Yaml) {
        if let Err(error) = input.validate_value(&input.kind.convert_node(value)) {
            self.report_error(value, FlowError::new(error.to_string()));
        }
    }

    /// Returns the items of `list`, and reports an error if it is empty.
    pub(super) fn require_items<'y, 't>(
        &mut self,
        list: &'y Yaml<'t>,
        subject: &str,
    ) -> &'y [Yaml<'t>] {
        if list.items().is_some_and(<[_]>::is_empty) {
            self.report_error(list, FlowError::new(format!("{subject} is an empty list")));
        }
        list.items().unwrap_or_default()
    }

    pub(super) fn lower_secrets(&mut self, root: &Yaml) -> Vec<SecretDeclaration> {
        root.get_entries("secrets")
            .iter()
            .map(|(secret_name, secret)| self.lower_secret(secret_name, secret))
            .collect()
    }

    fn lower_secret(&mut self, secret_name: &Yaml, yaml: &Yaml) -> SecretDeclaration {
        // A scalar instead of a declaration is probably the secret's value.
        if yaml.as_scalar().is_some() && !yaml.is_null() {
            self.diagnostics.redact_span(yaml.span.clone());
        }
        self.scope.add_secret(secret_name.scalar_text());
        if self.source.tool.is_some() {
            if self.scope.inputs.contains(secret_name.scalar_text()) {
                let message =
                    format!("`{}` is both an input and a secret", secret_name.scalar_text());
                self.report_error(
                    secret_name,
                    FlowError::new(message).with_help("the keys of `with` must be unambiguous"),
                );
            }
            if let Some((key, _)) = yaml.get_entry("env").or(yaml.get_entry("file")) {
                let error = FlowError::new("a Tool gets its secrets only from `with`").with_help(
                    format!("move `{}` to the flow's own declaration", key.scalar_text()),
                );
                self.report_error(key, error);
            }
        }
        let get_owned = |key| yaml.get_str(key).map(str::to_owned);
        let hosts = yaml
            .get("hosts")
            .map(|hosts| hosts.as_slice().iter().map(|host| self.lower_host(host)).collect());
        SecretDeclaration {
            name: secret_name.scalar_text().to_owned(),
            env: get_owned("env"),
            file: get_owned("file"),
            hosts,
            position: secret_name.position(),
        }
    }

    fn lower_host(&mut self, host: &Yaml) -> String {
        if host.scalar_text().contains(['/', '$', ' ']) {
            let error = FlowError::new(format!("`{}` is not a host", host.scalar_text()))
                .with_help("write only the name, such as `api.example.com`");
            self.report_error(host, error);
        }
        host.scalar_text().to_owned()
    }
}
