// Times a browser's first result, and one Web Worker against C, over each kind of pipe.
// It prints rows of Markdown.
//
//     cargo xtask compare browsers/volunteers

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { BROWSERS, browser, closeBrowsers } from "./lab/browsers.js";
import { Cluster } from "./lab/cluster.js";
import { LONG, integral, source } from "./lab/jobs.js";
import { median, row, secondsOf } from "./lab/measuring.js";
import { blockWebRtc, isolate } from "./lab/network.js";
import { Visitor, without } from "./lab/visitor.js";
import { eventually } from "./lab/waiting.js";

const DEPTH = 26;
/** So many tasks that the pipe counts for more than the computing. */
const TINY_TASKS = integral(20, 16384);
/** About how long a node takes over the job that it shares with a browser. */
const SHARED_SECONDS = 2;

isolate();
const cluster = await Cluster.start(1);
try {
  await report(await cluster.link("--cores", "1", "--cpu", "100"));
  await reportHelp();
} finally {
  await Promise.all([closeBrowsers(), cluster.stop()]);
}

async function report(link) {
  const native = await timeC();
  const heads = ["link to first result", "speed against `gcc -O2`", "tiny tasks a second"];
  row("median of five", "pipe", ...heads);
  row("---", "---", ...heads.map(() => "---:"));
  for (const name of BROWSERS) {
    const [version] = (await (await browser(name)).version()).match(/\d+/);
    for (const pipe of ["WebRTC", "WebSocket, with UDP dropped"]) {
      const unblock = pipe === "WebRTC" ? undefined : blockWebRtc();
      const first = await median(() => visit(name, (visitor) => timeFirstResult(visitor, link)));
      const [seconds, rate] = await visit(name, async (visitor) => {
        await (await visitor.open(link, unblock ? undefined : without("WebSocket"))).awaitJoined();
        return [await timeWorker(native.value), await median(rateOfTinyTasks)];
      });
      const ratio = (native.seconds / seconds).toFixed(2);
      row(`${name} ${version}`, pipe, `${first.toFixed(2)} s`, ratio, rate.toFixed());
      unblock?.();
    }
    await closeBrowsers();
  }
}

/** How near a node of one thread and a browser come together to the sum of their speeds. */
async function reportHelp() {
  const working = await Cluster.startWith("--threads 1", 2);
  const time = (...job) => median(async () => (await working.json(...job)).seconds);
  try {
    const doublings = Math.round(Math.log2(SHARED_SECONDS / (await time(...integral(DEPTH, 128)))));
    const [job, link] = [integral(DEPTH + doublings, 128), await working.link("--cores", "1", "--cpu", "100")];
    const alone = await time(...job);
    console.log(`\nA node of one thread takes ${alone.toFixed(2)} s.`);
    for (const name of BROWSERS) {
      const visitor = await Visitor.using(name);
      await (await visitor.open(link)).awaitJoined();
      const together = await time(...job);
      const { peers } = (await working.json("job", "show")).time;
      const { computing, attempts } = peers.find((peer) => !peer.name.startsWith("lab-"));
      const ideal = 1 / (1 / alone + attempts / computing / 128);
      console.log(`With ${name}, ${together.toFixed(2)} s: ${(ideal / together).toFixed(2)} of the ideal speed.`);
      await closeBrowsers();
      await working.awaitVolunteers(0);
    }
  } finally {
    await working.stop();
  }
}

async function timeC() {
  const program = join(cluster.folder, "integral");
  const flags = ["-O2", "-DFORMULA=benchmark", "-o", program];
  execFileSync("gcc", [...flags, source("xtask/baselines/integral.c"), "-lm"]);
  let value;
  const once = () => (value = parseFloat(execFileSync(program, [String(DEPTH)])));
  const seconds = await median(() => secondsOf(once));
  return { seconds, value };
}

/** By the page's own clock, from the start of navigation until it shows a task as done. */
async function timeFirstResult(visitor, link) {
  await cluster.submit(...LONG);
  const tab = await visitor.open(link, (page) => page.evaluateOnNewDocument(noteFirstResult));
  return (await eventually("a result", () => tab.page.evaluate(() => window.firstResultMs))) / 1000;
}

/** Runs in the page. */
function noteFirstResult() {
  const note = () => {
    const done = document.querySelector("#done")?.textContent ?? "0";
    if (done !== "0") window.firstResultMs ??= performance.now();
  };
  new MutationObserver(note).observe(document, { childList: true, subtree: true });
}

/** By the master's clock, so sending the tasks and merging their results are included. */
function timeWorker(expected) {
  return median(async () => {
    const { value, seconds } = await cluster.json(...integral(DEPTH, 128));
    assert.ok(Math.abs(value / expected - 1) < 1e-9, `${value} is not ${expected}`);
    return seconds;
  });
}

async function rateOfTinyTasks() {
  const { tasks, seconds } = await cluster.json(...TINY_TASKS);
  return tasks / seconds;
}

/** Calls `body` with a visitor who has nothing cached. */
async function visit(browserName, body) {
  const visitor = await Visitor.using(browserName);
  const result = await body(visitor);
  await visitor.leave();
  await cluster.cancelJobs();
  await cluster.awaitVolunteers(0);
  return result;
}
