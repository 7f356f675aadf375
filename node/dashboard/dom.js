// Puts text and rows on the page. Nothing here takes markup.

/** @typedef {{ label: string, act: () => unknown }} Action */
/**
 * @typedef {object} Cell
 * @property {string} [text]
 * @property {string} [kind] Its class.
 * @property {string} [colour] Of a dot before the text.
 * @property {number | null} [progress] From 0 to 1, for a bar before the text.
 * @property {(Action | false)[]} [actions] Buttons in place of the text.
 */

export const element = (/** @type {string} */ selector) =>
  /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Writing the same again would undo a selection, and cost a layout.
 *
 * @type {(node: Node, text: string) => void}
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {string} colour */
export function swatch(colour) {
  const dot = Object.assign(document.createElement("span"), { className: "swatch" });
  dot.style.background = colour;
  return dot;
}

/**
 * Has a button do `act`, once however it is clicked. It is off until that has ended.
 *
 * @type {(button: HTMLButtonElement, act: () => unknown) => void}
 */
export function onPress(button, act) {
  button.onclick = async ({ detail: clicks }) => {
    // The second of a double click may land on another row's button, which has moved here.
    if (clicks > 1 || button.ariaDisabled) return;
    button.ariaDisabled = "true";
    await Promise.resolve(act()).finally(() => (button.ariaDisabled = null));
  };
}

/** A table's body. Only what has changed is touched, so focus stays and 500 rows cost little. */
export class Rows {
  #body;
  #headings;
  /** @type {Map<string, HTMLTableRowElement>} */
  #rows = new Map();
  /** @type {WeakMap<Element, string>} */
  #shown = new WeakMap();

  /** @param {string} selector */
  constructor(selector) {
    this.#body = element(selector);
    this.#headings = [...(this.#body.previousElementSibling?.querySelectorAll("th") ?? [])];
  }

  /** @type {(rows: Map<string, Cell[]>, current?: string) => void} */
  show(rows, current) {
    for (const [key, row] of this.#rows) {
      if (rows.has(key)) continue;
      row.remove();
      this.#rows.delete(key);
    }
    let next = this.#body.firstChild;
    for (const [key, cells] of rows) {
      const row = this.#rows.get(key) ?? document.createElement("tr");
      this.#rows.set(key, row);
      if (row === next) next = row.nextSibling;
      else this.#body.insertBefore(row, next);
      if (key === current) row.setAttribute("aria-current", "true");
      else row.removeAttribute("aria-current");
      cells.forEach((cell, column) => this.#fill(row.cells[column] ?? this.#addCell(row), cell));
    }
  }

  /**
   * On a narrow screen a row is a block of cells, which then show their own headings.
   *
   * @param {HTMLTableRowElement} row
   */
  #addCell(row) {
    const heading = this.#headings[row.cells.length].textContent ?? "";
    const cell = row.insertCell();
    cell.dataset.heading = heading;
    return cell;
  }

  /** @type {(place: HTMLElement, cell: Cell) => void} */
  #fill(place, cell) {
    const looks = JSON.stringify(cell);
    if (this.#shown.get(place) === looks) return;
    this.#shown.set(place, looks);
    place.className = cell.kind ?? "";
    place.replaceChildren(...contents(cell));
    place.title = cell.kind === "wide" ? (place.textContent ?? "") : "";
  }
}

/**
 * @param {Cell} cell
 * @returns {Generator<Node, void, void>}
 */
function* contents({ text = "", colour, progress, actions }) {
  if (colour) yield swatch(colour);
  if (typeof progress === "number")
    yield Object.assign(document.createElement("progress"), { value: progress });
  if (!actions) return yield Object.assign(document.createElement("bdi"), { textContent: text });
  for (const action of actions) {
    if (!action) continue;
    const button = Object.assign(document.createElement("button"), { textContent: action.label });
    onPress(button, action.act);
    yield button;
  }
}
