//! Builds the errors for an unknown function or variable, with suggestions.

use super::{LocalBinding, ROOT_VARIABLES, Rewriter};
use crate::expr::{CompileError, builtins};
use crate::util::suggest::suggest_name;

impl Rewriter<'_> {
    pub(super) fn build_unknown_function_error(&self, name: &str, arity: usize) -> CompileError {
        if let Some((message, help)) = builtins::explain_unavailable(name) {
            return self.build_error(name, format!("`{name}` {message}")).with_help(help);
        }
        let (mut names, mut arities) = (Vec::new(), Vec::new());
        for local in &self.locals {
            if let LocalBinding::Function { name: local_name, arity, .. } = local {
                names.push(*local_name);
                arities.extend((*local_name == name).then_some(*arity));
            }
        }
        arities.extend(builtins::list_arities(name).filter(|_| !name.starts_with('_')));
        arities.sort_unstable();
        if !arities.is_empty() {
            let noun = if arities == [1] { "argument" } else { "arguments" };
            let expected_arities =
                arities.iter().map(usize::to_string).collect::<Vec<_>>().join(" or ");
            let error = self.build_error(
                name,
                format!("`{name}` takes {expected_arities} {noun}, not {arity}"),
            );
            return match (arity, &arities[..]) {
                (1, [0]) => error.with_help(format!("pipe the value into it: `VALUE | {name}`")),
                (1, _) => error.with_help("arguments are separated by `;`"),
                _ => error,
            };
        }
        let globals =
            ROOT_VARIABLES.iter().map(|root| root.0).chain(self.aliases.iter().map(String::as_str));
        let suggestion = suggest_name(name, globals.chain(names).chain(["secrets"]))
            .or_else(|| suggest_name(name, builtins::list_public_names()));
        let category = if arity == 0 { "name" } else { "function" };
        self.build_error(name, format!("unknown {category} `{name}`")).with_help(match suggestion {
            Some(suggestion) if arity == 0 && self.find_global(suggestion).is_none() => {
                format!("did you mean `{suggestion}`? A step's output is `steps.{name}`")
            }
            Some(suggestion) => format!("did you mean `{suggestion}`?"),
            None if arity > 0 => "the functions are those of jq 1.7".to_owned(),
            None => format!("a step's output is `steps.{name}`, and text is `\"{name}\"`"),
        })
    }

    pub(super) fn build_unknown_variable_error(&self, name: &str) -> CompileError {
        if let Some((message, help)) = builtins::explain_unavailable(name) {
            return self.build_error(name, format!("`{name}` {message}")).with_help(help);
        }
        let variables = self.locals.iter().filter_map(|local| match local {
            LocalBinding::Variable(local_name) => Some(*local_name),
            _ => None,
        });
        let suggestion = self
            .find_global(&name[1..])
            .map(|_| &name[1..])
            .or_else(|| suggest_name(name, variables));
        let help = suggestion.map(|suggestion| format!("did you mean `{suggestion}`?"));
        CompileError { help, ..self.build_error(name, format!("unknown variable `{name}`")) }
    }
}
