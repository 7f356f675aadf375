// Browsers run WASI programs, and give the bytes that nodes give.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { before } from "node:test";

import { BROWSERS } from "./lab/browsers.js";
import { cluster, test } from "./lab/index.js";
import { buildForWasi, source } from "./lab/jobs.js";

before(() => {
  buildForWasi(source("tests/programs/probe.c"), join(cluster.folder, "probe.wasm"));
  mkdirSync(join(cluster.folder, "in"));
  writeFileSync(join(cluster.folder, "in/seed"), "some text\n".repeat(20_000));
});

const sweep = (flags, words) => ["sweep", "--json", ...flags.split(" "), "--", "./probe.wasm", ...words];

async function rowsOf(...words) {
  const printed = await cluster.run(...words).catch((failure) => failure.stdout);
  return JSON.parse(printed).rows.map(({ exit, stdout, stderr }) => ({ exit, stdout, stderr }));
}

async function tasksOfVolunteers() {
  const { peers } = await cluster.json("job", "show");
  return peers.filter(({ kind }) => kind === "volunteer").reduce((sum, { tasks }) => sum + tasks, 0);
}

for (const browser of BROWSERS) {
  test(`a WASI program in ${browser} prints and leaves the same bytes as on a node`, async (scene) => {
    const tab = await scene.join(browser);
    const rows = "--vary what=files,draw,echo --vary n=0,256 --data in --env SIZE=é";
    const words = ["{what}", "{n}"];
    const theirs = await rowsOf(...sweep(`${rows} --into ${browser} --check 100`, words));
    assert.equal(await tasksOfVolunteers(), 6);
    assert.deepEqual(theirs, await rowsOf(...sweep(`${rows} --into node --local`, words)));
    assert.deepEqual(theirs[5], { exit: 0, stdout: "[256]", stderr: "SIZE is é\n" });
    for (const row of ["1", "2"]) {
      execFileSync("diff", ["-r", `${browser}/${row}`, `node/${row}`], { cwd: cluster.folder });
    }
    assert.deepEqual(tab.errors, []);
  });

  test(`a WASI program that runs wild in ${browser} fails its own row`, async (scene) => {
    const tab = await scene.join(browser);
    const flags = "--vary what=read,spin,grow,crash,recurse,nothing --memory 32M --timeout 2";
    const rows = await rowsOf(...sweep(flags, ["{what}", "../index.html"]));
    assert.deepEqual(
      rows.map(({ exit }) => exit),
      [1, 124, 137, 134, 134, 0],
    );
    await rowsOf(...sweep("--vary n=1..3", ["draw"]));
    assert.equal(await tasksOfVolunteers(), 3);
    assert.deepEqual(tab.errors, []);
  });
}
