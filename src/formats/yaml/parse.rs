//! Builds the YAML tree from parser events, enforcing limits on nesting and alias expansion.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use granit_parser::{
    ErrorKind, Event, Marker, Options, Parser, ScalarStyle, ScanError, Span, StrInput, Tag,
};

use super::{Node, NodeContent, YamlError, YamlErrorKind};
use crate::util::limits::MIB;

pub const MAX_DEPTH: usize = 128;
/// The maximum total size that alias expansion may add to a file.
pub const MAX_ALIASED_MIB: u64 = 16;
/// The size charged for each node, in addition to its text.
const NODE_BYTES: u64 = 16;

type Entry<'t> = (Node<'t>, Node<'t>);

/// Parses the single document in `text`. Returns a null node if there is none.
pub fn parse(text: &str) -> Result<Node<'_>, YamlError> {
    parse_document(text).map_err(|error| YamlError {
        hint: find_syntax_hint(text).filter(|_| error.is_syntax_error()),
        ..error
    })
}

fn find_syntax_hint(text: &str) -> Option<&'static str> {
    let has_line_starting_with =
        |start| text.lines().any(|line| line.trim_start().starts_with(start));
    if text.contains(":\u{a0}") || text.contains("\n\u{a0}") {
        Some(
            "replace the no-break spaces, which come with text copied from a web page, by plain ones",
        )
    } else if text.trim_start().starts_with("```") {
        Some("remove the lines of ``` around it")
    } else if text.trim_start().starts_with(['{', '/']) && has_line_starting_with("//") {
        Some("a comment starts with `#`, not `//`")
    } else {
        None
    }
}

fn parse_document(text: &str) -> Result<Node<'_>, YamlError> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut builder = TreeBuilder {
        parser: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::default(),
        expanded_bytes: 0,
        aliased_bytes: 0,
    };
    let mut document =
        Node { span: 0..0, line: 1, column: 1, content: NodeContent::Plain("".into()) };
    loop {
        match builder.read_event()? {
            (Event::StreamEnd { .. }, _) => return Ok(document),
            (event, span) if event.is_node() => match builder.build_node(event, span, 0)?.0 {
                node if node.is_omitted() => {}
                node if document.is_omitted() => document = node,
                node => return Err(build_error(&node, YamlErrorKind::SecondDocument)),
            },
            _ => {}
        }
    }
}

struct TreeBuilder<'t> {
    parser: Parser<'t, StrInput<'t>>,
    anchors: HashMap<usize, AnchoredNode<'t>>,
    /// The size of the input read so far, with all aliases expanded.
    expanded_bytes: u64,
    aliased_bytes: u64,
}

struct AnchoredNode<'t> {
    node: Node<'t>,
    height: usize,
    expanded_bytes: u64,
}

impl<'t> TreeBuilder<'t> {
    fn read_event(&mut self) -> Result<(Event<'t>, Span), YamlError> {
        self.parser.next_event().expect("the stream ends with an event").map_err(convert_scan_error)
    }

    /// Builds the node that `event` starts, and returns it with its height.
    fn build_node(
        &mut self,
        event: Event<'t>,
        span: Span,
        depth: usize,
    ) -> Result<(Node<'t>, usize), YamlError> {
        let mut node = build_empty_node(span.start);
        node.span.end = get_byte_offset(span.end);
        if let Some(anchor) = event.alias_id() {
            return self.resolve_alias(anchor, &node, depth);
        }
        let anchor = event.anchor_id();
        let is_text = has_string_tag(event.tag()).map_err(|kind| {
            build_error(&build_empty_node(span.tag_start.unwrap_or(span.start)), kind)
        })?;
        let bytes_before = self.expanded_bytes;
        self.expanded_bytes += NODE_BYTES;
        let mut height = 0;
        node.content = match event {
            Event::Scalar { value, style, .. } => {
                self.expanded_bytes += value.len() as u64;
                match style {
                    ScalarStyle::Plain { implicit: true, .. } if !is_text => node.content,
                    ScalarStyle::Plain { implicit: true, .. } => NodeContent::Text("".into()),
                    ScalarStyle::Plain { .. } if !is_text => NodeContent::Plain(value),
                    _ => NodeContent::Text(value),
                }
            }
            _ if depth >= MAX_DEPTH => return Err(build_error(&node, YamlErrorKind::TooDeep)),
            start => {
                let mut children = Vec::new();
                loop {
                    let (event, span) = self.read_event()?;
                    if !event.is_node() {
                        node.span.end = get_byte_offset(span.end).max(node.span.start);
                        break;
                    }
                    let (child, child_height) = self.build_node(event, span, depth + 1)?;
                    height = height.max(child_height + 1);
                    children.push(child);
                }
                match start {
                    Event::SequenceStart { .. } => NodeContent::List(children.into()),
                    _ => NodeContent::Map(build_entries(children)?.into()),
                }
            }
        };
        if let Some(anchor) = anchor {
            let expanded_bytes = self.expanded_bytes - bytes_before;
            self.anchors
                .insert(anchor, AnchoredNode { node: node.clone(), height, expanded_bytes });
        }
        Ok((node, height))
    }

