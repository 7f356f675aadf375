// What the QuickJS module promises the author of a script.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import test from "node:test";

import { Host, asset, read } from "./host.js";

const engine = asset("javascript");
const script = (text) => new Host(engine, text);
const computing = (body) => script(`export function compute(input) {\n${body}\n}`);
const failure = (host, message) => assert.throws(() => host.run(0), { message });

test("the starter counts primes", () => {
  const host = script(read("prototypes/starters/javascript/prototype.js"));
  assert.equal(host.run({ from: 0, to: 100000 }), 9592);
  assert.equal(host.calls.compute, 16);
  assert.ok(host.progress.some(Number.isNaN), "a busy script lets its node rest");
});

test("the search splits again until it is close enough", () => {
  const host = script(read("prototypes/examples/search.js"));
  const { x, rounds } = host.run({ from: 2.7, to: 7.5 });
  // The root of cos(x) + 10/3 cos(10x/3) near 5.1.
  assert.ok(Math.abs(x - 5.145735) < 2e-6);
  assert.deepEqual([rounds, host.calls], [3, { divide: 1, compute: 48, merge: 3 }]);
});

test("the factoring example passes its own answers and no others", () => {
  const host = script(read("prototypes/examples/factor.js"));
  assert.deepEqual(host.run([String(1_000_003 * 1_000_033), "4", "49"]), ["1000003", "2", "7"]);
  assert.equal(host.validate("77", "7"), true);
  for (const [product, wrong] of [["77", "1"], ["77", "11"], ["77", "07"], ["77", 7], ["30", "2"], ["77", "3"]]) {
    assert.throws(() => host.validate(product, wrong), /refuses/);
  }
  // Half of the last is 151 * 751 * 28351, which the witnesses 2, 3, 5 and 7 take for a prime.
  for (const product of ["1", "13", "30", "6430063502"]) {
    assert.throws(() => host.run([product]), /no product of two primes/);
  }
});

test("without merge the result is the array of outputs", () => {
  const host = script(`export const divide = (n) => (n ? undefined : [1, taskgrove.leaf(2)]);
                       export const compute = (n) => n * 10;`);
  assert.deepEqual(host.run(0), [10, 20]);
  assert.equal(host.calls.divide, 2);
});

