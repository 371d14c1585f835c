//! The `extract` step: evaluates CSS selectors on a page without a browser.

mod attributes;
mod document;
mod error;
mod format;
mod matching;
mod rendering;
mod selector;
#[cfg(test)]
mod tests;
mod text;
mod xml;

use std::cell::Cell;

pub use document::parse as parse_html;
pub(crate) use error::{ExtractCause, ExtractError};
use format::FormatDetection;
pub use format::MarkupFormat;
pub use rendering::HIDDEN_ATTRIBUTE;
use rendering::{ComputedStyles, is_metadata};
use scraper::{ElementRef, Html};
use selector::Selector;
pub use selector::{check_selector, escape_css};

use crate::util::value::{self, Map, Value};

/// Nested fields can read the same part of a page many times. These constants limit that work.
const MAX_WORK_PER_PAGE_BYTE: usize = 64;
const BASE_WORK_LIMIT: usize = 16 << 20;
/// Traversal steps in selector matching. Like the work limit, it increases with the page size.
const BASE_STEP_LIMIT: usize = 20_000_000;

#[derive(Clone, Debug, Default)]
pub struct Field {
    pub name: String,
    /// `None` selects the element that the parent field matched.
    pub css: Option<String>,
    /// The attribute to read instead of the text.
    pub attr: Option<String>,
    pub all: bool,
    pub optional: bool,
    /// Whether hidden elements match and their text is read.
    pub include_hidden: bool,
    /// If not empty, each match becomes an object of these fields, scoped to the matched element.
    pub fields: Vec<Field>,
}

/// Detects the format if `format` is `None`. For ambiguous markup, HTML and XML must give the same
/// result.
pub fn extract(
    html: &str,
    format: Option<MarkupFormat>,
    fields: &[Field],
) -> Result<Value, ExtractError> {
    let queries = Query::compile(fields)?;
    let read_as = |format| read_fields(html, format, &queries);
    match format.map_or_else(|| format::detect_format(html), FormatDetection::Certain) {
        FormatDetection::Certain(format) => read_as(format),
        FormatDetection::Ambiguous(syntax) => {
            match [MarkupFormat::Html, MarkupFormat::Xml].map(read_as) {
                [Ok(from_html), Ok(from_xml)] if from_html == from_xml => Ok(from_html),
                [Err(error), Err(_)] => Err(error),
                _ => Err(ExtractCause::AmbiguousMarkup { syntax: syntax.to_string() }.into()),
            }
        }
        FormatDetection::Malformed => Err(ExtractCause::MalformedMarkup.into()),
    }
}

fn read_fields(html: &str, format: MarkupFormat, queries: &[Query]) -> Result<Value, ExtractError> {
    let page = match format {
        MarkupFormat::Html => document::parse(html)?,
        MarkupFormat::Xml => xml::parse(html)?,
    };
    let renderings = &ComputedStyles::new(&page);
    let size_allowance = html.len().saturating_mul(MAX_WORK_PER_PAGE_BYTE);
    let steps_left = &Cell::new(BASE_STEP_LIMIT + size_allowance);
    let work_left = BASE_WORK_LIMIT + size_allowance;
    let fields = FieldExtractor { page: &page, renderings, work_left, steps_left }
        .extract_object(None, queries);
    if steps_left.get() == 0 {
        return Err(ExtractCause::SelectorWorkLimit.into());
    }
    fields
}

/// A field with its selector parsed.
struct Query<'f> {
    field: &'f Field,
    key: Value,
    selector: Option<Selector>,
    children: Vec<Query<'f>>,
}

impl<'f> Query<'f> {
    fn compile(fields: &'f [Field]) -> Result<Vec<Self>, ExtractError> {
        let compile = |field: &'f Field| {
            let selector = field.css.as_deref().map(selector::parse).transpose();
            let selector = selector?;
            let children = Self::compile(&field.fields)?;
            Ok(Self { field, key: value::new_string(&field.name), selector, children })
        };
        let compile_with_path =
            |field| compile(field).map_err(|error: ExtractError| error.with_parent_field(field));
        fields.iter().map(compile_with_path).collect()
    }
}

struct FieldExtractor<'p> {
    page: &'p Html,
    renderings: &'p ComputedStyles,
    work_left: usize,
    steps_left: &'p Cell<usize>,
}

struct Matches<'p> {
    selected: Vec<ElementRef<'p>>,
    has_hidden: bool,
}

impl<'p> FieldExtractor<'p> {
    /// A `scope` of `None` is the whole page.
    fn extract_object(
        &mut self,
        scope: Option<ElementRef<'p>>,
        queries: &[Query],
    ) -> Result<Value, ExtractError> {
        let mut members = Map::with_capacity_and_hasher(queries.len(), Default::default());
        for query in queries {
            let value = self
                .extract_field(scope, query)
                .map_err(|error| error.with_parent_field(query.field))?;
            members.insert(query.key.clone(), value);
        }
        Ok(Value::obj(members))
    }

