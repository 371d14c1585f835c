//! The errors of parsing YAML.

use granit_parser::{ErrorKind, ScanError};

use super::parse::{MAX_ALIASED_MIB, MAX_DEPTH};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{kind} at line {line}, column {column}{}", hint.map(|hint| format!("; {hint}")).unwrap_or_default())]
pub struct YamlError {
    pub kind: YamlErrorKind,
    pub line: u32,
    pub column: u32,
    /// The byte offset of the error in the text.
    pub offset: usize,
    /// The likely cause of a syntax error, if one was detected.
    pub hint: Option<&'static str>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum YamlErrorKind {
    #[error("{}", source.info())]
    Syntax { source: ScanError },
    #[error("a second document, where one is expected")]
    SecondDocument,
    #[error("an alias inside the value that it names")]
    RecursiveAlias,
    #[error("unknown tag `{tag}` (quote text that starts with `!`)")]
    UnknownTag { tag: String },
    #[error("a list or mapping as a key")]
    CollectionKey,
    #[error("duplicate key `{key}`")]
    DuplicateKey { key: String },
    #[error("`<<` of no mapping")]
    InvalidMerge,
    #[error("nesting over the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("aliases that expand over the limit of {MAX_ALIASED_MIB} MiB")]
    AliasesTooLarge,
}

impl YamlError {
    pub fn is_syntax_error(&self) -> bool {
        matches!(self.kind, YamlErrorKind::Syntax { .. })
    }

    /// Whether a tab inside a scalar, or at its start, caused the error.
    pub fn is_tab_error(&self) -> bool {
        matches!(&self.kind, YamlErrorKind::Syntax { source }
            if matches!(source.kind(), ErrorKind::TabAtBlockScalarStart | ErrorKind::TabInPlainScalar))
    }
}