test("a byte order mark, a shebang and CRLF keep their line numbers", () => {
  const lines = ["\ufeff#!/usr/bin/env node", "export function compute() {", "  null.x;", "}"];
  failure(script(lines.join("\r\n")), /^TypeError: .*\n +at compute \(user\.js:3:/);
});

test("async functions and top-level await are waited for", () => {
  const host = script("const n = await 4; export const compute = async (m) => n + (await m);");
  assert.equal(host.run(3), 7);
});

test("time stands still, and random numbers follow the input", () => {
  assert.deepEqual(computing("return [Date.now(), performance.now()];").run(0), [0, 0]);
  const draw = (input) => computing("return [taskgrove.seed, Math.random()];").run(input);
  assert.deepEqual(draw(1), draw(1));
  draw(1).forEach((number, index) => assert.notEqual(number, draw(2)[index]));
  const mean = computing("let s = 0; for (let i = 0; i < 1e4; i++) s += Math.random(); return s;");
  assert.ok(Math.abs(mean.run(0) / 1e4 - 0.5) < 0.01);
});

test("the logarithm is not confused with the import named log", () => {
  assert.equal(computing("return Math.log(2);").run(0), Math.LN2);
});

test("console shows values", () => {
  const host = computing(`const loop = {}; loop.a = loop;
    console.log("text", 1.5, 2n, [null, undefined, "s"], { a: {} }, /x/, compute);
    console.info("%s is %d%%", "it", 5, "more");
    console.warn(new Map([[1, 2]]), new Uint8Array(2), loop);
    console.error(new RangeError("far"), { get a() { throw 1; } });
    return 0;`);
  host.run(0);
  assert.deepEqual(host.log, [
    'text 1.5 2n [null, undefined, "s"] { a: {} } /x/ [Function]',
    "it is 5% more",
    "warning: Map[[1, 2]] Uint8Array[0, 0] { a: { a: { a: { a: … } } } }",
    "error: RangeError: far [object]",
  ]);
});

test("a task resumes from its checkpoint", () => {
  const host = computing(`const { at } = taskgrove.loadCheckpoint() ?? { at: 0 };
    taskgrove.saveCheckpoint({ at: at + 1 }); taskgrove.progress(1); return at;`);
  assert.equal(host.run(0), 0);
  host.resumeFrom = host.checkpoints[0];
  assert.equal(host.run(0), 1);
  assert.ok(host.progress.includes(1));
});

test("random numbers go on from a checkpoint", () => {
  const host = computing(`if (!taskgrove.loadCheckpoint()) taskgrove.saveCheckpoint(1 + Math.random());
    return Math.random();`);
  const whole = host.run(0);
  host.resumeFrom = host.checkpoints[0];
  assert.equal(host.run(0), whole);
});

test("blobs hold text and bytes", () => {
  const host = computing(`const { writeBlob, readBlob, readText, blobSize } = taskgrove;
    const text = writeBlob("héllo"), floats = writeBlob(Float64Array.of(1, 2, 3).subarray(1));
    return [readText(text), blobSize(text), readBlob(text, 3, 2), readText(text, 9),
            new Float64Array(readBlob(floats).buffer), blobSize(writeBlob(new ArrayBuffer(3))),
            readBlob(writeBlob(new Uint8Array()))];`);
  assert.deepEqual(host.run(0), ["héllo", 6, [108, 108], "", [2, 3], 3, []]);
});

test("a key that is half of an emoji is explained", () => {
  const host = script(`export const read = () => ["😀"], map = (text) => [[text[0], 1]];`);
  const data = [{ name: "a", size: 0, parts: [] }];
  assert.throws(() => host.run({ data }), /half of a surrogate pair/);
});

test("a number that would be rounded is refused, but none that JavaScript has printed", () => {
  const echo = (json) => computing("return input;").call("compute", Buffer.from(json)).output;
  for (const json of ["9007199254740993", '{"a":[-18446744073709551616]}', "1e999"])
    assert.throws(() => echo(json), /would round .*pass it as a string/);
  const floats = Array.from({ length: 20000 }, (_, n) => 2 ** (50 + n / 1000));
  const json = JSON.stringify([...floats, 1e21, 0.1 + 0.2, '"12345678901234567891']);
  assert.equal(echo(json).toString(), json);
});

const COMPUTE = "export const compute = () => 0;";

for (const [text, message] of [
  ["export function divide() {}", /must export a function named compute/],
  ["export const compute = 1;", /compute must be a function/],
  ["\n\nlet x = ;", /^SyntaxError: .*\n +at user\.js:3:/],
  ["\nthrow new Error('early');", /^Error: early\n.*user\.js:2:/],
  ["module.exports = {};", /user\.js:1.*an ES module/s],
  ["const fs = require('fs');", /one file/],
  ["import fs from 'fs';", /'fs'.*one file/s],
  [`${COMPUTE} export const divide = () => 5;`, /divide must return null/],
  [`${COMPUTE} export const divide = () => [undefined];`, /child's input is undefined/],
  ["export async function compute() {\nawait 0; throw new Error('late'); }", /late\n.*js:2:/],
]) {
  test(`the file ${JSON.stringify(text)} is explained`, () => failure(script(text), message));
}

for (const [body, message] of [
  ["", /result of compute is undefined/],
  ["return 0 / 0;", /result of compute is NaN/],
  ["return { a: { b: 1 / 0 } };", /member "b" is an infinite number/],
  ["return [1n];", /a BigInt.*String\(\)/],
  ["return new Map();", /a Map/],
  ["return new Map([[1, 2]]).keys();", /an iterator.*Array\.from/],
  ["return [new RangeError('far')];", /an Error/],
  ["return taskgrove.split([]);", /from divide or merge/],
  ["const a = []; a.push(a); return a;", /circular/],
  ["throw 'up';", /threw up/],
  ["return new Promise(() => {});", /nothing will ever settle/],
  // Node.js 18 would run out of its own stack first, but for the `--stack-size` of `npm test`.
  ["return compute(input) + 1;", /stack size.*user\.js:2.*too deep/s],
  ["return JSON.parse('['.repeat(1e6));", /stack size/],
  ["return new ArrayBuffer(2 ** 31 - 1);", /out of memory/],
  ["taskgrove.readText(taskgrove.writeBlob('hé'), 0, 2);", /byte 1 .* is not UTF-8/],
  ["taskgrove.readText('x');", /64 lower-case.*user\.js:2/s],
]) {
  test(`the body ${JSON.stringify(body)} is explained`, () => failure(computing(body), message));
}

test("validate passes or refuses an output, and a file without it cannot tell", () => {
  const checking = (body) => script(`${COMPUTE} export const validate = (n, root) => ${body};`);
  assert.equal(checking("root * root === n").validate(49, 7), true);
  assert.throws(() => checking("root * root === n").validate(49, 8), /refuses/);
  assert.throws(() => checking("root").validate(49, 7), /true or false/);
  assert.equal(script(COMPUTE).validate(49, 7), undefined);
});