    fn extract_field(
        &mut self,
        scope: Option<ElementRef<'p>>,
        query: &Query,
    ) -> Result<Value, ExtractError> {
        let Field { css, all, optional, .. } = query.field;
        let Matches { selected, has_hidden } = self.find_matches(scope, query)?;
        let Some(&first) = selected.first() else {
            let selector = css.clone().unwrap_or_default();
            return match (optional, all) {
                (true, true) => Ok(Value::from_iter([])),
                (true, false) => Ok(Value::Null),
                (false, _) if has_hidden => {
                    Err(ExtractCause::OnlyHiddenMatches { selector }.into())
                }
                (false, _) => Err(ExtractCause::NoMatch { selector }.into()),
            };
        };
        if !all {
            return self.extract_element(first, query);
        }
        let items = selected.into_iter().enumerate().map(|(index, element)| {
            self.extract_element(element, query).map_err(|error| error.with_match_number(index + 1))
        });
        items.collect()
    }

    /// Skips hidden elements unless [`is_read_when_hidden`]. An `attr` is not rendered text, so it
    /// falls back to hidden elements if no match is visible.
    fn find_matches(
        &mut self,
        scope: Option<ElementRef<'p>>,
        query: &Query,
    ) -> Result<Matches<'p>, ExtractError> {
        let Some(selector) = &query.selector else {
            let selected = vec![scope.unwrap_or_else(|| self.page.root_element())];
            return Ok(Matches { selected, has_hidden: false });
        };
        self.consume_budget(scope.map_or(0, |scope| scope.descendants().count()))?;
        let root = scope.map_or(self.page.tree.root(), |scope| *scope);
        let candidates = root.descendants().skip(1).filter_map(ElementRef::wrap);
        let (mut visible, mut hidden) = (Vec::new(), Vec::new());
        for element in matching::filter_matches(selector, scope, candidates, self.steps_left) {
            let is_hidden = !query.field.include_hidden
                && !is_metadata(element.value())
                && self.renderings.get(element).is_hidden()
                && !is_read_when_hidden(element, query.field);
            if is_hidden { &mut hidden } else { &mut visible }.push(element);
            if !is_hidden && !query.field.all {
                break;
            }
        }
        let has_hidden = !hidden.is_empty();
        let uses_hidden = visible.is_empty() && query.field.attr.is_some();
        Ok(Matches { selected: if uses_hidden { hidden } else { visible }, has_hidden })
    }

    fn extract_element(
        &mut self,
        element: ElementRef<'p>,
        query: &Query,
    ) -> Result<Value, ExtractError> {
        self.consume_budget(size_of::<Value>())?;
        if !query.children.is_empty() {
            return self.extract_object(Some(element), &query.children);
        }
        let Some(attribute_name) = &query.field.attr else {
            let (text, work) =
                text::extract_visible_text(element, self.renderings, query.field.include_hidden);
            self.consume_budget(work)?;
            return Ok(Value::utf8_str(text));
        };
        match element.value().attrs().find(|(name, _)| name.eq_ignore_ascii_case(attribute_name)) {
            Some((_, attribute_value)) => {
                self.consume_budget(attribute_value.len())?;
                Ok(value::new_string(attribute_value.trim()))
            }
            None if query.field.optional => Ok(Value::Null),
            None => Err(ExtractCause::MissingAttribute {
                element: element.value().name().to_owned(),
                attribute: attribute_name.clone(),
            }
            .into()),
        }
    }

    fn consume_budget(&mut self, work: usize) -> Result<(), ExtractError> {
        self.work_left = self.work_left.checked_sub(work).ok_or(ExtractCause::FieldWorkLimit)?;
        Ok(())
    }
}

/// A list of attributes includes hidden elements, and a form also submits its hidden controls. The
/// content of a `<template>` is not part of the document.
fn is_read_when_hidden(element: ElementRef, field: &Field) -> bool {
    let name = element.value().name();
    let is_hidden_input =
        name == "input" && element.attr("type").is_some_and(|it| it.eq_ignore_ascii_case("hidden"));
    let is_control = matches!(name, "input" | "select" | "textarea" | "button");
    let has_only_attribute_fields =
        !field.fields.is_empty() && field.fields.iter().all(|inner| inner.attr.is_some());
    let is_in_list =
        field.all && (field.attr.is_some() || (is_control && has_only_attribute_fields));
    (is_hidden_input || is_in_list) && !element.ancestors().any(|node| node.value().is_fragment())
}
