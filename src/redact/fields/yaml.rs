//! Scans the scalar values of YAML mappings.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use granit_parser::{Event, Parser, ScalarStyle};

use super::{Escape, FieldScanner, Sensitivity};

/// The field name and sensitivity that apply to a YAML node.
#[derive(Clone, Default)]
struct NodeContext {
    name: Rc<str>,
    sensitivity: Option<Sensitivity>,
    /// Sensitive only through an ancestor, so other occurrences of the value are not redacted.
    is_inherited: bool,
}

/// A mapping or sequence that is being parsed.
#[derive(Default)]
struct OpenCollection {
    is_mapping: bool,
    context: NodeContext,
    /// Set between a key and its value.
    key: Option<NodeContext>,
    /// The `name` member of `{name: password, value: ..}`.
    name_member: Option<NodeContext>,
}

type Scalar = (ScalarStyle, Range<usize>);

impl FieldScanner<'_> {
    /// Text that the parser skips, after an error or inside a block scalar, is scanned line by
    /// line.
    pub(super) fn scan_yaml(&mut self, text: &[u8], region: Range<usize>) {
        for unparsed in self.scan_yaml_nodes(text, region) {
            let mut start = unparsed.start;
            for line in text[unparsed].split_inclusive(|byte| *byte == b'\n') {
                let end = start + line.len();
                self.scan_yaml_nodes(text, end - line.trim_ascii_start().len()..end);
                start = end;
            }
        }
    }

    /// Returns the ranges that were not parsed as YAML.
    fn scan_yaml_nodes(&mut self, text: &[u8], region: Range<usize>) -> Vec<Range<usize>> {
        let source = text[region.clone()].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let (mut stack, mut unparsed) = (vec![OpenCollection::default()], Vec::new());
        let mut anchored = HashMap::<usize, Scalar>::default();
        let mut last_start = region.start;
        for (event, span) in Parser::new_from_str(source).map_while(Result::ok) {
            let range = span.byte_range().unwrap_or_default();
            let range = region.start + range.start..region.start + range.end;
            last_start = range.start;
            if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
                stack.pop();
            }
            let Some(collection) = stack.last_mut().filter(|_| event.is_node()) else { continue };
            let scalar_text = if let Event::Scalar { value, .. } = &event { &**value } else { "" };
            let node_context = self.next_node_context(collection, scalar_text);
            let is_sensitive = node_context
                .as_ref()
                .is_some_and(|node_context| node_context.sensitivity.is_some());
            let scalar = match (&event, event.alias_id()) {
                // Aliases are cheap to repeat, so each anchored scalar is rescanned at most once.
                (_, Some(anchor)) => is_sensitive.then(|| anchored.remove(&anchor)).flatten(),
                (Event::Scalar { style, .. }, _) => Some((*style, range.clone())),
                _ => {
                    let is_mapping = matches!(event, Event::MappingStart { .. });
                    let own = node_context.unwrap_or_default();
                    stack.push(OpenCollection {
                        is_mapping,
                        context: own,
                        ..OpenCollection::default()
                    });
                    continue;
                }
            };
            anchored.extend(event.anchor_id().zip(scalar.clone()));
            if let Some((node_context, scalar)) = node_context.zip(scalar) {
                unparsed.extend(scalar_text.contains('\n').then_some(range));
                self.scan_yaml_scalar(&node_context, scalar, text);
            }
        }
        let line_start = memchr::memrchr(b'\n', &text[region.start..last_start]);
        if last_start < region.end {
            unparsed.push(
                line_start.map_or(region.start, |range| region.start + range + 1)..region.end,
            );
        }
        unparsed
    }

    /// Returns the context of the next node of `collection`, or `None` if that node is a key.
    fn next_node_context(
        &self,
        collection: &mut OpenCollection,
        scalar_text: &str,
    ) -> Option<NodeContext> {
        if !collection.is_mapping {
            return Some(collection.context.clone());
        }
        let new_context = || NodeContext {
            name: scalar_text.into(),
            sensitivity: (self.rule)(scalar_text.as_bytes()),
            is_inherited: false,
        };
        let Some(mut key) = collection.key.take() else {
            collection.key = Some(new_context());
            return None;
        };
        match &*key.name {
            "name" => collection.name_member = Some(new_context()),
            "value" => key = collection.name_member.take().unwrap_or(key),
            _ => {}
        }
        let inherited = collection
            .context
            .sensitivity
            .filter(|sensitivity| *sensitivity >= Sensitivity::Strings);
        let is_detail = key.sensitivity.is_none();
        Some(NodeContext {
            sensitivity: key.sensitivity.or(inherited),
            is_inherited: is_detail,
            ..key
        })
    }

    fn scan_yaml_scalar(&mut self, context: &NodeContext, (style, range): Scalar, text: &[u8]) {
        let (name, raw_value) = (context.name.as_bytes(), text[range.clone()].trim_ascii_end());
        let range = range.start..range.start + raw_value.len();
        let (range, escape) = match style {
            ScalarStyle::DoubleQuoted { .. } => {
                (range.start + 1..range.end - 1, Some(Escape::Backslash))
            }
            ScalarStyle::SingleQuoted { .. } => (range.start + 1..range.end - 1, None),
            _ => (range, None),
        };
        let first_new = self.fields.len();
        match (context.sensitivity, raw_value) {
            (_, b"null" | b"~" | b"true" | b"false") => {}
            (Some(sensitivity), _)
                if sensitivity < Sensitivity::Everything && is_number(raw_value) => {}
            (Some(_), _) if context.is_inherited => {
                self.add_field(name, Sensitivity::Related, text, range.clone(), escape)
            }
            (Some(sensitivity), _) => {
                self.add_field(name, sensitivity, text, range.clone(), escape)
            }
            (None, _) => self.scan_value_pattern(name, text, range.clone(), escape),
        }
        // An unquoted `[REDACTED]` would parse as a sequence.
        for field in self.fields[first_new..].iter_mut().filter(|field| field.range == range) {
            field.is_unquoted = matches!(style, ScalarStyle::Plain { .. });
        }
    }
}

fn is_number(raw_value: &[u8]) -> bool {
    raw_value.iter().all(u8::is_ascii_digit)
}
