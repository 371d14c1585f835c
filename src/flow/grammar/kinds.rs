//! The definition of each step kind. The grammar of a step, the JSON Schema, capability checks and
//! default modes are all derived from it.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::ValueType::{Expression, ScalarLiteral, ScalarTemplate};
use super::definition::CallMode::{Read, Write};
use super::definition::{
    CallDefaults, CaptureRoots, OutputShape, PolicyKeys, StepDefinition, StepKey,
};
use super::{Capability, arguments, browser, http};
use crate::formats::llm;

/// The kind of a step. Journals store its serde name, so that name never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Transform,
    Assert,
    Extract,
    Http,
    Browser,
    #[serde(rename = "fs.read")]
    FileRead,
    #[serde(rename = "fs.write")]
    FileWrite,
    #[serde(rename = "clock.now")]
    Now,
    Sleep,
    Random,
    Ai,
    Tool,
    ForEach,
    Repeat,
    /// An item of a `for_each`, which is recorded only when its failure is tolerated.
    Item,
}

impl StepKind {
    pub fn definition(self) -> &'static StepDefinition {
        match self {
            Self::Transform => &TRANSFORM,
            Self::Assert => &ASSERT,
            Self::Extract => &EXTRACT,
            Self::Http => &HTTP,
            Self::Browser => &BROWSER,
            Self::FileRead => &FILE_READ,
            Self::FileWrite => &FILE_WRITE,
            Self::Now => &NOW,
            Self::Sleep => &SLEEP,
            Self::Random => &RANDOM,
            Self::Ai => &AI,
            Self::Tool => &TOOL,
            Self::ForEach => &FOR_EACH,
            Self::Repeat => &REPEAT,
            Self::Item => &ITEM,
        }
    }

    /// Iterates over the YAML keys of all kinds, in declaration order.
    pub(in crate::flow) fn iter_keys() -> impl Iterator<Item = (Self, &'static StepKey)> {
        let kinds = Self::VARIANTS.iter().copied();
        kinds.flat_map(|kind| kind.definition().keys.iter().map(move |key| (kind, key)))
    }

    pub(in crate::flow) fn find_by_key(name: &str) -> Option<(Self, &'static StepKey)> {
        Self::iter_keys().find(|(_, key)| key.name == name)
    }
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

static TRANSFORM: StepDefinition = StepDefinition {
    keys: &[StepKey::new("transform", Read, Expression, "Computes a value.")],
    capability: None,
    policy_keys: PolicyKeys::None,
    output: OutputShape::Dynamic,
};

static ASSERT: StepDefinition = StepDefinition {
    keys: &[StepKey::new("assert", Read, Expression, "Fails the run unless this is true.")],
    capability: None,
    policy_keys: PolicyKeys::None,
    output: OutputShape::Dynamic,
};

static EXTRACT: StepDefinition = StepDefinition {
    keys: &[StepKey::new("extract", Read, arguments::EXTRACT, "Extracts fields from HTML or XML.")],
    capability: None,
    policy_keys: PolicyKeys::None,
    output: OutputShape::Dynamic,
};

static HTTP: StepDefinition = StepDefinition {
    keys: &[
        StepKey::new("http.get", Read, http::REQUEST, "Sends a GET request, which is a read."),
        StepKey::new("http.head", Read, http::REQUEST, "Sends a HEAD request, which is a read."),
        StepKey::new("http.post", Write, http::REQUEST, "Sends a POST request, which is a write."),
        StepKey::new("http.put", Write, http::REQUEST, "Sends a PUT request, which is a write."),
        StepKey::new(
            "http.patch",
            Write,
            http::REQUEST,
            "Sends a PATCH request, which is a write.",
        ),
        StepKey::new(
            "http.delete",
            Write,
            http::REQUEST,
            "Sends a DELETE request, which is a write.",
        ),
    ],
    capability: Some(Capability::Net),
    policy_keys: PolicyKeys::Session(CaptureRoots {
        keys: &["body", "headers", "url", "cookies"],
        example_path: ".body.access_token",
    }),
    output: OutputShape::HttpResponse,
};

static BROWSER: StepDefinition = StepDefinition {
    keys: &[StepKey::new(
        "browser",
        Read,
        browser::ACTIONS,
        "Performs actions on a page, then records the page.",
    )],
    capability: Some(Capability::Browser),
    policy_keys: PolicyKeys::Session(CaptureRoots {
        keys: &["results", "url", "title", "cookies"],
        example_path: ".results[0]",
    }),
    output: OutputShape::Page,
};

