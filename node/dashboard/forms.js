// Submits a form once, and reads its fields.

import { element, setText } from "./dom.js";

/** The same fields again within this time are a double click, or a key that has bounced. */
const REPEAT_MS = 1000;

/** A form's fields. One that is empty gives undefined, so that JSON leaves it out. */
export class Fields {
  #data;

  /** @param {FormData} data */
  constructor(data) {
    this.#data = data;
  }

  /** @param {string} name */
  all(name) {
    return this.#data.getAll(name).map(String);
  }

  /** @param {string} name */
  text(name) {
    return this.all(name)[0]?.trim() || undefined;
  }

  /** @param {string} name */
  number(name) {
    return this.text(name) === undefined ? undefined : Number(this.text(name));
  }

  /** @param {string} name */
  lines(name) {
    return (this.text(name) ?? "").split("\n").flatMap((line) => line.trim() || []);
  }

  /**
   * Lines of `NAME=VALUE`, as an object.
   *
   * @param {string} name
   */
  assignments(name) {
    const assigned = new Map();
    for (const line of this.lines(name)) {
      const [, key, value] = line.match(/^([^=]+?)\s*=\s*(.*)$/) ?? [];
      if (!key) throw new Error(`Write “${line}” as NAME=VALUE.`);
      if (assigned.has(key)) throw new Error(`${key} is given twice.`);
      assigned.set(key, value);
    }
    return Object.fromEntries(assigned);
  }

  /** @param {string} name */
  files(name) {
    return this.#data.getAll(name).flatMap((file) => (file instanceof File && file.name ? file : []));
  }
}

/**
 * Calls `submit` with a form's fields and the value of its button, and shows what that returns or throws.
 *
 * @type {(selector: string, submit: (fields: Fields, button: string) => Promise<string | void>) => void}
 */
export function onSubmit(selector, submit) {
  const form = /** @type {HTMLFormElement} */ (element(selector));
  const output = element(`${selector} output`);
  let last = { sent: "", until: 0 };
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [data, button] = [new FormData(form), event.submitter?.getAttribute("value") ?? ""];
    const values = [...data.values()].map((value) => (value instanceof File ? value.name : value));
    const sent = JSON.stringify([button, values]);
    if (form.ariaBusy || (sent === last.sent && performance.now() < last.until)) return;
    form.ariaBusy = "true";
    const outcome = await submit(new Fields(data), button).catch((/** @type {Error} */ error) => error);
    form.ariaBusy = null;
    last = { sent, until: outcome instanceof Error ? 0 : performance.now() + REPEAT_MS };
    output.classList.toggle("bad", outcome instanceof Error);
    setText(output, outcome instanceof Error ? outcome.message : (outcome ?? ""));
  });
}
