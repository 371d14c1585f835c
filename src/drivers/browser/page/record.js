// @ts-check
// Serializes the rendered DOM as HTML.

const VOID_TAGS = new Set(
  "area base br col embed frame hr img input link meta source track wbr".split(" "),
);

/** Elements that are omitted from every document. */
const EXCLUDED_SELECTOR =
  "style, noscript, template, link[rel~=stylesheet], link[as=script], link[rel=modulepreload]";

/** Elements that are omitted from frames, to avoid confusion with the top document's metadata. */
const HEAD_METADATA_SELECTOR = "head > :not(script)";

/** Marks hidden elements, since the recording has no style sheets. */
const HIDDEN_ATTRIBUTE = "data-browserflow-hidden";

/** Marks a `<slot>` that renders children of its host, so that `extract` reads them there. */
const ASSIGNED_ATTRIBUTE = "data-browserflow-assigned";

/** Elements that never have a layout box, and are therefore not marked as hidden. */
const BOXLESS_SELECTOR = `area, base, datalist, link, meta, optgroup, option, param, script, source,
  title, track, input[type=hidden]`;

const VISIBILITY_OPTIONS = { visibilityProperty: true };
const VISIBLE_MARK = /** @type {const} */ ({ mark: null, visibility: "visible" });

/** @typedef {"unmarked" | "visible" | "invisible"} Visibility Unmarked: descendants get no mark. */

/** Values of `<script type>` that denote JSON data. */
const JSON_SCRIPT_TYPE = /^\s*(application|text)\/([\w.-]+\+)?json\b/i;

/** Names of hidden fields and `<meta>` elements that contain a credential or a one-time value. */
const SENSITIVE_FIELD_NAME =
  /token|csrf|xsrf|nonce|secret|passw|credential|session|signature|saml|jwt|captcha|viewstate|eventvalidation|auth(?!or\b)|(api|form|sess).?key/i;

/** @type {Record<string, string>} */
const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

/**
 * The fields that a secret was typed into. A page may reformat it so that redaction misses it.
 * @type {Set<Element>}
 */
const secretFields = new Set();

/** @param {Element} element */
function hasSensitiveValue(element) {
  if (secretFields.has(element) || element.matches("input[type=password]")) return true;
  if (!element.matches("input[type=hidden], meta")) return false;
  return SENSITIVE_FIELD_NAME.test(`${element.getAttribute("name")} ${element.id}`);
}

/** @param {Node | null} node */
function hasAssignedNodes(node) {
  return node instanceof HTMLSlotElement && node.assignedNodes().length > 0;
}

/**
 * Whether `node` is a child of a shadow host without a slot, or replaced fallback content.
 * @param {Element | Text} node
 */
function isOutsideFlatTree(node) {
  return node.parentElement?.shadowRoot ? !node.assignedSlot : hasAssignedNodes(node.parentNode);
}

/**
 * Returns the attributes to record, with a control's current state instead of its initial state.
 * @param {Element} element
 */
function getRecordedAttributes(element) {
  const attributes = new Map();
  for (const name of element.getAttributeNames()) {
    const isCode = name === "srcdoc" || (name.startsWith("on") && name in element);
    if (!isCode && name !== "nonce") attributes.set(name, element.getAttribute(name));
  }
  attributes.delete(HIDDEN_ATTRIBUTE);
  /** @type {(name: string, isSet: boolean) => void} */
  const setFlag = (name, isSet) =>
    void (isSet ? attributes.set(name, "") : attributes.delete(name));
  setFlag(ASSIGNED_ATTRIBUTE, hasAssignedNodes(element));
  if (element instanceof HTMLOptionElement) setFlag("selected", element.selected);
  if (element instanceof HTMLInputElement) {
    if (["checkbox", "radio"].includes(element.type)) setFlag("checked", element.checked);
    else if (element.value !== element.defaultValue) attributes.set("value", element.value);
  }
  if (hasSensitiveValue(element))
    attributes.delete(element.localName === "meta" ? "content" : "value");
  return attributes;
}

/**
 * Returns the `HIDDEN_ATTRIBUTE` value of `element` and the visibility that its children inherit.
 * @param {Element} element
 * @param {Visibility} inherited
 * @returns {{mark: string | null, visibility: Visibility}}
 */
function computeHiddenMark(element, inherited) {
  // The common case, which needs no computed style.
  if (inherited === "visible" && element.checkVisibility(VISIBILITY_OPTIONS)) return VISIBLE_MARK;
  const isBody = element === document.body;
  if (!isBody && (inherited === "unmarked" || element.matches(BOXLESS_SELECTOR))) {
    return { mark: null, visibility: "unmarked" };
  }
  const style = getComputedStyle(element);
  const { display } = style;
  const visibility = ["hidden", "collapse"].includes(style.visibility) ? "invisible" : "visible";
  if (isBody) return { mark: null, visibility };
  // A child of a shadow host is rendered where its slot is.
  const slot = element.assignedSlot;
  const isSlotHidden = slot
    ? getAncestorPath(slot).some((ancestor) => getComputedStyle(ancestor).display === "none")
    : isOutsideFlatTree(element);
  if (display === "none" || isSlotHidden) return { mark: "", visibility: "unmarked" };
  if (visibility === inherited) return { mark: null, visibility };
  return { mark: visibility === "visible" ? "false" : "visibility", visibility };
}

