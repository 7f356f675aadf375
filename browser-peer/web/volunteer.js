// A volunteer in a browser: this carries events to the core, and carries out its commands.

import { Core, wellFormed } from "./core.js";
import { Pipe } from "./pipe.js";
import { WorkerPool, fetchWorkerSources } from "./pool.js";
import { describeDevice } from "./device.js";
import * as storage from "./storage.js";

/** @import { Bytes } from "./core.js" */
/** @import { WorkerSources } from "./pool.js" */
/** @import { Gateway, Options, View, Volunteer } from "./volunteer.js" */
/**
 * @typedef {{ type: "connect", gateway: Gateway }
 *   | { type: "send" | "close" | "adopt" }
 *   | { type: "share", sealed: string }
 *   | { type: "recall" | "store", blob: string }
 *   | { type: "remember", choices: string }
 *   | { type: "compile" | "forget", program: string }
 *   | { type: "spawn" | "post" | "terminate", worker: number }
 *   | { type: "sendProgram", worker: number, program: string }
 *   | { type: "alarm", ms: number }
 *   | { type: "show", view: View }
 *   | { type: "fail", detail: string }} Command See `src/page/interface.rs`.
 */

const MAX_CORES = navigator.hardwareConcurrency || 1;

/** @type {View} */
const BLANK = {
  state: "connecting",
  detail: "",
  title: "",
  host: "",
  name: "",
  tasksDone: 0,
  tasksPerSecond: 0,
  cores: 1,
  cpuPercent: 100,
  maxCores: MAX_CORES,
  credit: { points: 0, seconds: 0, rank: null, ranked: 0, leaders: [], recent: [] },
  hasMoved: false,
  isNew: false,
};

/** @type {WorkerSources | undefined} */
let sources;

/** @type {(options: Options) => Promise<Volunteer>} */
export async function start(options) {
  let shell = new Shell(options);
  let isStopped = false;
  await shell.open();
  return {
    rename: (name) => shell.tell({ rename: wellFormed(name) }),
    setCores: (cores) => shell.tell({ cores: within(cores, MAX_CORES) }),
    setCpuPercent: (percent) => shell.tell({ cpuPercent: within(percent, 100) }),
    pause: () => shell.tell("pause"),
    resume() {
      if (isStopped) return;
      if (!shell.isClosed) return shell.tell("resume");
      shell = new Shell(options);
      shell.open();
    },
    stop() {
      isStopped = true;
      shell.close();
    },
  };
}

/** @type {(value: number, most: number) => number} */
function within(value, most) {
  return Math.min(Math.max(Math.round(value) || 1, 1), most);
}

/** All that one instance of the core has opened. It lasts until a fault or a stop. */
class Shell {
  #options;
  #profile;
  #view = BLANK;
  #life = new AbortController();
  #cache = new storage.BlobCache();
  /** @type {Core<Command> | undefined} */
  #core;
  /** @type {WorkerPool | undefined} */
  #pool;
  /** @type {Pipe | undefined} */
  #pipe;
  /** @type {BroadcastChannel | undefined} */
  #tabs;

  /** @param {Options} options */
  constructor(options) {
    this.#options = options;
    this.#profile = new storage.Profile(options.page);
  }

  get isClosed() {
    return this.#life.signal.aborted;
  }

  async open() {
    try {
      const lacking = ["WebAssembly", "Worker"].find((name) => !Reflect.get(globalThis, name));
      if (lacking) throw new Error(`this browser has no ${lacking}, or has it turned off`);
      sources ??= await fetchWorkerSources();
      const core = new Core("page");
      await core.load(sources.core);
      if (this.isClosed) return;
      this.#core = core;
      this.#pool = new WorkerPool(sources, this.tell);
      this.#watchTabs();
      const { token, site, gateways } = this.#options;
      this.tell({
        token,
        site,
        gateways,
        maxCores: MAX_CORES,
        ...describeDevice(),
        ...this.#profile.load(),
      });
    } catch (error) {
      this.#fail(error);
    }
  }

  /** @type {(event: string | object, bytes?: Bytes) => void} */
  tell = (event, bytes) => {
    try {
      for (const command of this.#core?.handle(event, bytes) ?? []) this.#carryOut(command);
    } catch (error) {
      this.#fail(error);
    }
  };

  close() {
    if (this.isClosed) return;
    this.#leave();
    this.#life.abort();
    this.#pool?.close();
    this.#tabs?.close();
    this.#cache.close();
    this.#core = this.#pool = undefined;
  }

  /** @param {Command & { bytes: Bytes }} command */
  #carryOut(command) {
    const pool = this.#pool;
    if (!pool) return;
    switch (command.type) {
      case "connect":
        return void (this.#pipe = new Pipe(command.gateway, this.#options.page, this.tell));
      case "send":
        return this.#pipe?.send(command.bytes);
      case "close":
        return this.#pipe?.close();
      case "recall":
        return this.#cache
          .recall(command.blob)
          .then((bytes) => this.tell({ recalled: command.blob }, bytes));
      case "store":
        return this.#cache.store(command.blob, command.bytes);
      case "remember":
        return this.#profile.remember(command.choices);
      case "share":
        return this.#profile.share(command.sealed);
      case "adopt":
        return this.#profile.adopt(command.bytes);
      case "compile":
        return pool.compile(command.program, command.bytes);
      case "forget":
        return pool.forget(command.program);
      case "spawn":
        return pool.spawn(command.worker);
      case "sendProgram":
        return pool.sendProgram(command.worker, command.program);
      case "post":
        return pool.post(command.worker, command.bytes);
      case "terminate":
        return pool.terminate(command.worker);
      case "alarm":
        return pool.setAlarm(command.ms);
      case "show":
        return this.#show(command.view);
      case "fail":
        return this.#fail(command.detail);
    }
  }

  /** A page that is restored by Back or Forward finds its pipe closed, and joins again. */
  #watchTabs() {
    const { signal } = this.#life;
    addEventListener("pagehide", () => this.#leave(), { signal });
    addEventListener("pageshow", ({ persisted }) => persisted && this.tell("closed"), { signal });
    this.#profile.onOtherTabChose((choices) => this.tell({ otherTabChose: choices }), signal);
    this.#tabs = new BroadcastChannel("taskgrove");
    this.#tabs.onmessage = () => this.tell("otherTabStopped");
  }

  /** The node hears of a closed pipe within milliseconds, and of silence only after seconds. */
  #leave() {
    this.#pipe?.close();
    if (this.#view.state !== "other-tab") this.#tabs?.postMessage("vacated");
  }

  /** @param {unknown} error */
  #fail(error) {
    this.close();
    const detail = error instanceof Error ? error.message : String(error);
    this.#show({ ...this.#view, state: "failed", detail, tasksPerSecond: 0 });
  }

  /**
   * The listener runs afterwards, so that it may call back, or throw.
   *
   * @param {View} view
   */
  #show(view) {
    this.#view = view;
    queueMicrotask(() => this.#options.onChange(view));
  }
}
