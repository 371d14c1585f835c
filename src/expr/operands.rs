//! Finds the operands of an expression's top-level comparisons.

use jaq_core::load::lex::{Tok, Token};
use jaq_core::load::span;

use super::syntax;

pub struct Operand<'s> {
    pub text: &'s str,
    /// The operand, prefixed with the pipeline that produces its input.
    pub program: String,
}

pub fn find_operands(source: &str) -> Vec<Operand<'_>> {
    let mut operands = Vec::new();
    if let Ok((tokens, _)) = syntax::tokenize(source) {
        collect_operands(source, &tokens, "", &mut operands);
    }
    operands
}

fn collect_operands<'s>(
    source: &'s str,
    tokens: &[Token<&str>],
    pipeline_prefix: &str,
    operands: &mut Vec<Operand<'s>>,
) {
    let text = |tokens: &[Token<&str>]| match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => &source[span(source, first.0).start..span(source, last.0).end],
        _ => "",
    };
    let contains_any = |symbols: &[&str]| tokens.iter().any(|token| symbols.contains(&token.0));
    let negation_suffix =
        tokens.rchunks_exact(2).take_while(|end| end[0].0 == "|" && end[1].0 == "not");
    let negation_suffix = 2 * negation_suffix.count();
    const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

    if negation_suffix > 0 {
        collect_operands(
            source,
            &tokens[..tokens.len() - negation_suffix],
            pipeline_prefix,
            operands,
        );
    } else if let Some(pipe) = tokens.iter().rposition(|token| token.0 == "|") {
        let pipeline_prefix = format!("{pipeline_prefix}{} ", text(&tokens[..=pipe]));
        collect_operands(source, &tokens[pipe + 1..], &pipeline_prefix, operands);
    } else if contains_any(&["if", "then", "end", ";", ",", "//"]) {
        // A comparison inside these constructs does not necessarily determine the result.
    } else if contains_any(&["and", "or"]) {
        let sides = tokens.split(|token| matches!(token.0, "and" | "or"));
        sides.for_each(|side| collect_operands(source, side, pipeline_prefix, operands));
    } else if contains_any(&COMPARISONS) {
        for text in tokens.split(|token| COMPARISONS.contains(&token.0)).map(text) {
            let program = format!("{pipeline_prefix}({text})");
            if operands.iter().all(|existing| existing.program != program) {
                operands.push(Operand { text, program });
            }
        }
    } else if let [Token(block, Tok::Block(inner))] = tokens
        && block.starts_with('(')
    {
        collect_operands(source, &inner[..inner.len() - 1], pipeline_prefix, operands);
    }
}
