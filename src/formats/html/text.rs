//! Extracts the rendered text of an element.

use foldhash::HashSet;
use scraper::node::Element;
use scraper::{ElementRef, Node};

use super::rendering::{ComputedStyles, InlineStyle, is_metadata, is_xml};

/// Returns the text of `element` and the work done: nodes visited plus bytes read.
pub fn extract_visible_text<'p>(
    element: ElementRef<'p>,
    styles: &ComputedStyles,
    include_hidden: bool,
) -> (String, usize) {
    if matches!(element.value().name(), "script" | "style") {
        // When selected directly, this is data such as JSON-LD, in which white space is
        // significant.
        let code: String = element.text().collect();
        return (code.trim().to_owned(), code.len());
    }
    let include_hidden = include_hidden || is_metadata(element.value());
    let (mut text, mut work) = (TextBuilder::default(), 0);
    let root_style = styles.get(element);
    // Each entry is a node and its parent's style. An entry with a boundary ends an element.
    let mut pending: Vec<_> = Vec::new();
    let push_children = |pending: &mut Vec<_>, parent: ElementRef<'p>, style, work: &mut usize| {
        let start = pending.len();
        pending.extend(parent.children().map(|child| (child, style, None)));
        if let Some(host) = find_slot_host(parent) {
            let name = parent.attr("name").unwrap_or_default();
            let children = host.children().skip(1).inspect(|_| *work += 1);
            let assigned = children.filter(|child| {
                let slot = child.value().as_element().and_then(|child| child.attr("slot"));
                slot.unwrap_or_default() == name
            });
            pending.extend(assigned.map(|child| (child, style, None)));
        }
        pending[start..].reverse();
    };
    push_children(&mut pending, element, root_style, &mut work);
    // A shadow host's child is read at its slot, which is visited first, and skipped afterwards.
    let mut visited_light_children = HashSet::default();
    while let Some((node, parent, end)) = pending.pop() {
        work += 1;
        if let Some(boundary) = end {
            text.add_boundary(boundary);
        } else if node.parent().and_then(ElementRef::wrap).is_some_and(is_shadow_host)
            && !visited_light_children.insert(node.id())
        {
            continue;
        } else if let Node::Text(content) = node.value() {
            work += content.len();
            if !include_hidden && (parent.is_removed || parent.is_invisible) {
                text.skip_hidden(content);
            } else if parent.is_preformatted {
                text.push_preformatted(content);
            } else {
                text.push(content);
            }
        } else if let Some(child_element) =
            ElementRef::wrap(node).filter(|child_element| !is_never_rendered(child_element.value()))
        {
            let style = styles.get(child_element);
            if (include_hidden || !style.is_removed)
                && let Some(boundary) = get_boundary(child_element.value(), &mut work)
            {
                if style.is_preformatted && child_element.value().name() == "br" {
                    text.push_preformatted("\n");
                    continue;
                }
                text.add_boundary(boundary);
                pending.push((node, parent, Some(boundary)));
            }
            push_children(&mut pending, child_element, style, &mut work);
        }
    }
    text.buffer.truncate(text.buffer.trim_end().len());
    (text.buffer, work)
}

fn is_shadow_host(element: ElementRef) -> bool {
    let first = element.first_child().and_then(ElementRef::wrap);
    first.is_some_and(|first| first.value().name() == "shadow-root")
}

/// Returns the shadow host whose children `slot` renders, if a browser step recorded that.
fn find_slot_host(slot: ElementRef) -> Option<ElementRef> {
    (slot.value().name() == "slot").then(|| slot.attr("data-browserflow-assigned"))??;
    let mut ancestors = slot.ancestors().filter_map(ElementRef::wrap);
    let root = ancestors.find(|ancestor| ancestor.value().name() == "shadow-root")?;
    root.parent().and_then(ElementRef::wrap).filter(|host| host.first_child() == Some(*root))
}

