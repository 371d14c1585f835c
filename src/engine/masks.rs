//! Tracks which secret masks a value may contain, based on the steps that it derives from. In a
//! value that derives from no redacted reply, the same characters are literal data.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::effects::SecretName;
use crate::util::value::{self, Value};

#[derive(Clone, Default)]
pub struct Masks(Option<Rc<BTreeSet<String>>>);

impl Masks {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn add(&mut self, name: &str) {
        let name = SecretName::new(name).local_name();
        if !self.0.as_ref().is_some_and(|names| names.contains(name)) {
            Rc::make_mut(self.0.get_or_insert_default()).insert(name.to_owned());
        }
    }

    pub fn extend(&mut self, other: &Self) {
        match &other.0 {
            Some(names) if !self.is_empty() => names.iter().for_each(|name| self.add(name)),
            Some(_) => *self = other.clone(),
            None => {}
        }
    }

    /// Returns the name of a tracked mask that occurs in `value`, literally or percent-encoded.
    pub fn find_in(&self, value: &Value) -> Option<&str> {
        let names = self.0.as_ref()?;
        let json = value::to_json(value);
        let text = percent_encoding::percent_decode_str(&json).decode_utf8_lossy();
        let candidates = text.split("{secret:").skip(1).filter_map(|rest| rest.split_once('}'));
        candidates
            .filter_map(|(name, _)| names.get(SecretName::new(name).local_name()))
            .map(String::as_str)
            .next()
    }
}
