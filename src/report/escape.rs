//! Escapes untrusted text so that it is not interpreted as markup, terminal control sequences or
//! CI commands.

use std::borrow::Cow;
use std::fmt::Write;

/// Escapes control characters, including newlines, and bidirectional formatting characters. The
/// result is one line and is valid in XML.
pub fn escape_line(text: &str) -> Cow<'_, str> {
    escape_chars(text, is_unprintable)
}

/// Like [`escape_line`], but preserves newlines and tabs.
pub fn escape_multiline(text: &str) -> Cow<'_, str> {
    escape_chars(text, |c| is_unprintable(c) && !matches!(c, '\n' | '\t'))
}

fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn escape_chars(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let escaped = text
        .chars()
        .map(|c| if needs_escape(c) { c.escape_default().to_string() } else { c.into() });
    escaped.collect()
}

/// Escapes `text` for Markdown, including table cells.
pub fn escape_markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in escape_line(text).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // Code hosts treat `@name` as a mention, even if the `@` is escaped.
            '@' => escaped.push_str("@&#8203;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '!' => {
                escaped.extend(['\\', c])
            }
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Formats `text` as a Markdown code span.
pub fn format_code_span(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", escape_line(text))
}

/// Like [`format_code_span`], for a table cell, which an unescaped `|` ends even inside code.
pub fn format_cell_code_span(text: &str) -> String {
    match text.contains('|') {
        true => escape_markdown(text),
        false => format_code_span(text),
    }
}

/// Returns equivalent JSON in which terminal control characters and CI commands are escaped.
pub fn sanitize_json(json: &str) -> String {
    let mut sanitized = String::with_capacity(json.len());
    for c in json.chars() {
        let is_plain = c < '\x7f' || escape_line(c.encode_utf8(&mut [0; 4])).starts_with(c);
        match c {
            _ if is_plain && !(c == '[' && sanitized.ends_with("##")) => sanitized.push(c),
            _ => write!(sanitized, "\\u{:04x}", c as u32).expect("writing to memory succeeds"),
        }
    }
    sanitized
}

/// Escapes the sequences in `text` that a CI runner would interpret as logging commands.
pub fn escape_ci_commands(text: &str) -> String {
    replace_ci_commands(text, "\\::", "##\\[")
}

/// Like [`escape_ci_commands`], for HTML or XML. The parsed document is unchanged.
pub fn escape_ci_commands_in_markup(markup: &str) -> String {
    replace_ci_commands(markup, "&#58;:", "##&#91;")
}

/// Applies [`escape_line`] and [`escape_ci_commands`].
pub fn escape_log_line(text: &str) -> String {
    escape_ci_commands(&escape_line(text))
}

fn replace_ci_commands(text: &str, escaped_colons: &str, escaped_bracket: &str) -> String {
    let lines = text.split('\n').map(|line| match line.trim_start().starts_with("::") {
        true => line.replacen("::", escaped_colons, 1).into(),
        false => Cow::Borrowed(line),
    });
    lines.collect::<Vec<_>>().join("\n").replace("##[", escaped_bracket)
}
