// @ts-check
// Sanitizes a recorded page, removing scripts, external resources and link targets.
// The frame's sandbox and the content security policy block most of those, but not `preconnect`.

const ALLOWED_TAGS = new Set(
  `a abbr address article aside b bdi blockquote body br button caption cite code col colgroup dd
  del details dfn div dl dt em fieldset figcaption figure footer h1 h2 h3 h4 h5 h6 header hr i img
  input ins kbd label legend li main mark meter nav ol optgroup option p pre progress q s samp
  section select small span strong sub summary sup table tbody td textarea tfoot th thead time tr u
  ul var`.split(/\s+/),
);
const DROPPED_TAGS = new Set("script noscript template title iframe noembed noframes".split(" "));
const ALLOWED_ATTRIBUTES = `alt checked class colspan dir disabled height hidden id lang max open
  placeholder rowspan selected style title type value width`.split(/\s+/);

/** Recorded pages have no style sheets of their own. */
const PAGE_STYLE = `<style>body{margin:1rem;font:14px/1.5 system-ui,sans-serif}
h1{font-size:1.5em}h2{font-size:1.15em}a{color:#1a56c4}img{max-width:100%}</style>`;

/** @param {string} text */
function escapeHtml(text) {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/**
 * @param {Node} parent
 * @returns {string}
 */
function sanitizeChildren(parent) {
  // In a form, a field's name shadows the property of that name.
  /** @type {NodeListOf<ChildNode>} */
  const children = Reflect.get(Node.prototype, "childNodes", parent);
  return Array.from(children, sanitizeNode).join("");
}

/** @param {Node} node */
function sanitizeNode(node) {
  if (node instanceof Text) return escapeHtml(node.data);
  if (!(node instanceof Element) || DROPPED_TAGS.has(node.localName)) return "";
  const tag = node.localName;
  if (tag === "style") return `<style>${(node.textContent ?? "").replaceAll("<", "\\3c ")}</style>`;
  if (!ALLOWED_TAGS.has(tag)) return sanitizeChildren(node);
  const isEmbedded = tag === "img" && node.getAttribute("src")?.startsWith("data:image/");
  const attributes = [...ALLOWED_ATTRIBUTES, ...(isEmbedded ? ["src"] : [])]
    .filter((name) => node.hasAttribute(name))
    .map((name) => ` ${name}="${escapeHtml(node.getAttribute(name) ?? "")}"`);
  return `<${tag}${attributes.join("")}>${sanitizeChildren(node)}${tag === "br" ? "" : `</${tag}>`}`;
}

/** @param {string} html */
function createSandboxedFrame(html) {
  const frame = document.createElement("iframe");
  frame.setAttribute("sandbox", "");
  frame.title = "The recorded page";
  const page = new DOMParser().parseFromString(html, "text/html");
  frame.srcdoc = `<!doctype html>${PAGE_STYLE}${sanitizeChildren(page)}`;
  return frame;
}
