// Tabs and nodes come and go, and jobs end as if they had not.

import assert from "node:assert/strict";

import { BROWSERS } from "./lab/browsers.js";
import { DEFAULTS, cluster, test } from "./lab/index.js";
import { ENDLESS, LONG, SHORT, script } from "./lab/jobs.js";
import { address } from "./lab/network.js";
import { without } from "./lab/visitor.js";
import { eventually } from "./lab/waiting.js";

/** As long as `LONG`, with another title. */
const OTHER_LONG = LONG.map((word) => (word === "1000" ? "999" : word));

async function assertLongIsRight(done) {
  assert.equal(done.bits, (await cluster.json(...LONG, "--local")).bits);
  assert.equal(done.tasks, 1024);
}

test("a tab that is reloaded throughout a job finishes it", async (scene) => {
  const tab = await scene.join("Chromium", await cluster.link("--cpu", "50"));
  const job = await cluster.submit(...LONG);
  let visits = 1;
  const reloadOnceBusy = async () => {
    if ((await tab.view()).tasksDone >= 150) {
      await tab.page.reload();
      visits++;
    }
    return (await cluster.job(job)).state;
  };
  await eventually("the job's end", reloadOnceBusy, (state) => state !== "running");
  assert.ok(visits > 2, `${visits} visits`);
  await assertLongIsRight(await cluster.result(job));
});

for (const browser of BROWSERS) {
  test(`a checkpoint survives a reload in ${browser}`, async (scene) => {
    const tab = await scene.join(browser);
    const job = await cluster.submit(...script("resuming"));
    await eventually(
      "the checkpoint",
      () => cluster.job(job),
      ({ progress }) => progress > 0 && progress < 1,
    );
    await tab.page.reload();
    assert.equal((await cluster.result(job)).result, "from the checkpoint");
  });
}

test("closing 50 tabs in turn fails no task", async (scene) => {
  // Its only task is held by every tab, and is lost with each.
  const job = await cluster.submit(...ENDLESS);
  const visitor = await scene.visitor();
  // This keeps the window open, which is slow to make.
  await visitor.open("about:blank");
  for (let closed = 0; closed < 50; closed++) {
    const tab = await visitor.open(scene.link);
    await tab.awaitState("working");
    await tab.page.close();
  }
  await (await scene.join()).awaitState("working");
  assert.equal((await cluster.job(job)).state, "running");
});

test("a hidden tab keeps working", async (scene) => {
  const visitor = await scene.visitor();
  const tab = await visitor.open(await cluster.link("--cpu", "80"));
  await tab.awaitJoined();
  await (await visitor.open("about:blank")).page.bringToFront();
  await eventually("the tab to be hidden", () => tab.page.evaluate(() => document.hidden));
  await assertLongIsRight(await cluster.json(...LONG));
  assert.equal(await tab.page.evaluate(() => document.hidden), true);
});

test("a frozen tab loses its tasks, and is welcome back", async (scene) => {
  await cluster.submit(...ENDLESS);
  const frozen = await scene.join();
  await frozen.awaitState("working");
  const [before] = await cluster.awaitVolunteers(1);
  const devtools = await frozen.page.createCDPSession();
  await devtools.send("Page.setWebLifecycleState", { state: "frozen" });
  await cluster.awaitVolunteers(0);

  const other = await scene.join();
  await other.awaitState("working");
  await other.page.close();
  await cluster.cancelJobs();

  await devtools.send("Page.setWebLifecycleState", { state: "active" });
  await cluster.json(...SHORT);
  const [after] = await cluster.awaitVolunteers(1);
  assert.deepEqual([after.id, after.excluded], [before.id, null]);
});

for (const [pipe, other] of [
  ["WebRTC", "WebSocket"],
  ["WebSockets", "RTCPeerConnection"],
]) {
  test(`pages on ${pipe} move on, and say so, when their node, the master, is killed`, async (scene) => {
    const lab = await scene.cluster("", 2, 3, 4);
    const link = await lab.link(...DEFAULTS, "--at", address(2));
    const tabs = await Promise.all(BROWSERS.map((it) => scene.join(it, link, without(other))));
    await lab.link("--cpu", "1");
    const job = await lab.submit(...LONG);
    const recent = ({ page }) => page.$eval("#recent", (rows) => rows.textContent);
    for (const tab of tabs) await eventually("an accepted result", () => recent(tab));
    await lab.run("job", "cancel", job);
    const second = await lab.submit(...OTHER_LONG);
    const loadTimes = () =>
      Promise.all(tabs.map(({ page }) => page.evaluate(() => performance.timeOrigin)));
    const loaded = await loadTimes();

    await lab.kill(2);
    assert.equal((await lab.job(second)).state, "running");
    for (const tab of tabs) await tab.awaitView("a word", ({ text }) => text.includes("has moved"));
    for (const tab of tabs) await tab.press("#cpu", "End");
    assert.equal((await lab.result(second)).bits, (await lab.json(...OTHER_LONG, "--local")).bits);
    const titles = await Promise.all([job, second].map(async (id) => (await lab.job(id)).title));
    const hasBoth = (rows) => titles.every((title) => rows.includes(title));
    for (const tab of tabs) await eventually("both jobs", () => recent(tab), hasBoth);
    assert.deepEqual(await loadTimes(), loaded);
  });
}

test("a page finds its node again on another UDP port, though it knows of others", async (scene) => {
  const lab = await scene.cluster("", 2, 3);
  const tab = await scene.join("Chromium", await lab.link("--at", address(2)));
  await lab.stop();
  await tab.awaitState("unreachable");
  lab.startNode(2, "--gateway-port 7001");
  await tab.awaitJoined();
  await lab.awaitVolunteers(1);
});
