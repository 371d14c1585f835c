//! Parses HTML, and rejects early any page that would take quadratic time to parse.

use std::borrow::Cow;

use html5ever::tendril::TendrilSink;
use html5ever::{ParseOpts, parse_document};
use quick_xml::Reader;
use quick_xml::events::Event;
use scraper::{Html, HtmlTreeSink};

use super::ExtractCause;
use super::attributes::AttributeCounter;
use super::format::get_lowercase_name;

/// Twice the nesting limit of Chromium's parser.
pub const MAX_NESTING: usize = 1024;
/// The parser compares each attribute of a tag with all preceding ones.
pub const MAX_ATTRIBUTES: usize = 2048;
/// The limits are checked after each chunk of this size.
const CHUNK_BYTES: usize = 2048;

pub fn parse(html: &str) -> Result<Html, ExtractCause> {
    let html = &*add_missing_table(html);
    let mut parser = parse_document(HtmlTreeSink::new(Html::new_document()), ParseOpts::default());
    let mut rest = html;
    // A chunk that does not grow the tree may be inside a tag that began in the last chunk that
    // did.
    let (mut tree_size, mut uncounted_chunk, mut counter) =
        ((1, 0), "", AttributeCounter::default());
    while !rest.is_empty() {
        let chunk;
        (chunk, rest) = rest.split_at(rest.ceil_char_boundary(CHUNK_BYTES));
        parser.process(chunk.into());
        let mut page = parser.tokenizer.sink.sink.0.borrow_mut();
        page.errors.clear();
        let last_node = page.tree.nodes().next_back();
        if last_node.is_some_and(|node| node.ancestors().nth(MAX_NESTING).is_some()) {
            return Err(ExtractCause::PageNestingLimit);
        }
        let last_text_length =
            last_node.and_then(|node| node.value().as_text()).map_or(0, |it| it.len());
        let new_tree_size = (page.tree.nodes().len(), last_text_length);
        if std::mem::replace(&mut tree_size, new_tree_size) == new_tree_size {
            counter.feed(std::mem::take(&mut uncounted_chunk));
            counter.feed(chunk);
        } else {
            (uncounted_chunk, counter) = (chunk, AttributeCounter::default());
        }
        if counter.max_count() > MAX_ATTRIBUTES {
            return Err(ExtractCause::AttributeLimit);
        }
        // Unclosed tags such as `<b>` are copied into every later paragraph.
        if page.tree.nodes().len() > html.len() + MAX_NESTING {
            return Err(ExtractCause::UnclosedTagLimit);
        }
    }
    Ok(parser.finish())
}

/// Inserts `<table>` before the rows or cells of a fragment. The parser drops their tags otherwise.
fn add_missing_table(html: &str) -> Cow<'_, str> {
    let mut reader = Reader::from_str(html);
    let config = reader.config_mut();
    (config.check_end_names, config.allow_unmatched_ends) = (false, true);
    config.allow_dangling_amp = true;
    // The enclosing element, if it is one in which a `<tr>` is text or needs no table.
    let mut container = None;
    loop {
        let offset = reader.buffer_position() as usize;
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) if container.is_none() => {
                match &*get_lowercase_name(&tag) {
                    "tr" | "td" | "th" | "thead" | "tbody" | "tfoot" | "caption" | "colgroup"
                    | "col" => {
                        let (before, rows) = html.split_at(html.floor_char_boundary(offset));
                        return [before, "<table>", rows].concat().into();
                    }
                    "html" | "body" | "table" => return html.into(),
                    name @ ("script" | "style" | "textarea" | "template") => {
                        container = Some(name.to_owned());
                    }
                    _ => {}
                }
            }
            Ok(Event::End(tag)) => {
                _ = container.take_if(|name| tag.name().0.eq_ignore_ascii_case(name))
            }
            Ok(Event::DocType(_) | Event::Eof) | Err(_) => return html.into(),
            Ok(_) => {}
        }
    }
}
