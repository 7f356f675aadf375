// What the join page shows, and what its controls do.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { gzipSync } from "node:zlib";

import { BROWSERS } from "./lab/browsers.js";
import { HOST_NAME, cluster, test } from "./lab/index.js";
import { ENDLESS, LONG, SHORT, source } from "./lab/jobs.js";
import { without } from "./lab/visitor.js";
import { eventually } from "./lab/waiting.js";

const fetchFrom = (link, path) => fetch(new URL(path, link));

const awaitVolunteer = (what, holds) =>
  eventually(what, async () => (await cluster.awaitVolunteers(1))[0], holds);

test("the page and its Wasm are under 300 KB compressed", async ({ link }) => {
  const files = readdirSync(source("browser-peer/web")).filter((name) => !name.endsWith(".ts"));
  let bytes = 0;
  for (const name of [...files, "browser-peer.wasm", "gateways.json"]) {
    const response = await fetchFrom(link, name);
    assert.ok(response.ok, name);
    bytes += gzipSync(await response.arrayBuffer()).length;
  }
  assert.ok(bytes < 300_000, `${bytes} bytes`);
});

test("the page says what it computes, for whom, and how much it has done", async (scene) => {
  const tab = await scene.join();
  const { job } = await cluster.json(...SHORT);
  const { text, tasksDone } = await tab.awaitTasks(16);
  assert.equal(tasksDone, 16);
  assert.ok(text.includes(`for ${HOST_NAME}`), text);
  assert.ok(text.includes((await cluster.job(job)).title), text);
  assert.deepEqual(tab.errors, []);
});

test("a stranger's page says that it waits, and shows a job only once admitted", async (scene) => {
  const job = await cluster.submit(...SHORT);
  const tab = await (await scene.visitor()).open(await cluster.plainLink());
  const { text } = await tab.awaitState("stranger");
  assert.match(text, /Waiting to be admitted/);
  assert.doesNotMatch(text, /integral/);
  await cluster.run("trust", "admit", text.match(/Its id is (\w+)/)[1]);
  await cluster.result(job);
  assert.match((await tab.awaitTasks(16)).text, /integral/);
});

test("Pause gives the task to someone else", async (scene) => {
  await cluster.submit(...ENDLESS);
  const first = await scene.join();
  await first.awaitState("working");
  await first.choose("Pause");
  await first.awaitState("paused");
  await (await scene.join()).awaitState("working");
});

test("a visitor's settings replace the operator's, and are remembered", async (scene) => {
  const tab = await scene.join("Chromium", await cluster.link("--cpu", "40"));
  await tab.awaitView("the defaults", ({ text }) => /1 of \d+[^]*40%/.test(text));
  await tab.press("#cpu", "ArrowRight");
  await tab.press("#cores", "End");
  await tab.rename("Back row");
  const cores = await tab.page.$eval("#cores", (slider) => Number(slider.max));
  const isChanged = ({ name, threads }) => name === "Back row" && threads === cores;
  const before = await awaitVolunteer("the new settings", isChanged);

  await tab.page.reload();
  assert.match((await tab.awaitJoined()).text, /41%/);
  assert.equal((await awaitVolunteer("the same settings", isChanged)).id, before.id);
});

test("HTML and terminal escapes in a name stay text", async (scene) => {
  const markup = "<img src=x><b>x</b>";
  const tab = await scene.join("Chromium", await cluster.link("--host", markup));
  await tab.rename(`${markup}\x1b[2J\x1b]0;x\x07\x9b1m`);
  await awaitVolunteer("the name", ({ name }) => name.includes(markup));
  const { job } = await cluster.json(...SHORT);
  for (const output of [await cluster.run("status"), await cluster.run("job", "show", job)]) {
    assert.ok(output.includes(markup), output);
    assert.doesNotMatch(output.replaceAll("\n", ""), /\p{Control}/u);
  }

  await tab.page.reload();
  assert.ok((await tab.awaitJoined()).text.includes(`for ${markup}`));
  assert.ok((await tab.page.$eval("#name", (field) => field.value)).startsWith(markup));
  assert.equal(await tab.page.$("img, b"), null);
});

