// The jobs that tests run, each as the words of its command.

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export const BENCHMARK = "0.5*cos(x)^2*sin(sqrt(x)) + sin(3*x)*exp(-x/500) + ln(1+x^2)/x";

export const integral = (depth, tasks) => [
  "integrate",
  BENCHMARK,
  ...`--from 1 --to 1000 --depth ${depth} --tasks ${tasks}`.split(" "),
];

export const run = (prototype, input) => ["run", prototype, "--input", JSON.stringify(input)];

/** The path of a file, from the root of the repository. */
export const source = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));

/** Runs one of `tests/browser/prototypes`. */
export const script = (name, input = null) =>
  run(source(`tests/browser/prototypes/${name}.js`), input);

export function buildForWasi(file, module, ...more) {
  const flags = ["--target=wasm32-wasi", "-O2", "-Wl,--stack-first,-z,stack-size=8388608"];
  execFileSync("clang-14", [...flags, ...more, "-o", module, file, "-lm"]);
}

/** Done in a blink. */
export const SHORT = integral(16, 16);

/** A second of work for a browser, and minutes at 1% CPU, so that a test can act in the middle. */
export const LONG = integral(25, 1024);

/** One task of many hours. */
export const ENDLESS = integral(42, 1);
