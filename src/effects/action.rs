//! The actions of a `browser` step.

use serde::{Deserialize, Serialize};

/// A browser action. `T` is the type of its arguments: in a call, a
/// [`SecretTemplate`](super::SecretTemplate).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action<T> {
    /// Navigates to a URL.
    Goto(T),
    /// Replaces the value of a form field.
    Fill {
        /// The element.
        target: Target<T>,
        /// The new value.
        value: T,
        /// `verify: false`: the value is not read back.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        skip_verification: bool,
    },
    /// Clicks an element.
    Click(Target<T>),
    /// Sends a key such as `Enter` or `Control+a` to `target`, or else to the focused element.
    Press {
        /// The element.
        target: Option<Target<T>>,
        /// The key or key combination.
        key: T,
    },
    /// Each of `values` identifies an option by its value or its label.
    Select {
        /// The `<select>` element.
        target: Target<T>,
        /// The options to select.
        values: Vec<T>,
        /// `None` matches either property.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<OptionKey>,
        /// `verify: false`: the selection is not read back.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        skip_verification: bool,
    },
    /// Sets the state of a checkbox or radio button.
    Check {
        /// The element.
        target: Target<T>,
        /// `true` or `false`.
        checked: T,
    },
    /// Moves the pointer over an element.
    Hover(Target<T>),
    /// Scrolls the page.
    Scroll(Scroll<T>),
    /// Sets the files of a file input.
    Upload {
        /// The element.
        target: Target<T>,
        /// The paths of the files, whose content is in the `uploads` of the call.
        paths: Vec<T>,
    },
    /// Clicks `target` and waits for the download.
    Download {
        /// The element.
        target: Target<T>,
        /// The path to which the step writes the result.
        path: T,
    },
    /// Handles the next dialog that a later action of the step opens.
    Dialog {
        /// Whether to accept or dismiss the dialog.
        accept: bool,
        /// The response to a prompt.
        text: Option<T>,
    },
    /// Evaluates JavaScript in the page.
    Eval(T),
    /// Captures a PNG image.
    Screenshot {
        /// The path to which the step writes the result.
        path: T,
        /// The element to capture, or `None` for the page.
        target: Option<Target<T>>,
        /// Whether to include the content outside the viewport.
        full_page: bool,
    },
    /// Waits for a condition.
    Wait(Wait<T>),
}

/// The property of an `<option>` that the values of a `select` are compared with.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OptionKey {
    /// The `value` attribute.
    Value,
    /// The displayed text.
    Label,
}

/// The destination of a `scroll` action.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scroll<T> {
    /// The top of the page.
    Top,
    /// The bottom of the page.
    Bottom,
    /// An element.
    To(Target<T>),
}

/// The condition of a `wait` action.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Wait<T> {
    /// Waits until an element is in a state.
    For {
        /// The element.
        target: Target<T>,
        /// The expected state.
        state: ElementState,
    },
    /// Waits until the page contains this text.
    Text(T),
    /// Waits until the URL contains this pattern, in which `*` matches any characters.
    Url(T),
    /// Waits until the target's content differs from its content before the previous action.
    Changed(Target<T>),
}

/// A state that a `wait` action expects of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ElementState {
    /// In the document and rendered.
    Visible,
    /// Absent or not rendered.
    Hidden,
    /// In the document.
    Attached,
    /// Not in the document.
    Detached,
    /// Not disabled.
    Enabled,
}

/// Identifies the element of an action.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "T: Deserialize<'de>"))]
#[non_exhaustive]
pub struct Target<T> {
    /// Finds the matching elements.
    #[serde(flatten)]
    pub locator: Locator<T>,
    /// CSS selectors of the frames to enter, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frame: Vec<T>,
    /// The zero-based index of the match. A negative index counts from the end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nth: Option<T>,
    /// Whether `text`, `name` or `label` must match the whole text. `None` if the flow omits it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact: Option<bool>,
}

/// The criterion by which a [`Target`] matches elements.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Locator<T> {
    /// A CSS selector.
    Css(T),
    /// The text of the element.
    Text(T),
    /// An ARIA role.
    Role {
        /// The role, such as `button`.
        role: T,
        /// The accessible name.
        name: Option<T>,
    },
    /// The label of a form field.
    Label(T),
}

/// The syntax of an action's argument, which determines how interpolated values are escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Plain,
    Url,
    Css,
    Script,
}

type MapFn<'f, 't, T, U, E> = &'f mut dyn FnMut(&'t T, Syntax) -> Result<U, E>;

