// Starts each view of the dashboard.

import { watchAccess } from "./access.js";
import { element } from "./dom.js";
import { JobList } from "./jobs.js";
import { watchLinks } from "./links.js";
import { showOverview } from "./overview.js";
import { showPeers } from "./peers.js";
import { Session } from "./session.js";

addEventListener("hashchange", () => location.reload());

const session = await Session.open();
if (session) {
  /** @type {import("../../clients/javascript/src/types.js").Job[]} */
  let running = [];
  session.every(1000, async () => {
    const status = await session.api.json("GET", "/cluster");
    running = status.jobs;
    session.knowNodes(status.urls);
    showOverview(status);
    showPeers(session, status);
    element("main").hidden = false;
  });
  new JobList(session, () => running);
  watchLinks(session);
  watchAccess(session);
}
