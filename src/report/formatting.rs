//! Text formatting shared by reports and commands.

/// For example, `12 ms`, `1.5 s` or `3 min 20 s`.
pub fn format_duration(duration: std::time::Duration) -> String {
    match duration.as_secs() {
        0 => format!("{} ms", duration.as_millis()),
        1..60 => format!("{:.1} s", duration.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// Quotes `word` for use as a shell argument.
pub fn quote_shell_argument(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}
