//! The grammar of a step: the keys that select its kind, and the keys beside them.

use std::sync::LazyLock;

use strum::VariantNames;

use super::ValueType::{
    AnyOf, Boolean, Choice, Expression, Integer, ListOf, MapOf, Name, Null, ScalarLiteral,
    ScalarTemplate, Template,
};
use super::http::STATUS;
use super::{
    CallMode, IDENTIFIER, KeySpec, MappingKeys, MappingSpec, STEP_ID, StepKind, ValueType,
    define_alternative, define_mapping, define_optional, define_required,
};

pub static STEPS: KeySpec =
    define_required("steps", ListOf(&ValueType::Mapping(&STEP)), "The steps, in order.");
pub const OUTPUT: KeySpec =
    define_optional("output", Expression, "The result; by default the last step's.");

pub static STEP: MappingSpec = MappingSpec {
    id: "step",
    display_name: "a step",
    keys: MappingKeys::Derived(|| &STEP_KEYS),
    required_alternative: Some("kind"),
};

static STEP_KEYS: LazyLock<Vec<KeySpec>> = LazyLock::new(|| {
    let kind_keys = StepKind::iter_keys()
        .map(|(_, key)| define_alternative(key.name, key.arguments, key.description));
    build_common_keys().into_iter().chain(kind_keys).chain(build_policy_keys()).collect()
});

/// Returns the YAML keys of the kinds that satisfy `predicate`. Leaks, so it is only for
/// [`STEP_KEYS`].
fn select_kind_keys(predicate: impl Fn(StepKind) -> bool) -> &'static [&'static str] {
    let keys = StepKind::iter_keys().filter(|(kind, _)| predicate(*kind));
    keys.map(|(_, key)| key.name).collect::<Vec<_>>().leak()
}

fn build_common_keys() -> [KeySpec; 6] {
    [
        define_required("id", Name(&STEP_ID), "Later steps read this step's output as `steps.ID`."),
        define_optional("description", ScalarLiteral, "What the step is for."),
        define_optional("when", Expression, "The step is skipped unless this is true."),
        define_optional(
            "on_error",
            Choice(&["fail", "continue"]),
            "With `continue`, a failed step outputs `{error}` and the run continues.",
        ),
        define_optional("message", ScalarTemplate, "The error message of a failed assertion.")
            .with_required_siblings(select_kind_keys(|kind| kind == StepKind::Assert)),
        define_optional(
            "with",
            AnyOf(&[MapOf(None, &Template), Null]),
            "The Tool's inputs and secrets.",
        )
        .with_required_siblings(select_kind_keys(|kind| kind == StepKind::Tool)),
    ]
}

fn build_policy_keys() -> [KeySpec; 8] {
    let call_kinds = select_kind_keys(|kind| kind.definition().policy_keys.has_call_keys());
    let session_kinds =
        select_kind_keys(|kind| kind.definition().policy_keys.capture_roots().is_some());
    [
        STATUS.with_required_siblings(select_kind_keys(|kind| kind == StepKind::Browser)),
        define_optional("mode", Choice(CallMode::VARIANTS), "Whether the call has side effects.")
            .with_required_siblings(call_kinds),
        define_optional(
            "timeout",
            ScalarLiteral,
            "The timeout of one attempt; `30s` by default.",
        )
        .with_required_siblings(call_kinds),
        define_optional("retry", ValueType::Mapping(&RETRY), "Retries a failed call.")
            .with_required_siblings(call_kinds),
        define_optional("idempotent", Boolean, "The write is safe to send more than once.")
            .with_required_siblings(call_kinds),
        define_optional("login", Boolean, "The step may be repeated to rebuild a session.")
            .with_required_siblings(session_kinds),
        define_optional("logout", Boolean, "The step is expected to end on the login page.")
            .with_required_siblings(session_kinds),
        define_optional(
            "secrets",
            MapOf(Some(&IDENTIFIER), &ScalarLiteral),
            "Secrets to capture, by name, each from a path in the output such as `.body.access_token`.",
        )
        .with_required_siblings(session_kinds),
    ]
}

static RETRY: MappingSpec = define_mapping(
    "retry",
    "`retry`",
    &[&[
        define_required(
            "attempts",
            Integer(1, 100),
            "The maximum number of attempts, including the first.",
        ),
        define_optional(
            "backoff",
            ScalarLiteral,
            "The delay before the first retry, which doubles for each retry; `1s` by default.",
        ),
    ]],
);
