//! Parses and validates CSS selectors, and escapes data for use in them.

use scraper::selector::{Parser, Simple};
use selectors::parser::ParseRelative;

use super::ExtractCause;

pub(super) type Selector = selectors::SelectorList<Simple>;

/// These limits bound the recursion depth of parsing and matching.
pub(super) const MAX_BYTES: usize = 8192;
pub(super) const MAX_PARENTHESES: usize = 64;

pub fn check_selector(css: &str) -> Result<(), ExtractCause> {
    parse(css).map(drop)
}

pub(super) fn parse(css: &str) -> Result<Selector, ExtractCause> {
    if css.len() > MAX_BYTES || css.matches('(').count() > MAX_PARENTHESES {
        return Err(ExtractCause::SelectorTooLarge);
    }
    let scope = if css.trim_start().starts_with('>') { ":scope " } else { "" };
    let scoped = format!("{scope}{css}");
    Selector::parse(&Parser, &mut cssparser::Parser::new(&scoped), ParseRelative::No).map_err(
        |_| match css.trim_start() {
            "" => ExtractCause::EmptySelector,
            _ => ExtractCause::InvalidSelector { selector: css.to_owned() },
        },
    )
}

pub(super) fn get_syntax_hint(css: &str) -> &'static str {
    match css.trim_start() {
        css if css.starts_with('/') => "; XPath is not supported",
        css if css.contains("::") => "; text is read by default, and an attribute with `attr`",
        css if css.contains(":contains") || css.contains(":has-text") => {
            "; to choose by text, extract `all` and then `select` in a transform"
        }
        css if css.contains('@') => "; an attribute is read with `attr`",
        css if css.contains(':') => "; a name with a prefix is written `dc\\:creator`",
        _ => "",
    }
}

/// Escapes `data` so that it is literal both as an identifier and inside a quoted string.
pub fn escape_css(data: &str) -> String {
    let mut escaped = String::with_capacity(data.len());
    for (offset, character) in data.char_indices() {
        let is_valid_after_start = character.is_ascii_digit() || character == '-';
        if character.is_alphabetic() || character == '_' || (offset > 0 && is_valid_after_start) {
            escaped.push(character);
        } else {
            escaped.push_str(&format!("\\{:x} ", u32::from(character)));
        }
    }
    escaped
}
