//! The grammar of the arguments of every step kind except http and browser.

use super::ValueType::{
    AnyOf, Boolean, Choice, Expression, ListOf, Literal, MapOf, Mapping, Name, Null, ScalarLiteral,
    ScalarTemplate, Template,
};
use super::steps::{OUTPUT, STEPS};
use super::{
    IDENTIFIER, KeySpec, MappingSpec, ValueType, define_alternative, define_mapping,
    define_optional, define_required,
};

static FIELDS: ValueType = MapOf(None, &AnyOf(&[ScalarTemplate, Mapping(&FIELD)]));

pub const EXTRACT: ValueType = Mapping(&EXTRACT_MAPPING);
static EXTRACT_MAPPING: MappingSpec = define_mapping(
    "extract",
    "`extract`",
    &[&[
        define_required("from", Expression, "Evaluates to the HTML or XML."),
        define_optional("as", Choice(&["html", "xml"]), "The markup format; detected by default."),
        define_required(
            "fields",
            FIELDS,
            "Each field's name, and its CSS selector or description.",
        ),
    ]],
);

static FIELD: MappingSpec = define_mapping(
    "field",
    "a field",
    &[&[
        define_optional(
            "css",
            ScalarTemplate,
            "A selector. Without it, the element of the enclosing field.",
        ),
        define_alternative("attr", ScalarLiteral, "Returns this attribute instead of the text."),
        define_alternative(
            "fields",
            FIELDS,
            "Returns an object of fields selected inside the element.",
        ),
        define_optional("all", Boolean, "Returns a list of all matches."),
        define_optional("optional", Boolean, "Returns null if nothing matches."),
        define_optional("hidden", Boolean, "Also matches hidden elements, and reads their text."),
    ]],
);

const PATH: KeySpec =
    define_required("path", ScalarTemplate, "The file path, relative to the project root.");
const ENCODING: KeySpec =
    define_optional("encoding", ScalarLiteral, "A label such as `windows-1252`; UTF-8 by default.");

pub const FILE_READ: ValueType = AnyOf(&[ScalarTemplate, Mapping(&FILE_READ_MAPPING)]);
static FILE_READ_MAPPING: MappingSpec = define_mapping(
    "file_read",
    "`fs.read`",
    &[&[
        PATH,
        define_optional(
            "as",
            Choice(&["text", "json", "yaml", "csv"]),
            "The file format; by default inferred from the extension.",
        ),
        define_optional(
            "delimiter",
            ScalarLiteral,
            "The character between CSV cells; detected by default.",
        ),
        ENCODING,
        define_optional("default", Template, "The output if the file is missing."),
    ]],
);

pub const FILE_WRITE: ValueType = Mapping(&FILE_WRITE_MAPPING);
static FILE_WRITE_MAPPING: MappingSpec = define_mapping(
    "file_write",
    "`fs.write`",
    &[&[
        PATH,
        define_alternative("text", ScalarTemplate, "The content, as text."),
        define_alternative("json", Template, "The content, as a value to write in JSON."),
        define_alternative(
            "csv",
            Template,
            "The content, as one row or a list of rows, each an object.",
        ),
        define_optional("append", Boolean, "Appends to the file instead of replacing it."),
        ENCODING,
    ]],
)
.with_required_alternative("content");

pub const NOW: ValueType = AnyOf(&[Mapping(&NOW_MAPPING), Null]);
static NOW_MAPPING: MappingSpec = define_mapping(
    "now",
    "`clock.now`",
    &[&[define_optional(
        "zone",
        ScalarTemplate,
        "An IANA time zone such as `Europe/Berlin`; UTC by default.",
    )]],
);

pub const RANDOM: ValueType = AnyOf(&[Choice(&["uuid"]), Mapping(&RANDOM_MAPPING)]);
static RANDOM_MAPPING: MappingSpec = define_mapping(
    "random",
    "`random`",
    &[&[define_required("int", ListOf(&ScalarTemplate), "`[LOW, HIGH]`, inclusive.")]],
);

pub const AI: ValueType = AnyOf(&[ScalarTemplate, Mapping(&AI_MAPPING)]);
static AI_MAPPING: MappingSpec = define_mapping(
    "ai",
    "`ai`",
    &[&[
        define_required("prompt", ScalarTemplate, "The prompt text."),
        define_optional(
            "schema",
            MapOf(None, &Literal),
            "A JSON Schema that the response must match.",
        ),
        define_optional("model", ScalarTemplate, "The model id."),
    ]],
);

pub const FOR_EACH: ValueType = Mapping(&FOR_EACH_MAPPING);
static FOR_EACH_MAPPING: MappingSpec = define_mapping(
    "for_each",
    "`for_each`",
    &[&[
        define_required("over", Expression, "Evaluates to the list of items."),
        STEPS,
        OUTPUT,
        define_optional(
            "parallel",
            ScalarTemplate,
            "The maximum number of concurrent items; 1 by default.",
        ),
        define_optional(
            "as",
            Name(&IDENTIFIER),
            "An alias of `item`, which stays in scope in nested loops.",
        ),
        define_optional("max_failures", ScalarTemplate, "How many items may fail; 0 by default."),
    ]],
);

pub const REPEAT: ValueType = Mapping(&REPEAT_MAPPING);
static REPEAT_MAPPING: MappingSpec = define_mapping(
    "repeat",
    "`repeat`",
    &[&[
        STEPS,
        OUTPUT,
        define_optional("until", Expression, "The exit condition, evaluated after each iteration."),
        define_required("max", ScalarTemplate, "The maximum number of iterations."),
        define_optional(
            "on_max",
            Choice(&["fail", "stop"]),
            "What to do if `until` is still false after `max` iterations.",
        ),
    ]],
);
