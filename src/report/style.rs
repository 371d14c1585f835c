//! ANSI styles for text reports. They are stripped when the output is not a terminal.

use anstyle::{AnsiColor, Style};

use super::page::Tone;

pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const SUCCESS: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const MUTED: Style = Style::new().dimmed();

impl From<Tone> for Style {
    fn from(tone: Tone) -> Self {
        match tone {
            Tone::Success => SUCCESS,
            Tone::Warning => WARNING,
            Tone::Error => ERROR,
            Tone::Muted => MUTED,
        }
    }
}
