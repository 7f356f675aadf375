// A Web Worker, which makes each call in a fresh instance that has nothing but the ABI's imports.

import { Core, NO_BYTES, wellFormed } from "./core.js";
import { wasiImports } from "./wasi.js";

/** @import { Bytes } from "./core.js" */
/** @import { NativeCall, NativeNews } from "./engine.js" */
/**
 * @typedef {{ type: "call", program: string, scriptBytes: number | null, seed: string }} Call
 * @typedef {{ type: "callNative", bundleBytes: number, seed: string, cpuPercent: number }} CallNative
 * @typedef {Call
 *   | CallNative
 *   | { type: "post" | "halt" }
 *   | { type: "wait" | "rest", ms: number }
 *   | { type: "return", length: number }} Command See `src/worker/mod.rs`.
 * @typedef {{ program?: string, module?: WebAssembly.Module, batch?: Bytes }} Message
 */

const NAME_BYTES = 64;

/** `VOLUNTEER_BLOB_BYTES` of the protocol's limits. The core refuses more, so no more is copied. */
const COPY_BYTES = 256 * 1024 * 1024;

/** @type {Core<Command>} */
const core = new Core("worker");
/** @type {Map<string, WebAssembly.Module>} */
const programs = new Map();
/** @type {Int32Array | undefined} What a rest blocks on. */
let sleepCell;
let canBlock = true;

/** Unlike a timer, a message to oneself comes with no delay. */
const loop = new MessageChannel();
let timer = 0;

/** Ends a call, with one of the core's `CallEnd`s, or with "noRoom". */
class Stop {
  /** @param {string | object} ending */
  constructor(ending) {
    this.ending = ending;
  }
}

/** One instance of a prototype. */
class PrototypeInstance {
  /** @type {WebAssembly.Exports} */
  #exports = {};
  /** Whether an error came from the core, as when the stack ends inside an import. */
  #isInCore = false;

  /**
   * @param {Call & { bytes: Bytes }} call
   * @returns {[string | object, Bytes]} How it ended, and its reply.
   */
  run(call) {
    try {
      const module = /** @type {WebAssembly.Module} */ (programs.get(call.program));
      const imports = { taskgrove_v1: this.#imports(), taskgrove_wasi: this.#wasi(call.program) };
      this.#exports = instantiate(module, imports);
      return ["replied", this.#compute(call)];
    } catch (error) {
      if (this.#isInCore) throw error;
      return [this.#explain(error), NO_BYTES];
    }
  }

  /** @param {Call & { bytes: Bytes }} call */
  #compute({ scriptBytes, seed, bytes }) {
    if (this.#exports._initialize) this.#function("_initialize")();
    if (scriptBytes !== null)
      this.#function("taskgrove_v1_script")(...this.#write(bytes.subarray(0, scriptBytes)));
    const request = this.#write(bytes.subarray(scriptBytes ?? 0));
    const reply = BigInt(this.#function("taskgrove_v1_compute")(...request, BigInt(seed)));
    return this.#span(Number(reply >> 32n), Number(reply & 0xffffffffn), "the reply");
  }

  /** @param {string} program */
  #wasi(program) {
    return wasiImports({
      program,
      instantiate,
      span: (address, length) => this.#span(address, length, "a buffer"),
      limitMemory: (wasm) => this.#serve("limitMemory", wasm).bytes,
      answerer: () => this.#function("taskgrove_wasi_call"),
    });
  }

  /** @returns {Record<string, (...parameters: any[]) => unknown>} */
  #imports() {
    return {
      log: (text, length) => void this.#ask("log", this.#span(text, length, "the text of `log`")),
      progress: (fraction) => void this.#ask({ progress: Math.min(Math.max(fraction, 0), 1) }),
      checkpoint_save: (data, length) =>
        void this.#ask("saveCheckpoint", this.#span(data, length, "the data of `checkpoint_save`")),
      checkpoint_load: (buffer, capacity) =>
        this.#ask(
          "loadCheckpoint",
          NO_BYTES,
          this.#span(buffer, capacity, "the buffer of `checkpoint_load`"),
        ),
      blob_write: (data, length, name) => {
        const place = this.#span(name, NAME_BYTES, "the name of `blob_write`");
        this.#ask("writeBlob", this.#span(data, length, "the data of `blob_write`"), place);
      },
      blob_read: (name, offset, buffer, capacity) => {
        const place = this.#span(buffer, capacity, "the buffer of `blob_read`");
        const blob = this.#span(name, NAME_BYTES, "the name of `blob_read`");
        const start = Math.min(Number(BigInt.asUintN(64, offset)), Number.MAX_SAFE_INTEGER);
        return BigInt(this.#ask({ readBlob: [start, place.length] }, blob, place));
      },
    };
  }

  /**
   * Has the core serve an import, and copies what fits of its answer to `place`.
   *
   * @param {string | object} what
   */
  #ask(what, bytes = NO_BYTES, place = NO_BYTES) {
    const answer = this.#serve(what, bytes);
    place.set(answer.bytes.subarray(0, place.length));
    return answer.length;
  }

  /**
   * @param {string | object} what
   * @param {Bytes} bytes
   */
  #serve(what, bytes) {
    this.#isInCore = true;
    const answer = drive(canBlock ? { import: what } : { nonBlockingImport: what }, bytes);
    this.#isInCore = false;
    if (answer?.type !== "return") throw new Stop("halted");
    return answer;
  }

  /** @param {Bytes} request */
  #write(request) {
    const address = this.#function("taskgrove_v1_alloc")(request.length) >>> 0;
    if (address + request.length > this.#memory().byteLength) throw new Stop("outOfMemory");
    new Uint8Array(this.#memory()).set(request, address);
    return [address, request.length];
  }

  /** @type {(address: number, length: number, what: string) => Bytes} */
  #span(address, length, what) {
    const [start, end] = [address >>> 0, (address >>> 0) + (length >>> 0)];
    if (end > this.#memory().byteLength)
      throw new Stop({ violated: `${what} is outside its memory` });
    return new Uint8Array(this.#memory(), start, Math.min(end - start, COPY_BYTES + 1));
  }

  #memory() {
    const { memory } = this.#exports;
    if (memory instanceof WebAssembly.Memory) return memory.buffer;
    throw new Stop({ violated: "it does not export `memory`" });
  }

  /** @param {string} name */
  #function(name) {
    const exported = this.#exports[name];
    if (typeof exported === "function") return exported;
    throw new Stop({ violated: `it does not export \`${name}\`` });
  }

  /** @param {unknown} error */
  #explain(error) {
    if (error instanceof Stop) return error.ending;
    // The second is Firefox's.
    if (error instanceof RangeError || /too much recursion/.test(String(error)))
      return "stackOverflow";
    const { memory } = this.#exports;
    const memoryBytes = memory instanceof WebAssembly.Memory ? memory.buffer.byteLength : 0;
    return { trapped: [wellFormed(error), memoryBytes] };
  }
}

