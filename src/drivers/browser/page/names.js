// @ts-check
// Matching the `text`, `name` or `label` of a target against the text of elements.

/** @typedef {{element: Element, names: string[]}} NamedElement */

/** Interactive elements, whose text is matched on its own even inside a sentence. */
const INTERACTIVE_SELECTOR = "a, button, input, label, summary, [role], [onclick], [tabindex]";

/** Autocomplete widgets wrap the typed part of each suggestion in one of these. */
const HIGHLIGHT_SELECTOR = "b, em, mark, strong, u";

/**
 * Replaces typographic characters with ASCII equivalents, and removes invisible ones.
 * @param {string} text
 */
function normalizeTypography(text) {
  return normalizeWhitespace(text.replace(/[\u2060\p{Bidi_Control}]/gu, ""))
    .normalize()
    .replace(/[‘’‚‛ʼ]/g, "'")
    .replace(/[“”„‟«»]/g, '"')
    .replace(/[\u2010\u2011]/g, "-")
    .replaceAll("…", "...");
}

/** @param {string} text */
function normalizeText(text) {
  return normalizeTypography(text).toLowerCase();
}

/** @param {string} text */
function escapeRegExp(text) {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}

/**
 * Like `normalizeText`, but also removes a label's trailing colon and required-field asterisk.
 * @param {string} text
 */
function normalizeName(text) {
  const normalized = normalizeText(text);
  let end = normalized.length;
  while (end > 0 && " :*：＊".includes(normalized[end - 1])) end--;
  return normalized.slice(0, end) || normalized;
}

/**
 * Returns a predicate for text that contains `expected` as whole words, ignoring case and spacing.
 * @param {string} expected
 */
function createPhraseMatcher(expected) {
  // Word boundaries apply only to scripts that separate words with spaces.
  const letter = "[\\p{sc=Latin}\\p{sc=Cyrillic}\\p{sc=Greek}\\d]";
  const boundary = `(?:(?<!${letter})|(?!${letter}))`;
  const literal = escapeRegExp(normalizeText(expected));
  const pattern = new RegExp(boundary + literal + boundary, "iu");
  return (/** @type {string} */ text) => literal !== "" && pattern.test(normalizeText(text));
}

/**
 * Returns the `elements` with a name that contains `expected`.
 * @param {Element[]} elements
 * @param {(element: Element) => string[]} getNames
 * @param {string} expected
 * @returns {NamedElement[]}
 */
function findByName(elements, getNames, expected) {
  const containsExpected = createPhraseMatcher(normalizeName(expected));
  return elements
    .map((element) => ({ element, names: getNames(element).filter(containsExpected) }))
    .filter(({ names }) => names.length);
}

/**
 * Returns the innermost elements whose text contains `expected`.
 * @param {string} expected
 * @returns {NamedElement[]}
 */
function findByText(expected) {
  const [allTexts, visibleTexts] = [new Map(), new Map()];
  /** @param {Element} element */
  const getTexts = (element) => [
    element.checkVisibility({ visibilityProperty: true }) || isVisible(element)
      ? getText(element, { visibleOnly: true, cache: visibleTexts })
      : getText(element, { cache: allTexts }),
  ];
  const elements = listElements().filter((element) => !element.closest("head"));
  const matches = findByName(elements, getTexts, expected);
  // A hidden match inside a visible one does not replace it.
  const visible = new Set(matches.map(({ element }) => element).filter(isVisible));
  const outer = new Set(
    matches.flatMap(({ element }) =>
      getAncestorPath(element)
        .slice(1)
        .filter((ancestor) => visible.has(element) || !visible.has(ancestor)),
    ),
  );
  return matches
    .filter(({ element }) => !outer.has(element))
    .map(({ element }) => ({ element, names: getTexts(findTextContainer(element)) }));
}

/**
 * Returns the ancestor whose text continues that of `element`, such as the parent of the `<b>` in
 * `Acme <b>Europe</b>`. Returns `element` if there is none.
 * @param {Element} element
 */
function findTextContainer(element) {
  const text = normalizeWhitespace(getText(element));
  let isHighlight = false;
  for (let inner = element; inner.parentElement; inner = inner.parentElement) {
    const parent = inner.parentElement;
    const { display, cursor } = getComputedStyle(inner);
    const isClickable = cursor === "pointer" && getComputedStyle(parent).cursor !== "pointer";
    if (display !== "inline" || isClickable || inner.matches(INTERACTIVE_SELECTOR)) break;
    isHighlight ||= inner.matches(HIGHLIGHT_SELECTOR);
    const before = getInlineText(inner.previousSibling, isHighlight).trimEnd();
    const after = getInlineText(inner.nextSibling, isHighlight).trimStart();
    if (/[\p{L}\p{N}]$/u.test(before) || /^[\p{L}\p{N}]/u.test(after)) return parent;
    if (normalizeWhitespace(getText(parent)) !== text) break;
  }
  return element;
}

/**
 * @param {Node | null} node
 * @param {boolean} includesElements Whether an inline element counts, or only a text node.
 */
function getInlineText(node, includesElements) {
  if (node instanceof Text) return node.data;
  const isInline = node instanceof Element && getComputedStyle(node).display === "inline";
  return includesElements && isInline ? getText(node, { visibleOnly: true }) : "";
}

/**
 * Returns the `candidates` whose whole name is `expected`, or all if none is and `exact` is false.
 * @param {NamedElement[]} candidates
 * @param {string} expected
 * @param {boolean} exact
 */
function selectByName(candidates, expected, exact) {
  /** @param {(text: string) => string} normalize */
  const filterEqual = (normalize) =>
    candidates.filter(({ names }) => names.map(normalize).includes(normalize(expected)));
  const tiers = [filterEqual(normalizeText), filterEqual(normalizeName), exact ? [] : candidates];
  const best =
    tiers.find((tier) => tier.some(({ element }) => isVisible(element))) ??
    tiers.find((tier) => tier.length);
  return preferVisible((best ?? []).map(({ element }) => element));
}
