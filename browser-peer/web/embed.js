// A widget for any site, which asks the visitor to volunteer and loads nothing until they agree.
//
// It is built with no markup, <style> or style attribute, all of which a site's policy may forbid.

/** @import { State, View, Volunteer } from "./volunteer.js" */
/** @typedef {State | "asking" | "stopped"} WidgetState */
/** @typedef {EventTarget & { type?: string, saveData?: boolean }} Connection */

/** A refusal is kept for good, and the rest only for this visit. */
const REFUSED = "taskgrove.refused";
const AGREED = "taskgrove.agreed";
const FOLDED = "taskgrove.folded";

/** Bluetooth means that a phone is sharing its plan. */
const METERED_TYPES = ["cellular", "bluetooth", "wimax"];
const UNMETERED_TYPES = ["wifi", "ethernet"];

/** @type {Record<WidgetState, string>} */
const HEADLINES = {
  asking: "Lend some computing power?",
  stopped: "Stopped",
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

/** The label of the button that starts the work, in the states that have one. */
const STARTS = new Map([
  ["asking", "Yes, help"],
  ["stopped", "Start again"],
  ["paused", "Resume"],
  ["other-tab", "Compute here"],
]);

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
  #fold { float: right; min-height: 28px; margin: -4px -8px 0 8px; padding: 0 8px; border: 0; font-weight: 400; }
  .folded { width: auto; max-width: calc(100vw - 24px); padding: 8px 16px 4px 12px; }
  .folded > :is(p, #accept, #decline, #stop) { display: none; }
  .folded strong { font-size: 13px; }
  button:focus-visible { outline: 2px solid var(--ink); outline-offset: 2px; }
`;

const connection = /** @type {{ connection?: Connection }} */ (navigator).connection;

class Widget {
  #element = document.createElement("taskgrove-volunteer");
  #card = create("section", { ariaLabel: "Volunteer computing", lang: "en" });
  #headline = create("strong", { role: "status" });
  #text = create("p");
  #accept = button("accept", "", () => this.join());
  #decline = button("decline", "No, thanks", () => this.#refuse());
  #stop = button("stop", "Stop", () => this.#leave());
  #fold = button("fold", "", () => this.#setFolded(!this.#card.classList.contains("folded")));
  #settings;
  /** @type {Promise<Volunteer | undefined> | undefined} */
  #volunteer;

  /** @param {DOMStringMap} settings The attributes of its script tag. */
  constructor(settings) {
    this.#settings = settings;
    this.#setFolded(recalls("sessionStorage", FOLDED));
    this.#show(
      "asking",
      `While this site is open, your device would compute for ${settings.host || "its owner"}. ` +
        "That uses its processor and battery. You can stop at any time.",
    );
    this.#mount();
  }

  async join() {
    if (this.#volunteer) return (await this.#volunteer)?.resume();
    remember("sessionStorage", AGREED, true);
    this.#show("connecting", "");
    const volunteer = this.#start((view) => this.#volunteer === volunteer && this.#update(view)).catch(
      (error) => void this.#show("failed", String(error)),
    );
    this.#volunteer = volunteer;
  }

  close() {
    this.#element.remove();
    this.#end();
  }

  #refuse() {
    remember("localStorage", REFUSED, true);
    this.close();
  }

  #leave() {
    remember("sessionStorage", AGREED, false);
    this.#end();
    this.#show("stopped", "Your device computes nothing for this site now.");
  }

  #end() {
    this.#volunteer?.then((volunteer) => volunteer?.stop());
    this.#volunteer = undefined;
  }

  /** @param {boolean} isFolded */
  #setFolded(isFolded) {
    remember("sessionStorage", FOLDED, isFolded);
    this.#card.classList.toggle("folded", isFolded);
    this.#fold.textContent = isFolded ? "Show" : "Hide";
    this.#fold.ariaExpanded = String(!isFolded);
  }

  #mount() {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    this.#card.append(this.#fold, this.#headline, this.#text, this.#accept, this.#decline, this.#stop);
    const shadow = this.#element.attachShadow({ mode: "open" });
    shadow.adoptedStyleSheets = [sheet];
    shadow.append(this.#card);
    document.body.append(this.#element);
  }

  /** @param {(view: View) => void} onChange */
  async #start(onChange) {
    const { token = "", gateways = "[]" } = this.#settings;
    const { start } = await import("./volunteer.js");
    return start({ token, site: location.host, gateways: JSON.parse(gateways), onChange });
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
   * @param {WidgetState} state
   * @param {string} text
   */
  #show(state, text) {
    // A screen reader would read out a headline that is set again.
    if (this.#element.dataset.state !== state) this.#headline.textContent = HEADLINES[state];
    this.#element.dataset.state = state;
    this.#text.textContent = text;
    const hadFocus = this.#card.querySelector(":focus");
    this.#accept.textContent = STARTS.get(state) ?? "";
    this.#accept.hidden = !STARTS.has(state);
    this.#stop.hidden = state === "asking" || state === "stopped";
    this.#decline.hidden = !this.#stop.hidden;
    if (hadFocus?.matches("[hidden]")) (this.#stop.hidden ? this.#accept : this.#stop).focus();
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
 * @param {boolean} isSo
 */
function remember(storage, key, isSo) {
  try {
    if (isSo) window[storage].setItem(key, "yes");
    else window[storage].removeItem(key);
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

/**
 * It ignores the second click of a double-click, which was meant for the button that was there before.
 *
 * @type {(id: string, label: string, act: () => void) => HTMLElement}
 */
function button(id, label, act) {
  return create("button", { id, textContent: label, onclick: ({ detail }) => detail < 2 && act() });
}

offer();
