// Puts text and rows on the page. Nothing here takes markup.

/** @typedef {{ label: string, act: () => unknown }} Action */
/**
 * @typedef {object} Cell
 * @property {string} [text]
 * @property {string} [kind] Its class.
 * @property {string} [colour] Of a dot before the text.
 * @property {number | null} [progress] From 0 to 1, for a bar before the text.
 * @property {Action} [action] A button in place of the text.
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
 * Calls `submit` with a form's fields, and shows what it returns or throws.
 *
 * @type {(selector: string, submit: (fields: object) => Promise<string | void>) => void}
 */
export function onSubmit(selector, submit) {
  const [form, output] = [element(selector), element(`${selector} output`)];
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(/** @type {HTMLFormElement} */ (form)));
    const outcome = await submit(fields).catch((/** @type {Error} */ error) => error);
    output.classList.toggle("bad", outcome instanceof Error);
    setText(output, outcome instanceof Error ? outcome.message : (outcome ?? ""));
  });
}

/** A table's body. Only what has changed is touched, so focus stays and 500 rows cost little. */
export class Rows {
  #body;
  /** @type {Map<string, HTMLTableRowElement>} */
  #rows = new Map();
  /** @type {WeakMap<Element, string>} */
  #shown = new WeakMap();

  /** @param {string} selector */
  constructor(selector) {
    this.#body = element(selector);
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
      cells.forEach((cell, place) => this.#fill(row.cells[place] ?? row.insertCell(), cell));
    }
  }

  /** @type {(place: HTMLElement, cell: Cell) => void} */
  #fill(place, cell) {
    const looks = JSON.stringify(cell);
    if (this.#shown.get(place) === looks) return;
    this.#shown.set(place, looks);
    place.className = cell.kind ?? "";
    place.title = cell.kind === "wide" ? (cell.action?.label ?? cell.text ?? "") : "";
    place.replaceChildren(...contents(cell));
  }
}

/**
 * @param {Cell} cell
 * @returns {Generator<Node, void, void>}
 */
function* contents({ text = "", colour, progress, action }) {
  if (colour) yield swatch(colour);
  if (typeof progress === "number")
    yield Object.assign(document.createElement("progress"), { value: progress });
  if (!action) return yield Object.assign(document.createElement("bdi"), { textContent: text });
  const { label: textContent, act: onclick } = action;
  yield Object.assign(document.createElement("button"), { textContent, onclick });
}
