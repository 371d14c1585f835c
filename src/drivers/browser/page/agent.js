// @ts-check
// The methods that the Rust driver calls in a document. They run in an isolated world, so page
// scripts can neither access them nor modify the built-ins that they use.

/** How long one call retries before it reports its `NotActionableError`. */
const RETRY_TIMEOUT_MS = 100;

/**
 * The driver calls public methods by name. A method that throws `NotActionableError` is retried, so
 * it must not change anything but the focus and the scroll position before it throws.
 */
class Agent {
  /**
   * The elements that the last call located, for use by the next call.
   * @type {Element[]}
   */
  elements = [];
  /** @type {PressGuard | null} */
  #pressGuard = null;
  /**
   * The field of the last `fill`.
   * @type {{element: Element, target: Target} | null}
   */
  #filledField = null;
  /** @type {ValueGuard | null} */
  #valueGuard = null;
  #validationObserver = new ValidationObserver();
  /** @type {Animation[]} */
  #masks = [];

  /**
   * Calls the method `methodName` with `args`, retrying for up to `RETRY_TIMEOUT_MS`.
   * @param {string} methodName
   * @param {unknown[]} args
   * @param {boolean} needsDom
   */
  async invoke(methodName, args, needsDom) {
    const deadline = performance.now() + RETRY_TIMEOUT_MS;
    for (;;) {
      const start = performance.now();
      try {
        if (needsDom && !isDomReady()) throw new NotActionableError("the page is still loading");
        const method = /** @type {Function} */ (Reflect.get(this, methodName));
        return { value: (await method.apply(this, args)) ?? null };
      } catch (error) {
        if (error instanceof NonRetryableError) return { nonRetryable: error.message };
        if (!(error instanceof NotActionableError)) throw error;
        const now = performance.now();
        if (now >= deadline) {
          return { [error instanceof NoMatchError ? "notFound" : "notActionable"]: error.message };
        }
        // Retrying a slow query after every mutation would starve the page's own scripts.
        if (now - start > 5) await sleep(now - start);
        else await waitForMutation(deadline - now);
      }
    }
  }

  /** Returns the origin that receives typed input. A frame with no URL inherits its parent's. */
  getOrigin() {
    return origin === "null" ? location.href : origin;
  }

  /** Waits for the page to handle input, and returns the result of the last mouse press. */
  async waitForInputResult() {
    await waitForQueuedTasks();
    const guard = this.#pressGuard;
    this.#pressGuard = null;
    guard?.release();
    return { press: guard?.outcome, ...this.takeInputResult() };
  }

  /** Returns the fields that the page has changed or rejected since the last call. */
  takeInputResult() {
    const changedField = this.#valueGuard?.changedValue;
    if (changedField) this.#releaseValueGuard();
    return { changedField, invalidField: this.#validationObserver.takeInvalidField() };
  }

  #releaseValueGuard() {
    this.#valueGuard?.release();
    this.#valueGuard = null;
  }

  /**
   * Stores the frame element that matches `target` in `elements`.
   * @param {Target} target
   */
  locateFrame(target) {
    const [element] = (this.elements = [findSingleMatch(target)]);
    if (!element.matches("iframe, frame"))
      throw new NonRetryableError(`${formatOpeningTag(element)} is not a frame`);
  }

  /** @param {Target} target */
  hasNoMatch(target) {
    return findMatches(target).length === 0;
  }

  /**
   * Returns up to five names that contain the text of `target`, if it has no visible match.
   * @param {Target} target
   */
  listPartialMatches(target) {
    if (locateElements(target).some(isVisible)) return [];
    const { candidates, expected } = findCandidates(target.by);
    const names = candidates
      .filter(({ element }) => isVisible(element))
      .filter(
        ({ element }) =>
          ![...secretFields].some((field) => element.contains(field) && !isField(field)),
      )
      .map(({ names }) => names[0].toWellFormed())
      .filter((name) => name.length < 10000 && normalizeName(name) !== normalizeName(expected));
    return [...new Set(names)].slice(0, 5);
  }

