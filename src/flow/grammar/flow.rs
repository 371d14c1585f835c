//! The grammar of the top-level mapping of a flow or Tool.

use strum::VariantNames;

use super::ValueType::{AnyOf, Choice, ListOf, Literal, MapOf, Null, ScalarLiteral};
use super::steps::{OUTPUT, STEPS};
use super::{
    Capability, IDENTIFIER, MappingSpec, ValueType, define_alternative, define_mapping,
    define_optional, define_required,
};
use crate::flow::plan::InputType;

pub static FLOW: MappingSpec = define_mapping(
    "flow",
    "a flow",
    &[&[
        define_required("name", ScalarLiteral, "The name of the flow or Tool."),
        define_optional("description", ScalarLiteral, "What it is for."),
        define_optional("version", ScalarLiteral, "A Tool's version, as in its file name."),
        define_optional(
            "capabilities",
            ListOf(&Choice(Capability::VARIANTS)),
            "The capabilities that a Tool may use.",
        ),
        define_optional(
            "inputs",
            AnyOf(&[MapOf(Some(&IDENTIFIER), &ValueType::Mapping(&INPUT)), Null]),
            "The parameters that a run or a calling step passes, by name.",
        ),
        define_optional(
            "secrets",
            AnyOf(&[MapOf(Some(&IDENTIFIER), &AnyOf(&[ValueType::Mapping(&SECRET), Null])), Null]),
            "The secrets that `${{ secrets.NAME }}` can reference.",
        ),
        STEPS,
        OUTPUT,
    ]],
);

static INPUT: MappingSpec = define_mapping(
    "input",
    "an input",
    &[&[
        define_required("type", Choice(InputType::VARIANTS), "The type of the value."),
        define_optional(
            "default",
            Literal,
            "The value if none is passed. Without it the input is required.",
        ),
        define_optional("enum", ListOf(&Literal), "The only values that are accepted."),
        define_optional("description", ScalarLiteral, "What the input means."),
    ]],
);

static SECRET: MappingSpec = define_mapping(
    "secret",
    "a secret",
    &[&[
        define_alternative(
            "env",
            ScalarLiteral,
            "The environment variable that contains the secret.",
        ),
        define_alternative("file", ScalarLiteral, "The file that contains the secret."),
        define_optional(
            "hosts",
            AnyOf(&[ListOf(&ScalarLiteral), ScalarLiteral]),
            "The only hosts that it may be sent to.",
        ),
        define_optional("description", ScalarLiteral, "What the secret is for."),
    ]],
);
