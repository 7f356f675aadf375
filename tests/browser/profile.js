// A visitor's name, choices and points stay theirs.

import assert from "node:assert/strict";

import { BROWSERS } from "./lab/browsers.js";
import { DEFAULTS, cluster, test } from "./lab/index.js";
import { SHORT } from "./lab/jobs.js";
import { address, forward } from "./lab/network.js";
import { eventually } from "./lab/waiting.js";

const NEWCOMER = /You are new at this address/;

const shownName = ({ page }) => page.$eval("#name", (field) => field.value);

const awaitNamed = (lab, name) =>
  eventually(
    name,
    async () => (await lab.awaitVolunteers(1))[0],
    (volunteer) => volunteer.name === name,
  );

test("a pause outlasts a reload and a double-click", async (scene) => {
  const tab = await scene.join();
  await tab.page.click("#action", { count: 2, delay: 150 });
  await tab.awaitState("paused");
  await tab.page.reload();
  await tab.awaitState("paused");
  await tab.choose("Resume");
  await tab.awaitJoined();
  await tab.page.reload();
  await tab.awaitJoined();
});

test("a name is kept as it is typed, reaches the leaderboard, and holds in every tab", async (scene) => {
  const visitor = await scene.visitor();
  const first = await visitor.open(scene.link);
  await first.awaitJoined();
  await cluster.json(...SHORT);
  await first.page.type("#name", "Window seat");
  await first.page.reload();
  await awaitNamed(cluster, "Window seat");

  const second = await visitor.open(scene.link);
  await second.awaitJoined();
  await second.rename("Back row");
  await first.page.bringToFront();
  await eventually("the other tab's name", async () => (await shownName(first)) === "Back row");
  await first.choose("Compute here");
  await first.awaitJoined();
  await first.press("#cpu", "ArrowLeft");
  const { id } = await awaitNamed(cluster, "Back row");
  const listed = async () => (await cluster.json("trust", "list")).peers.find((peer) => peer.id === id);
  await Promise.all([first.page.close(), second.page.close()]);
  await cluster.awaitVolunteers(0);
  assert.equal((await listed()).name, "Back row");
});

for (const browser of BROWSERS) {
  test(`${browser} is the same volunteer on another port, and says that it is new at another host`, async (scene) => {
    const lab = await scene.cluster("", 2, 3);
    const visitor = await scene.visitor(browser);
    const visit = async (at) => {
      const tab = await visitor.open(await lab.link(...DEFAULTS, "--at", at));
      const { text } = await tab.awaitJoined();
      return { tab, text, id: (await lab.awaitVolunteers(1))[0].id };
    };
    const leave = ({ tab }) => tab.page.close().then(() => lab.awaitVolunteers(0));
    const first = await visit(address(2));
    await first.tab.page.type("#name", "Back row");
    await awaitNamed(lab, "Back row");
    await leave(first);

    scene.defer(forward(address(2), 7000, address(3)));
    const otherPort = await visit(`${address(2)}:7000`);
    assert.deepEqual([otherPort.id, await shownName(otherPort.tab)], [first.id, "Back row"]);
    assert.doesNotMatch(otherPort.text, NEWCOMER);
    await leave(otherPort);

    forward(address(8), 7000, address(3));
    assert.match((await visit(`${address(8)}:7000`)).text, NEWCOMER);
  });
}

test("the plain link leaves no identity in a cookie", async (scene) => {
  const tab = await (await scene.visitor()).open(await cluster.plainLink());
  await tab.awaitState("stranger");
  assert.equal(await tab.page.evaluate(() => document.cookie), "");
});
