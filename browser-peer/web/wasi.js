// Runs a WASI program as a second instance, beside the module that answers its calls.
// `prototypes/wasi/src/browser.rs` is the other side.

/** @import { Bytes } from "./core.js" */
/**
 * @typedef {object} Host The instance that answers the program's calls.
 * @property {string} program What the instance is made of, which includes its memory limit.
 * @property {(address: number, length: number) => Bytes} span A stretch of its memory.
 * @property {(wasm: Bytes) => Bytes} limitMemory Holds a module to the call's memory.
 * @property {(module: WebAssembly.Module, imports: object) => WebAssembly.Exports} instantiate
 * @property {() => Function} answerer Its function for the program's calls.
 */

const KEY_BYTES = 32;
const PARAMETERS = 9;
/** How many compiled programs a Worker keeps. */
const KEPT_MODULES = 4;
/** Thrown through a program whose call has ended it. */
const ENDED = Symbol();

/** @type {Map<string, WebAssembly.Module>} */
const modules = new Map();

/**
 * The imports of `taskgrove_wasi`.
 *
 * @param {Host} host
 * @returns {Record<string, (...parameters: number[]) => unknown>}
 */
export function wasiImports(host) {
  let key = "";
  /** @type {WebAssembly.Memory} */
  let memory;
  /** @type {(address: number, length: number) => Bytes | undefined} */
  const inProgram = (address, length) =>
    (address >>> 0) + length <= memory.buffer.byteLength
      ? new Uint8Array(memory.buffer, address >>> 0, length)
      : undefined;
  return {
    choose(address) {
      key = `${host.program} ${host.span(address, KEY_BYTES)}`;
      return modules.has(key);
    },
    compile(address, length) {
      modules.set(key, new WebAssembly.Module(host.limitMemory(host.span(address, length))));
      if (modules.size > KEPT_MODULES) modules.delete([...modules.keys()][0]);
    },
    run(address, length) {
      const names = String.fromCharCode(...host.span(address, length)).split(" ");
      const functions = names.map((name, place) => [name, forward(host.answerer(), place)]);
      const module = /** @type {WebAssembly.Module} */ (modules.get(key));
      const imports = { wasi_snapshot_preview1: Object.fromEntries(functions) };
      const exports = host.instantiate(module, imports);
      memory = /** @type {WebAssembly.Memory} */ (exports.memory);
      try {
        /** @type {Function} */ (exports._start)();
      } catch (error) {
        if (error !== ENDED) throw error;
      }
    },
    read(address, to, length) {
      const bytes = inProgram(address, length);
      if (bytes) host.span(to, length).set(bytes);
      return Boolean(bytes);
    },
    write(address, from, length) {
      const place = inProgram(address, length);
      place?.set(host.span(from, length));
      return Boolean(place);
    },
  };
}

/** @type {(answer: Function, place: number) => (...values: (number | bigint)[]) => number} */
function forward(answer, place) {
  return (...values) => {
    const words = Array(PARAMETERS).fill(0n);
    values.forEach((value, at) => (words[at] = BigInt(value)));
    const errno = answer(place, ...words);
    if (errno < 0) throw ENDED;
    return errno;
  };
}
