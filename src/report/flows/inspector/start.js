// @ts-check
// Parses the run data, and sets up the search field, the key bindings and the two panes.

/**
 * @typedef {[tone: string, text: string]} Label
 * @typedef {[title: string, format: "json" | "text" | "page" | "png", text: string]} Section
 * @typedef {{path: string, kind: string, state: Label, start: number, ms: number, took: string,
 *   call: string, marks: Label[], notes: Label[], parts: Section[]}} Entry
 * @typedef {{asked: number | null, diverged: number | null, entries: Entry[]}} Run
 */

function startInspector() {
  const getElement = (/** @type {string} */ id) =>
    /** @type {HTMLElement} */ (document.getElementById(id));
  const [list, pane] = [getElement("steps"), getElement("detail")];
  const search = /** @type {HTMLInputElement} */ (getElement("search"));
  const divergence = document.querySelector("template");
  /** @type {Run} */
  const run = JSON.parse(getElement("data").textContent ?? "");
  getElement("data").remove();

  const getSearchPattern = () => {
    const query = search.value.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return query ? new RegExp(query, "i") : undefined;
  };
  const timeline = new Timeline(run, list, getElement("rows"), (index) => {
    const divergenceNode = index === run.diverged ? divergence?.content.cloneNode(true) : undefined;
    pane.replaceChildren(...renderDetail(run.entries[index], divergenceNode));
    pane.scrollTop = 0;
    highlightMatches(pane, getSearchPattern());
  });
  /** @param {string} query */
  const applySearch = (query) => {
    if (search.value !== query) search.value = query;
    timeline.filter(getSearchPattern());
    getElement("count").textContent = query
      ? `${timeline.filteredIndices.length.toLocaleString("en")} found`
      : "";
  };
  search.addEventListener("input", () => applySearch(search.value));
  document.getElementById("show-divergence")?.addEventListener("click", () => {
    applySearch("");
    timeline.select(run.diverged ?? 0);
  });

  /** @type {Record<string, () => void>} */
  const searchKeys = {
    ArrowDown: () => timeline.move(1),
    ArrowUp: () => timeline.move(-1),
    PageDown: () => timeline.move(timeline.visibleRowCount - 1),
    PageUp: () => timeline.move(1 - timeline.visibleRowCount),
    Enter: () => (document.activeElement === search ? list : pane).focus(),
    Escape: () => {
      if (document.activeElement === search) applySearch("");
      list.focus();
    },
  };
  /** @type {Record<string, () => void>} */
  const globalKeys = {
    j: searchKeys.ArrowDown,
    k: searchKeys.ArrowUp,
    n: () => timeline.select(timeline.findNextProblem()),
    "/": () => (search.focus(), search.select()),
    Escape: searchKeys.Escape,
  };
  /** @type {Record<string, () => void>} */
  const listKeys = {
    ...searchKeys,
    ...globalKeys,
    Home: () => timeline.move(-Infinity),
    End: () => timeline.move(Infinity),
  };
  document.addEventListener("keydown", (event) => {
    const keys =
      event.target === search ? searchKeys : event.target === list ? listKeys : globalKeys;
    if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  });

  const failedIndex = run.entries.findLastIndex((entry) => entry.state[0] === "bad");
  timeline.select(run.asked ?? run.diverged ?? Math.max(failedIndex, 0));
  list.focus();
}

startInspector();
