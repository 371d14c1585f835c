//! The grammar of an http step's arguments.

use super::ValueType::{
    AnyOf, Choice, Integer, ListOf, MapOf, Null, ScalarLiteral, ScalarTemplate, Template,
};
use super::{
    KeySpec, MappingSpec, ValueType, define_alternative, define_mapping, define_optional,
    define_required,
};

pub const REQUEST: ValueType = AnyOf(&[ScalarTemplate, ValueType::Mapping(&HTTP)]);

/// A mapping of names to values, or one template that evaluates to such an object.
const NAME_VALUE_PAIRS: ValueType = AnyOf(&[MapOf(None, &Template), ScalarTemplate]);
const STATUS_CODE: ValueType = Integer(100, 599);
pub const STATUS: KeySpec = define_optional(
    "status",
    AnyOf(&[ListOf(&STATUS_CODE), STATUS_CODE]),
    "Statuses that are not failures.",
);

static HTTP: MappingSpec = define_mapping(
    "request",
    "a request",
    &[&[
        define_required(
            "url",
            ScalarTemplate,
            "The URL. Values interpolated after its start are percent-encoded.",
        ),
        define_optional(
            "query",
            NAME_VALUE_PAIRS,
            "Added to the URL. A list repeats its name, and null is omitted.",
        ),
        define_optional(
            "headers",
            NAME_VALUE_PAIRS,
            "The request headers. A null value is omitted.",
        ),
        define_alternative("json", Template, "The body, as a value to send in JSON."),
        define_alternative("form", NAME_VALUE_PAIRS, "The body, as URL-encoded fields."),
        define_alternative(
            "body",
            AnyOf(&[ScalarTemplate, ValueType::Mapping(&BODY_FILE)]),
            "The body: text, or a file.",
        ),
        define_alternative(
            "multipart",
            MapOf(
                None,
                &AnyOf(&[
                    ScalarTemplate,
                    ListOf(&ScalarTemplate),
                    ValueType::Mapping(&MULTIPART_FILE),
                    Null,
                ]),
            ),
            "The body, as fields and files.",
        ),
        define_optional("auth", ValueType::Mapping(&AUTH), "Sets the `authorization` header."),
        STATUS,
        define_optional(
            "sign",
            ValueType::Mapping(&SIGN),
            "Sends an HMAC of the body in a header.",
        ),
        define_optional("save", ScalarTemplate, "The path to which the response body is saved."),
        define_optional("cookies", Choice(&["browser"]), "Sends the browser's cookies."),
    ]],
);

const FILE_PATH: KeySpec =
    define_required("file", ScalarTemplate, "The file path, relative to the project root.");

static BODY_FILE: MappingSpec =
    define_mapping("body_file", "a `body` that is a file", &[&[FILE_PATH]]);

static MULTIPART_FILE: MappingSpec = define_mapping(
    "multipart_file",
    "a file to send",
    &[&[
        FILE_PATH,
        define_optional(
            "filename",
            ScalarTemplate,
            "The file name that is sent; by default that of `file`.",
        ),
        define_optional("content_type", ScalarTemplate, "The media type that is sent."),
    ]],
);

static AUTH: MappingSpec = define_mapping(
    "auth",
    "`auth`",
    &[&[
        define_alternative("basic", ValueType::Mapping(&BASIC), "A user and password."),
        define_alternative("bearer", ScalarTemplate, "A token, as a reference to a secret."),
    ]],
)
.with_required_alternative("scheme");

static BASIC: MappingSpec = define_mapping(
    "basic",
    "`basic`",
    &[&[
        define_required("user", ScalarTemplate, "The user name."),
        define_required("password", ScalarTemplate, "A reference to a secret."),
    ]],
);

static SIGN: MappingSpec = define_mapping(
    "sign",
    "`sign`",
    &[&[
        define_required("hmac", Choice(&["sha256"]), "The hash function."),
        define_required("key", ScalarTemplate, "A reference to a secret."),
        define_required("header", ScalarLiteral, "The name of the signature header."),
        define_optional("prefix", ScalarLiteral, "Text before the signature, such as `sha256=`."),
        define_optional("encoding", Choice(&["hex", "base64"]), "`hex` by default."),
    ]],
);
