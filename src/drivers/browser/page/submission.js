// @ts-check
// Detects that a page changes or rejects a field's value during form submission.

/**
 * @param {Element} field
 * @returns {{text: string | null}} `text` is null for a secret or password.
 */
function describeValue(field) {
  return { text: hasSensitiveValue(field) ? null : readFieldValue(field).toWellFormed() };
}

/**
 * Detects that a `change` or `blur` handler replaces a field's value, and then cancels the click or
 * submission that would send it.
 */
class ValueGuard {
  /** @type {{text: string | null} | null} */
  changedValue = null;
  #controller = new AbortController();

  /**
   * @param {Element} field
   * @param {string} expected
   */
  constructor(field, expected) {
    const { signal } = this.#controller;
    const root = field.getRootNode();
    // False after the user has edited the value, or has picked a suggestion.
    let wasExpected = false;
    /** @param {Event} event */
    const readBefore = (event) => {
      if (event.target === field && event.isTrusted) wasExpected = hasValue(field, expected);
    };
    /** @param {Event} event */
    const readAfter = (event) => {
      if (event.target !== field || !event.isTrusted || !wasExpected) return;
      wasExpected = false;
      // A tag input empties itself on Enter.
      const isConsumed = field.matches(":focus") && !readFieldValue(field);
      if (!isConsumed && !hasValue(field, expected)) this.changedValue = describeValue(field);
    };
    /** @param {Event} event */
    const cancelEvent = (event) => {
      if (!this.changedValue) return;
      event.preventDefault();
      event.stopImmediatePropagation();
    };
    const captureOptions = { capture: true, signal };
    for (const type of ["change", "blur"]) root.addEventListener(type, readBefore, captureOptions);
    for (const type of ["change", "focusout"]) root.addEventListener(type, readAfter, { signal });
    root.addEventListener("submit", cancelEvent, captureOptions);
    addEventListener("click", cancelEvent, captureOptions);
  }

  release() {
    this.#controller.abort();
  }
}

/** Finds the first field that constraint validation rejects during a click or key press. */
class ValidationObserver {
  /** @type {{name: string, message: string, isBlocking: boolean} | null} */
  #invalidField = null;
  /**
   * The events whose handlers validate in order to submit.
   * @type {Event[]}
   */
  #triggers = [];

  constructor() {
    for (const type of ["click", "keydown"]) {
      addEventListener(type, (event) => this.#observeInput(event), true);
    }
  }

  takeInvalidField() {
    const field = this.#invalidField;
    [this.#invalidField, this.#triggers] = [null, []];
    return field;
  }

  /** @param {Event} event */
  #observeInput(event) {
    if (!(event instanceof KeyboardEvent) || event.key === "Enter") this.#addTrigger(event);
    // `submit` and `invalid` events do not propagate out of a shadow root.
    for (const root of [
      window,
      ...event.composedPath().filter((target) => target instanceof ShadowRoot),
    ]) {
      root.addEventListener("submit", this.#addTrigger, true);
      root.addEventListener("invalid", this.#observeInvalid, true);
    }
  }

  /** @param {Event} event */
  #addTrigger = (event) => {
    this.#triggers = [...this.#triggers.filter(isDispatching), event];
  };

  /** @param {Event} event */
  #observeInvalid = (event) => {
    if (!event.isTrusted || this.#invalidField?.isBlocking) return;
    const field = /** @type {HTMLInputElement} */ (event.target);
    const name =
      field.getAttribute("name") || field.id || getLabelTexts(field)[0] || field.localName;
    const description = {
      name: normalizeWhitespace(name).toWellFormed(),
      message: getValidationMessage(field).toWellFormed(),
    };
    if (this.#triggers.some(isDispatching)) {
      this.#invalidField ??= { ...description, isBlocking: false };
    }
    // A microtask runs during the dispatch only if no script, such as a caller of
    // `checkValidity()`, is on the stack. Then the browser is validating a submission.
    queueMicrotask(() => {
      if (isDispatching(event)) this.#invalidField = { ...description, isBlocking: true };
    });
  };
}

/** @param {Event} event */
function isDispatching(event) {
  return event.eventPhase !== Event.NONE;
}

/**
 * Returns `validationMessage` without the field's value, which the browser quotes for an email.
 * @param {HTMLInputElement} field Or any other control; a custom element may lack its properties.
 */
function getValidationMessage(field) {
  const { validationMessage: message, value } = field;
  if (!message) return "it has no `validationMessage`";
  if (!value || field.validity.valueMissing) return message;
  // The message can also reveal one character, the length or the nearest valid numbers.
  if (hasSensitiveValue(field))
    return "its `validationMessage` is omitted, since it holds a secret";
  const parts = [value, ...(field.type === "email" ? value.split(/[@,]/) : [])].filter(Boolean);
  const pattern = parts.map(escapeRegExp).join("|");
  return message.replace(
    new RegExp(`(?<![\\p{L}\\p{N}])(?:${pattern})(?![\\p{L}\\p{N}])`, "gu"),
    "…",
  );
}
