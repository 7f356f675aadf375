// The cluster that tests share, and the tidying that keeps one test from affecting the next.

import { after, test as plainTest } from "node:test";

import { closeBrowsers } from "./browsers.js";
import { Cluster } from "./cluster.js";
import { Site } from "./site.js";
import { Visitor } from "./visitor.js";

export const HOST_NAME = "the physics class";

/** One core each, so that tests go the same way on any machine. */
export const DEFAULTS = ["--host", HOST_NAME, "--cores", "1", "--cpu", "100"];

export const cluster = await Cluster.start(1);

after(() => Promise.all([closeBrowsers(), cluster.stop()]));

/** A test that starts with no job and no volunteer. Its body is given a `Scene`. */
export function test(name, body) {
  plainTest(name, async () => {
    const scene = new Scene(await cluster.link(...DEFAULTS));
    try {
      await body(scene);
    } finally {
      await scene.clear();
    }
  });
}

class Scene {
  #undoings = [];

  constructor(link) {
    this.link = link;
  }

  /** Has `undo` called when the test ends. */
  defer(undo) {
    this.#undoings.unshift(undo);
  }

  async visitor(browserName = "Chromium") {
    const visitor = await Visitor.using(browserName);
    this.defer(() => visitor.leave());
    return visitor;
  }

  /** A cluster of the test's own. See `Cluster.startWith`. */
  async cluster(flags, ...hosts) {
    const own = await Cluster.startWith(flags, ...hosts);
    this.defer(() => own.stop());
    return own;
  }

  async site() {
    const site = await Site.embedding(cluster);
    this.defer(() => site.close());
    return site;
  }

  /** A new visitor's tab, once it has joined. */
  async join(browserName, link = this.link, prepare = undefined) {
    const tab = await (await this.visitor(browserName)).open(link, prepare);
    await tab.awaitJoined();
    return tab;
  }

  async clear() {
    for (const undo of this.#undoings) await undo();
    await cluster.cancelJobs();
    await cluster.awaitVolunteers(0);
  }
}
