//! Determines whether an expression declares that its result may be absent.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::path::Opt;

use super::lints::get_literal_key;

/// Only the terms that produce the result count: a `?` inside a `select` declares nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Optionality {
    Required,
    /// The path or group that produces the result has a `?`.
    Marked,
    /// The result is `inputs`.
    AllInputs,
    /// The result is `inputs.NAME`.
    Input(String),
    /// The result is an object literal with these constant keys.
    Members(Vec<(String, Optionality)>),
}

impl Optionality {
    pub(super) fn from_term(term: &Term<&str>) -> Self {
        match term {
            Term::TryCatch(_, None) => Self::Marked,
            Term::Path(_, path) if path.0.iter().any(|(_, opt)| matches!(opt, Opt::Optional)) => {
                Self::Marked
            }
            Term::Call("inputs", arguments) if arguments.is_empty() => Self::AllInputs,
            Term::Path(head, path) => path.0.iter().fold(Self::from_term(head), |parent, part| {
                get_literal_key(&part.0).map_or(Self::Required, |key| parent.select_member(key))
            }),
            Term::BinOp(_, BinaryOp::Pipe(_) | BinaryOp::Alt, last) | Term::Def(_, last) => {
                Self::from_term(last)
            }
            Term::Obj(entries) => {
                Self::Members(entries.iter().filter_map(Self::from_entry).collect())
            }
            _ => Self::Required,
        }
    }

    fn from_entry((key, value): &(Term<&str>, Option<Term<&str>>)) -> Option<(String, Self)> {
        let Term::Str(None, parts) = key else { return None };
        let [StrPart::Str(key)] = parts[..] else { return None };
        Some((key.to_owned(), Self::from_term(value.as_ref()?)))
    }

    /// The optionality of the member `key` of the result.
    pub fn select_member(&self, key: &str) -> Self {
        match self {
            Self::Marked => Self::Marked,
            Self::AllInputs => Self::Input(key.to_owned()),
            Self::Members(members) => {
                let member = members.iter().rfind(|(name, _)| name == key);
                member.map_or(Self::Required, |(_, optionality)| optionality.clone())
            }
            Self::Required | Self::Input(_) => Self::Required,
        }
    }
}
