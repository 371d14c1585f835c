//! Compiles an expression: parses it, rewrites it, and links the builtins that it uses.

use jaq_core::load::parse::Def;

use super::interpreter::{self, Program};
use super::rewrite::Rewriter;
use super::{CompileError, CompileOptions, CompiledExpr, Optionality, lints, syntax};

/// Each token can add a level to the syntax tree, and a level takes at most this much stack.
const STACK_BYTES_PER_TOKEN: usize = if cfg!(debug_assertions) { 32 << 10 } else { 8 << 10 };
const CALLER_STACK_BYTES: usize = 1 << 20;

pub fn compile_expression(
    source: &str,
    options: CompileOptions,
) -> Result<CompiledExpr, CompileError> {
    let (tokens, token_count) = syntax::tokenize(source)?;
    let build_error = |message| CompileError::new(0..source.len(), message);
    let build = || {
        let mut body = syntax::parse_tokens(source, &tokens)?;
        lints::check_null_input_access(source, &body)?;
        let optionality = Optionality::from_term(&body);
        let dependencies = Rewriter::rewrite(source, options, &mut body)?;
        let (mut definitions, natives) = dependencies.builtins.load();
        definitions.push(Def { name: "main", args: Vec::new(), body });
        let (names, globals) = dependencies.globals.into_iter().unzip();
        let native_count = natives.len();
        let filter = interpreter::link_definitions(definitions, natives, names)
            .ok_or_else(|| build_error("the expression is not valid jq"))?;
        Ok(CompiledExpr {
            source: source.to_owned(),
            aliases: options.aliases.to_vec(),
            references: dependencies.references,
            optionality,
            program: Program { filter, native_count, globals },
        })
    };
    match token_count * STACK_BYTES_PER_TOKEN {
        ..=CALLER_STACK_BYTES => build(),
        bytes => interpreter::run_on_dedicated_stack(bytes + CALLER_STACK_BYTES, build)
            .unwrap_or_else(|| {
                Err(build_error("not enough memory to compile an expression of this length"))
            }),
    }
}