  /**
   * Converts `point` from the coordinates of the frame in `elements` to those of this document.
   * @param {Point} point
   */
  toParentPoint(point) {
    const [frame] = this.elements;
    requireVisible(frame);
    const { x, y } = toParentCoordinates(frame, point);
    if (!findElementAt({ x, y })) {
      scrollBy({ left: x - innerWidth / 2, top: y - innerHeight / 2, behavior: "instant" });
    }
    return findUncoveredPoint(frame, () => [toParentCoordinates(frame, point)]);
  }

  /**
   * Returns the point at which the mouse hits `target`, and installs a `PressGuard`.
   * @param {Target} target
   * @param {"hover" | "click" | "check"} purpose
   * @param {boolean} forceStabilityCheck True if an earlier press missed the target.
   */
  async findClickPoint(target, purpose, forceStabilityCheck) {
    this.#pressGuard?.release();
    const control = purpose === "check" ? findControl(target) : findSingleMatch(target);
    this.elements = [control];
    // A styled checkbox is often hidden, with its label rendered instead.
    const surfaces = [control, ...(purpose === "check" ? getLabels(control) : [])];
    let firstError;
    for (const surface of surfaces) {
      try {
        requireVisible(surface);
        if (purpose !== "hover") requireEnabled(control);
        await requireStable(surface, forceStabilityCheck);
        const point = findUncoveredPoint(surface);
        this.#pressGuard = new PressGuard(control);
        return point;
      } catch (error) {
        firstError ??= error;
      }
    }
    throw firstError;
  }

