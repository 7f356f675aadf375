// Browsers give the results that nodes give, under the same limits.

import assert from "node:assert/strict";
import { before } from "node:test";

import { BROWSERS } from "./lab/browsers.js";
import { cluster, test } from "./lab/index.js";
import { LONG, SHORT, integral, run, script, source } from "./lab/jobs.js";
import { openInWebKit } from "./lab/webkit.js";

const range = (length) => [...Array(length).keys()];
const MATRIX = range(12).map((row) =>
  range(12).map((column) => Math.sin(row * row + 7 * column * column * row + column)),
);

const JOBS = {
  "the integral": integral(20, 64),
  "an adaptive integral": ["integrate", "sin(x)/sqrt(x)", "--from", "0", "--to", "inf"],
  "a cubature": ["integrate", "exp(-x*y)", "--over", "x=0..1", "--over", "y=0..2"],
  "the determinant": run("determinant", MATRIX),
  pi: run("pi", { samples: 5_000_000, seed: 1 }),
  "the JavaScript starter": run("primes.js", { from: 0, to: 40_000 }),
  "equal tasks that draw random numbers": run(source("tests/browser/prototypes/drawing.js"), 1),
  "the search example": run(source("prototypes/examples/search.js"), { from: 2.7, to: 7.5 }),
};

before(() => cluster.run("prototype", "new", "primes"));

const digest = ({ bits, hash }) => bits ?? hash;

const volunteers = ({ peers }) => peers.filter((peer) => peer.kind === "volunteer");

/** The nodes take no tasks here. What they have computed is a check of a volunteer's result. */
function assertDoneByVolunteers(job) {
  assert.ok(volunteers(job).reduce((sum, peer) => sum + peer.tasks, 0) >= job.tasks);
}

async function assertVolunteersGiveTheBitsOfANode() {
  for (const [name, job] of Object.entries(JOBS)) {
    const [theirs, ours] = await Promise.all([
      cluster.json(...job, "--check", "100"),
      cluster.json(...job, "--local"),
    ]);
    assert.match(digest(ours), /^[0-9a-f]{16,}$/);
    assert.equal(digest(theirs), digest(ours), name);
    assertDoneByVolunteers(theirs);
  }
}

test("WebKitGTK gives the same bits as a node", async (scene) => {
  await openInWebKit(scene, scene.link);
  await cluster.awaitVolunteers(1);
  await assertVolunteersGiveTheBitsOfANode();
});

for (const browser of BROWSERS) {
  test(`${browser} gives the same bits as a node`, async (scene) => {
    const tab = await scene.join(browser);
    await assertVolunteersGiveTheBitsOfANode();
    assert.deepEqual(tab.errors, []);
  });

  test(`a task in ${browser} reads and writes blobs`, async (scene) => {
    await scene.join(browser);
    const done = await cluster.json(...script("blobs"));
    assertDoneByVolunteers(done);
    assert.deepEqual(
      done.result.map(({ size, end }) => [size, end]),
      [
        [299_999, [2, 1]],
        [299_998, [3, 2]],
      ],
    );
    assert.equal(done.hash, (await cluster.json(...script("blobs"), "--local")).hash);
  });
}

test("Chromium and Firefox share a job, from pages that are not secure contexts", async (scene) => {
  const link = await cluster.link("--cpu", "1");
  const tabs = await Promise.all(BROWSERS.map((browser) => scene.join(browser, link)));
  const job = await cluster.submit(...LONG);
  await Promise.all(tabs.map((tab) => tab.awaitTasks(1)));
  for (const tab of tabs) {
    assert.equal(await tab.page.evaluate(() => isSecureContext), false);
    await tab.press("#cpu", "End");
  }
  const done = await cluster.result(job);
  assertDoneByVolunteers(done);
  assert.equal(volunteers(done).length, 2);
  assert.equal(done.bits, (await cluster.json(...LONG, "--local")).bits);
});

test("a job for nodes only is passed over", async (scene) => {
  await scene.join();
  const secret = await cluster.submit(...SHORT, "--nodes-only");
  assertDoneByVolunteers(await cluster.json(...integral(20, 64)));
  const { state, tasks } = await cluster.job(secret);
  assert.deepEqual({ state, tasks }, { state: "running", tasks: 0 });
});

for (const [fault, job, message] of [
  ["an endless loop", [...script("endless"), "--timeout", "1"], /timed out/],
  ["a memory bomb", [...script("greedy"), "--memory", "32"], /out of memory/],
]) {
  test(`${fault} fails its job, and the browsers work on`, async (scene) => {
    const tabs = await Promise.all(BROWSERS.map((browser) => scene.join(browser)));
    await assert.rejects(cluster.run(...job), { code: 1, stderr: message });
    for (const tab of tabs) await tab.choose("Pause");
    for (const tab of tabs) {
      await tab.choose("Resume");
      assertDoneByVolunteers(await cluster.json(...SHORT));
      await tab.awaitTasks(1);
      await tab.choose("Pause");
    }
  });
}
