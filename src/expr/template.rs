//! Splits a template into text, expressions and secret references.

use super::{CompileError, Expr, TemplatePart, syntax};

const OPEN: &str = "${{";
const CLOSE: &str = "}}";

pub fn parse_template(
    source: &str,
    compile: impl Fn(&str) -> Result<Expr, CompileError>,
) -> Result<Vec<TemplatePart>, CompileError> {
    let mut parts = Vec::new();
    let mut consumed_bytes = 0;
    while let Some(open) =
        source[consumed_bytes..].find(OPEN).map(|relative_offset| consumed_bytes + relative_offset)
    {
        if open > consumed_bytes {
            parts.push(TemplatePart::Text(source[consumed_bytes..open].to_owned()));
        }
        let start = open + OPEN.len();
        let is_closing_delimiter = |(relative_offset, depth): &(usize, usize)| {
            *depth == 0
                && source.as_bytes()[start + relative_offset..].starts_with(CLOSE.as_bytes())
        };
        let Some((length, _)) = syntax::scan_brackets(&source[start..]).find(is_closing_delimiter)
        else {
            return Err(CompileError::new(open..start, "this `${{` is not closed by `}}`")
                .with_help("for the characters themselves, write `${{ \"${{\" }}`"));
        };
        consumed_bytes = start + length + CLOSE.len();
        let padded = &source[start..start + length];
        let (inner, offset) = (padded.trim(), start + length - padded.trim_start().len());
        if inner.is_empty() {
            return Err(CompileError::new(open..consumed_bytes, "this `${{ }}` is empty"));
        }
        parts.push(match parse_secret_reference(inner) {
            Some((secret_name, is_totp)) => TemplatePart::Secret {
                secret_name: secret_name.to_owned(),
                is_totp,
                range: offset..offset + inner.len(),
            },
            None => {
                let expr = compile(inner).map_err(|error| CompileError {
                    range: offset + error.range.start..offset + error.range.end,
                    ..error
                })?;
                TemplatePart::Expr { expr, offset }
            }
        });
    }
    if consumed_bytes < source.len() {
        parts.push(TemplatePart::Text(source[consumed_bytes..].to_owned()));
    }
    Ok(parts)
}

/// Parses `secrets.NAME` into the secret name and whether `.totp` follows.
fn parse_secret_reference(inner: &str) -> Option<(&str, bool)> {
    let path = inner.strip_prefix("secrets.")?;
    let secret_name = path.strip_suffix(".totp").unwrap_or(path);
    let is_name = !secret_name.is_empty()
        && secret_name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    is_name.then_some((secret_name, secret_name != path))
}
