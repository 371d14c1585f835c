// @ts-check
// Renders the detail pane of one step. Recorded text is inserted only as text nodes.

/** Characters rendered initially. Laying out megabytes would slow down step navigation. */
const PREVIEW_LENGTH = 40_000;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*")(:)?|\b(?:true|false|null)\b|-?\d[\d.eE+-]*/g;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {Label} label */
function renderBadge([tone, text]) {
  return createElement("span", `badge ${tone}`, text.toLowerCase());
}

/**
 * @param {HTMLElement} parent
 * @param {string} json
 */
function appendHighlightedJson(parent, json) {
  let offset = 0;
  for (const { 0: token, 1: string, 2: colon, index } of json.matchAll(JSON_TOKEN)) {
    const kind = colon ? "key" : string ? "string" : "literal";
    parent.append(json.slice(offset, index), createElement("span", kind, token));
    offset = index + token.length;
  }
  parent.append(json.slice(offset));
}

/**
 * @param {string} text
 * @param {boolean} isJson
 */
function renderCodeBlock(text, isJson) {
  const block = createElement("pre", "");
  const preview = text.slice(0, PREVIEW_LENGTH);
  if (isJson) appendHighlightedJson(block, preview);
  else block.append(preview);
  if (preview.length < text.length) {
    const showAllButton = createElement(
      "button",
      "",
      `Show all ${text.length.toLocaleString("en")} characters`,
    );
    showAllButton.onclick = () => block.replaceChildren(text);
    block.append("\n", showAllButton);
  }
  return block;
}

/** @param {Section} section */
function renderSection([title, format, text]) {
  const section = createElement("section", "", createElement("h3", "", title));
  if (format === "png") {
    const image = createElement("img", "");
    image.alt = title;
    image.src = `data:image/png;base64,${text}`;
    section.append(image);
  } else if (format === "page") {
    const source = createElement(
      "details",
      "",
      createElement("summary", "", "HTML source"),
      renderCodeBlock(text, false),
    );
    section.append(createSandboxedFrame(text), source);
  } else if (text) {
    section.append(renderCodeBlock(text, format === "json"));
  }
  return section;
}

/**
 * @param {Entry} entry
 * @param {Node | undefined} divergence
 */
function renderDetail(entry, divergence) {
  const title = createElement("h2", "", entry.path || "The run");
  const timing = createElement("span", "faint timing", `${entry.kind} · ${entry.took}`);
  return [
    createElement(
      "div",
      "heading",
      title,
      ...[entry.state, ...entry.marks].map(renderBadge),
      timing,
    ),
    ...(entry.call ? [createElement("p", "call", entry.call)] : []),
    ...entry.notes.map(([tone, note]) => createElement("p", `note ${tone}`, note)),
    ...(divergence ? [divergence] : []),
    ...entry.parts.map(renderSection),
  ];
}

/**
 * Highlights the first 1000 matches of `pattern` in `pane`, without modifying the DOM.
 * @param {HTMLElement} pane
 * @param {RegExp | undefined} pattern
 */
function highlightMatches(pane, pattern) {
  if (!("highlights" in CSS)) return;
  const highlight = new Highlight();
  const walker = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
  while (pattern && highlight.size < 1000 && walker.nextNode()) {
    const node = walker.currentNode;
    for (const match of (node.nodeValue ?? "").matchAll(new RegExp(pattern, "gi"))) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      if (highlight.add(range).size >= 1000) break;
    }
  }
  CSS.highlights.set("found", highlight);
}
