// A person with a browser profile of their own, and the tabs that they open.

import { browser } from "./browsers.js";
import { PATIENCE_MS, eventually } from "./waiting.js";

/** Prepares a page of a browser that lacks this class, such as `WebSocket`. */
export const without = (name) => (page) =>
  page.evaluateOnNewDocument((name) => void (globalThis[name] = undefined), name);

export class Visitor {
  #profile;

  static async using(browserName) {
    const visitor = new Visitor();
    visitor.#profile = await (await browser(browserName)).createBrowserContext();
    return visitor;
  }

  /** `prepare` is given Puppeteer's page before it loads anything. */
  async open(url, prepare) {
    const page = await this.#profile.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    const tab = new Tab(page);
    await prepare?.(page);
    await page.goto(url);
    return tab;
  }

  leave() {
    return this.#profile.close();
  }
}

class Tab {
  /** Uncaught exceptions, and whatever the console shows as an error. */
  errors = [];

  constructor(page) {
    this.page = page;
    page.on("pageerror", (error) => this.errors.push(error.message));
    page.on("console", (line) => line.type() === "error" && this.errors.push(line.text()));
  }

  /** What the join page shows. */
  view() {
    return this.page.evaluate(() => ({
      state: document.body.dataset.state,
      text: document.querySelector("main").innerText,
      tasksDone: Number(document.querySelector("#done").textContent.replaceAll(",", "")),
    }));
  }

  /** Waits until the view satisfies `holds`, and returns it. */
  awaitView(what, holds) {
    return eventually(what, async () => ({ ...(await this.view()), errors: this.errors }), holds);
  }

  awaitState(...states) {
    return this.awaitView(states.join(" or "), ({ state }) => states.includes(state));
  }

  awaitJoined() {
    return this.awaitState("idle", "working");
  }

  awaitTasks(count) {
    return this.awaitView(`${count} tasks`, ({ tasksDone }) => tasksDone >= count);
  }

  /** Presses keys on a control, as someone without a mouse would. */
  async press(selector, ...keys) {
    await this.page.focus(selector);
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** Presses the page's one button, once it has this label. */
  async choose(label) {
    const shown = () =>
      this.page.$eval("#action", (button) => !button.hidden && button.textContent);
    await eventually(`a button to ${label}`, shown, (text) => text === label);
    await this.press("#action", "Enter");
  }

  /** The name goes in as if pasted, since no key types an escape character. */
  async rename(name) {
    await this.page.focus("#name");
    await this.page.$eval("#name", (field) => field.select());
    await this.page.keyboard.sendCharacter(name);
    await this.page.keyboard.press("Tab");
  }
}