/** @type {(module: WebAssembly.Module, imports: object) => WebAssembly.Exports} */
function instantiate(module, imports) {
  // Without prototypes, so that a module cannot import what every object inherits.
  for (const object of [imports, ...Object.values(imports)]) Object.setPrototypeOf(object, null);
  try {
    return new WebAssembly.Instance(module, /** @type {WebAssembly.Imports} */ (imports)).exports;
  } catch (error) {
    if (/out of memory/i.test(String(error))) throw new Stop("noRoom");
    throw new Stop({ trapped: [wellFormed(error), 0] });
  }
}

/**
 * Has the page run a call on the browser's own engine, and tells the core what comes of it.
 *
 * @param {CallNative & { bytes: Bytes }} command
 */
function callNative({ bundleBytes, seed, cpuPercent, bytes }) {
  const { port1: ours, port2: theirs } = new MessageChannel();
  const checkpoint = drive({ nonBlockingImport: "loadCheckpoint" })?.bytes ?? NO_BYTES;
  /** @type {NativeCall} */
  const call = { bundleBytes, seed, cpuPercent, bytes, checkpoint };
  postMessage(call, { transfer: [theirs, bytes.buffer] });
  ours.onmessage = (/** @type {MessageEvent<NativeNews>} */ { data }) => {
    const command = drive(data.event, data.bytes);
    if (!data.isLast) return;
    ours.close();
    carryOn(command);
  };
}

/**
 * Tells the core of an event. Returns the command that is the caller's to carry out, if any is.
 *
 * @param {string | object} event
 */
function drive(event, bytes = NO_BYTES) {
  for (const command of core.handle(event, bytes)) {
    if (command.type === "post") postMessage(command.bytes, { transfer: [command.bytes.buffer] });
    else if (command.type === "wait") wait(command.ms);
    else if (command.type === "rest") rest(command.ms);
    else return command;
  }
}

/** @param {number} ms */
function wait(ms) {
  clearTimeout(timer);
  if (ms > 0) timer = setTimeout(work, ms);
  else loop.port1.postMessage(0);
}

/**
 * Outside a secure context there is no `SharedArrayBuffer` by name, but a shared memory still has
 * one, as long as it stays in this Worker.
 *
 * @param {number} ms
 */
function rest(ms) {
  try {
    sleepCell ??= new Int32Array(new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true }).buffer);
    Atomics.wait(sleepCell, 0, 0, ms);
  } catch {
    canBlock = false;
  }
  drive("rested");
}

function work() {
  carryOn(drive("woke"));
}

/** @param {ReturnType<typeof drive>} command */
function carryOn(command) {
  while (command?.type === "call") {
    const [ended, reply] = new PrototypeInstance().run(command);
    command = drive(ended === "noRoom" ? ended : { ended }, reply);
  }
  if (command?.type === "callNative") callNative(command);
}

/** @param {Message} message */
function receive({ program, module, batch }) {
  if (batch) drive("message", batch);
  else if (program && module) programs.set(program, module);
  else if (program) programs.delete(program);
}

loop.port2.onmessage = work;

// The first message is the core, and the others wait until it is loaded.
onmessage = ({ data }) => {
  /** @type {Message[]} */
  const early = [];
  onmessage = ({ data }) => early.push(data);
  const begin = () => {
    onmessage = ({ data }) => receive(data);
    early.splice(0).forEach(receive);
  };
  core.load(data.core).then(begin).catch(reportError);
};
