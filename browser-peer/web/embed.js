// A widget for any site, which asks the visitor to volunteer and loads nothing until they agree.
//
// It is built with no markup, <style> or style attribute, all of which a site's policy may forbid.

/** @import { State, View, Volunteer } from "./volunteer.js" */
/** @typedef {EventTarget & { type?: string, saveData?: boolean }} Connection */

/** A refusal is kept for good, and an agreement only for this visit. */
const REFUSED = "taskgrove.refused";
const AGREED = "taskgrove.agreed";

/** Bluetooth means that a phone is sharing its plan. */
const METERED_TYPES = ["cellular", "bluetooth", "wimax"];
const UNMETERED_TYPES = ["wifi", "ethernet"];

/** @type {Record<State, string>} */
const HEADLINES = {
  connecting: "Connecting",
  idle: "Waiting for work",
  stranger: "Waiting for work",
  working: "Computing",
  excluded: "Not needed just now",
  paused: "Paused",
  unreachable: "Cannot reach the cluster",
  "wrong-token": "This site's invitation has ended",
  "other-version": "This site's widget is out of date",
  "other-tab": "Computing in another tab",
  failed: "Cannot compute in this browser",
};

const STYLE = `
  :host { all: initial !important; }
  section {
    --card: #fff; --line: #c5d0c2; --ink: #17231b; --quiet: #55655a; --green: #1a7543;
    position: fixed; right: 12px; bottom: 12px; z-index: 2147483647;
    box-sizing: border-box; width: min(320px, 100vw - 24px); padding: 14px 16px;
    border: 1px solid var(--line); border-radius: 12px; box-shadow: 0 4px 20px #0003;
    font: 14px/1.4 system-ui, sans-serif; overflow-wrap: anywhere;
    color: var(--ink); background: var(--card);
  }
  @media (prefers-color-scheme: dark) {
    section { --card: #18221c; --line: #3a4c40; --ink: #e8f0e9; --quiet: #9db0a3; --green: #5fd394; }
  }
  @media print { section { display: none; } }
  strong { font-size: 15px; }
  p { margin: 4px 0 12px; color: var(--quiet); font-variant-numeric: tabular-nums; }
  button {
    min-height: 36px; margin-right: 8px; padding: 0 14px;
    border: 1px solid var(--green); border-radius: 8px;
    font: inherit; font-weight: 600; color: var(--green); background: none; cursor: pointer;
  }
  button:focus-visible { outline: 2px solid var(--ink); outline-offset: 2px; }
`;

const connection = /** @type {{ connection?: Connection }} */ (navigator).connection;

class Widget {
  #element = document.createElement("taskgrove-volunteer");
  #headline = create("strong", { role: "status" });
  #text = create("p");
  #accept = create("button", { id: "accept", textContent: "Yes, help" });
  #decline = create("button", { id: "decline", textContent: "No, thanks" });
  #settings;
  /** @type {Promise<Volunteer | undefined> | undefined} */
  #volunteer;

  /** @param {DOMStringMap} settings The attributes of its script tag. */
  constructor(settings) {
    this.#settings = settings;
    this.#accept.onclick = () => this.join();
    this.#decline.onclick = () => this.#refuse();
    this.#headline.textContent = "Lend some computing power?";
    this.#text.textContent =
      `While this site is open, your device would compute for ${settings.host || "its owner"}. ` +
      "That uses its processor and battery. You can stop at any time.";
    this.#mount();
  }

  join() {
    remember("sessionStorage", AGREED);
    this.#decline.textContent = "Stop";
    // The button that has the focus is about to go.
    if (this.#accept.matches(":focus")) this.#decline.focus();
    this.#show("connecting", "");
    this.#volunteer = this.#start().catch((error) => void this.#show("failed", String(error)));
    this.#accept.textContent = "Compute here";
    this.#accept.onclick = async () => (await this.#volunteer)?.resume();
  }

  async close() {
    this.#element.remove();
    (await this.#volunteer)?.stop();
  }

  #refuse() {
    remember("localStorage", REFUSED);
    this.close();
  }

  #mount() {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    const card = create("section", { ariaLabel: "Volunteer computing", lang: "en" });
    card.append(this.#headline, this.#text, this.#accept, this.#decline);
    const shadow = this.#element.attachShadow({ mode: "open" });
    shadow.adoptedStyleSheets = [sheet];
    shadow.append(card);
    document.body.append(this.#element);
  }

  async #start() {
    const { token = "", gateways = "[]" } = this.#settings;
    const { start } = await import("./volunteer.js");
    return start({
      token,
      site: location.host,
      gateways: JSON.parse(gateways),
      onChange: (view) => this.#update(view),
    });
  }

  /** @param {View} view */
  #update({ state, detail, host, tasksDone, tasksPerSecond }) {
    const tasks = `${tasksDone.toLocaleString("en")} ${tasksDone === 1 ? "task" : "tasks"} done`;
    const whom = host || this.#settings.host;
    const isBetweenTasks = ["idle", "stranger"].includes(state) && tasksPerSecond > 0;
    const summary = whom ? `${tasks} for ${whom}` : tasks;
    this.#show(isBetweenTasks ? "working" : state, state === "failed" ? detail : summary);
  }

  /**
   * @param {State} state
   * @param {string} text
   */
  #show(state, text) {
    // A screen reader would read out a headline that is set again.
    if (this.#element.dataset.state !== state) this.#headline.textContent = HEADLINES[state];
    this.#element.dataset.state = state;
    this.#text.textContent = text;
    this.#accept.hidden = state !== "other-tab";
  }
}

function offer() {
  // A module has no `document.currentScript`.
  const tag = [...document.scripts].find((script) => script.src === import.meta.url);
  if (!tag || recalls("localStorage", REFUSED) || mayBeMetered()) return;
  const widget = new Widget(tag.dataset);
  connection?.addEventListener("change", () => mayBeMetered() && widget.close());
  // A refusal in one tab holds for the site's others.
  addEventListener("storage", () => recalls("localStorage", REFUSED) && widget.close());
  if (recalls("sessionStorage", AGREED)) widget.join();
}

function mayBeMetered() {
  const type = connection?.type ?? "unknown";
  if (connection?.saveData || METERED_TYPES.includes(type)) return true;
  return isMobile() && !UNMETERED_TYPES.includes(type);
}

function isMobile() {
  // An iPad calls itself a Macintosh, but no Macintosh has a touch screen.
  const isIpad = navigator.userAgent.includes("Macintosh") && navigator.maxTouchPoints > 1;
  return isIpad || /Mobi|Android/.test(navigator.userAgent);
}

/**
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} key
 */
function remember(storage, key) {
  try {
    window[storage].setItem(key, "yes");
  } catch {
    // Storage is blocked, so the visitor will be asked again.
  }
}

/**
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} key
 */
function recalls(storage, key) {
  try {
    return window[storage].getItem(key) !== null;
  } catch {
    return false;
  }
}

/**
 * @param {string} tag
 * @param {Partial<HTMLElement>} properties
 */
function create(tag, properties = {}) {
  return Object.assign(document.createElement(tag), properties);
}

offer();