impl<T> Action<T> {
    /// Whether the action is read-only. A step with only such actions need not declare `mode`.
    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self, Self::Goto(_) | Self::Wait(_) | Self::Scroll(_) | Self::Screenshot { .. })
    }

    pub(crate) fn target(&self) -> Option<&Target<T>> {
        match self {
            Self::Fill { target, .. }
            | Self::Click(target)
            | Self::Select { target, .. }
            | Self::Check { target, .. }
            | Self::Hover(target)
            | Self::Scroll(Scroll::To(target))
            | Self::Upload { target, .. }
            | Self::Download { target, .. }
            | Self::Wait(Wait::For { target, .. } | Wait::Changed(target)) => Some(target),
            Self::Press { target, .. } | Self::Screenshot { target, .. } => target.as_ref(),
            Self::Goto(_)
            | Self::Scroll(Scroll::Top | Scroll::Bottom)
            | Self::Dialog { .. }
            | Self::Eval(_)
            | Self::Wait(Wait::Text(_) | Wait::Url(_)) => None,
        }
    }

    /// The path of the file that the action produces, if any.
    pub(crate) fn output_path(&self) -> Option<&T> {
        match self {
            Self::Download { path, .. } | Self::Screenshot { path, .. } => Some(path),
            _ => None,
        }
    }

    pub(crate) fn try_map<'t, U, E>(&'t self, f: MapFn<'_, 't, T, U, E>) -> Result<Action<U>, E> {
        use Syntax::{Plain, Script, Url};
        Ok(match self {
            Self::Goto(url) => Action::Goto(f(url, Url)?),
            Self::Fill { target, value, skip_verification } => Action::Fill {
                target: target.try_map(f)?,
                value: f(value, Plain)?,
                skip_verification: *skip_verification,
            },
            Self::Click(target) => Action::Click(target.try_map(f)?),
            Self::Press { target, key } => Action::Press {
                target: target.as_ref().map(|target| target.try_map(f)).transpose()?,
                key: f(key, Plain)?,
            },
            Self::Select { target, values, by, skip_verification } => Action::Select {
                target: target.try_map(f)?,
                values: map_all(values, Plain, f)?,
                by: *by,
                skip_verification: *skip_verification,
            },
            Self::Check { target, checked } => {
                Action::Check { target: target.try_map(f)?, checked: f(checked, Plain)? }
            }
            Self::Hover(target) => Action::Hover(target.try_map(f)?),
            Self::Scroll(Scroll::Top) => Action::Scroll(Scroll::Top),
            Self::Scroll(Scroll::Bottom) => Action::Scroll(Scroll::Bottom),
            Self::Scroll(Scroll::To(target)) => Action::Scroll(Scroll::To(target.try_map(f)?)),
            Self::Upload { target, paths } => {
                Action::Upload { target: target.try_map(f)?, paths: map_all(paths, Plain, f)? }
            }
            Self::Download { target, path } => {
                Action::Download { target: target.try_map(f)?, path: f(path, Plain)? }
            }
            Self::Dialog { accept, text } => {
                Action::Dialog { accept: *accept, text: map_optional(text, f)? }
            }
            Self::Eval(script) => Action::Eval(f(script, Script)?),
            Self::Screenshot { path, target, full_page } => Action::Screenshot {
                path: f(path, Plain)?,
                target: target.as_ref().map(|target| target.try_map(f)).transpose()?,
                full_page: *full_page,
            },
            Self::Wait(wait) => Action::Wait(match wait {
                Wait::For { target, state } => {
                    Wait::For { target: target.try_map(f)?, state: *state }
                }
                Wait::Text(text) => Wait::Text(f(text, Plain)?),
                Wait::Url(url) => Wait::Url(f(url, Plain)?),
                Wait::Changed(target) => Wait::Changed(target.try_map(f)?),
            }),
        })
    }
}

impl<T> Target<T> {
    fn try_map<'t, U, E>(&'t self, f: MapFn<'_, 't, T, U, E>) -> Result<Target<U>, E> {
        let locator = match &self.locator {
            Locator::Css(css) => Locator::Css(f(css, Syntax::Css)?),
            Locator::Text(text) => Locator::Text(f(text, Syntax::Plain)?),
            Locator::Role { role, name } => {
                Locator::Role { role: f(role, Syntax::Plain)?, name: map_optional(name, f)? }
            }
            Locator::Label(label) => Locator::Label(f(label, Syntax::Plain)?),
        };
        let frame = map_all(&self.frame, Syntax::Css, f)?;
        Ok(Target { locator, frame, nth: map_optional(&self.nth, f)?, exact: self.exact })
    }
}

fn map_all<'t, T, U, E>(
    items: &'t [T],
    syntax: Syntax,
    f: MapFn<'_, 't, T, U, E>,
) -> Result<Vec<U>, E> {
    items.iter().map(|item| f(item, syntax)).collect()
}

fn map_optional<'t, T, U, E>(
    item: &'t Option<T>,
    f: MapFn<'_, 't, T, U, E>,
) -> Result<Option<U>, E> {
    item.as_ref().map(|item| f(item, Syntax::Plain)).transpose()
}
