//! Prints to stdout and stderr. Colour is used only on a terminal, and a broken pipe is not an
//! error.

use std::borrow::Cow;
use std::io::{ErrorKind, Write};
use std::path::Path;

use super::{CommandError, CommandResult};
pub use crate::report::formatting::{format_duration, quote_shell_argument};
pub use crate::report::style::{ERROR, MUTED, SUCCESS, WARNING};
use crate::util::files::write_atomically;

/// Prints `text`, which may contain ANSI styles, and a newline to stdout.
pub fn print_result(text: &str) -> CommandResult<()> {
    let text = escape_controls(text);
    let mut stdout = anstream::stdout().lock();
    match writeln!(stdout, "{}", text.trim_end_matches('\n')).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(CommandError::invalid(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes the report to `file` without styles, or prints it if `file` is `None`.
pub fn write_report(text: &str, file: Option<&Path>) -> CommandResult<()> {
    let Some(file) = file else { return print_result(text) };
    let text = escape_controls(text);
    let plain = anstream::adapter::strip_str(text.trim_end_matches('\n'));
    write_atomically(file, 0o666, |writer| writeln!(writer, "{plain}"))
        .map_err(|error| CommandError::invalid(format!("cannot write {}: {error}", file.display())))
}

/// Escapes DEL and the C1 control characters, which JSON may contain unescaped: stripping styles
/// would drop DEL, and terminals interpret C1. All other formats have already escaped them.
fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_control = |character: char| matches!(character, '\u{7f}'..='\u{9f}');
    if !text.contains(is_control) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_control(character) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => escaped.push(character),
        }
    }
    escaped.into()
}

/// Prints a line of progress or advice to stderr.
pub fn print_note(text: &str) {
    print_prompt(&format!("{text}\n"));
}

/// Prints `text` to stderr without a newline.
pub fn print_prompt(text: &str) {
    // There is nowhere to report a failure to write to stderr.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn print_warning(text: &str) {
    print_note(&format!("{WARNING}warning:{WARNING:#} {text}"));
}

pub fn print_error(error: &CommandError) {
    let message = error.message.trim_end();
    match error.is_rendered {
        true => print_note(message),
        false => print_note(&format!("{ERROR}error:{ERROR:#} {message}")),
    }
    for hint in &error.hints {
        print_note(&format!("{WARNING}hint:{WARNING:#} {hint}"));
    }
}
