// With `--engine native`, browsers run scripts on their own engines, with a node's results and no more reach.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { runInNewContext } from "node:vm";

import { BROWSERS } from "./lab/browsers.js";
import { cluster, test } from "./lab/index.js";
import { run, script, source } from "./lab/jobs.js";
import { address } from "./lab/network.js";
import { eventually } from "./lab/waiting.js";

const NATIVE = ["--engine", "native"];

/** True only on a browser's own engine, whose stacks name no file. */
const IS_NATIVE = `!new Error().stack.includes("inline.js")`;

/** A job of this script, whose results no node computes again. */
function inline(text) {
  writeFileSync(join(cluster.folder, "inline.js"), `${text}; export const validate = () => true;`);
  return [...run("inline.js", null), ...NATIVE];
}

const logOf = async ({ job }) => (await cluster.json("job", "log", job)).calls.map(({ log }) => log);

async function listen(scene) {
  const server = createServer((_, response) => response.end());
  const heard = [];
  server.on("connection", (socket) => heard.push(socket.remoteAddress));
  await once(server.listen(0, address(9)), "listening");
  scene.defer(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://${address(9)}:${server.address().port}/`, heard };
}

for (const browser of BROWSERS) {
  test(`${browser}'s own engine gives the interpreter's bits`, async (scene) => {
    const tab = await scene.join(browser);
    const job = script("mathematical", 3);
    const theirs = await cluster.json(...job, ...NATIVE);
    assert.deepEqual(theirs.result, (await cluster.json(...job, "--local")).result);
    assert.deepEqual(await logOf(theirs), Array(3).fill("on the browser\n"));
    assert.deepEqual(tab.errors, []);
  });

  test(`a script on ${browser}'s own engine has no network, storage, clock or page`, async (scene) => {
    const [{ url, heard }] = await Promise.all([listen(scene), scene.join(browser)]);
    const done = await cluster.json(...script("prying", url), ...NATIVE);
    assert.deepEqual([done.result, heard], [[], []]);
    const language = runInNewContext("Object.getOwnPropertyNames(globalThis)");
    const ours = /^(taskgrove.*|performance|Float16Array|Iterator|DOMException|atob|btoa|queueMicrotask)$/;
    const names = JSON.parse((await logOf(done))[0]);
    assert.ok(names.includes("taskgrove$main"));
    const others = names.filter((name) => !language.includes(name) && !ours.test(name));
    assert.deepEqual(others.filter((name) => !["TEMPORARY", "PERSISTENT"].includes(name)), []);
  });

  test(`the frame in ${browser} allows no request, even of a script that was not rewritten`, async (scene) => {
    const [{ url, heard }, tab] = await Promise.all([listen(scene), scene.join(browser)]);
    const reached = await tab.page.evaluate(async (url) => {
      const { NativeEngine } = await import("./engine.js");
      const attempts = `onmessage = async () => {
        const url = ${JSON.stringify(url)};
        const socket = () => new Promise((resolve, reject) =>
          Object.assign(new WebSocket(url.replace("http", "ws")), { onopen: resolve, onerror: reject }));
        const tries = [() => fetch(url, { mode: "no-cors" }), () => import(url), () => importScripts(url), socket,
          () => indexedDB.open("a"), () => caches.open("a")];
        const ends = await Promise.allSettled(tries.map(async (attempt) => attempt()));
        postMessage({ event: { ended: ends.map(({ status }) => status) } });
      }`;
      const { port1, port2 } = new MessageChannel();
      new NativeEngine(async () => attempts).run(1, { bytes: new Uint8Array(1) }, port2);
      return new Promise((resolve) => (port1.onmessage = ({ data }) => resolve(data.event.ended)));
    }, url);
    assert.deepEqual([reached, heard], [Array(6).fill("rejected"), []]);
  });

  test(`a timeout and a pause stop a loop on ${browser}'s own engine`, async (scene) => {
    const tab = await scene.join(browser);
    const endless = [...script("endless"), ...NATIVE];
    await assert.rejects(cluster.run(...endless, "--timeout", "1"), { code: 1, stderr: /timed out/ });
    await cluster.submit(...endless);
    await tab.awaitState("working");
    await tab.choose("Pause");
    await cluster.cancelJobs();
    await tab.choose("Resume");
    assert.equal((await cluster.json(...inline(`export const compute = () => 7`))).result, 7);
  });
}

test("what the engine cannot do exactly is left to the browser's interpreter", async (scene) => {
  await scene.join();
  for (const [expression, expected] of [
    ["new Date(0).getUTCFullYear()", 1970],
    ["(1234.5).toLocaleString()", "1234.5"],
    ["taskgrove.readText(taskgrove.writeBlob('a'))", "a"],
  ]) {
    const done = await cluster.json(...inline(`export const compute = () => [${expression}, ${IS_NATIVE}]`));
    assert.deepEqual([done.result, done.peers[0].kind], [[expected, false], "volunteer"]);
  }
  await assert.rejects(cluster.run(...inline("export const compute = () => [NaN]")), { stderr: /is NaN/ });
});

test("an engine that disagrees sends the job to the nodes, and its volunteer stays", async (scene) => {
  const own = await scene.cluster("", 2);
  await scene.join("Chromium", await own.link());
  writeFileSync(
    join(own.folder, "inline.js"),
    `export const divide = () => Array(4).fill(taskgrove.leaf(0)), compute = () => ${IS_NATIVE};`,
  );
  const done = await own.json(...run("inline.js", 0), ...NATIVE, "--check", "100");
  assert.deepEqual(done.result, Array(4).fill(false));
  const { peers } = await own.json("trust", "list");
  assert.deepEqual(peers.filter(({ barred }) => barred), []);
});

test("a script on the browser's engine rests, reports and goes on from its checkpoint", async (scene) => {
  const tab = await scene.join("Chromium", await cluster.link("--cpu", "50"));
  const text = `export function compute() {
    const first = taskgrove.loadCheckpoint();
    if (first !== undefined) return [first, Math.random(), ${IS_NATIVE}];
    taskgrove.saveCheckpoint(Math.random());
    taskgrove.progress(0.5);
    for (;;);
  }`;
  const job = await cluster.submit(...inline(text));
  await eventually("progress", () => cluster.job(job), ({ progress }) => progress > 0);
  await tab.choose("Pause");
  await tab.choose("Resume");
  const { result } = await cluster.result(job);
  const drawn = inline("export const compute = () => [Math.random(), Math.random()]");
  assert.deepEqual(result, [...(await cluster.json(...drawn, "--local")).result, true]);
});

test("the widget has the engine under a strict policy", async (scene) => {
  const site = await scene.site();
  const tab = await (await scene.visitor()).open(site.url);
  await (await tab.page.waitForSelector("taskgrove-volunteer >>> #accept")).click();
  const factors = run(source("prototypes/examples/factor.js"), ["1000036000099", "49", "6"]);
  const done = await cluster.json(...factors, ...NATIVE, "--open");
  assert.deepEqual([done.result, done.unconfirmed], [["1000003", "7", "2"], 0]);
  assert.ok(site.served.includes("/widget/frame.js"));
  assert.deepEqual(tab.errors, []);
});
