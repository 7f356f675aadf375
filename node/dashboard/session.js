// The dashboard's dealings with its node: logging in, polling, and saying what fails.

import { ApiError } from "../../clients/javascript/src/errors.js";
import { Transport } from "../../clients/javascript/src/transport.js";
import { element, setText } from "./dom.js";

const STORED = "taskgrove.session";

/** How long a button's failure stays on the page. */
const SHOWN_MS = 8000;

const LOG_IN = "Run “taskgrove dashboard” for a new link. Each works once, within 10 minutes.";
const LOST = "This node does not answer, or has no master. The page keeps trying.";
const ELSEWHERE = "Or go on at another node:";
const NOWHERE = "If it is gone, “taskgrove dashboard” gives a link to another.";

/** What a link to another node's dashboard has before this tab's token, after its `#`. */
const HANDED_OVER = "session=";

/** A view rests this many times as long as it took, so that a large job cannot keep its node busy. */
const REST_FACTOR = 3;

/** A proxy may serve the node under a path. */
const NODE = new URL("..", location.href).href.slice(0, -1);

/** It gives up at once, since every view asks again by itself. */
const connect = (/** @type {string} */ token) => new Transport([NODE], token, 0);

export class Session {
  api;
  #token;
  /** @type {string[]} The other nodes that would take this tab's token. */
  #others = [];
  #isOver = false;
  /** @type {Set<() => void>} */
  #sleepers = new Set();
  #failure = { text: "", until: 0 };

  /** @param {string} token */
  constructor(token) {
    this.api = connect(token);
    this.#token = token;
  }

  /** The link's token is exchanged for one that only this tab has. */
  static async open() {
    const login = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    let trouble = `You are not logged in. ${LOG_IN}`;
    try {
      if (login.startsWith(HANDED_OVER)) sessionStorage.setItem(STORED, login.slice(HANDED_OVER.length));
      else if (login)
        sessionStorage.setItem(STORED, (await connect(login).json("POST", "/sessions")).token);
    } catch (error) {
      const isSpent = error instanceof ApiError && error.status === 401;
      trouble = isSpent ? `This link is used up. ${LOG_IN}` : String(error);
    }
    const token = sessionStorage.getItem(STORED);
    if (token) return new Session(token);
    showTrouble(trouble);
  }

  /**
   * Notes where to go if this node dies, but for where the token would leave TLS.
   *
   * @param {string[]} urls
   */
  knowNodes(urls) {
    this.#others = urls.filter((url) => url !== NODE && (url.startsWith("https:") || NODE.startsWith("http:")));
  }

  /** @type {(path: string, json: object | string) => Promise<any>} */
  async post(path, json) {
    const body = typeof json === "string" ? json : JSON.stringify(json);
    const answer = await this.api.json("POST", path, { body, isSlow: true });
    this.refresh();
    return answer;
  }

  /**
   * Stores a blob, and gives its name.
   *
   * @type {(body: Blob) => Promise<string>}
   */
  async upload(body) {
    return (await this.api.json("POST", "/blobs", { body, isSlow: true })).name;
  }

  /**
   * Saves an answer as a file. A plain link would not carry the token.
   *
   * @type {(path: string, name: string) => Promise<void>}
   */
  download(path, name) {
    return this.#explainFailure(async () => {
      const file = await this.api.request("GET", path, { isSlow: true });
      const href = URL.createObjectURL(file);
      Object.assign(document.createElement("a"), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), SHOWN_MS);
    });
  }

  /**
   * What a button does. It gives the answer, unless that is a failure.
   *
   * @type {(method: string, path: string, json?: object) => Promise<any>}
   */
  act(method, path, json) {
    return this.#explainFailure(() => this.api.json(method, path, { body: json && JSON.stringify(json) }));
  }

  /** @type {(work: () => Promise<any>) => Promise<any>} */
  async #explainFailure(work) {
    const answer = await work().catch((/** @type {Error} */ error) => {
      this.#failure = { text: error.message, until: performance.now() + SHOWN_MS };
    });
    this.refresh();
    return answer;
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
      const began = performance.now();
      const isSound = await look().then(() => this.#report(), this.#report);
      setTimeout(wake, Math.max(ms, isSound ? (performance.now() - began) * REST_FACTOR : 0));
      await woken;
      this.#sleepers.delete(wake);
    }
  }

  /** @param {unknown} [error] */
  #report = (error) => {
    this.#isOver ||= error instanceof ApiError && error.status === 401;
    const trouble = this.#explain(error);
    const others = trouble === LOST ? this.#others : [];
    const advice = others.length ? ELSEWHERE : NOWHERE;
    const linkTo = (/** @type {string} */ node) => `${node}/dashboard/#${HANDED_OVER}${this.#token}`;
    showTrouble(trouble === LOST ? `${LOST} ${advice}` : trouble, others.map(linkTo));
    element("main").classList.toggle("stale", this.#isOver || trouble === LOST);
    return !error;
  };

  /** @param {unknown} error */
  #explain(error) {
    if (this.#isOver) return `This login has ended. ${LOG_IN}`;
    if (error instanceof ApiError) return error.message;
    if (error) return LOST;
    return performance.now() < this.#failure.until ? this.#failure.text : "";
  }
}

/** @type {(text: string, links?: string[]) => void} */
function showTrouble(text, links = []) {
  element("#alert").hidden = !text;
  if (element("#trouble").textContent === text) return;
  setText(element("#trouble"), text);
  const items = links.map((href) => {
    const item = document.createElement("li");
    item.append(Object.assign(document.createElement("a"), { href, textContent: new URL(href).host }));
    return item;
  });
  element("#other-nodes").replaceChildren(...items);
}
