// The JavaScript client on three real nodes. `tests/clients.rs` starts them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Cluster } from "taskgrove";

const { TASKGROVE_URL, TASKGROVE_TOKEN, NODE_PROCESSES } = process.env;
const cluster = new Cluster(TASKGROVE_URL, TASKGROVE_TOKEN);
const upTo = (count) => Array.from({ length: count }, (_, n) => n);

await cluster.register(
  "square",
  `export function compute(n) {
     console.log("squaring", n);
     if (n === "for ever") for (;;);
     if (n < 0) throw new Error("negative");
     return n === null ? null : n * n;
   }`,
);

test("an integral comes with its error", async () => {
  const { value, error } = await cluster.integrate("sin(x)", 0, "pi");
  assert.ok(Math.abs(value - 2) <= error);
  assert.ok(Math.abs((await cluster.integrate("exp(x)", -Infinity, 0)).value - 1) < 1e-12);
  const over = { x: [0, 1], y: [0, "x"] };
  const volume = await cluster.integrate("x*y", undefined, undefined, { over });
  assert.ok(Math.abs(volume.value - 1 / 8) < 1e-4);
  await assert.rejects(cluster.integrate("1/x", 0, 1), { name: "NotConverged" });
});

test("prototypes run by name", async () => {
  assert.equal(await cluster.run("square", 12, { replicas: 2 }), 144);
  assert.equal(await cluster.run("square"), null);
  assert.ok((await cluster.prototypes()).some(({ name }) => name === "square"));
  await assert.rejects(cluster.run("square", NaN), TypeError);
});

test("a whole number in a result is not rounded", async () => {
  const { parseExactly } = await import("./node_modules/taskgrove/src/json.js");
  const text = String.raw`[12345678901234567891, {"a\"12345678901234567891": -9007199254740993},
    123456789012345680000, 0.12345678901234567891, null]`;
  assert.deepEqual(parseExactly(text), [
    12345678901234567891n,
    { 'a"12345678901234567891': -9007199254740993n },
    1.2345678901234568e20,
    0.12345678901234568,
    null,
  ]);
});

test("equal inputs of a map are different samples", async () => {
  await cluster.register("draw", "export const compute = () => Math.random();");
  assert.equal(new Set(await cluster.map("draw", [0, 0, 0, 0, 0])).size, 5);
});

test("map keeps the order and leaves no job", async () => {
  const [before, inputs] = [await cluster.jobs(), upTo(30)];
  assert.deepEqual(
    await cluster.map("square", inputs),
    inputs.map((n) => n * n),
  );
  assert.deepEqual(await cluster.jobs(), before);
});

test("a failure carries its log and ends a map", async () => {
  const failure = { name: "JobFailed", log: "squaring -1\n", message: /negative/ };
  await assert.rejects(cluster.map("square", ["for ever", -1]), failure);
  assert.deepEqual((await cluster.status()).jobs, []);
});

test("a signal cancels a job", async () => {
  const stop = new AbortController();
  const options = { signal: stop.signal, onProgress: () => stop.abort() };
  await assert.rejects(cluster.run("square", "for ever", options), { name: "AbortError" });
  assert.equal((await cluster.jobs())[0].state, "cancelled");
});

test("a job is fetched and deleted by its id", async () => {
  const job = await cluster.submit("square", 5);
  assert.equal(await cluster.result(job), 25);
  assert.equal((await cluster.log(job))[0].log, "squaring 5\n");
  await cluster.delete(job);
  await assert.rejects(cluster.job(job), { name: "ApiError", status: 404 });
});

test("a blob comes back as it was uploaded", async () => {
  assert.equal(await (await cluster.download(await cluster.upload("π"))).text(), "π");
});

test("a WASI program is swept", async () => {
  const module = await cluster.upload(readFileSync("probe.wasm"));
  const { job, rows } = await cluster.sweep(module, ["write", "out", "n is {n}"], [{ n: 1 }, { n: 2 }]);
  assert.deepEqual(rows[1], { row: 2, input: { n: "2" }, exit: 0, stdout: "", stderr: "" });
  assert.match(await (await cluster.rowFiles(job, 2)).text(), /^files\/out.*n is 2\n/s);
  const failing = cluster.sweep(module, ["echo", "{exit}"], [{ exit: 0 }, { exit: 3 }]);
  await assert.rejects(failing, { name: "RowsFailed", message: /1 of the 2 rows/ });
});

test("with the master dead a job goes on at another node", async () => {
  const job = await cluster.submit("pi", { samples: 100_000_000, seed: 1 });
  const { master } = await cluster.status();
  process.kill(JSON.parse(NODE_PROCESSES)[master], "SIGKILL");
  assert.deepEqual(await cluster.map("square", upTo(4)), [0, 1, 4, 9]);
  assert.ok(Math.abs((await cluster.result(job)).estimate - Math.PI) < 0.005);
  assert.notEqual((await cluster.status()).master, master);
  await assert.rejects(new Cluster(TASKGROVE_URL, "tg_0").status(), { name: "Unreachable" });
});