#[derive(Clone, Copy)]
enum Boundary {
    Block,
    /// Written only between two digits, so that `24<sup>99</sup>` does not become 2499.
    Digits(char),
}

#[derive(Default)]
struct TextBuilder {
    buffer: String,
    /// A separator must be written before the next word.
    needs_separator: bool,
    digit_separator: Option<char>,
}

impl TextBuilder {
    fn add_boundary(&mut self, boundary: Boundary) {
        match boundary {
            Boundary::Block => self.needs_separator = true,
            Boundary::Digits(separator) => _ = self.digit_separator.get_or_insert(separator),
        }
    }

    /// A price may hide its decimal separator and use CSS to display the cents as a superscript.
    fn skip_hidden(&mut self, content: &str) {
        if let Ok(separator @ ('.' | ',')) = content.trim().parse() {
            self.digit_separator = Some(separator);
        }
    }

    fn push(&mut self, content: &str) {
        for (index, word) in content.split(char::is_whitespace).enumerate() {
            self.needs_separator |= index > 0;
            self.append(word, ' ');
        }
    }

    fn push_preformatted(&mut self, content: &str) {
        let is_first = self.buffer.is_empty();
        self.append(if is_first { content.trim_start_matches('\n') } else { content }, '\n');
    }

    fn append(&mut self, content: &str, word_separator: char) {
        if content.is_empty() {
            return;
        }
        let is_digit = |character: char| character.is_ascii_digit();
        let joins_digits = self.buffer.ends_with(is_digit) && content.starts_with(is_digit);
        if std::mem::take(&mut self.needs_separator)
            && self.buffer.ends_with(|last| last != word_separator && last != '\n')
        {
            self.buffer.push(word_separator);
        }
        if let Some(separator) = self.digit_separator.take()
            && joins_digits
            && !self.buffer.ends_with(separator)
        {
            self.buffer.push(separator);
        }
        self.buffer.push_str(content);
    }
}

fn is_never_rendered(element: &Element) -> bool {
    is_metadata(element) || (element.name() == "iframe" && !is_xml(element))
}

fn get_boundary(element: &Element, work: &mut usize) -> Option<Boundary> {
    if is_block(element.name()) {
        return Some(Boundary::Block);
    }
    let [class, style] = ["class", "style"].map(|name| element.attr(name).unwrap_or_default());
    *work += class.len() + style.len();
    let separator = match (element.name(), InlineStyle::parse(style).vertical_align.as_deref()) {
        ("sup", _) | (_, Some("super")) => '^',
        ("sub", _) | (_, Some("sub")) => '_',
        ("small", _) | (_, Some("top" | "text-top")) => ' ',
        _ if has_fraction_class(class) => ' ',
        _ => return None,
    };
    Some(Boundary::Digits(separator))
}

/// Whether a word of `class` names a fraction, in any case style: `price-cents`, `priceCents`.
fn has_fraction_class(class: &str) -> bool {
    const WORDS: [&str; 9] = [
        "cent",
        "cents",
        "pence",
        "decimal",
        "decimals",
        "fraction",
        "fractional",
        "sup",
        "superscript",
    ];
    let mut words = class.as_bytes().chunk_by(|left, right| {
        (left.is_ascii_alphabetic() && right.is_ascii_lowercase())
            || (left.is_ascii_uppercase() && right.is_ascii_uppercase())
    });
    words.any(|word| WORDS.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes())))
}

#[rustfmt::skip]
fn is_block(name: &str) -> bool {
    matches!(
        name,
        "address" | "article" | "aside" | "blockquote" | "br" | "caption" | "center" | "dd"
            | "details" | "dialog" | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure"
            | "footer" | "form" | "frame-content" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6"
            | "header" | "hgroup" | "hr" | "legend" | "li" | "main" | "menu" | "nav" | "ol"
            | "option" | "p" | "pre" | "section" | "summary" | "table" | "td" | "textarea" | "th"
            | "tr" | "ul"
    )
}
