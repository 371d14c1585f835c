//! Parses feeds, sitemaps and other XML. An HTML parser would treat `<link>` as a void element and
//! keep `CDATA` markers.

use std::error::Error;

use html5ever::tree_builder::{ElementFlags, NodeOrText, TreeSink};
use html5ever::{Attribute, QualName, ns};
use quick_xml::Reader;
use quick_xml::events::attributes::AttrError;
use quick_xml::events::{BytesStart, Event};
use scraper::{Html, HtmlTreeSink};

use super::ExtractCause;
use super::document::MAX_NESTING;

#[derive(Debug, thiserror::Error)]
#[error("it ends inside an element")]
struct UnclosedElementError;

pub fn parse(xml: &str) -> Result<Html, ExtractCause> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let tree = HtmlTreeSink::new(Html::new_document());
    let mut open_elements = vec![tree.get_document()];
    while let Some(&parent) = open_elements.last() {
        let consumed = &xml.as_bytes()[..reader.buffer_position() as usize];
        let to_error = |error: &dyn Error| {
            let line = memchr::memchr_iter(b'\n', consumed).count() + 1;
            let reason = error.source().unwrap_or(error);
            ExtractCause::InvalidXml { line, offset: consumed.len(), reason: reason.to_string() }
        };
        let add_text = |text: &str| tree.append(&parent, NodeOrText::AppendText(text.into()));
        match reader.read_event().map_err(|error| to_error(&error))? {
            Event::Start(_) if open_elements.len() > MAX_NESTING => {
                return Err(ExtractCause::PageNestingLimit);
            }
            Event::Start(tag) => {
                let attributes = parse_attributes(&tag).map_err(|error| to_error(&error))?;
                let element = tree.create_element(
                    to_qualified_name(tag.name().0),
                    attributes,
                    ElementFlags::default(),
                );
                tree.append(&parent, NodeOrText::AppendNode(element));
                open_elements.push(element);
            }
            Event::End(_) => _ = open_elements.pop(),
            Event::Text(text) => add_text(&text.xml10_content()),
            Event::CData(text) => add_text(&text.xml10_content()),
            // Feeds use HTML's entities without declaring them.
            Event::GeneralRef(entity) => {
                add_text(&html_escape::decode_html_entities(&format!("&{};", &*entity)));
            }
            Event::Eof if open_elements.len() > 1 => {
                return Err(to_error(&UnclosedElementError));
            }
            Event::Eof => break,
            _ => {}
        }
    }
    Ok(tree.finish())
}

fn parse_attributes(tag: &BytesStart) -> Result<Vec<Attribute>, AttrError> {
    let attribute = |raw: quick_xml::events::attributes::Attribute| Attribute {
        name: to_qualified_name(raw.key.0),
        value: (&*html_escape::decode_html_entities(&raw.value)).into(),
    };
    tag.attributes().with_checks(false).map(|raw| raw.map(attribute)).collect()
}

/// Keeps the prefix in the local name, so that `link` does not match `atom:link`.
fn to_qualified_name(raw_name: &str) -> QualName {
    QualName::new(None, ns!(), raw_name.into())
}
