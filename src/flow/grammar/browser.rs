//! The grammar of browser actions and their targets.

use super::ValueType::{AnyOf, Boolean, Choice, ScalarTemplate};
use super::{
    KeySpec, MappingSpec, ONE_OR_MORE_TEMPLATES, ValueType, define_alternative, define_mapping,
    define_optional, define_required,
};

pub const ACTIONS: ValueType = ValueType::ListOf(&ValueType::Mapping(&ACTION));

static ACTION: MappingSpec = define_mapping(
    "action",
    "a browser action",
    &[&[
        define_alternative("goto", ScalarTemplate, "Opens a URL."),
        define_alternative("fill", ValueType::Mapping(&FILL), "Replaces the text of a field."),
        define_alternative("click", TARGET, "Clicks a target."),
        define_alternative(
            "press",
            AnyOf(&[ScalarTemplate, ValueType::Mapping(&PRESS)]),
            "Presses a key such as `Enter`.",
        ),
        define_alternative(
            "select",
            ValueType::Mapping(&SELECT),
            "Selects options of a `<select>`.",
        ),
        define_alternative(
            "check",
            AnyOf(&[ScalarTemplate, ValueType::Mapping(&CHECK)]),
            "Checks or unchecks a checkbox or radio button.",
        ),
        define_alternative("hover", TARGET, "Moves the pointer onto a target."),
        define_alternative("scroll", TARGET, "Scrolls to `top`, `bottom` or a target."),
        define_alternative(
            "upload",
            ValueType::Mapping(&UPLOAD),
            "Sets the files of a file input.",
        ),
        define_alternative(
            "download",
            ValueType::Mapping(&DOWNLOAD),
            "Clicks a target, and saves the file.",
        ),
        define_alternative(
            "dialog",
            AnyOf(&[Choice(&["accept", "dismiss"]), ValueType::Mapping(&DIALOG)]),
            "Accepts or dismisses the next dialog that a later action opens.",
        ),
        define_alternative(
            "eval",
            ScalarTemplate,
            "Runs JavaScript in the page, and adds its value to `results`.",
        ),
        define_alternative(
            "screenshot",
            AnyOf(&[ScalarTemplate, ValueType::Mapping(&SCREENSHOT)]),
            "Saves a screenshot.",
        ),
        define_alternative(
            "wait",
            AnyOf(&[ScalarTemplate, ValueType::Mapping(&WAIT)]),
            "Waits for a target, text or URL.",
        ),
    ]],
)
.with_required_alternative("action");

const TARGET: ValueType = AnyOf(&[ScalarTemplate, ValueType::Mapping(&TARGET_MAPPING)]);
const REQUIRED_TARGET: KeySpec =
    define_required("target", TARGET, "A CSS selector, or a description.");
const VERIFY: KeySpec = define_optional("verify", Boolean, "`false` does not read the value back.");
const LOCATORS: &[&str] = &["css", "text", "role", "label"];

static TARGET_KEYS: [KeySpec; 8] = [
    define_alternative("css", ScalarTemplate, "A CSS selector."),
    define_alternative("text", ScalarTemplate, "The text that the element shows."),
    define_alternative("role", ScalarTemplate, "An ARIA role such as `button`."),
    define_alternative("label", ScalarTemplate, "The label of a form field."),
    define_optional("name", ScalarTemplate, "The accessible name.")
        .with_required_siblings(&["role"]),
    define_optional("exact", Boolean, "`false` also matches a part of the text.")
        .with_required_siblings(&["text", "name", "label"]),
    define_optional(
        "frame",
        ONE_OR_MORE_TEMPLATES,
        "Selectors of the frames to enter, outermost first.",
    )
    .with_required_siblings(LOCATORS),
    define_optional("nth", ScalarTemplate, "The zero-based index of the match; -1 is the last.")
        .with_required_siblings(LOCATORS),
];

static TARGET_MAPPING: MappingSpec =
    define_mapping("target", "a target", &[&TARGET_KEYS]).with_required_alternative("locator");

static FILL: MappingSpec = define_mapping(
    "fill",
    "`fill`",
    &[&[REQUIRED_TARGET, define_required("value", ScalarTemplate, "The text to enter."), VERIFY]],
);

static PRESS: MappingSpec = define_mapping(
    "press",
    "`press`",
    &[&[
        define_required("key", ScalarTemplate, "A key such as `Enter` or `Control+a`."),
        define_optional(
            "target",
            TARGET,
            "The element that receives the key; by default the focused element.",
        ),
    ]],
);

static SELECT: MappingSpec = define_mapping(
    "select",
    "`select`",
    &[&[
        REQUIRED_TARGET,
        define_required(
            "value",
            ONE_OR_MORE_TEMPLATES,
            "An option's value or label, or a list of them.",
        ),
        define_optional(
            "by",
            Choice(&["value", "label"]),
            "Compares only the values, or only the labels.",
        ),
        VERIFY,
    ]],
);

static CHECK: MappingSpec = define_mapping(
    "check",
    "`check`",
    &[
        &TARGET_KEYS,
        &[
            define_alternative("target", TARGET, "The checkbox or radio button."),
            define_optional("checked", ScalarTemplate, "`false` unchecks it."),
        ],
    ],
)
.with_required_alternative("target");

static UPLOAD: MappingSpec = define_mapping(
    "upload",
    "`upload`",
    &[&[
        REQUIRED_TARGET,
        define_required(
            "path",
            ONE_OR_MORE_TEMPLATES,
            "A file path relative to the project root, or a list of them.",
        ),
    ]],
);

const OUTPUT_PATH: KeySpec =
    define_required("path", ScalarTemplate, "The output path, relative to the project root.");

static DOWNLOAD: MappingSpec =
    define_mapping("download", "`download`", &[&[REQUIRED_TARGET, OUTPUT_PATH]]);

static DIALOG: MappingSpec = define_mapping(
    "dialog",
    "`dialog`",
    &[&[
        define_optional("accept", Boolean, "`false` dismisses it."),
        define_optional("text", ScalarTemplate, "What to type into a prompt."),
    ]],
);

static SCREENSHOT: MappingSpec = define_mapping(
    "screenshot",
    "`screenshot`",
    &[&[
        OUTPUT_PATH,
        define_alternative("target", TARGET, "Captures only this element."),
        define_alternative("full_page", Boolean, "Captures the whole page, not only the viewport."),
    ]],
);

static WAIT: MappingSpec = define_mapping(
    "wait",
    "`wait`",
    &[
        &TARGET_KEYS,
        &[
            define_alternative("target", TARGET, "The element to wait for."),
            define_alternative(
                "url",
                ScalarTemplate,
                "Text that the URL must contain; `*` matches any characters.",
            ),
            define_alternative(
                "changed",
                TARGET,
                "An element whose content the previous action changes.",
            ),
            define_optional(
                "state",
                Choice(&["visible", "hidden", "attached", "detached", "enabled"]),
                "`visible` by default.",
            )
            .with_required_siblings(&["target", "css", "text", "role", "label"]),
        ],
    ],
)
.with_required_alternative("condition");
