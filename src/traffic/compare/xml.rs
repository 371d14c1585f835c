//! Converts XML to JSON, so that the JSON differ can compare it.
//!
//! A text-only element becomes a string. Any other element becomes an object with one member per
//! `@attribute`, one list per child element name, and a list that records the order of the
//! children.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::{Map, Value};

use crate::diff::{ChangeKind, ChangeRef, PathSegment};

pub(super) const CHILDREN_KEY: &str = "#children";
const TEXT_KEY: &str = "text()";
/// Deeper documents are compared as text.
const MAX_DEPTH: usize = 100;

#[derive(Default)]
struct Element {
    name: String,
    members: Map<String, Value>,
    child_order: Vec<Value>,
    /// Text accumulated since the last child element.
    text: String,
}

/// Returns `None` if `xml` is not well formed.
pub(super) fn to_json(xml: &str) -> Option<String> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut stack = vec![Element::default()];
    loop {
        let depth = stack.len();
        let current = stack.last_mut()?;
        match reader.read_event().ok()? {
            Event::Start(_) if depth > MAX_DEPTH => return None,
            Event::Start(tag) => {
                current.flush_text();
                stack.push(Element::new(&tag)?);
            }
            Event::End(_) => {
                let mut element = stack.pop()?;
                stack
                    .last_mut()?
                    .add_child(&std::mem::take(&mut element.name), element.into_value());
            }
            Event::Text(text) => current.text.push_str(&text.xml10_content()),
            Event::CData(text) => current.text.push_str(&text.xml10_content()),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", &*name);
                let unescaped = quick_xml::escape::unescape(&reference);
                current.text.push_str(unescaped.as_deref().unwrap_or(&reference));
            }
            Event::Eof => {
                let is_complete = depth == 1 && !current.child_order.is_empty();
                return stack
                    .pop()
                    .filter(|_| is_complete)
                    .map(|root| root.into_value().to_string());
            }
            _ => {}
        }
    }
}

/// Returns whether `change` duplicates one reported under a child's name. `CHILDREN_KEY` exists
/// only to detect reordering.
pub(super) fn is_redundant_change(change: &ChangeRef) -> bool {
    let is_in_child_order = change.path.0.contains(&PathSegment::Key(CHILDREN_KEY.into()));
    change.kind == ChangeKind::LengthChanged
        || (is_in_child_order && change.kind != ChangeKind::OrderChanged)
}

impl Element {
    fn new(tag: &BytesStart) -> Option<Self> {
        let mut element = Self { name: tag.name().0.to_owned(), ..Self::default() };
        for attribute in tag.attributes() {
            let attribute = attribute.ok()?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
            element.members.insert(format!("@{}", attribute.key.0), value.into());
        }
        Some(element)
    }

    fn add_child(&mut self, name: &str, child: Value) {
        self.child_order.push(name.into());
        if let Value::Array(children) = self.members.entry(name).or_insert(Value::Array(vec![])) {
            children.push(child);
        }
    }

    /// Adds the pending text as a child, unless it is only whitespace.
    fn flush_text(&mut self) {
        let text = std::mem::take(&mut self.text);
        if !text.trim_ascii().is_empty() {
            self.add_child(TEXT_KEY, text.into());
        }
    }

    fn into_value(mut self) -> Value {
        if self.members.is_empty() {
            return self.text.into();
        }
        self.flush_text();
        self.members.insert(CHILDREN_KEY.to_owned(), self.child_order.into());
        self.members.into()
    }
}
