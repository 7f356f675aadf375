// The committed Rust modules work through the ABI, as their source does natively.

import assert from "node:assert/strict";
import test from "node:test";

import { Host, asset } from "./host.js";

test("the integral has defaults, and records its source's hash", () => {
  const host = new Host(asset("integral"));
  assert.ok(Math.abs(host.run({ formula: "ln(x)", from: 1, to: Math.E }).value - 1) < 1e-12);
  assert.deepEqual(host.calls, { divide: 1, compute: 128, merge: 1 });
  const { answer } = host.run({ adaptive: { formula: "ln(x)", from: "0", to: "1" } });
  assert.ok(answer.converged && Math.abs(answer.value + 1) < 1e-14);
  const hashes = WebAssembly.Module.customSections(host.module, "taskgrove.kernel");
  assert.deepEqual(hashes.map((hash) => hash.byteLength), [32]);
});

test("the determinant of a small matrix", () => {
  assert.equal(new Host(asset("determinant")).run([[1, 2], [3, 4]]), -2);
});

test("pi resumes from a checkpoint", () => {
  const host = new Host(asset("pi"));
  const whole = host.run({ samples: 1e7 });
  host.resumeFrom = host.checkpoints.pop();
  host.progress = [];
  assert.deepEqual(host.run({ samples: 1e7 }), whole);
  assert.ok(host.progress[0] > 0.8);
});
