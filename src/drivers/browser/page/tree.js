// @ts-check
// Traversal, visibility and text of the rendered DOM, including open shadow roots.

/** Elements whose content is never rendered. */
const NON_RENDERED_TAGS = new Set(["head", "script", "style", "noscript", "template"]);

/**
 * Returns every element under `root` in document order, including those in open shadow roots.
 * @param {ParentNode} root
 * @param {Element[]} elements
 */
function listElements(root = document, elements = []) {
  for (let child = root.firstElementChild; child; child = child.nextElementSibling) {
    elements.push(child);
    if (child.shadowRoot) listElements(child.shadowRoot, elements);
    listElements(child, elements);
  }
  return elements;
}

/**
 * Returns the parent element of `node`, or the host if its parent is a shadow root.
 * @param {Node} node
 */
function getParentOrHost(node) {
  return node.parentNode instanceof ShadowRoot ? node.parentNode.host : node.parentElement;
}

/**
 * Returns `element` and its flat tree ancestors, innermost first.
 * @param {Element} element
 */
function getAncestorPath(element) {
  const path = [];
  for (let current = /** @type {Element | null} */ (element); current;) {
    path.push(current);
    current = current.assignedSlot ?? getParentOrHost(current);
  }
  return path;
}

/**
 * Returns the slotted nodes, shadow root children or ordinary children of `element`.
 * @param {Element} element
 * @returns {Iterable<Node>}
 */
function getFlatTreeChildren(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return assigned.length ? assigned : (element.shadowRoot ?? element).childNodes;
}

/**
 * @param {Element} element
 * @returns {boolean}
 */
function isVisible(element) {
  if (!element.checkVisibility({ visibilityProperty: true })) {
    const isWrapper = getComputedStyle(element).display === "contents";
    return isWrapper && getBoxes(element).length > 0;
  }
  return getBoxes(element).length > 0;
}

/**
 * Returns the non-empty client rectangles of `element`, or of its content if it has no box.
 * @param {Element} element
 */
function getBoxes(element) {
  let boxes = element.getClientRects();
  if (!boxes.length) {
    const range = document.createRange();
    range.selectNodeContents(element.shadowRoot ?? element);
    boxes = range.getClientRects();
  }
  return [...boxes].filter((box) => box.width > 0 && box.height > 0);
}

/** @param {Element} element */
function isEnabled(element) {
  return !getAncestorPath(element).some((ancestor) =>
    ancestor.matches(":disabled:not(fieldset), [aria-disabled=true]"),
  );
}

/** @param {string} text */
function normalizeWhitespace(text) {
  return text
    .replace(/[\u200b\u00ad]/g, "")
    .replace(/\s+/g, " ")
    .trim();
}

/**
 * Returns the text of `element`. `options.cache` avoids reading a subtree twice in one search.
 * @param {Element} element
 * @param {{visibleOnly?: boolean, cache?: Map<Element, string>}} options
 * @returns {string}
 */
function getText(element, options = {}) {
  let text = options.cache?.get(element);
  if (text !== undefined) return text;
  if (NON_RENDERED_TAGS.has(element.localName)) return "";
  if (element instanceof SVGTitleElement || element instanceof SVGDescElement) return "";
  if (element.localName === "br") return " ";
  const style = getComputedStyle(element);
  if (options.visibleOnly && style.display === "none") return "";
  const includesText = !options.visibleOnly || style.visibility === "visible";
  text = "";
  if (element instanceof HTMLInputElement) {
    if (includesText && ["button", "submit", "reset"].includes(element.type)) text = element.value;
  }
  for (const child of getFlatTreeChildren(element)) {
    if (child instanceof Element) text += getText(child, options);
    else if (child instanceof Text && includesText) text += child.data;
  }
  if (!["inline", "contents"].includes(style.display)) text = ` ${text} `;
  options.cache?.set(element, text);
  return text;
}

/**
 * Identifies `element` in a message. Omits its text, since redaction would miss a truncated secret.
 * @param {Element} element
 */
function formatOpeningTag(element) {
  const attribute = ["id", "class", "role"].find((name) => element.getAttribute(name));
  const detail = attribute ? ` ${attribute}="${element.getAttribute(attribute)}"` : "";
  return `<${element.localName}${detail}>`;
}

/**
 * @param {Element} element
 * @returns {element is HTMLInputElement | HTMLTextAreaElement}
 */
function isField(element) {
  return element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
}

/**
 * @param {Element} element
 * @returns {HTMLLabelElement[]}
 */
function getLabels(element) {
  // On a form, `labels` would resolve to a field with that name.
  if (element instanceof HTMLFormElement) return [];
  const { labels } = /** @type {HTMLInputElement} */ (element);
  return Array.from(labels ?? []);
}