static FILE_READ: StepDefinition = StepDefinition {
    keys: &[StepKey::new("fs.read", Read, arguments::FILE_READ, "Reads a file.")],
    capability: Some(Capability::Fs),
    policy_keys: PolicyKeys::Call(CallDefaults::NONE),
    output: OutputShape::Dynamic,
};

static FILE_WRITE: StepDefinition = StepDefinition {
    keys: &[StepKey::new(
        "fs.write",
        Write,
        arguments::FILE_WRITE,
        "Replaces a file, or appends to it.",
    )],
    capability: Some(Capability::Fs),
    policy_keys: PolicyKeys::Call(CallDefaults::NONE),
    output: OutputShape::Object(&["path"]),
};

static NOW: StepDefinition = StepDefinition {
    keys: &[StepKey::new("clock.now", Read, arguments::NOW, "Reads the time.")],
    capability: Some(Capability::Clock),
    policy_keys: PolicyKeys::Call(CallDefaults::NONE),
    output: OutputShape::Object(&["iso", "unix_ms"]),
};

static SLEEP: StepDefinition = StepDefinition {
    keys: &[StepKey::new("sleep", Read, ScalarTemplate, "Waits for a duration, such as `2s`.")],
    capability: Some(Capability::Clock),
    policy_keys: PolicyKeys::None,
    output: OutputShape::Dynamic,
};

static RANDOM: StepDefinition = StepDefinition {
    keys: &[StepKey::new("random", Read, arguments::RANDOM, "Generates a random value.")],
    capability: Some(Capability::Random),
    policy_keys: PolicyKeys::Call(CallDefaults::NONE),
    output: OutputShape::Dynamic,
};

static AI: StepDefinition = StepDefinition {
    keys: &[StepKey::new("ai", Read, arguments::AI, "Sends a prompt to a language model.")],
    capability: Some(Capability::Net),
    // A model can take minutes to respond, and its API expects clients to retry on overload.
    policy_keys: PolicyKeys::Call(CallDefaults {
        timeout: Some(llm::DEFAULT_TIMEOUT),
        attempts: Some(3),
    }),
    output: OutputShape::Dynamic,
};

static TOOL: StepDefinition = StepDefinition {
    keys: &[StepKey::new(
        "tool",
        Read,
        ScalarLiteral,
        "Runs the Tool `NAME@VERSION` or `PACK/NAME@VERSION`.",
    )],
    capability: None,
    policy_keys: PolicyKeys::None,
    output: OutputShape::Dynamic,
};

static FOR_EACH: StepDefinition = StepDefinition {
    keys: &[StepKey::new(
        "for_each",
        Read,
        arguments::FOR_EACH,
        "Runs steps for each item of a list.",
    )],
    capability: None,
    policy_keys: PolicyKeys::None,
    output: OutputShape::Dynamic,
};

static REPEAT: StepDefinition = StepDefinition {
    keys: &[StepKey::new(
        "repeat",
        Read,
        arguments::REPEAT,
        "Runs steps until a condition is true.",
    )],
    capability: None,
    policy_keys: PolicyKeys::None,
    output: OutputShape::Dynamic,
};

/// Has no key, because it occurs only in journals.
static ITEM: StepDefinition = StepDefinition {
    keys: &[],
    capability: None,
    policy_keys: PolicyKeys::None,
    output: OutputShape::Dynamic,
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_names_round_trip() {
        let names = "transform assert extract http browser fs.read fs.write clock.now sleep random \
                     ai tool for_each repeat item";
        for name in names.split(' ') {
            let kind: StepKind = serde_json::from_value(name.into()).unwrap();
            assert_eq!(kind.to_string(), name);
        }
    }

    #[test]
    fn definitions_are_consistent() {
        for (kind, key) in StepKind::iter_keys() {
            assert_eq!(StepKind::find_by_key(key.name).unwrap().0, kind, "duplicate {}", key.name);
            // Catches a match arm that returns the definition of another kind.
            assert!(key.name.starts_with(&kind.to_string()), "{kind} has key {}", key.name);
            let StepDefinition { capability, policy_keys, .. } = kind.definition();
            assert!(capability.is_some() || !policy_keys.has_call_keys(), "{kind}");
            assert!(key.default_mode == Read || policy_keys.has_call_keys(), "{kind}");
        }
    }
}
