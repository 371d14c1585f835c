//! Selector matching with a limit on tree traversal steps, since `~`, `:has` and nested `:is` can
//! take quadratic or exponential time.

use std::cell::Cell;

use html5ever::Namespace;
use scraper::ElementRef;
use scraper::selector::{CssLocalName, CssString, NonTSPseudoClass, PseudoElement, Simple};
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::matching::{
    self, ElementSelectorFlags, MatchingContext, MatchingForInvalidation, MatchingMode,
    NeedsSelectorFlags, QuirksMode, SelectorCaches,
};
use selectors::{Element, OpaqueElement, SelectorList};

/// Returns the `candidates` that match `selector`. The result is invalid if `steps_left` reaches 0.
pub fn filter_matches<'p>(
    selector: &SelectorList<Simple>,
    scope: Option<ElementRef<'p>>,
    candidates: impl Iterator<Item = ElementRef<'p>>,
    steps_left: &Cell<usize>,
) -> impl Iterator<Item = ElementRef<'p>> {
    let mut caches = SelectorCaches::default();
    candidates.take_while(|_| steps_left.get() > 0).filter(move |&element| {
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut caches,
            QuirksMode::NoQuirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        context.scope_element = scope.map(|scope| scope.opaque());
        matching::matches_selector_list(
            selector,
            &StepLimitedElement { element, steps_left },
            &mut context,
        )
    })
}

/// An element whose traversal methods return `None` once `steps_left` is 0.
#[derive(Clone, Copy, Debug)]
struct StepLimitedElement<'p, 's> {
    element: ElementRef<'p>,
    steps_left: &'s Cell<usize>,
}

macro_rules! forward_with_step_limit {
    ($($method:ident),*) => {$(
        fn $method(&self) -> Option<Self> {
            self.steps_left.set(self.steps_left.get().checked_sub(1)?);
            Some(Self { element: self.element.$method()?, ..*self })
        }
    )*};
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($argument: $kind),*) -> $output {
            Element::$method(&self.element, $($argument),*)
        }
    )*};
}

impl Element for StepLimitedElement<'_, '_> {
    type Impl = Simple;

    forward_with_step_limit!(parent_element, prev_sibling_element, next_sibling_element);
    forward_with_step_limit!(first_element_child, containing_shadow_host);

    fn is_same_type(&self, other: &Self) -> bool {
        self.element.is_same_type(&other.element)
    }

    forward! {
        opaque() -> OpaqueElement;
        parent_node_is_shadow_root() -> bool;
        is_pseudo_element() -> bool;
        is_part(name: &CssLocalName) -> bool;
        imported_part(name: &CssLocalName) -> Option<CssLocalName>;
        is_html_element_in_html_document() -> bool;
        has_local_name(name: &CssLocalName) -> bool;
        has_namespace(namespace: &Namespace) -> bool;
        attr_matches(
            namespace: &NamespaceConstraint<&Namespace>,
            name: &CssLocalName,
            operation: &AttrSelectorOperation<&CssString>
        ) -> bool;
        match_non_ts_pseudo_class(class: &NonTSPseudoClass, context: &mut MatchingContext<Simple>) -> bool;
        match_pseudo_element(element: &PseudoElement, context: &mut MatchingContext<Simple>) -> bool;
        is_link() -> bool;
        is_html_slot_element() -> bool;
        has_id(id: &CssLocalName, case: CaseSensitivity) -> bool;
        has_class(name: &CssLocalName, case: CaseSensitivity) -> bool;
        has_custom_state(name: &CssLocalName) -> bool;
        is_empty() -> bool;
        is_root() -> bool;
        apply_selector_flags(flags: ElementSelectorFlags) -> ();
        add_element_unique_hashes(filter: &mut BloomFilter) -> bool;
    }
}
