//! Computes each element's visibility and white space handling from the markup. Style sheets are
//! not read: a browser step records their effect in `data-browserflow-hidden`.

use cssparser::{Delimiter, ParseError, Parser, Token};
use foldhash::HashMap;
use scraper::node::Element;
use scraper::{ElementRef, Html};
use selectors::{Element as _, OpaqueElement};

pub const HIDDEN_ATTRIBUTE: &str = "data-browserflow-hidden";

#[derive(Clone, Copy, Default, PartialEq)]
pub struct ComputedStyle {
    /// `display: none`, on the element or an ancestor.
    pub is_removed: bool,
    /// `visibility: hidden`, which a descendant can override.
    pub is_invisible: bool,
    has_visible_descendant: bool,
    pub is_preformatted: bool,
}

impl ComputedStyle {
    pub fn is_hidden(self) -> bool {
        self.is_removed || (self.is_invisible && !self.has_visible_descendant)
    }
}

/// Stores only the elements whose style differs from the default.
pub struct ComputedStyles(HashMap<OpaqueElement, ComputedStyle>);

impl ComputedStyles {
    pub fn new(page: &Html) -> Self {
        let mut styles = Self(HashMap::default());
        for element in page.tree.root().descendants().filter_map(ElementRef::wrap) {
            let inherited = styles.get_inherited(element);
            let computed = compute_style(element.value(), inherited);
            if inherited.is_invisible && !computed.is_invisible && !computed.is_removed {
                styles.mark_ancestors(element);
            }
            if computed != ComputedStyle::default() {
                styles.0.insert(element.opaque(), computed);
            }
        }
        styles
    }

    pub fn get(&self, element: ElementRef) -> ComputedStyle {
        self.0.get(&element.opaque()).copied().unwrap_or_default()
    }

    fn get_inherited(&self, element: ElementRef) -> ComputedStyle {
        let source = match element.value().name() {
            // The content of a recorded frame follows its `<iframe>`.
            "frame-content" => element.prev_sibling_element().or_else(|| element.parent_element()),
            _ => element.parent_element(),
        };
        let inherited = source.map(|source| self.get(source)).unwrap_or_default();
        // The parent of a `<template>`'s content is a fragment.
        let is_in_template = element.parent().is_some_and(|parent| parent.value().is_fragment());
        ComputedStyle {
            is_removed: inherited.is_removed || is_in_template,
            has_visible_descendant: false,
            ..inherited
        }
    }

    fn mark_ancestors(&mut self, visible: ElementRef) {
        for ancestor in visible.ancestors().filter_map(ElementRef::wrap) {
            match self.0.get_mut(&ancestor.opaque()) {
                Some(computed) if computed.is_invisible && !computed.has_visible_descendant => {
                    computed.has_visible_descendant = true;
                }
                _ => break,
            }
        }
    }
}

/// Whether `element` is never rendered, so that a selector that matches it must target its data.
pub fn is_metadata(element: &Element) -> bool {
    !is_xml(element)
        && matches!(
            element.name(),
            "head"
                | "title"
                | "meta"
                | "link"
                | "base"
                | "script"
                | "style"
                | "noscript"
                | "template"
                | "datalist"
                | "desc"
                | "metadata"
                | "rp"
                | "noembed"
                | "noframes"
        )
}

/// XML elements are parsed without a namespace, and their names have no HTML semantics.
pub fn is_xml(element: &Element) -> bool {
    element.name.ns.is_empty()
}

fn compute_style(element: &Element, mut computed: ComputedStyle) -> ComputedStyle {
    if is_xml(element) {
        let space = element.attr("xml:space");
        computed.is_preformatted = space.map_or(computed.is_preformatted, |it| it == "preserve");
        return computed;
    }
    let (mut has_hidden, mut has_open, mut is_hidden_input) = (false, false, false);
    let (mut style, mut recorded) = (InlineStyle::default(), None);
    for (name, value) in element.attrs() {
        match name {
            "hidden" => has_hidden = true,
            "open" => has_open = true,
            "type" => is_hidden_input = value.eq_ignore_ascii_case("hidden"),
            "style" => style = InlineStyle::parse(value),
            HIDDEN_ATTRIBUTE => recorded = Some(value),
            _ => {}
        }
    }
    let name = element.name();
    if is_metadata(element) || (name == "input" && is_hidden_input) {
        return computed;
    }
    let is_removed_by_default = has_hidden || (name == "dialog" && !has_open);
    computed.is_removed |= recorded == Some("")
        || style.display.map_or(is_removed_by_default, |display| display == "none");
    computed.is_invisible = match (recorded, style.visibility.as_deref()) {
        (Some("visibility"), _) => true,
        (Some("false"), _) | (_, Some("visible" | "initial")) => false,
        (_, Some("hidden" | "collapse")) => true,
        _ => computed.is_invisible,
    };
    computed.is_preformatted = match style.white_space.as_deref() {
        Some("pre" | "pre-wrap" | "pre-line" | "break-spaces") => true,
        _ => computed.is_preformatted || matches!(name, "pre" | "textarea" | "listing" | "xmp"),
    };
    computed
}

/// The first keyword, in lowercase, of selected properties of a `style` attribute.
#[derive(Default)]
pub struct InlineStyle {
    display: Option<String>,
    visibility: Option<String>,
    white_space: Option<String>,
    pub vertical_align: Option<String>,
}

impl InlineStyle {
    pub fn parse(css: &str) -> Self {
        let mut parser = Parser::new(css);
        let mut declarations = Vec::new();
        while !parser.is_exhausted() {
            // CSS ignores a declaration that does not parse.
            declarations.extend(parser.parse_until_after(Delimiter::Semicolon, parse_declaration));
        }
        declarations.sort_by_key(|declaration| declaration.is_important);
        let mut style = Self::default();
        for Declaration { property, keyword, .. } in declarations {
            match property.as_str() {
                "display" => style.display = Some(keyword),
                "visibility" => style.visibility = Some(keyword),
                "white-space" => style.white_space = Some(keyword),
                "vertical-align" => style.vertical_align = Some(keyword),
                _ => {}
            }
        }
        style
    }
}

struct Declaration {
    property: String,
    keyword: String,
    is_important: bool,
}

fn parse_declaration(parser: &mut Parser) -> Result<Declaration, ParseError<()>> {
    let property = parser.expect_ident()?.to_ascii_lowercase();
    parser.expect_colon()?;
    let keyword = parser.expect_ident()?.to_ascii_lowercase();
    let mut is_important = false;
    while let Ok(token) = parser.next() {
        is_important |= *token == Token::Delim('!');
    }
    Ok(Declaration { property, keyword, is_important })
}