for (const browser of BROWSERS) {
  test(`of two tabs in ${browser}, one computes`, async (scene) => {
    const visitor = await scene.visitor(browser);
    const first = await visitor.open(scene.link);
    await first.awaitJoined();
    const tabs = [first, await visitor.open(scene.link)];
    const states = () => Promise.all(tabs.map(async (tab) => (await tab.view()).state));
    const seen = await eventually(
      "one tab to yield",
      states,
      (both) => [...both].sort().join() === "idle,other-tab",
    );
    const [computing, waiting] = seen[0] === "idle" ? tabs : [tabs[1], tabs[0]];

    await waiting.page.bringToFront();
    await waiting.choose("Compute here");
    await computing.awaitState("other-tab");
    await cluster.json(...SHORT);
    await waiting.awaitTasks(16);
    assert.equal((await computing.view()).tasksDone, 0);
  });
}

test("a link with no token or a wrong one is explained, and can be corrected", async (scene) => {
  const [bare, token] = scene.link.split("#");
  const tab = await (await scene.visitor()).open(bare);
  const goTo = (hash) =>
    Promise.all([
      new Promise((resolve) => tab.page.once("load", resolve)),
      tab.page.evaluate((hash) => void (location.hash = hash), hash),
    ]);
  assert.match((await tab.awaitState("no-token")).text, /Copy the whole link/);

  await goTo(token.slice(0, -1));
  assert.match((await tab.awaitState("wrong-token")).text, /Ask for a new one/);
  await cluster.awaitVolunteers(0);

  await goTo(token);
  await tab.awaitJoined();
});

test("rotating the token drops the volunteers", async (scene) => {
  const tab = await scene.join();
  await cluster.submit(...LONG);
  const link = await cluster.link("--rotate");
  await tab.awaitState("wrong-token");
  await cluster.awaitVolunteers(0);
  await scene.join("Chromium", link);
});

test("a stale page is told to reload", async (scene) => {
  let disguise;
  const visitor = await scene.visitor();
  const tab = await visitor.open(scene.link, async (page) => {
    await without("WebSocket")(page);
    disguise = await page.evaluateOnNewDocument(makeNodesSeemNewer);
  });
  assert.match((await tab.awaitState("other-version")).text, /out of date[^]*protocol/);
  await tab.page.removeScriptToEvaluateOnNewDocument(disguise.identifier);
  await Promise.all([tab.page.waitForNavigation(), tab.choose("Reload")]);
  await tab.awaitJoined();
});

/** Runs in the page, and adds one to the protocol's number in each node's greeting. */
function makeNodesSeemNewer() {
  const numberOffset = 4 + "taskgrove".length;
  const { createDataChannel } = RTCPeerConnection.prototype;
  RTCPeerConnection.prototype.createDataChannel = function (...options) {
    const channel = createDataChannel.apply(this, options);
    const alter = ({ data }) => new Uint8Array(data)[numberOffset]++;
    channel.addEventListener("message", alter, { once: true });
    return channel;
  };
}

test("the page shows its points, the leaderboard as text, and that it is barred", async (scene) => {
  const tab = await scene.join();
  const name = "<img src=x onerror=alert(1)>";
  await tab.rename(name);
  await cluster.json(...LONG);
  const own = () =>
    tab.page.$eval("#leaders", (rows) => rows.querySelector("[aria-current]")?.textContent);
  await eventually("its row", own, (row) => row?.includes(name));
  await tab.awaitView("its results", ({ text }) => /integral of .*1,024/.test(text));
  const [{ id, configuration }] = await cluster.awaitVolunteers(1);
  const { kind, system, features } = configuration;
  assert.deepEqual([kind, system, features.length], ["browser", "linux", 4]);
  await cluster.run("trust", "bar", id);
  assert.match((await tab.awaitState("excluded")).text, /barred/);
  await cluster.run("trust", "readmit", id);
  await tab.awaitJoined();
  assert.deepEqual(tab.errors, []);
});
