// @ts-check
// Hit testing: finds a point at which the mouse hits an element, and verifies the press.

/** @typedef {{x: number, y: number}} Point */

const PRESS_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click"];

/** Alignments to try, in order, when a fixed header or footer covers an element. */
const SCROLL_ALIGNMENTS = /** @type {const} */ (["center", "end", "start"]);

function waitForAnimationFrame() {
  // An offscreen frame gets no animation frames.
  return Promise.race([new Promise(requestAnimationFrame), sleep(100)]);
}

/** @param {Point} point */
function findElementAt({ x, y }) {
  let element = document.elementFromPoint(x, y);
  for (;;) {
    const inner = element?.shadowRoot?.elementFromPoint(x, y);
    if (!inner || inner === element) return element;
    element = inner;
  }
}

/**
 * Whether a mouse press on `hit` activates `element`.
 * @param {Element} hit
 * @param {Element} element
 */
function isHitTarget(hit, element) {
  const ancestors = getAncestorPath(hit);
  if ([element, ...getLabels(element)].some((candidate) => ancestors.includes(candidate)))
    return true;
  // A button's text or icon may pass pointer events through to the button.
  return hit === element.closest("button, a[href], [role=button], [role=link]");
}

/**
 * Returns the center of each box of `element`, clipped to the viewport.
 * @param {Element} element
 */
function getVisibleCenters(element) {
  return getBoxes(element).flatMap((box) => {
    const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
    const [upper, lower] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
    return left < right && upper < lower ? [{ x: (left + right) / 2, y: (upper + lower) / 2 }] : [];
  });
}

/**
 * Scrolls until `element` is not covered at a point from `getCandidates`, and returns that point.
 * @param {Element} element
 * @param {() => Point[]} getCandidates
 */
function findUncoveredPoint(element, getCandidates = () => getVisibleCenters(element)) {
  let coveringElement = null;
  for (const block of [null, ...SCROLL_ALIGNMENTS]) {
    if (block) element.scrollIntoView({ block, inline: "center", behavior: "instant" });
    for (const point of getCandidates()) {
      const hit = findElementAt(point);
      if (hit && isHitTarget(hit, element)) return point;
      coveringElement ??= hit;
    }
  }
  throw new NotActionableError(
    coveringElement
      ? `it is covered by ${formatOpeningTag(coveringElement)}`
      : "it is outside the viewport",
  );
}

/**
 * Throws `NotActionableError` if `element` moves between two animation frames. The check runs only
 * if it is animated or `forceStabilityCheck` is set.
 * @param {Element} element
 * @param {boolean} forceStabilityCheck
 */
async function requireStable(element, forceStabilityCheck) {
  const isAnimated = getAncestorPath(element)
    .flatMap((ancestor) => ancestor.getAnimations())
    .some(
      ({ playState, effect }) =>
        playState === "running" && effect?.getComputedTiming().endTime !== Infinity,
    );
  if (!isAnimated && !forceStabilityCheck) return;
  const getBounds = () => JSON.stringify(element.getBoundingClientRect());
  await waitForAnimationFrame();
  const before = getBounds();
  await waitForAnimationFrame();
  if (getBounds() !== before) throw new NotActionableError("it keeps moving");
}

/**
 * Converts a point from the coordinates of `frame` to those of its parent document.
 * @param {Element} frame
 * @param {Point} point
 */
function toParentCoordinates(frame, { x, y }) {
  const box = frame.getBoundingClientRect();
  const style = getComputedStyle(frame);
  const scale = box.width / /** @type {HTMLElement} */ (frame).offsetWidth;
  return {
    x: box.left + (frame.clientLeft + parseFloat(style.paddingLeft) + x) * scale,
    y: box.top + (frame.clientTop + parseFloat(style.paddingTop) + y) * scale,
  };
}

/**
 * Cancels a mouse press that hits another element, so that it is safe to retry. The page can change
 * between the hit test and the press.
 */
class PressGuard {
  /** @type {"notReceived" | "onTarget" | "offTarget"} */
  outcome = "notReceived";
  isHovered = false;
  #controller = new AbortController();

  /** @param {Element} element */
  constructor(element) {
    // A press on a frame goes to the document inside it.
    if (element.matches("iframe, frame, embed, object")) this.outcome = "onTarget";
    const options = { capture: true, signal: this.#controller.signal };
    addEventListener("pointermove", () => (this.isHovered = true), options);
    for (const type of PRESS_EVENTS) {
      addEventListener(type, (event) => this.#handlePress(event, element), options);
    }
  }

  /**
   * @param {Event} event
   * @param {Element} element
   */
  #handlePress(event, element) {
    if (!event.isTrusted) return;
    if (this.outcome === "notReceived") {
      const [hit] = event.composedPath();
      this.outcome = hit instanceof Element && isHitTarget(hit, element) ? "onTarget" : "offTarget";
    }
    if (this.outcome === "offTarget") {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  }

  release() {
    this.#controller.abort();
  }
}
