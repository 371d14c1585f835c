//! Defines the keys and value types of the flow language as data. The compiler checks files against
//! these definitions, and the JSON Schema for editors is generated from them.

mod arguments;
mod browser;
mod check;
mod definition;
mod flow;
mod http;
mod kinds;
mod schema;
mod steps;

pub use check::check_document;
pub use definition::{CallDefaults, CallMode, Capability, CaptureRoots, OutputShape, StepKey};
pub use flow::FLOW;
pub use kinds::StepKind;
pub use schema::build_json_schema;

#[derive(Clone, Copy)]
pub enum ValueType {
    /// A bare expression, or lists and mappings of them.
    Expression,
    /// Any value, whose strings are templates.
    Template,
    /// One scalar that is a template.
    ScalarTemplate,
    /// Any value, interpreted literally.
    Literal,
    /// One scalar, interpreted literally.
    ScalarLiteral,
    Name(&'static NameRule),
    Boolean,
    /// The inclusive minimum and maximum.
    Integer(i64, i64),
    Choice(&'static [&'static str]),
    Null,
    Mapping(&'static MappingSpec),
    ListOf(&'static ValueType),
    /// A mapping with user-defined keys.
    MapOf(Option<&'static NameRule>, &'static ValueType),
    /// The first type that matches. At most one is a mapping, and at most one is a list.
    AnyOf(&'static [ValueType]),
}

pub struct MappingSpec {
    /// The definition name in the JSON Schema.
    pub id: &'static str,
    /// The name in error messages, such as "a step".
    pub display_name: &'static str,
    keys: MappingKeys,
    /// If one alternative key is required, the noun for these keys in error messages.
    pub required_alternative: Option<&'static str>,
}

enum MappingKeys {
    /// Grouped so that mappings can share keys.
    Groups(&'static [&'static [KeySpec]]),
    /// Computed on first use.
    Derived(fn() -> &'static [KeySpec]),
}

#[derive(Clone, Copy)]
pub struct KeySpec {
    pub name: &'static str,
    pub value_type: ValueType,
    pub presence: Presence,
    /// If not empty, the key is valid only together with one of these sibling keys.
    pub required_siblings: &'static [&'static str],
    pub description: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Optional,
    Required,
    /// Mutually exclusive with the mapping's other alternative keys.
    Alternative,
}

/// The syntax rule for a user-defined name.
pub struct NameRule {
    pub display_name: &'static str,
    pub help: &'static str,
    pub allows_uppercase: bool,
}

pub static STEP_ID: NameRule = NameRule {
    display_name: "step id",
    help: "use lowercase letters, digits and `_`, and start with no digit",
    allows_uppercase: false,
};

pub static IDENTIFIER: NameRule = NameRule {
    display_name: "name",
    help: "use letters, digits and `_`, and start with no digit",
    allows_uppercase: true,
};

impl NameRule {
    pub fn is_valid_name(&self, name: &str) -> bool {
        let is_allowed = |byte| match byte {
            b'A'..=b'Z' => self.allows_uppercase,
            _ => matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'),
        };
        name.starts_with(|first: char| !first.is_ascii_digit()) && name.bytes().all(is_allowed)
    }
}

impl MappingSpec {
    pub fn iter_keys(&self) -> impl Iterator<Item = &'static KeySpec> + Clone {
        let (groups, derived) = match self.keys {
            MappingKeys::Groups(groups) => (groups, &[][..]),
            MappingKeys::Derived(get_keys) => (&[][..], get_keys()),
        };
        groups.iter().copied().flatten().chain(derived)
    }

    pub fn find_key(&self, name: &str) -> Option<&'static KeySpec> {
        self.iter_keys().find(|key| key.name == name)
    }

    pub fn iter_key_names(&self, presence: Presence) -> impl Iterator<Item = &'static str> {
        self.iter_keys().filter(move |key| key.presence == presence).map(|key| key.name)
    }
}

const fn define_mapping(
    id: &'static str,
    display_name: &'static str,
    key_groups: &'static [&[KeySpec]],
) -> MappingSpec {
    MappingSpec {
        id,
        display_name,
        keys: MappingKeys::Groups(key_groups),
        required_alternative: None,
    }
}

impl MappingSpec {
    const fn with_required_alternative(self, alternative: &'static str) -> Self {
        Self { required_alternative: Some(alternative), ..self }
    }
}

const fn define_optional(
    name: &'static str,
    value_type: ValueType,
    description: &'static str,
) -> KeySpec {
    KeySpec { name, value_type, presence: Presence::Optional, required_siblings: &[], description }
}

const fn define_required(
    name: &'static str,
    value_type: ValueType,
    description: &'static str,
) -> KeySpec {
    KeySpec { presence: Presence::Required, ..define_optional(name, value_type, description) }
}

const fn define_alternative(
    name: &'static str,
    value_type: ValueType,
    description: &'static str,
) -> KeySpec {
    KeySpec { presence: Presence::Alternative, ..define_optional(name, value_type, description) }
}

impl KeySpec {
    const fn with_required_siblings(self, required_siblings: &'static [&'static str]) -> Self {
        Self { required_siblings, ..self }
    }
}

/// A template, or a list of them.
const ONE_OR_MORE_TEMPLATES: ValueType =
    ValueType::AnyOf(&[ValueType::ScalarTemplate, ValueType::ListOf(&ValueType::ScalarTemplate)]);
