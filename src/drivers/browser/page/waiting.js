// @ts-check
// Waits for a document to load or change.

/**
 * Resolves when the DOM changes, or after `ms`, since style and property changes are unobservable.
 * @param {number} ms
 */
async function waitForMutation(ms) {
  const observer = new MutationObserver(() => notify());
  const { promise: changed, resolve } = Promise.withResolvers();
  const notify = () => resolve(null);
  document.addEventListener("DOMContentLoaded", notify);
  if (isDomReady()) {
    const observerOptions = {
      subtree: true,
      childList: true,
      attributes: true,
      characterData: true,
    };
    for (const root of [
      document,
      ...listElements().flatMap((element) => element.shadowRoot ?? []),
    ]) {
      observer.observe(root, observerOptions);
    }
  }
  await Promise.race([changed, sleep(ms)]);
  observer.disconnect();
  document.removeEventListener("DOMContentLoaded", notify);
  // The script that made the change may not have finished yet.
  await sleep(0);
}

/**
 * Unlike `setTimeout`, this also works in a document with scripting disabled.
 * @param {number} ms
 */
function sleep(ms) {
  return scheduler.postTask(() => {}, { delay: Math.ceil(ms) });
}

/** Resolves after the tasks that the page has queued, and its zero-delay timers. */
function waitForQueuedTasks() {
  if (matchMedia("(scripting: none)").matches) return sleep(0);
  return new Promise((resolve) => setTimeout(resolve));
}

/** Whether the DOM is built and its deferred scripts have run. */
function isDomReady() {
  if (document.readyState !== "interactive") return document.readyState === "complete";
  const [timing] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation")
  );
  return !timing || timing.domContentLoadedEventStart > 0;
}