  /** Whether this document has had a `pointermove` event since the last `findClickPoint` call. */
  async isHovered() {
    if (!this.#pressGuard?.isHovered) await waitForAnimationFrame();
    return this.#pressGuard?.isHovered ?? false;
  }

  /**
   * Whether the control needs a click for its state to equal `checked`.
   * @param {Target} target
   * @param {boolean} checked
   */
  mustToggle(target, checked) {
    const control = findControl(target);
    const needsToggle = isChecked(control) !== checked;
    if (needsToggle && !checked && control.matches("[type=radio], [role=radio]")) {
      throw new NonRetryableError("a radio button cannot be unchecked; check another one");
    }
    return needsToggle;
  }

  /**
   * @param {Target} target
   * @param {boolean} checked
   */
  verifyChecked(target, checked) {
    // Checking a list item often removes it from the page.
    const clicked = this.elements[0] && findCurrentControl(this.elements[0], target);
    if (clicked && findMatches(target).length && isChecked(clicked) !== checked) {
      throw new NotActionableError("the click did not change it");
    }
  }

  /** @param {Target} target */
  focus(target) {
    const element = findControl(target);
    requireActionable(element);
    if (element !== document.body) focusElement(element);
  }

  /**
   * Selects the content of the field, so that typing replaces it, and returns its properties.
   * @param {Target} target
   * @param {boolean} isSecret
   */
  prepareField(target, isSecret) {
    const [element] = (this.elements = [findControl(target)]);
    const type = element instanceof HTMLInputElement ? element.type : "text";
    const isPicker = PICKER_INPUT_TYPES.includes(type);
    requireActionable(element);
    if (
      isField(element)
        ? !isPicker && !TEXT_INPUT_TYPES.includes(type)
        : !element.matches(":read-write")
    ) {
      throw new NonRetryableError(`${formatOpeningTag(element)} is not a text field`);
    }
    if (isField(element) && element.readOnly) throw new NotActionableError("it is read-only");
    selectContent(element);
    this.#filledField = { element, target };
    if (isSecret) secretFields.add(element);
    const isNumeric = type === "number";
    const maxLength =
      isField(element) && !isNumeric && element.maxLength >= 0 ? element.maxLength : null;
    return { origin: this.getOrigin(), isPicker, isNumeric, maxLength };
  }

  /** Returns the field of the last `fill`, or null if the page has removed it. */
  #findFilledField() {
    if (!this.#filledField) return null;
    const field = findCurrentControl(this.#filledField.element, this.#filledField.target);
    if (field && secretFields.has(this.#filledField.element)) secretFields.add(field);
    return field;
  }

  /**
   * Returns the value of the filled field if it differs from `expected`. Otherwise returns null,
   * and installs a `ValueGuard` if the field has the focus.
   * @param {string} expected
   */
  verifyValue(expected) {
    this.#releaseValueGuard();
    const field = this.#findFilledField();
    if (!field) return null;
    if (field instanceof HTMLInputElement && PICKER_INPUT_TYPES.includes(field.type)) {
      return field.value === sanitizeValue(field, expected) ? null : describeValue(field);
    }
    if (!hasValue(field, expected)) return describeValue(field);
    if (field.matches(":focus")) this.#valueGuard = new ValueGuard(field, expected);
    return null;
  }

  /** Returns false if the filled field no longer accepts input. */
  reselectField() {
    const field = this.#findFilledField();
    if (!field?.matches(":read-write") || !isVisible(field)) return false;
    selectContent(field);
    return true;
  }

  async isFieldFocused() {
    await waitForQueuedTasks();
    const field = this.#findFilledField();
    return field?.matches(":focus, :read-write:focus *") ?? false;
  }

  /**
   * Moves the focus from the filled field to `next`, and verifies its value again.
   * @param {Target} next
   * @param {string} expected
   */
  async blurField(next, expected) {
    const field = this.#findFilledField();
    let control;
    try {
      control = findControl(next);
    } catch (error) {
      if (error instanceof NotActionableError || error instanceof NonRetryableError) return null;
      throw error;
    }
    if (!field || !isSiblingControl(control, field)) return null;
    this.#releaseValueGuard();
    /** @type {HTMLElement} */ (control).focus({ preventScroll: true });
    await waitForQueuedTasks();
    return this.verifyValue(expected);
  }

  /**
   * Assigns `value` to the picker input in `elements`.
   * @param {string} value
   */
  setPickerValue(value) {
    const field = /** @type {HTMLInputElement} */ (this.elements[0]);
    const sanitized = sanitizeValue(field, value);
    const isAccepted = field.type === "range" ? +sanitized === +value : sanitized !== "";
    if (field.type === "color" ? sanitized !== value.toLowerCase() : value && !isAccepted) {
      throw new NonRetryableError(`a field of type ${field.type} does not take that value`);
    }
    field.value = value;
    dispatchChangeEvents(field);
  }

  /**
   * Stores the `<select>` and its options that match `values` in `elements`.
   * @param {Target} target
   * @param {string[]} values
   * @param {"value" | "label" | null} by
   */
  locateOptions(target, values, by) {
    const select = findControl(target);
    if (!(select instanceof HTMLSelectElement)) {
      throw new NonRetryableError(
        `${formatOpeningTag(select)} is not a <select>; click it, then click the option`,
      );
    }
    requireActionable(select);
    if (values.length > 1 && !select.multiple)
      throw new NonRetryableError("it takes only one value");
    this.elements = [select, ...values.map((value) => findOption(select, value, by))];
  }

  /** Selects the options in `elements`, and returns the selected values. */
  selectOptions() {
    const select = /** @type {HTMLSelectElement} */ (this.elements[0]);
    select.focus();
    select.selectedIndex = -1;
    for (const option of select.options) if (this.elements.includes(option)) option.selected = true;
    const values = getSelectedValues(select);
    dispatchChangeEvents(select);
    return values;
  }

  /**
   * @param {Target} target
   * @param {string[]} expected The return value of `selectOptions`.
   */
  hasOtherSelection(target, expected) {
    const select = findCurrentControl(this.elements[0], target);
    if (!(select instanceof HTMLSelectElement)) return false;
    return JSON.stringify(getSelectedValues(select)) !== JSON.stringify(expected);
  }

  /**
   * Whether the target is a file input, which may be hidden, and not a button that opens one.
   * @param {Target} target
   */
  isFileInput(target) {
    const [element] = (this.elements = [findControl(target)]);
    requireEnabled(element);
    return element.matches("input[type=file]");
  }

  acceptsMultipleFiles() {
    return this.elements[0].hasAttribute("multiple");
  }

  /** Stores a detached file input, which the page cannot access, in `elements`. */
  createDetachedFileInput() {
    const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
    this.elements = [input];
  }

  getFileSizes() {
    const { files } = /** @type {HTMLInputElement} */ (this.elements[0]);
    return Array.from(files ?? [], (file) => file.size);
  }

  /** @param {"top" | "bottom" | Target} destination */
  async scroll(destination) {
    if (typeof destination === "string") {
      const container = findScrollContainer();
      container.scrollTo({
        top: destination === "top" ? 0 : container.scrollHeight,
        behavior: "instant",
      });
    } else {
      const element = findSingleMatch(destination);
      // A zero-size sentinel element at the end of a list is a valid target.
      if (!element.getClientRects().length) requireVisible(element);
      element.scrollIntoView({ block: "center", behavior: "instant" });
    }
    // Scroll events are dispatched with the next animation frame.
    await waitForAnimationFrame();
  }

  /**
   * @param {Target} target
   * @param {"visible" | "hidden" | "attached" | "detached" | "enabled"} state
   */
  requireState(target, state) {
    const isAbsence = state === "detached" || state === "hidden";
    // The text `Saving` does not count as absent while the page shows `Saving...`.
    const exact = target.exact ?? !(isAbsence && "text" in target.by);
    const matches = findMatches({ ...target, exact });
    if (isAbsence) {
      if (matches.some(isVisible)) throw new NotActionableError("it is still visible");
      if (state === "detached" && matches.length)
        throw new NotActionableError("it is still in the page");
      return;
    }
    if (!matches.length) throw createNoMatchError(target);
    if (state === "attached") return;
    if (!matches.some(isVisible)) throw new NotActionableError("it is not visible");
    if (
      state === "enabled" &&
      !matches.some((element) => isVisible(element) && isEnabled(element))
    ) {
      throw new NotActionableError("it is disabled");
    }
  }

  /** @param {string} text */
  hasVisibleText(text) {
    const cache = new Map();
    if (document.documentElement) getText(document.documentElement, { visibleOnly: true, cache });
    return [...cache.values()].some(createPhraseMatcher(text));
  }

  /** @param {string} text */
  requireVisibleText(text) {
    if (!this.hasVisibleText(text)) throw new NotActionableError("the page does not show it");
  }

  /** @param {Target} target */
  getContent(target) {
    return serializeContent(target);
  }

  /**
   * @param {Target} target
   * @param {string | null} previousContent
   */
  requireChanged(target, previousContent) {
    this.requireState(target, "visible");
    if (serializeContent(target) === previousContent)
      throw new NotActionableError("its content is the same");
  }

  /**
   * Returns the screenshot clip rectangle, relative to the top left corner of the page.
   * @param {Target | null} target The whole page, if null.
   */
  getClip(target) {
    if (!target) return getPageClip();
    const element = findSingleMatch(target);
    requireVisible(element);
    element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
    const { x, y, width, height } = element.getBoundingClientRect();
    return this.#toPageCoordinates({ x, y, width, height });
  }

  /**
   * Converts `clip` from the coordinates of the frame in `elements` to those of this document.
   * @param {Point & {width: number, height: number}} clip
   */
  toParentClip(clip) {
    return this.#toPageCoordinates({ ...clip, ...toParentCoordinates(this.elements[0], clip) });
  }

  /** @param {Point & {width: number, height: number}} clip */
  #toPageCoordinates(clip) {
    return window === top ? { ...clip, x: clip.x + scrollX, y: clip.y + scrollY } : clip;
  }

  /** Stores each element that has a value or direct text in `elements`, and returns those texts. */
  collectTexts() {
    const entries = listTextEntries();
    this.elements = entries.map(({ element }) => element);
    return entries.map(({ text }) => text.toWellFormed());
  }

  /**
   * Makes secret fields and the `elements` at `indices` transparent. An animation needs no
   * DOM mutation, and works under any content security policy.
   * @param {number[]} indices
   */
  mask(indices) {
    for (const element of [...secretFields, ...indices.map((index) => this.elements[index])]) {
      const maskedElement = element.closest("select") ?? element;
      this.#masks.push(
        maskedElement.animate({ opacity: 0, filter: "opacity(0)" }, { fill: "forwards" }),
      );
    }
  }

  unmask() {
    for (const mask of this.#masks.splice(0)) mask.cancel();
  }

  /** @param {number} limit */
  record(limit) {
    const { parts, frames, length } = new DomSerializer(limit);
    this.elements = frames;
    return {
      storage: window === top ? computeStorageDigests() : {},
      title: document.title.toWellFormed(),
      parts: length > limit ? null : parts.map((part) => part.toWellFormed()),
    };
  }
}
