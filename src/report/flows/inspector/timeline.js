// @ts-check
// The virtualized list of steps: only the rows in the viewport are rendered.

/** Must equal the height of `.row` in inspector.css. */
const ROW_HEIGHT_PX = 30;

class Timeline {
  /** The indices of the `run.entries` that match the search. */
  filteredIndices;
  selected = 0;

  /**
   * @param {Run} run
   * @param {HTMLElement} list The scroll container.
   * @param {HTMLElement} rows
   * @param {(index: number) => void} onSelect
   */
  constructor(run, list, rows, onSelect) {
    this.run = run;
    this.list = list;
    this.rows = rows;
    this.onSelect = onSelect;
    this.filteredIndices = [...run.entries.keys()];
    list.addEventListener("scroll", () => this.#render());
    new ResizeObserver(() => this.#render()).observe(list);
  }

  /** @param {RegExp | undefined} pattern */
  filter(pattern) {
    const { entries } = this.run;
    this.filteredIndices = [...entries.keys()].filter(
      (index) => !pattern || matchesEntry(entries[index], pattern),
    );
    this.select(
      this.filteredIndices.includes(this.selected)
        ? this.selected
        : (this.filteredIndices[0] ?? this.selected),
    );
  }

  /** @param {number} index */
  select(index) {
    this.selected = index;
    this.rows.style.height = `${this.filteredIndices.length * ROW_HEIGHT_PX}px`;
    const top = this.filteredIndices.indexOf(index) * ROW_HEIGHT_PX;
    const minScrollTop = top + ROW_HEIGHT_PX - this.list.clientHeight;
    this.list.scrollTop = Math.min(top, Math.max(this.list.scrollTop, minScrollTop));
    this.list.setAttribute("aria-activedescendant", `step-${index}`);
    this.#render();
    this.onSelect(index);
  }

  /** @param {number} rowCount */
  move(rowCount) {
    const position = this.filteredIndices.indexOf(this.selected) + rowCount;
    this.select(
      this.filteredIndices[Math.max(0, Math.min(position, this.filteredIndices.length - 1))] ??
        this.selected,
    );
  }

  get visibleRowCount() {
    return Math.ceil(this.list.clientHeight / ROW_HEIGHT_PX);
  }

  /** Returns the index of the next diverged, failed or notable step, wrapping around at the end. */
  findNextProblem() {
    const problems = this.filteredIndices.filter((index) => {
      const { path, state, marks } = this.run.entries[index];
      const isFlagged = [state, ...marks].some(([tone]) => tone === "bad" || tone === "notable");
      return index === this.run.diverged || (path !== "" && isFlagged);
    });
    return problems.find((index) => index > this.selected) ?? problems[0] ?? this.selected;
  }

  #render() {
    const first = Math.max(0, Math.floor(this.list.scrollTop / ROW_HEIGHT_PX) - 5);
    const indices = this.filteredIndices.slice(first, first + this.visibleRowCount + 10);
    this.rows.replaceChildren(
      ...indices.map((index, offset) => this.#renderRow(index, first + offset)),
    );
  }

  /**
   * @param {number} index
   * @param {number} position
   */
  #renderRow(index, position) {
    const entry = this.run.entries[index];
    const diverged = index === this.run.diverged;
    const tone = diverged ? "bad" : entry.state[0];
    const bar = createElement("span", `bar ${tone}`);
    const totalMs = Math.max(this.run.entries[0].ms, 1);
    bar.style.left = `min(${(100 * entry.start) / totalMs}%, 100% - 3px)`;
    bar.style.width = `${(100 * entry.ms) / totalMs}%`;
    const nameOffset = entry.path.lastIndexOf("/") + 1;
    const parentPath = createElement("span", "faint", entry.path.slice(0, nameOffset));
    const name = createElement(
      "span",
      "name",
      parentPath,
      entry.path.slice(nameOffset) || "The run",
    );
    const badges = [...(entry.state[0] === "good" ? [] : [entry.state]), ...entry.marks];
    if (diverged) badges.unshift(["bad", "diverged"]);
    const row = createElement(
      "div",
      "row",
      createElement("span", `dot ${tone}`),
      createElement("span", "label", name, ...badges.map(renderBadge)),
      createElement("span", "kind", entry.kind),
      createElement("span", "track", bar),
      createElement("span", "took", entry.took),
    );
    row.id = `step-${index}`;
    row.title = `${entry.path} ${entry.call}`.trim();
    row.role = "option";
    row.ariaSelected = String(index === this.selected);
    row.ariaPosInSet = String(position + 1);
    row.ariaSetSize = String(this.filteredIndices.length);
    row.style.top = `${position * ROW_HEIGHT_PX}px`;
    row.onclick = () => this.select(index);
    return row;
  }
}

/**
 * @param {Entry} entry
 * @param {RegExp} pattern
 */
function matchesEntry(entry, pattern) {
  return (
    [entry.path, entry.kind, entry.call].some((text) => pattern.test(text)) ||
    [entry.state, ...entry.marks, ...entry.notes].some(([, text]) => pattern.test(text)) ||
    entry.parts.some(([, format, text]) => format !== "png" && pattern.test(text))
  );
}
