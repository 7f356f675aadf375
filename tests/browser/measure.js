// Times a browser's first result, and one Web Worker against C, and prints rows of Markdown.
//
//     TASKGROVE_BINARY=target/release/taskgrove npm run measure

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { BROWSERS, browser, closeBrowsers } from "./lab/browsers.js";
import { Cluster } from "./lab/cluster.js";
import { LONG, integral, source } from "./lab/jobs.js";
import { isolate } from "./lab/network.js";
import { Visitor } from "./lab/visitor.js";
import { eventually } from "./lab/waiting.js";

const RUNS = 5;
const DEPTH = 26;

isolate();
const cluster = await Cluster.start(1);
try {
  await report(await cluster.link("--cores", "1", "--cpu", "100"));
} finally {
  await Promise.all([closeBrowsers(), cluster.stop()]);
}

async function report(link) {
  const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
  const native = await timeC();
  row(
    "median of five",
    "link to first result",
    `depth ${DEPTH}, one thread`,
    "speed against `gcc -O2`",
  );
  row("---", "---", "---", "---");
  row("`gcc -O2`", "", `${native.seconds.toFixed(2)} s`, "1.00");
  for (const name of BROWSERS) {
    const [version] = (await (await browser(name)).version()).match(/\d+/);
    const first = await median(() => visit(name, (visitor) => timeFirstResult(visitor, link)));
    const seconds = await visit(name, (visitor) => timeWorker(visitor, link, native.value));
    const ratio = native.seconds / seconds;
    row(`${name} ${version}`, `${first.toFixed(2)} s`, `${seconds.toFixed(2)} s`, ratio.toFixed(2));
    await closeBrowsers();
  }
}

async function timeC() {
  const program = join(cluster.folder, "integral");
  const flags = ["-O2", "-DFORMULA=benchmark", "-o", program];
  execFileSync("gcc", [...flags, source("xtask/baselines/integral.c"), "-lm"]);
  let value;
  const seconds = await median(() => {
    const started = performance.now();
    value = parseFloat(execFileSync(program, [String(DEPTH)]));
    return (performance.now() - started) / 1000;
  });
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
async function timeWorker(visitor, link, expected) {
  await (await visitor.open(link)).awaitJoined();
  return median(async () => {
    const { value, seconds } = await cluster.json(...integral(DEPTH, 128));
    assert.ok(Math.abs(value / expected - 1) < 1e-9, `${value} is not ${expected}`);
    return seconds;
  });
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

async function median(measure) {
  const samples = [];
  for (let run = 0; run < RUNS; run++) samples.push(await measure());
  return samples.sort((a, b) => a - b)[RUNS >> 1];
}
