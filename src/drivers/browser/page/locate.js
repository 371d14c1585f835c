// @ts-check
// Resolves a target to the elements that match it.

/**
 * @typedef {{css: string} | {text: string} | {label: string}
 *   | {role: {role: string, name: string | null}}} Locator
 * @typedef {{by: Locator, nth: number | null, exact?: boolean | null}} Target
 */

/** A transient condition. The action is retried until its timeout. */
class NotActionableError extends Error {}

/** No element matches the target yet. */
class NoMatchError extends NotActionableError {}

/** A permanent condition. The action fails immediately. */
class NonRetryableError extends Error {}

/** The selector of each implicit ARIA role. The first matching entry determines the role. */
const IMPLICIT_ROLES = Object.entries({
  button:
    "button, summary, input:is([type=button], [type=submit], [type=reset], [type=image], [type=file])",
  link: "a[href], area[href]",
  checkbox: "input[type=checkbox]",
  radio: "input[type=radio]",
  slider: "input[type=range]",
  spinbutton: "input[type=number]",
  listbox: "select[multiple], select[size]:not([size='0'], [size='1']), datalist",
  combobox: "select, input[list]",
  searchbox: "input[type=search]",
  textbox: "textarea, input:not([type=hidden])",
  option: "option",
  heading: "h1, h2, h3, h4, h5, h6",
  img: "img:not([alt='']), svg",
  list: "ul, ol, menu",
  listitem: "li",
  table: "table",
  rowgroup: "thead, tbody, tfoot",
  row: "tr",
  rowheader: "th[scope=row]",
  columnheader: "th",
  cell: "td",
  dialog: "dialog",
  form: "form",
  group: "fieldset, details, optgroup",
  navigation: "nav",
  main: "main",
  search: "search",
  article: "article",
  complementary: "aside",
  region: "section:is([aria-label], [aria-labelledby])",
  banner: "header:not(:is(article, aside, main, nav, section) *)",
  contentinfo: "footer:not(:is(article, aside, main, nav, section) *)",
  paragraph: "p",
  figure: "figure",
  separator: "hr",
  status: "output",
  progressbar: "progress",
  meter: "meter",
});

/** The ARIA roles that a `label` target matches, in addition to native controls. */
const CONTROL_ROLES = new Set(
  `button checkbox combobox listbox menuitemcheckbox menuitemradio radio radiogroup searchbox
  slider spinbutton switch textbox`.split(/\s+/),
);

/**
 * Returns the elements that match `target`, filtered by its `nth`.
 * @param {Target} target
 */
function findMatches(target) {
  const matches = locateElements(target);
  if (target.nth === null) return matches;
  const match = matches.at(target.nth);
  return match ? [match] : [];
}

/** @param {Target} target */
function findSingleMatch(target) {
  const matches = findMatches(target);
  if (matches.length > 1) {
    const examples = matches.slice(0, 3).map(formatOpeningTag).join(", ");
    throw new NonRetryableError(
      `it matches ${matches.length} elements (${examples}${matches.length > 3 ? ", ..." : ""}); ` +
        "narrow the target or add `nth`",
    );
  }
  if (!matches.length) throw createNoMatchError(target);
  return matches[0];
}

/** @param {Target} target */
function createNoMatchError(target) {
  const count = target.nth === null ? 0 : locateElements(target).length;
  if (count)
    return new NoMatchError(`\`nth\` counts from 0, and the number of matches is ${count}`);
  const isBlank = window === top && location.href === "about:blank";
  return new NoMatchError(
    isBlank ? "the tab is blank, so start with `goto`" : "nothing matches it",
  );
}

/** @param {Target} target */
function locateElements({ by, exact }) {
  if ("css" in by) return findByCss(by.css);
  if ("role" in by && by.role.name === null) return preferVisible(findByRole(by.role.role));
  const { candidates, expected } = findCandidates(by);
  return selectByName(candidates, expected, exact ?? true);
}

/**
 * Returns the elements whose text, label or name contains the string in `by`.
 * @param {Locator} by
 */
function findCandidates(by) {
  if ("text" in by) return { candidates: findByText(by.text), expected: by.text };
  if ("label" in by) {
    const controls = listElements().filter(isControl);
    return { candidates: findByName(controls, getLabelTexts, by.label), expected: by.label };
  }
  if ("css" in by || by.role.name === null) return { candidates: [], expected: "" };
  const { role, name } = by.role;
  const candidates = findByName(findByRole(role), (element) => [getAccessibleName(element)], name);
  return { candidates, expected: name };
}

/** @param {string} role */
function findByRole(role) {
  const normalized = role.toLowerCase().replace(/^image$/, "img");
  return listElements().filter(
    (element) => hasRole(element, normalized) && !element.closest("[aria-hidden=true]"),
  );
}

