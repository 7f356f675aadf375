// The dashboard's dealings with its node: logging in, polling, and saying what fails.

import { ApiError } from "../../clients/javascript/src/errors.js";
import { Transport } from "../../clients/javascript/src/transport.js";
import { element, setText } from "./dom.js";

const STORED = "taskgrove.session";

/** How long a button's failure stays on the page. */
const SHOWN_MS = 8000;

const LOG_IN = "Run “taskgrove dashboard” for a new link. Each works once, within 10 minutes.";
const LOST = "This node does not answer, or has no master. The page keeps trying.";

/** It gives up at once, since every view asks again by itself. */
/** A proxy may serve the node under a path. */
const NODE = new URL("..", location.href).href.slice(0, -1);

const connect = (/** @type {string} */ token) => new Transport([NODE], token, 0);

export class Session {
  api;
  #isOver = false;
  /** @type {Set<() => void>} */
  #sleepers = new Set();
  #failure = { text: "", until: 0 };

  /** @param {string} token */
  constructor(token) {
    this.api = connect(token);
  }

  /** The link's token is exchanged for one that only this tab has. */
  static async open() {
    const login = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    let trouble = `You are not logged in. ${LOG_IN}`;
    try {
      if (login)
        sessionStorage.setItem(STORED, (await connect(login).json("POST", "/sessions")).token);
    } catch (error) {
      const isSpent = error instanceof ApiError && error.status === 401;
      trouble = isSpent ? `This link is used up. ${LOG_IN}` : String(error);
    }
    const token = sessionStorage.getItem(STORED);
    if (token) return new Session(token);
    setText(element("#trouble"), trouble);
  }

  /** @type {(path: string, json: object) => Promise<any>} */
  async post(path, json) {
    const answer = await this.api.json("POST", path, { body: JSON.stringify(json) });
    this.refresh();
    return answer;
  }

  /**
   * What a button does.
   *
   * @type {(method: string, path: string) => Promise<void>}
   */
  async act(method, path) {
    await this.api.json(method, path).catch((/** @type {Error} */ error) => {
      this.#failure = { text: error.message, until: performance.now() + SHOWN_MS };
    });
    this.refresh();
  }

  /** Has every view look again now. */
  refresh() {
    this.#sleepers.forEach((wake) => wake());
  }

  /**
   * Calls `look` again `ms` after it ends, or at a `refresh`, for as long as the login lasts.
   *
   * @type {(ms: number, look: () => Promise<void>) => Promise<void>}
   */
  async every(ms, look) {
    while (!this.#isOver) {
      let wake = () => {};
      const woken = new Promise((resolve) => (wake = () => resolve(null)));
      this.#sleepers.add(wake);
      await look().then(() => this.#report(), this.#report);
      setTimeout(wake, ms);
      await woken;
      this.#sleepers.delete(wake);
    }
  }

  /** @param {unknown} [error] */
  #report = (error) => {
    this.#isOver ||= error instanceof ApiError && error.status === 401;
    const trouble = this.#explain(error);
    setText(element("#trouble"), trouble);
    element("main").classList.toggle("stale", this.#isOver || trouble === LOST);
  };

  /** @param {unknown} error */
  #explain(error) {
    if (this.#isOver) return `This login has ended. ${LOG_IN}`;
    if (error instanceof ApiError) return error.message;
    if (error) return LOST;
    return performance.now() < this.#failure.until ? this.#failure.text : "";
  }
}
