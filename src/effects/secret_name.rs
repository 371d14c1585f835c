//! The name of a secret within a run.

use crate::util::str_newtype::define_str_newtype;

define_str_newtype! {
    /// A declared secret's name, or a captured one's with its scope, as in `each[3]/token`.
    SecretName
}

impl SecretName {
    /// Qualifies the name with `scope`, unless that is empty.
    pub(crate) fn with_scope(&self, scope: &str) -> Box<Self> {
        if scope.is_empty() {
            self.to_owned()
        } else {
            Self::from_string(format!("{scope}/{self}"))
        }
    }

    /// Returns `token` for `each[3]/token`. A mask uses this name, because it must not depend on
    /// which parallel item saw a value first.
    pub fn local_name(&self) -> &str {
        self.rsplit('/').next().unwrap_or(self)
    }
}
