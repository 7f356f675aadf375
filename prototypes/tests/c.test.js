// The C header, compiled by clang as C and as C++.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import test from "node:test";

import { Host } from "./host.js";

const FLAGS = "--target=wasm32 -nostdlib -mbulk-memory -O2 -Wall -Wextra -Wpedantic -Werror -Ic";

function compile(language, path) {
  const words = `${FLAGS} -Wl,--no-entry -o - -x ${language} ${path}`.split(" ");
  const cwd = new URL("..", import.meta.url);
  return new WebAssembly.Module(execFileSync("clang-14", words, { cwd }));
}

for (const language of ["c", "c++"]) {
  const echo = compile(language, "tests/echo.c");

  test(`${language}: doubles keep their bits`, () => {
    const bits = (index) => createHash("sha256").update(`${index}`).digest().readDoubleLE();
    const edges = [0, -1, 0.1, 1e21, 1e22, 1e23, 2 ** 53, 5e-324, Number.MAX_VALUE, Math.PI];
    const random = Array.from({ length: 500 }, (_, index) => bits(index)).filter(Number.isFinite);
    for (const numbers of [[], edges, random]) {
      assert.deepEqual(new Host(echo).run({ numbers }), numbers);
    }
  });

  test(`${language}: a member is found past others that look like it`, () => {
    const input = { number: 1, a: { numbers: [2] }, b: '\\",}"numbers":[3]', numbers: [4] };
    const { output } = new Host(echo).call("compute", Buffer.from(JSON.stringify(input, null, 2)));
    assert.equal(output.toString(), "[4]");
  });

  test(`${language}: validate passes or refuses an output`, () => {
    assert.equal(new Host(echo).validate({ numbers: [7] }, [7]), true);
    assert.throws(() => new Host(echo).validate({ numbers: [7] }, []), /refuses/);
  });

  test(`${language}: checkpoints and blobs come back`, () => {
    const host = new Host(echo);
    host.run({ numbers: [7] });
    host.resumeFrom = host.checkpoints[0];
    assert.deepEqual([host.run(null), host.progress], [[7], [1]]);
  });
}

test("the starter counts primes, and refuses what is not a span", () => {
  const host = new Host(compile("c", "starters/c/prototype.c"));
  assert.equal(host.run({ from: 0, to: 100000 }), 9592);
  assert.equal(host.log[0], "812 primes from 0 to 6250");
  for (const input of [null, {}, { from: 0, to: 1.5 }, { from: "0", to: 1 }, { from: 0, to: 1e30 }]) {
    assert.throws(() => host.run(input), /the input must be like/);
  }
});
