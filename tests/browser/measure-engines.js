// Times WASI programs against gcc's builds, and `--engine native` against Node.js.
// It prints rows of Markdown.
//
//     cargo xtask compare browsers/engines

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { BROWSERS, closeBrowsers } from "./lab/browsers.js";
import { Cluster } from "./lab/cluster.js";
import { buildForWasi, run, source } from "./lab/jobs.js";
import { median, row, secondsOf } from "./lab/measuring.js";
import { isolate } from "./lab/network.js";
import { Visitor } from "./lab/visitor.js";

/** Each takes a few seconds with this argument. */
const PROGRAMS = [
  { what: "gravity", name: "bodies", argument: "200000", flags: [] },
  { what: "the benchmark integral", name: "integral", argument: "25", flags: ["-DFORMULA=benchmark"] },
];

const LOOPS = {
  "trial division": `let primes = 0;
    next: for (let n = 2; n < 6e6; n++) { for (let d = 2; d * d <= n; d++) if (n % d === 0) continue next; primes++; }
    return primes;`,
  "`Math.sin` and `Math.exp`": `let sum = 0;
    for (let n = 0; n < 6e7; n++) sum += Math.sin(n * 1e-5) * Math.exp(n * -1e-8);
    return Math.round(sum);`,
};

const CLOCK_FLAGS = ["-D_WASI_EMULATED_PROCESS_CLOCKS", "-lwasi-emulated-process-clocks"];

const EMPTY_ROWS = 10_000;

isolate();
const [idle, working] = [await Cluster.start(1), await Cluster.startWith("--threads 1", 2)];
try {
  await report();
} finally {
  await Promise.all([closeBrowsers(), idle.stop(), working.stop()]);
}

async function report() {
  row("times as long", "against", "a node", ...BROWSERS);
  row("---", "---", "---:", ...BROWSERS.map(() => "---:"));
  for (const program of PROGRAMS) row(`C, ${program.what}`, "`gcc -O2`", ...(await compareProgram(program)));
  for (const [what, body] of Object.entries(LOOPS)) row(`JavaScript, ${what}`, "Node.js", "", ...(await compareLoop(body)));
  writeFileSync(join(working.folder, "empty.c"), "int main(void) {}");
  buildForWasi(join(working.folder, "empty.c"), join(working.folder, "empty.wasm"));
  const sweep = () => working.run("sweep", "--vary", `n=1..${EMPTY_ROWS}`, "--", "./empty.wasm", "{n}");
  const seconds = await median(() => secondsOf(sweep));
  console.log(`\nAn empty program costs a node of one thread ${((seconds / EMPTY_ROWS) * 1e3).toFixed(2)} ms a row.`);
}

async function compareProgram({ name, argument, flags }) {
  const [file, native] = [source(`xtask/baselines/${name}.c`), join(idle.folder, name)];
  execFileSync("gcc", ["-O2", ...flags, "-o", native, file, "-lm"]);
  buildForWasi(file, `${native}.wasm`, ...flags, ...CLOCK_FLAGS);
  const theirs = () => parseFloat(execFileSync(native, [argument]));
  const on = (cluster) => async () => parseFloat(await cluster.run("exec", "--", `${native}.wasm`, argument));
  return [await ratio(working, on(working), theirs), ...(await inBrowsers(() => ratio(idle, on(idle), theirs)))];
}

function compareLoop(body) {
  writeFileSync(join(idle.folder, "loop.js"), `export function compute() { ${body} }`);
  const theirs = () => parseFloat(execFileSync(process.execPath, ["-p", `(() => { ${body} })()`]));
  const ours = async () => parseFloat(await idle.run(...run("loop.js", null), "--engine", "native"));
  return inBrowsers(() => ratio(idle, ours, theirs));
}

/** The two take turns. Theirs is timed as a whole command, and ours by the peer that computes it. */
async function ratio(cluster, ours, theirs) {
  const measure = async () => {
    const values = [await ours()];
    const seconds = await secondsOf(() => values.push(theirs()));
    assert.ok(Math.abs(values[0] / values[1] - 1) < 1e-9, `${values} differ`);
    return (await computingSeconds(cluster)) / seconds;
  };
  return (await median(measure)).toFixed(2);
}

/** The time of the latest job's one task. If a volunteer had it, the master's check is left out. */
async function computingSeconds(cluster) {
  const { peers } = (await cluster.json("job", "show")).time;
  const { computing, attempts } = peers.find(({ name }) => !name.startsWith("lab-")) ?? peers[0];
  return computing / attempts;
}

async function inBrowsers(measure) {
  const [link, figures] = [await idle.link("--cores", "1", "--cpu", "100"), []];
  for (const name of BROWSERS) {
    const visitor = await Visitor.using(name);
    await (await visitor.open(link)).awaitJoined();
    figures.push(await measure());
    await visitor.leave();
    await closeBrowsers();
    await idle.awaitVolunteers(0);
  }
  return figures;
}