/** @param {Element} element */
function isControl(element) {
  return (
    element.matches(
      "input:not([type=hidden]), textarea, select, button, meter, output, progress",
    ) ||
    element.matches("[contenteditable]:read-write") ||
    CONTROL_ROLES.has(element.getAttribute("role")?.trim().toLowerCase().split(/\s+/)[0] ?? "")
  );
}

/** @param {string} selector */
function findByCss(selector) {
  let lightDomMatches;
  try {
    lightDomMatches = [...document.querySelectorAll(selector)];
  } catch {
    throw new NonRetryableError("it is not a valid CSS selector");
  }
  const elements = listElements();
  if (!elements.some((element) => element.shadowRoot)) return lightDomMatches;
  const chains = splitSelector(selector);
  return elements.filter((element) => chains.some((chain) => matchesChain(element, chain)));
}

/**
 * Splits a valid selector list into chains such as `["a", ">", "b", " ", "c"]`.
 * @param {string} selector
 */
function splitSelector(selector) {
  const tokenPattern =
    /\\[0-9a-f]{1,6}\s?|\\.|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\s*[>+~,]\s*|\s+|./gis;
  const chains = [[""]];
  let depth = 0;
  for (const [token] of selector.trim().matchAll(tokenPattern)) {
    const chain = chains[chains.length - 1];
    const symbol = token.trim();
    if (symbol === "(" || symbol === "[") depth++;
    if (symbol === ")" || symbol === "]") depth--;
    if (depth === 0 && symbol === ",") chains.push([""]);
    else if (depth === 0 && ["", ">", "+", "~"].includes(symbol)) chain.push(symbol || " ", "");
    else chain[chain.length - 1] += token;
  }
  return chains;
}

/**
 * Matches as CSS does, except that a shadow root's children count as children of its host.
 * @param {Element} element
 * @param {string[]} chain
 * @returns {boolean}
 */
function matchesChain(element, chain, end = chain.length - 1) {
  if (!element.matches(chain[end])) return false;
  if (end === 0) return true;
  const combinator = chain[end - 1];
  /** @param {Element} current */
  const getNext = (current) =>
    " >".includes(combinator) ? getParentOrHost(current) : current.previousElementSibling;
  for (let candidate = getNext(element); candidate; candidate = getNext(candidate)) {
    if (matchesChain(candidate, chain, end - 2)) return true;
    if (">+".includes(combinator)) break;
  }
  return false;
}

/**
 * Returns the visible `elements`, or else the first. Responsive pages often have hidden duplicates.
 * @param {Element[]} elements
 */
function preferVisible(elements) {
  const visible = elements.filter(isVisible);
  return visible.length ? visible : elements.slice(0, 1);
}

/**
 * @param {Element} element
 * @param {string} role
 */
function hasRole(element, role) {
  const explicitRole = element.getAttribute("role")?.trim().toLowerCase();
  if (explicitRole) return explicitRole.split(/\s+/)[0] === role;
  const selector = IMPLICIT_ROLES.find(([name]) => name === role)?.[1];
  if (!selector || !element.matches(selector)) return false;
  return IMPLICIT_ROLES.find(([, roleSelector]) => element.matches(roleSelector))?.[0] === role;
}

/**
 * Returns the label texts of `element`, in order of precedence for its accessible name.
 * @param {Element} element
 */
function getLabelTexts(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const referencedLabels = ids.flatMap((id) => root.getElementById(id) ?? []);
  return [
    referencedLabels.map((label) => getAccessibleText(label, element)).join(" "),
    element.getAttribute("aria-label") ?? "",
    ...getLabels(element).map((label) => getAccessibleText(label, element)),
    element.getAttribute("placeholder") ?? "",
  ].filter((text) => text.trim());
}

/** @param {Element} element */
function getAccessibleName(element) {
  const caption = element.querySelector(":scope > :is(legend, caption, figcaption)");
  const content = element.matches("select, textarea")
    ? ""
    : getAccessibleText(caption ?? element, null);
  return getLabelTexts(element)[0] ?? (content.trim() || element.getAttribute("title") || "");
}

/**
 * Computes the accessible text of `element` from its content, excluding the nested `control`.
 * @param {Element} element
 * @param {Element | null} control
 * @returns {string}
 */
function getAccessibleText(element, control) {
  const explicitLabel = element.getAttribute("aria-label") || element.getAttribute("alt");
  if (explicitLabel) return ` ${explicitLabel} `;
  if (element.matches("input, br")) return getText(element);
  let text = "";
  for (const child of getFlatTreeChildren(element)) {
    if (child instanceof Text) text += child.data;
    if (!(child instanceof Element) || child === control || NON_RENDERED_TAGS.has(child.localName))
      continue;
    const { display } = getComputedStyle(child);
    if (display === "none" || child.ariaHidden === "true") continue;
    const separator = ["inline", "contents"].includes(display) ? "" : " ";
    text += separator + getAccessibleText(child, control) + separator;
  }
  return text;
}