/** Serializes the document into `parts`. The content of each of `frames` belongs between two. */
class DomSerializer {
  parts = [""];
  /** @type {Element[]} */
  frames = [];
  length = 0;

  /** @param {number} limit Serialization stops once `length` exceeds this. */
  constructor(limit) {
    this.limit = limit;
    if (window === top && document.doctype) this.#write("<!DOCTYPE html>");
    this.#writeChildren(document, "unmarked");
  }

  /** @param {string} html */
  #write(html) {
    this.parts[this.parts.length - 1] += html;
    this.length += html.length;
  }

  /** @param {string} text */
  #writeText(text) {
    this.#write(
      text.slice(0, this.limit + 1).replace(/[&<>]/g, (character) => ENTITIES[character]),
    );
  }

  /**
   * @param {Node} parent
   * @param {Visibility} visibility
   */
  #writeChildren(parent, visibility) {
    for (let node = parent.firstChild; node && this.length <= this.limit; node = node.nextSibling) {
      if (node instanceof Text) this.#writeTextNode(node);
      else if (node instanceof Element) this.#writeElement(node, visibility);
    }
  }

  /** @param {Text} node */
  #writeTextNode(node) {
    if (!isOutsideFlatTree(node)) return this.#writeText(node.data);
    if (!node.data.trim()) return;
    this.#write(`<hidden-text ${HIDDEN_ATTRIBUTE}="">`);
    this.#writeText(node.data);
    this.#write("</hidden-text>");
  }

  /**
   * @param {Element} element
   * @param {Visibility} inherited
   */
  #writeElement(element, inherited) {
    const tag = element.localName;
    if (element.matches(EXCLUDED_SELECTOR)) return;
    if (tag === "script" && !JSON_SCRIPT_TYPE.test(element.getAttribute("type") ?? "")) return;
    const { mark, visibility } = computeHiddenMark(element, inherited);
    const markAttribute = mark === null ? "" : ` ${HIDDEN_ATTRIBUTE}="${mark}"`;
    if (window !== top) {
      if (element.matches(HEAD_METADATA_SELECTOR)) return;
      if (["html", "head", "body"].includes(tag)) return this.#writeChildren(element, visibility);
    }
    // A parser drops every element inside a frameset but its frames.
    if (tag === "frameset") return this.#writeChildren(element, visibility);
    let openingTagHtml = `<${tag}`;
    for (const [name, value] of getRecordedAttributes(element)) {
      openingTagHtml += ` ${name}="${value.replace(/[&<>"]/g, (/** @type {string} */ character) => ENTITIES[character])}"`;
    }
    this.#write(`${openingTagHtml}${markAttribute}>`);
    if (!VOID_TAGS.has(tag)) {
      this.#writeContent(element, visibility);
      this.#write(`</${tag}>`);
    }
    if (tag === "iframe" || tag === "frame") {
      this.#write(`<frame-content${markAttribute}>`);
      this.frames.push(element);
      this.parts.push("</frame-content>");
    }
  }

  /**
   * @param {Element} element
   * @param {Visibility} visibility
   */
  #writeContent(element, visibility) {
    if (element.localName === "iframe" || secretFields.has(element)) return;
    if (element.localName === "script") {
      // In JSON, `<` can only be inside a string, where this escape is equivalent.
      return this.#write((element.textContent ?? "").replace(/<(?=\/script|!--)/gi, "\\u003c"));
    }
    if (element instanceof HTMLTextAreaElement) return this.#writeText(element.value);
    if (element.shadowRoot) {
      this.#write("<shadow-root>");
      this.#writeChildren(element.shadowRoot, visibility);
      this.#write("</shadow-root>");
    }
    this.#writeChildren(element, visibility);
  }
}

/** Returns a content hash of `localStorage` and of `sessionStorage`. Empty storage hashes to 0. */
function computeStorageDigests() {
  /** @param {Storage} storage */
  const computeDigest = (storage) => {
    let sum = 0;
    for (const entry of Object.entries(storage)) {
      const text = JSON.stringify(entry);
      let hash = 1;
      for (let index = 0; index < text.length; index++)
        hash = Math.imul(hash ^ text.charCodeAt(index), 16777619);
      sum += hash;
    }
    return sum;
  };
  try {
    return {
      localStorage: computeDigest(localStorage),
      sessionStorage: computeDigest(sessionStorage),
    };
  } catch {
    // A blank or sandboxed page has no storage.
    return {};
  }
}

/** Returns each element that has a value or direct text, with that text. */
function listTextEntries() {
  return listElements().flatMap((element) => {
    if (NON_RENDERED_TAGS.has(element.localName)) return [];
    const ownTexts = [...element.childNodes].map((node) =>
      node instanceof Text ? node.data : "",
    );
    const text = isField(element) ? element.value : ownTexts.join("");
    return text.trim() ? [{ element, text }] : [];
  });
}

function getPageClip() {
  const { scrollWidth, scrollHeight } = document.scrollingElement ?? document.documentElement;
  return { x: 0, y: 0, width: scrollWidth, height: scrollHeight };
}
