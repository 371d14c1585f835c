//! Lints for valid jq that is almost certainly a mistake.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::load::span;
use jaq_core::path::Part;

use super::CompileError;

/// Returns the literal key of `.key` or `["key"]`.
pub fn get_literal_key<'s>(part: &Part<Term<&'s str>>) -> Option<&'s str> {
    match part {
        Part::Index(Term::Str(None, parts)) => match parts[..] {
            [StrPart::Str(key)] => Some(key),
            _ => None,
        },
        _ => None,
    }
}

/// Rejects `.key` before any pipe, where `.` is null.
pub fn check_null_input_access(source: &str, root_term: &Term<&str>) -> Result<(), CompileError> {
    let mut pending = vec![root_term];
    while let Some(term) = pending.pop() {
        match term {
            Term::Path(head, path) => {
                match path.0.first().and_then(|(part, _)| get_literal_key(part)) {
                    Some(key) if matches!(**head, Term::Id) => {
                        let message = format!("`.` is null here, so it has no `{key}`");
                        return Err(CompileError::new(span(source, key), message)
                            .with_help("start from `steps.ID`, `inputs` or `item`"));
                    }
                    _ => pending.push(head),
                }
            }
            Term::BinOp(left, operator, right) => match operator {
                BinaryOp::Pipe(None) => pending.push(left),
                BinaryOp::Assign => pending.push(right),
                BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt => {}
                _ => pending.extend([&**right, &**left]),
            },
            Term::Arr(Some(inner)) | Term::Neg(inner) => pending.push(inner),
            Term::Obj(entries) => {
                pending.extend(entries.iter().filter_map(|(_, value)| value.as_ref()))
            }
            Term::Str(_, parts) => pending.extend(parts.iter().filter_map(|part| match part {
                StrPart::Term(inner) => Some(inner),
                _ => None,
            })),
            Term::IfThenElse(branches, otherwise) => {
                pending.extend(branches.iter().flat_map(|(condition, then)| [condition, then]));
                pending.extend(otherwise.as_deref());
            }
            _ => {}
        }
    }
    Ok(())
}

/// Rejects `.content-type`, which jq parses as a subtraction. `is_value` returns true for names
/// that are valid operands of a subtraction.
pub fn check_hyphenated_key(
    source: &str,
    key: &str,
    is_value: impl Fn(&str) -> bool,
) -> Result<(), CompileError> {
    let range = span(source, key);
    let is_name_char = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let Some(rest) = source[range.end..].strip_prefix('-') else { return Ok(()) };
    let word = &rest[..rest.find(|character| !is_name_char(character)).unwrap_or(rest.len())];
    let is_word = word.starts_with(char::is_alphabetic) && !rest[word.len()..].starts_with('(');
    let starts_term =
        matches!(word, "if" | "reduce" | "foreach" | "try") && rest[word.len()..].starts_with(' ');
    if !is_word || starts_term || is_value(word) || !source[..range.start].ends_with('.') {
        return Ok(());
    }
    let end = source.len()
        - rest.trim_start_matches(|character| is_name_char(character) || character == '-').len();
    let hyphenated_key = &source[range.start..end];
    Err(CompileError::new(range.start..end, "jq parses this `-` as subtraction").with_help(
        format!("write the key as `[\"{hyphenated_key}\"]`, or put spaces around the operator"),
    ))
}
