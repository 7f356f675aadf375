// A Worker that makes one call of a script's `compute` on the browser's own engine.
//
// The script finds only what the interpreter offers. Whatever cannot be offered with the same results
// declines the call, as does any error, and the interpreter then makes it.
// `node/jobs/src/native_script.rs` rewrites the script.

"use strict";

onmessage = (() => {
  const LANGUAGE = `AggregateError Array ArrayBuffer BigInt BigInt64Array BigUint64Array Boolean DataView
    Error EvalError Float16Array Float32Array Float64Array Function Int16Array Int32Array Int8Array
    Iterator JSON Map Math Number Object Promise Proxy RangeError ReferenceError Reflect RegExp Set
    String Symbol SyntaxError TypeError URIError Uint16Array Uint32Array Uint8Array Uint8ClampedArray
    WeakMap WeakSet decodeURI decodeURIComponent encodeURI encodeURIComponent escape globalThis isFinite
    isNaN parseFloat parseInt unescape`.split(/\s+/);
  const INTERPRETED_GLOBALS = `Atomics DOMException FinalizationRegistry SharedArrayBuffer WeakRef atob
    btoa eval queueMicrotask`.split(/\s+/);
  const BLOB_FUNCTIONS = "writeBlob readBlob readText blobSize readFile readFileText".split(" ");
  const LOG_PREFIXES = { debug: "", log: "", info: "", warn: "warning: ", error: "error: " };

  /** `LOG_CAP_BYTES` of the protocol's limits. */
  const LOG_BYTES = 256 << 10;
  /** The least time between two checkpoints that are passed on. */
  const CHECKPOINT_MS = 50;
  /** The least work that earns a rest, and the marks that are passed between two looks at the clock. */
  const SLICE_MS = 10;
  const MARKS_PER_LOOK = 1000;
  /** The first byte of a reply that holds an output. */
  const OUTPUT = "\x01";

  // These are about to leave the global object, or to be within the script's reach.
  const { Atomics, WebAssembly, Blob, URL, atob } = globalThis;
  const { wait } = Atomics;
  const { parse, stringify } = JSON;
  const [post, later, load] = ["postMessage", "setTimeout", "importScripts"].map((name) =>
    Reflect.get(globalThis, name).bind(globalThis),
  );
  const now = performance.now.bind(performance);
  const encode = TextEncoder.prototype.encode.bind(new TextEncoder());
  const decode = TextDecoder.prototype.decode.bind(new TextDecoder());

  /** @type {(event: string | object, bytes?: Uint8Array) => void} */
  const tell = (event, bytes) => post({ event, bytes });
  /** @type {(what: string | object, bytes?: Uint8Array) => void} */
  const note = (what, bytes) => tell({ nonBlockingImport: what }, bytes);

  /** The script may catch what this throws, but by then nobody listens. */
  function decline() {
    tell("nativeDeclined");
    throw new Error("this is for the interpreter");
  }

  function removeHostGlobals() {
    /** @type {object} */
    let holder = globalThis;
    for (; holder !== Object.prototype; holder = Object.getPrototypeOf(holder)) {
      const names = Reflect.ownKeys(holder).filter((name) => !LANGUAGE.includes(String(name)));
      names.forEach((name) => Reflect.deleteProperty(holder, name));
    }
    for (const name of INTERPRETED_GLOBALS) Object.defineProperty(globalThis, name, { get: decline });
    const typed = Object.getPrototypeOf(Int8Array);
    for (const { prototype } of [Array, BigInt, Number, String, typed]) {
      const local = Object.getOwnPropertyNames(prototype).filter((name) => /locale/i.test(name));
      local.forEach((name) => (prototype[name] = decline));
    }
  }

  /**
   * Gives `Math` the interpreter's own functions, and returns their module's exports.
   *
   * @param {string} base64
   * @returns {Record<string, any>}
   */
  function replaceMath(base64) {
    const wasm = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
    const exports = /** @type {Record<string, any>} */ (
      new WebAssembly.Instance(new WebAssembly.Module(wasm)).exports
    );
    for (const [path, exported] of Object.entries(exports))
      if (path.startsWith("Math.")) Reflect.set(Math, path.slice("Math.".length), exported);
    const { pow, hypot, abs } = Math;
    // In C, 1 to any power is 1.
    Math.pow = (x, y) => (abs(x) === 1 && !isFinite(y) ? NaN : pow(x, y));
    Math.hypot = (first = 0, ...rest) => rest.reduce((sum, x) => hypot(sum, x), abs(first));
    return exports;
  }

  /** @returns {(x: any, y: any) => any} What stands for `**`. */
  function exponentiation() {
    const { pow } = Math;
    return (x, y) => (typeof x === "bigint" ? x ** /** @type {any} */ (y) : pow(x, y));
  }

  /**
   * The function that a script calls now and then, so that it works only a share of the time.
   *
   * @param {number} cpuPercent
   */
  function resting(cpuPercent) {
    if (cpuPercent === 100) return undefined;
    const memory = new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true });
    const cell = new Int32Array(memory.buffer);
    let since = now();
    return () => {
      const worked = now() - since;
      if (worked >= SLICE_MS) {
        const ms = ((worked * (100 - cpuPercent)) / cpuPercent + 0.5) >>> 0;
        tell({ nativeResting: ms });
        wait(cell, 0, 0, ms);
        since = now();
      }
      return MARKS_PER_LOOK;
    };
  }

  /**
   * Declines a number that may have been rounded. Older engines do not tell how one was written.
   *
   * @type {(key: string, value: any, context?: { source: string }) => unknown}
   */
  function checkNumber(_, value, context) {
    const isLarge = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    const isFloat = isLarge && isFinite(value) && /[.e]/i.test(context?.source ?? "");
    return isLarge && !isFloat ? decline() : value;
  }

  /**
   * Declines all that is not plainly JSON.
   *
   * @param {unknown} whole
   */
  function writeJson(whole) {
    const json = stringify(whole, function (_, value) {
      const tag = value?.[Symbol.toStringTag];
      if (tag?.endsWith("Array")) return Array.from(value);
      const isPlain =
        typeof value === "object"
          ? !tag && !(value instanceof Error)
          : ["string", "boolean"].includes(typeof value) || Number.isFinite(value);
      return isPlain || (value === undefined && !Array.isArray(this)) ? value : decline();
    });
    return json ?? decline();
  }

  /** @type {(seed: bigint, checkpoint: Uint8Array, math: Record<string, any>) => object} */
  function taskgrove(seed, checkpoint, math) {
    let [percent, savedAt] = [NaN, -Infinity];
    return {
      ...Object.fromEntries(["split", "leaf", ...BLOB_FUNCTIONS].map((name) => [name, decline])),
      seed: Number(seed >> 11n),
      /** @param {number} fraction */
      progress(fraction) {
        if (typeof fraction !== "number") decline();
        const within = Math.min(Math.max(fraction, 0), 1);
        if (isNaN(within) || Math.floor(within * 100) === percent) return;
        percent = Math.floor(within * 100);
        note({ progress: within });
      },
      // A checkpoint begins with the 8 bytes of the state of `Math.random`.
      /** @param {unknown} value */
      saveCheckpoint(value) {
        const json = writeJson(value);
        if (now() - savedAt < CHECKPOINT_MS) return;
        const bytes = encode("\0".repeat(8) + json);
        new DataView(bytes.buffer).setBigInt64(0, math.generator(), true);
        savedAt = now();
        note("saveCheckpoint", bytes);
      },
      loadCheckpoint() {
        if (!checkpoint.length) return undefined;
        math.set_generator(new DataView(checkpoint.buffer).getBigInt64(0, true));
        return parse(decode(checkpoint.subarray(8)));
      },
    };
  }

  function console() {
    let room = LOG_BYTES;
    /** @param {unknown} value */
    const show = (value) => {
      try {
        return typeof value === "object" ? stringify(value) : String(value);
      } catch {
        return "[object]";
      }
    };
    /** @type {(prefix: string) => (...values: unknown[]) => void} */
    const logger =
      (prefix) =>
      (...values) => {
        if (room < 0) return;
        const line = encode(prefix + values.map(show).join(" "));
        room -= line.length + 1;
        note("log", line);
      };
    return Object.fromEntries(Object.entries(LOG_PREFIXES).map(([name, it]) => [name, logger(it)]));
  }

  /** @type {(source: string, rests: boolean) => string} */
  function scriptUrl(source, rests) {
    const mark = rests ? "if (--taskgrove$marks < 0) taskgrove$marks = taskgrove$look();" : "";
    const script = `"use strict"; globalThis.taskgrove$main = async (taskgrove$pow, taskgrove$look) => {
      let taskgrove$marks = 0; return (async function () { ${source.replaceAll("taskgrove$rest;", mark)} })(); }`;
    return URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  }

  /** @param {import("./engine.js").NativeCall} call */
  async function compute({ bytes, bundleBytes, checkpoint, seed, cpuPercent }) {
    const bundle = parse(decode(bytes.subarray(0, bundleBytes)));
    const [math, rest] = [replaceMath(bundle.math), resting(cpuPercent)];
    const url = scriptUrl(bundle.source, Boolean(rest));
    const input = parse(decode(bytes.subarray(bundleBytes)), checkNumber);
    math.set_generator(BigInt(seed));
    removeHostGlobals();
    Object.assign(globalThis, {
      taskgrove: taskgrove(BigInt(seed), checkpoint, math),
      console: console(),
      performance: { now: () => 0 },
      Date: Object.assign(decline.bind(null), { now: () => 0 }),
    });
    load(url);
    const compute = await Reflect.get(globalThis, "taskgrove$main")(exponentiation(), rest);
    tell({ ended: "replied" }, encode(OUTPUT + writeJson(await compute(input))));
  }

  return ({ data }) => {
    // A script has no timers, so a call that has not ended by this one has failed, or never will end.
    later(() => tell("nativeDeclined"));
    compute(data).catch(() => {});
  };
})();
