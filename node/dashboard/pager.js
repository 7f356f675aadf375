// The buttons that move through a long list, a page at a time.

import { element, setText } from "./dom.js";
import { number } from "./words.js";

export class Pager {
  skip = 0;
  #size;
  #nav;

  /**
   * @param {string} selector Of an element with a span and two buttons.
   * @param {number} size
   * @param {() => void} onTurn
   */
  constructor(selector, size, onTurn) {
    this.#nav = element(selector);
    this.#size = size;
    this.#nav.querySelectorAll("button").forEach((button, place) => {
      button.onclick = () => {
        this.skip = Math.max(this.skip + (place ? size : -size), 0);
        onTurn();
      };
    });
  }

  /** It asks for one item more than a page has, to learn whether another page follows. */
  get query() {
    return { skip: String(this.skip), limit: String(this.#size + 1) };
  }

  /**
   * Takes what the `query` gave, and returns the page.
   *
   * @template T
   * @param {T[]} items
   */
  page(items) {
    const [page, [back, on]] = [items.slice(0, this.#size), this.#nav.querySelectorAll("button")];
    [back.disabled, on.disabled] = [!this.skip, items.length === page.length];
    this.#nav.hidden = back.disabled && on.disabled;
    const span = `${number(this.skip + 1)} to ${number(this.skip + page.length)}`;
    setText(this.#nav.children[0], page.length ? span : "");
    return page;
  }
}
