//! The properties that every step kind must define. None has a default, so an omission does not
//! compile.

use std::time::Duration;

use strum::{Display, EnumString, VariantNames};

use super::ValueType;

pub struct StepDefinition {
    /// The YAML keys that select the kind.
    pub(in crate::flow) keys: &'static [StepKey],
    /// What the step itself uses. Arguments such as `save`, and nested steps, may use more.
    pub capability: Option<Capability>,
    pub(in crate::flow) policy_keys: PolicyKeys,
    pub output: OutputShape,
}

/// A YAML key that selects a step kind, such as `http.post`.
pub struct StepKey {
    pub name: &'static str,
    /// The mode of a step without `mode`.
    pub default_mode: CallMode,
    /// The grammar of the key's value.
    pub arguments: ValueType,
    pub description: &'static str,
}

impl StepKey {
    pub const fn new(
        name: &'static str,
        default_mode: CallMode,
        arguments: ValueType,
        description: &'static str,
    ) -> Self {
        Self { name, default_mode, arguments, description }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum CallMode {
    /// No side effect of its own, so the step is safe to execute again.
    Read,
    Write,
}

/// What a Tool must declare in `capabilities` to use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Capability {
    Net,
    Clock,
    Random,
    Fs,
    Browser,
}

/// The policy keys that a step kind accepts.
pub enum PolicyKeys {
    None,
    /// `mode`, `timeout`, `retry` and `idempotent`.
    Call(CallDefaults),
    /// The keys of `Call`, and `login`, `logout` and `secrets`.
    Session(CaptureRoots),
}

impl PolicyKeys {
    pub fn has_call_keys(&self) -> bool {
        match self {
            Self::None => false,
            Self::Call(_) | Self::Session(_) => true,
        }
    }

    pub fn call_defaults(&self) -> &CallDefaults {
        match self {
            Self::Call(defaults) => defaults,
            Self::None | Self::Session(_) => &CallDefaults::NONE,
        }
    }

    pub fn capture_roots(&self) -> Option<&CaptureRoots> {
        match self {
            Self::Session(roots) => Some(roots),
            Self::None | Self::Call(_) => None,
        }
    }
}

/// Kind-specific defaults of `timeout` and `retry.attempts`. `None` keeps the engine's default.
pub struct CallDefaults {
    pub timeout: Option<Duration>,
    pub attempts: Option<u32>,
}

impl CallDefaults {
    pub const NONE: Self = Self { timeout: None, attempts: None };
}

/// The keys with which a path under `secrets` may start.
pub struct CaptureRoots {
    pub keys: &'static [&'static str],
    pub example_path: &'static str,
}

/// What is known at compile time about the output of a step kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputShape {
    /// Depends on the step's arguments or on run-time data.
    Dynamic,
    /// An object with these keys.
    Object(&'static [&'static str]),
    /// The response of the step's request.
    HttpResponse,
    /// The page after the step's actions.
    Page,
}

impl OutputShape {
    pub fn keys(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Dynamic => None,
            Self::Object(keys) => Some(keys),
            Self::HttpResponse => Some(&["status", "url", "headers", "body"]),
            Self::Page => Some(&["url", "title", "status", "html", "results"]),
        }
    }

    /// Whether the output has the same content as the reply of the step's call.
    pub fn is_reply(self) -> bool {
        match self {
            Self::HttpResponse | Self::Page => true,
            Self::Dynamic | Self::Object(_) => false,
        }
    }
}
