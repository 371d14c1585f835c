//! Parses key combinations and dispatches keyboard events.

use chromiumoxide::cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType};
use chromiumoxide::keys::USKEYBOARD_LAYOUT;
use futures::future::try_join_all;

use super::connection::Connection;
use super::error::{ActionError, BrowserError};
use super::step::ignore_stale;

const ALT: i64 = 1;
const CONTROL: i64 = 2;
const META: i64 = 4;
const SHIFT: i64 = 8;

const ALIASES: [(&str, &str); 13] = [
    ("Ctrl", "Control"),
    ("Cmd", "Meta"),
    ("Command", "Meta"),
    ("Option", "Alt"),
    ("Esc", "Escape"),
    ("Return", "Enter"),
    ("Del", "Delete"),
    ("Space", " "),
    ("Up", "ArrowUp"),
    ("Down", "ArrowDown"),
    ("Left", "ArrowLeft"),
    ("Right", "ArrowRight"),
    ("Plus", "+"),
];

/// On macOS the menu bar implements these shortcuts, so the event must specify the editing command.
/// Specifying it on every platform makes flows behave identically.
const SHORTCUTS: [(&str, &str); 5] =
    [("a", "selectAll"), ("c", "copy"), ("v", "paste"), ("x", "cut"), ("z", "undo")];

struct Key {
    name: String,
    code: &'static str,
    key_code: i64,
}

/// Keys that are pressed in order and released in reverse order, such as `Control+Shift+Tab`.
pub struct KeyChord(Vec<Key>);

impl Key {
    fn from_name(name: &str) -> Result<Self, ActionError> {
        let alias = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
        let name = alias.map_or(name, |(_, key)| key);
        let is_character = name.chars().count() == 1;
        let definition = USKEYBOARD_LAYOUT
            .iter()
            .filter(|key| key.key == name || !is_character && key.key.eq_ignore_ascii_case(name))
            .min_by_key(|key| key.code.starts_with("Numpad"));
        match definition {
            Some(key) => Ok(Self { name: key.key.into(), code: key.code, key_code: key.key_code }),
            None if is_character => Ok(Self { name: name.into(), code: "", key_code: 0 }),
            None => Err(BrowserError::UnknownKeyboardKey { key: name.to_owned() }.into()),
        }
    }

    fn modifier_bit(&self) -> i64 {
        match self.name.as_str() {
            "Alt" => ALT,
            "Control" => CONTROL,
            "Meta" => META,
            "Shift" => SHIFT,
            _ => 0,
        }
    }

    fn build_event(
        &self,
        event_type: DispatchKeyEventType,
        modifiers: i64,
    ) -> DispatchKeyEventParams {
        let is_shifted = modifiers & SHIFT != 0 && self.name.len() == 1;
        DispatchKeyEventParams {
            modifiers: Some(modifiers),
            key: Some(if is_shifted { self.name.to_uppercase() } else { self.name.clone() }),
            code: Some(self.code.to_owned()),
            windows_virtual_key_code: Some(self.key_code),
            ..DispatchKeyEventParams::new(event_type)
        }
    }

    fn build_key_down_event(&self, modifiers: i64) -> DispatchKeyEventParams {
        let mut event = self.build_event(DispatchKeyEventType::KeyDown, modifiers);
        if modifiers & !SHIFT == 0 {
            let character = event.key.clone().filter(|key| key.chars().count() == 1);
            event.text = if self.name == "Enter" { Some("\r".into()) } else { character };
        } else if matches!(modifiers, CONTROL | META) {
            let shortcut = SHORTCUTS.iter().find(|(key, _)| key.eq_ignore_ascii_case(&self.name));
            event.commands = shortcut.map(|(_, command)| vec![(*command).to_owned()]);
        }
        event
    }
}

impl KeyChord {
    pub fn parse(chord: &str) -> Result<Self, ActionError> {
        let ends_in_plus = chord == "+" || chord.ends_with("++");
        let chord =
            if ends_in_plus { format!("{}Plus", &chord[..chord.len() - 1]) } else { chord.into() };
        chord.split('+').map(Key::from_name).collect::<Result<_, _>>().map(Self)
    }

    pub async fn send(&self, connection: &Connection, session: &str) -> Result<(), ActionError> {
        let mut modifiers = 0;
        let mut responses = Vec::new();
        for key in &self.0 {
            modifiers |= key.modifier_bit();
            responses.push(connection.execute(session, key.build_key_down_event(modifiers)));
        }
        for key in self.0.iter().rev() {
            modifiers &= !key.modifier_bit();
            responses.push(
                connection
                    .execute(session, key.build_event(DispatchKeyEventType::KeyUp, modifiers)),
            );
        }
        ignore_stale(try_join_all(responses).await).map(drop)
    }
}