    fn resolve_alias(
        &mut self,
        anchor: usize,
        location: &Node,
        depth: usize,
    ) -> Result<(Node<'t>, usize), YamlError> {
        let Some(anchored) = self.anchors.get(&anchor) else {
            return Err(build_error(location, YamlErrorKind::RecursiveAlias));
        };
        self.expanded_bytes += anchored.expanded_bytes;
        self.aliased_bytes += anchored.expanded_bytes;
        if self.aliased_bytes > MAX_ALIASED_MIB * MIB {
            return Err(build_error(location, YamlErrorKind::AliasesTooLarge));
        }
        if depth + anchored.height > MAX_DEPTH {
            return Err(build_error(location, YamlErrorKind::TooDeep));
        }
        Ok((anchored.node.clone(), anchored.height))
    }
}

fn has_string_tag(tag: Option<&Tag>) -> Result<bool, YamlErrorKind> {
    let Some(tag) = tag else { return Ok(false) };
    match tag.core_suffix() {
        Some(suffix) => Ok(suffix == "str"),
        None => Err(YamlErrorKind::UnknownTag { tag: tag.original().to_string() }),
    }
}

/// Pairs keys with values. An explicit key overrides one merged by `<<`.
fn build_entries(children: Vec<Node<'_>>) -> Result<Vec<Entry<'_>>, YamlError> {
    let mut names: HashSet<Cow<str>> = HashSet::default();
    names.reserve(children.len() / 2);
    for key in children.iter().step_by(2) {
        let (NodeContent::Plain(name) | NodeContent::Text(name)) = &key.content else {
            return Err(build_error(key, YamlErrorKind::CollectionKey));
        };
        if !names.insert(name.clone()) {
            return Err(build_error(key, YamlErrorKind::DuplicateKey { key: name.to_string() }));
        }
    }
    let mut entries = Vec::with_capacity(names.len());
    let mut children = children.into_iter();
    while let (Some(key), Some(mut value)) = (children.next(), children.next()) {
        if key.is_plain() && key.scalar_text() == "<<" {
            for source in value.items().unwrap_or(std::slice::from_ref(&value)) {
                let merged = source
                    .entries()
                    .ok_or_else(|| build_error(&key, YamlErrorKind::InvalidMerge))?;
                let new_entries = merged
                    .iter()
                    .filter(|(key, _)| names.insert(key.scalar_text().to_owned().into()));
                entries.extend(new_entries.cloned());
            }
            continue;
        }
        if value.is_omitted() {
            value.span = key.span.end..key.span.end;
            (value.line, value.column) = (key.line, key.column);
        }
        entries.push((key, value));
    }
    Ok(entries)
}

fn get_byte_offset(marker: Marker) -> usize {
    marker.byte_offset().unwrap_or(marker.index())
}

fn build_empty_node(marker: Marker) -> Node<'static> {
    Node {
        span: get_byte_offset(marker)..get_byte_offset(marker),
        line: marker.line() as u32,
        column: marker.col() as u32 + 1,
        content: NodeContent::Plain("".into()),
    }
}

fn build_error(node: &Node, kind: YamlErrorKind) -> YamlError {
    YamlError { kind, line: node.line, column: node.column, offset: node.span.start, hint: None }
}

fn convert_scan_error(error: ScanError) -> YamlError {
    let location = build_empty_node(*error.marker());
    match error.kind() {
        // The scanner reads ahead, so it can meet its own, higher limit first.
        ErrorKind::RecursionLimitExceeded => build_error(&location, YamlErrorKind::TooDeep),
        _ => build_error(&location, YamlErrorKind::Syntax { source: error }),
    }
}
