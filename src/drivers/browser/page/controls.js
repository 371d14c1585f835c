// @ts-check
// Form control state and actionability checks.

/** Input types that use a picker instead of text entry. */
const PICKER_INPUT_TYPES = ["color", "date", "datetime-local", "month", "range", "time", "week"];
const TEXT_INPUT_TYPES = ["email", "number", "password", "search", "tel", "text", "url"];

/** @param {Element} element */
function requireVisible(element) {
  if (!isVisible(element)) throw new NotActionableError("it is not visible");
}

/** @param {Element} element */
function requireEnabled(element) {
  if (!isEnabled(element)) throw new NotActionableError("it is disabled");
}

/**
 * Returns the element that matches `target` or, if that is in a label, the label's control.
 * @param {Target} target
 */
function findControl(target) {
  const element = findSingleMatch(target);
  if (element.matches("input, textarea, select, [contenteditable], [role]")) return element;
  return element.closest("label")?.control ?? element;
}

/**
 * Throws `NotActionableError` unless `element` is visible, enabled and not covered.
 * @param {Element} element
 */
function requireActionable(element) {
  requireVisible(element);
  requireEnabled(element);
  findUncoveredPoint(element);
}

/** @param {Element} element */
function focusElement(element) {
  /** @type {HTMLElement} */ (element).focus();
  const { activeElement } = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const isEditable = element instanceof HTMLElement && element.isContentEditable;
  if (activeElement !== element && !(isEditable && activeElement?.contains(element))) {
    throw new NotActionableError("it does not take the focus");
  }
}

/**
 * Selects the content of `field`, so that typing replaces it.
 * @param {Element} field
 */
function selectContent(field) {
  focusElement(field);
  if (isField(field)) field.select();
  else getSelection()?.selectAllChildren(field);
}

/**
 * Returns `control`, its replacement if the page has re-rendered it, or null if it was removed.
 * @param {Element} control
 * @param {Target} target The target that matched `control`.
 */
function findCurrentControl(control, target) {
  if (control.isConnected) return control;
  // With `nth`, the match may now be the next item of a list.
  if (findMatches(target).length !== 1 || (target.nth !== null && !control.id)) return null;
  const copy = findControl(target);
  const isCopy = ["name", "type"].every(
    (name) => copy.getAttribute(name) === control.getAttribute(name),
  );
  return isCopy &&
    copy.localName === control.localName &&
    (target.nth === null || copy.id === control.id)
    ? copy
    : null;
}

/**
 * Whether `element` is another control of the form of `field`, and not a suggestion for it.
 * @param {Element} element
 * @param {Element} field
 */
function isSiblingControl(element, field) {
  if (element === field || !element.matches("input, textarea, select, button")) return false;
  const fieldAncestors = getAncestorPath(field);
  const isInPopup = getAncestorPath(element).some(
    (ancestor) =>
      !fieldAncestors.includes(ancestor) &&
      (ancestor.matches("[role=listbox], [role=menu], [role=option]") ||
        (!element.matches("[type=submit]") &&
          ["absolute", "fixed"].includes(getComputedStyle(ancestor).position))),
  );
  return !isInPopup;
}

/**
 * Returns the option of `select` whose value or label is `expected`.
 * @param {HTMLSelectElement} select
 * @param {string} expected
 * @param {"value" | "label" | null} by
 */
function findOption(select, expected, by) {
  /** @param {(text: string) => string} normalize */
  const filterOptions = (normalize) =>
    [...select.options].filter(
      (option) =>
        (by !== "label" && option.value === expected) ||
        (by !== "value" && normalize(option.label) === normalize(expected)),
    );
  let matches = filterOptions(normalizeWhitespace);
  if (!matches.length) matches = filterOptions(normalizeTypography);
  if (!matches.length) throw new NotActionableError(`it has no option "${expected}"`);
  const enabled = matches.filter(isEnabled);
  if (!enabled.length) throw new NotActionableError(`its option "${expected}" is disabled`);
  const hasValueMatch = by !== "label" && matches.some(({ value }) => value === expected);
  if (hasValueMatch && matches.some(({ value }) => value !== expected)) {
    throw new NonRetryableError(
      `"${expected}" is the value of one option and the label of another; ` +
        "add `by: value` or `by: label`",
    );
  }
  if (enabled.some(({ value }) => value !== enabled[0].value)) {
    throw new NonRetryableError(
      `${enabled.length} options have the label "${expected}"; select by value`,
    );
  }
  return enabled[0];
}

/**
 * Returns null if the state is indeterminate.
 * @param {Element} element
 */
function isChecked(element) {
  if (element instanceof HTMLInputElement && ["checkbox", "radio"].includes(element.type)) {
    return element.indeterminate ? null : element.checked;
  }
  if (element.ariaChecked === "mixed") return null;
  if (element.ariaChecked !== null) return element.ariaChecked === "true";
  throw new NonRetryableError(`${formatOpeningTag(element)} is not a checkbox or a radio button`);
}

/** @param {Element} element */
function dispatchChangeEvents(element) {
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

/**
 * Serializes the text, values and image URLs of the visible matches of `target`. Null if none.
 * @param {Target} target
 */
function serializeContent(target) {
  const visibleMatches = findMatches(target).filter(isVisible);
  const content = visibleMatches.map((element) => [
    normalizeWhitespace(getText(element, { visibleOnly: true })),
    ...[element, ...listElements(element)].flatMap((node) => {
      if (node instanceof HTMLImageElement) return node.src;
      return isField(node) || node instanceof HTMLSelectElement ? node.value : [];
    }),
  ]);
  return visibleMatches.length ? JSON.stringify(content) : null;
}

/** Returns the page if it overflows, and otherwise its largest scrollable element. */
function findScrollContainer() {
  const page = document.scrollingElement ?? document.documentElement;
  /** @param {Element} element */
  const hasOverflow = (element) => element.scrollHeight > element.clientHeight;
  if (hasOverflow(page)) return page;
  const containers = listElements().filter(
    (element) => hasOverflow(element) && /auto|scroll/.test(getComputedStyle(element).overflowY),
  );
  containers.sort((a, b) => b.clientWidth * b.clientHeight - a.clientWidth * a.clientHeight);
  return containers[0] ?? page;
}
