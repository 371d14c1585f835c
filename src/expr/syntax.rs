//! Tokenizes and parses jq source, scans its brackets, and builds syntax error messages.

use std::ops::Range;

use jaq_core::load::lex::{self, StrPart, Tok, Token};
use jaq_core::load::parse::{Expect, Term};
use jaq_core::load::{Lexer, Parser, span};

use super::CompileError;

const MAX_NESTING: usize = 64;
const MAX_TOKENS: usize = 10_000;

pub type Tokens<'s> = Vec<Token<&'s str>>;

/// Yields the byte offset and nesting depth of each bracket outside strings and comments.
pub fn scan_brackets(source: &str) -> impl Iterator<Item = (usize, usize)> {
    let mut bytes = source.bytes().enumerate();
    let mut open_delimiters = Vec::new();
    std::iter::from_fn(move || {
        loop {
            let (offset, byte) = bytes.next()?;
            match (open_delimiters.last() == Some(&b'"'), byte) {
                (true, b'"') => drop(open_delimiters.pop()),
                (true, b'\\') => {
                    open_delimiters.extend(bytes.next().map(|next| next.1).filter(|b| *b == b'('))
                }
                (false, b'"') => open_delimiters.push(byte),
                (false, b'#') => drop(bytes.find(|(_, byte)| *byte == b'\n')),
                (false, b'(' | b'[' | b'{') => {
                    open_delimiters.push(byte);
                    return Some((offset, open_delimiters.len() - 1));
                }
                (false, b')' | b']' | b'}') => {
                    // An unmatched `}` may be the end of a template.
                    if byte == b'}' && open_delimiters.pop() != Some(b'{') {
                        open_delimiters.clear();
                        return Some((offset, 0));
                    }
                    let depth = open_delimiters.len() + usize::from(byte == b'}');
                    open_delimiters.pop_if(|_| byte != b'}');
                    return Some((offset, depth));
                }
                _ => {}
            }
            if open_delimiters.len() > MAX_NESTING {
                return Some((offset, open_delimiters.len()));
            }
        }
    })
}

/// Returns the tokens of `source` and their count. Both count and nesting are limited, because
/// jaq's lexer, parser and compiler are recursive.
pub fn tokenize(source: &str) -> Result<(Tokens<'_>, usize), CompileError> {
    if let Some((offset, _)) = scan_brackets(source).find(|(_, depth)| *depth > MAX_NESTING) {
        let message = format!("the expression's nesting is over the limit of {MAX_NESTING} levels");
        return Err(CompileError::new(
            get_char_range(source, source.floor_char_boundary(offset)),
            message,
        ));
    }
    let tokens =
        Lexer::new(source).lex().map_err(|errors| convert_lex_error(source, &errors[0]))?;
    match count_tokens(&tokens) {
        0 => Err(CompileError::new(0..source.len(), "the expression is empty")),
        count if count > MAX_TOKENS => {
            let message = format!("the expression is over the limit of {MAX_TOKENS} tokens");
            Err(CompileError::new(get_char_range(source, 0), message)
                .with_help("keep large data in a file, and read it with `fs.read`"))
        }
        count => Ok((tokens, count)),
    }
}

fn count_tokens(tokens: &[Token<&str>]) -> usize {
    let count_in_part = |part: &StrPart<&str, Token<&str>>| match part {
        StrPart::Term(token) => count_tokens(std::slice::from_ref(token)),
        _ => 1,
    };
    let count_nested = |token: &Token<&str>| match &token.1 {
        Tok::Block(tokens) => count_tokens(tokens),
        Tok::Str(parts) => parts.iter().map(count_in_part).sum(),
        _ => 0,
    };
    tokens.iter().map(|token| 1 + count_nested(token)).sum()
}

pub fn parse_tokens<'s>(
    source: &'s str,
    tokens: &Tokens<'s>,
) -> Result<Term<&'s str>, CompileError> {
    Parser::new(tokens).parse(|parser| parser.term()).map_err(|errors| {
        let (expected, found) = &errors[0];
        let expected = match expected {
            Expect::Just(text) => format!("`{text}`"),
            Expect::Term => "a value".to_owned(),
            Expect::Nothing => "an operator".to_owned(),
            Expect::AssocOp => "`and` or `or` between two comparisons".to_owned(),
            other => other.as_str().to_owned(),
        };
        let Some(Token(text, _)) = found else {
            let message = format!("the expression ends where {expected} is expected");
            return CompileError::new(get_char_range(source, source.trim_end().len()), message);
        };
        let preview: String = text.chars().take(24).collect();
        let error = CompileError::new(
            span(source, text),
            format!("expected {expected}, found `{preview}`"),
        );
        match *text {
            "===" | "!==" => error.with_help("equality is `==` or `!=`"),
            "||" => error.with_help("write `or`, or `//` for a default"),
            _ if *text == "!" || source[..error.range.start].trim_end().ends_with("not") => {
                error.with_help("negate with `| not`")
            }
            _ if source.trim_start().starts_with(char::is_alphabetic) && !source.contains('.') => {
                error.with_help("this is jq, so text needs double quotes, such as '\"some text\"'")
            }
            _ => error,
        }
    })
}

fn convert_lex_error(source: &str, (expected, rest): &lex::Error<&str>) -> CompileError {
    let mut offset = span(source, rest).start;
    if let Some(template) = source[..source.ceil_char_boundary(offset + 2)].find("${{") {
        return CompileError::new(template..template + 3, "this is an expression already")
            .with_help("remove the `${{ }}` around it; inside a jq string, write `\\(..)`");
    }
    let message = match (expected, rest.chars().next()) {
        (lex::Expect::Delim(opener), None | Some(')' | ']' | '}')) => {
            offset = span(source, opener).start;
            format!("this `{opener}` is not closed")
        }
        (lex::Expect::Delim(_) | lex::Expect::Token, Some(found)) => {
            format!("unexpected `{found}`")
        }
        (other, _) => format!("expected {}", other.as_str()),
    };
    let error = CompileError::new(get_char_range(source, offset), message);
    match (expected, rest.chars().next()) {
        (lex::Expect::Escape, _) => error.with_help("a backslash in a jq string is written `\\\\`"),
        (_, Some('\'' | '“' | '”' | '`')) => {
            error.with_help("jq strings take plain double quotes")
        }
        (_, Some('&')) => error.with_help("write `and`"),
        _ => error,
    }
}

/// Returns the byte range of the character at `offset`, or of the last one if out of bounds.
fn get_char_range(source: &str, offset: usize) -> Range<usize> {
    let start = source.floor_char_boundary(offset.min(source.len().saturating_sub(1)));
    start..source.ceil_char_boundary(start + 1)
}
