// The page's Web Workers, and the compiled programs that it sends them.

import { wellFormed } from "./core.js";
import { NativeEngine } from "./engine.js";

/** @import { Bytes } from "./core.js" */
/** @typedef {(event: string | object, bytes?: Bytes) => void} Listener */
/** @typedef {{ core: WebAssembly.Module, worker: string, clock: string }} WorkerSources */

/** A hidden tab's timers are slowed to one a second or less, and a Worker's are not. */
const CLOCK = `let timer;
onmessage = ({ data }) => {
  clearTimeout(timer);
  timer = setTimeout(() => postMessage(0), data);
};`;

/**
 * Fetches all that a Worker is made from. It starts from a `blob:` URL, since it cannot start from
 * another origin, and since the node that served the page may be gone when the next is needed.
 *
 * @returns {Promise<WorkerSources>}
 */
export async function fetchWorkerSources() {
  const [core, ...scripts] = await Promise.all([
    // Compiling from a stream would need the right media type of every site that hosts the widget.
    download("browser-peer.wasm").then(async (file) =>
      WebAssembly.compile(await file.arrayBuffer()),
    ),
    ...["worker.js", "core.js", "wasi.js"].map(async (name) => (await download(name)).text()),
  ]);
  const [worker, coreScript, wasiScript] = scripts;
  const linked = worker
    .replaceAll("./core.js", scriptUrl(coreScript))
    .replaceAll("./wasi.js", scriptUrl(wasiScript));
  return { core, worker: scriptUrl(linked), clock: scriptUrl(CLOCK) };
}

/** @param {string} name */
async function download(name) {
  const response = await fetch(new URL(name, import.meta.url));
  if (!response.ok) throw new Error(`cannot load ${name} (status ${response.status})`);
  return response;
}

/** @param {string} script */
function scriptUrl(script) {
  return URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
}

export class WorkerPool {
  #sources;
  #tell;
  #clock;
  #engine = new NativeEngine(async () => (await download("native.js")).text());
  /** @type {Map<number, Worker>} */
  #workers = new Map();
  /** @type {Map<string, WebAssembly.Module>} */
  #programs = new Map();

  /**
   * @param {WorkerSources} sources
   * @param {Listener} tell
   */
  constructor(sources, tell) {
    this.#sources = sources;
    this.#tell = tell;
    this.#clock = new Worker(sources.clock);
    this.#clock.onmessage = () => tell("alarm");
  }

  /** @param {number} ms */
  setAlarm(ms) {
    this.#clock.postMessage(ms);
  }

  /** @type {(program: string, wasm: Bytes) => Promise<void>} */
  async compile(program, wasm) {
    try {
      this.#programs.set(program, await WebAssembly.compile(wasm));
      this.#tell({ compiled: null });
    } catch (error) {
      this.#tell({ compiled: wellFormed(error) });
    }
  }

  /** @param {string} program */
  forget(program) {
    this.#programs.delete(program);
    this.#workers.forEach((worker) => worker.postMessage({ program }));
  }

  /** @param {number} id */
  spawn(id) {
    const worker = new Worker(this.#sources.worker, { type: "module" });
    worker.onmessage = ({ data, ports: [port] }) =>
      port ? this.#engine.run(id, data, port) : this.#tell({ message: id }, data);
    worker.onerror = (event) => {
      event.preventDefault();
      this.#tell({ died: [id, wellFormed(event.message ?? "the site's policy may forbid them")] });
    };
    worker.postMessage({ core: this.#sources.core });
    this.#workers.set(id, worker);
  }

  /** @type {(id: number, program: string) => void} */
  sendProgram(id, program) {
    this.#workers.get(id)?.postMessage({ program, module: this.#programs.get(program) });
  }

  /** @type {(id: number, batch: Bytes) => void} */
  post(id, batch) {
    this.#workers.get(id)?.postMessage({ batch }, [batch.buffer]);
  }

  /** @param {number} id */
  terminate(id) {
    this.#workers.get(id)?.terminate();
    this.#workers.delete(id);
    this.#engine.stop(id);
  }

  close() {
    this.#clock.terminate();
    for (const id of this.#workers.keys()) this.terminate(id);
    this.#engine.close();
  }
}
