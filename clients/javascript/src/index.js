// The calls that a program makes of a cluster. `types.d.ts` describes them.

import { ApiError, JobCancelled, JobFailed, NotConverged, RowsFailed, TaskgroveError } from "./errors.js";
import { parseExactly } from "./json.js";
import { Transport, pause } from "./transport.js";

export * from "./errors.js";

/** @import { Cluster as Calls, Job, JobInFull, Row, Status, Watching } from "./types.js" */

/** The most jobs that `map` runs at once. Each takes one of a node's 256 connections. */
const LANES = 128;

/** Added to the seed for each repeat of an input, so that no repeat is another map's first. */
const REPEAT_STRIDE = 2 ** 32;

const escape = encodeURIComponent;

/** @implements {Calls} */
export class Cluster {
  #http;
  #knowsNodes = false;

  /**
   * @param {string | string[]} url
   * @param {string} token
   */
  constructor(url, token) {
    if (!url?.length || !token)
      throw new TaskgroveError("give a node's URL, and a token from `taskgrove token create`");
    this.#http = new Transport(typeof url === "string" ? url.split(",") : url, token);
  }

  async status() {
    /** @type {Status} */
    const status = await this.#http.json("GET", "/cluster");
    this.#http.learn(status.urls);
    this.#knowsNodes = true;
    return status;
  }

  /** @type {Calls["integrate"]} */
  async integrate(formula, from, to, { onProgress, signal, over = {}, ...options } = {}) {
    const variables = Object.entries(over).map(([name, [from, to]]) => ({
      name,
      from: bound(from),
      to: bound(to),
    }));
    const request = { formula, from: bound(from), to: bound(to), over: variables, ...options };
    const job = await this.#start("/integrals", request, signal);
    const integral = { job, ...(await this.#awaitResult(job, { onProgress, signal })) };
    if (integral.converged === false) throw new NotConverged(integral);
    return integral;
  }

  /** @type {Calls["run"]} */
  async run(prototype, input = null, { onProgress, signal, ...options } = {}) {
    const job = await this.#start("/jobs", { prototype, input, ...options }, signal);
    return this.#awaitResult(job, { onProgress, signal });
  }

  /** @type {Calls["submit"]} */
  submit(prototype, input = null, options = {}) {
    return this.#start("/jobs", { prototype, input, ...options });
  }

  /** @type {Calls["map"]} */
  async map(prototype, inputs, { keep, onProgress, signal: outer, ...options } = {}) {
    const failure = new AbortController();
    const signal = AbortSignal.any(outer ? [outer, failure.signal] : [failure.signal]);
    const all = [...inputs];
    const results = new Array(all.length);
    // The lanes share one iterator, so each input goes to just one of them.
    const queue = all.entries();
    /** @type {Map<string, number>} How often each input has come, by its JSON. */
    const seen = new Map();
    let done = 0;
    const work = async () => {
      for (const [place, input = null] of queue) {
        const text = JSON.stringify(input);
        const repeats = seen.get(text) ?? 0;
        seen.set(text, repeats + 1);
        const seed = (options.seed ?? 0) + repeats * REPEAT_STRIDE;
        const job = await this.#start("/jobs", { prototype, input, ...options, seed }, signal);
        results[place] = await this.#awaitResult(job, { signal });
        if (!keep) await this.#discard(job);
        onProgress?.(++done, all.length);
      }
    };
    const length = Math.min((await this.status()).you.max_jobs, LANES);
    await Promise.all(Array.from({ length }, () => work().catch((error) => failure.abort(error))));
    signal.throwIfAborted();
    return results;
  }

  /** @type {Calls["sweep"]} */
  async sweep(module, args, each, { onProgress, signal, ...options } = {}) {
    const job = await this.#start("/sweeps", { module, args, each, ...options }, signal);
    await this.#awaitResult(job, { onProgress, signal });
    const { rows } = await this.#json("GET", `/jobs/${job}/rows`, { isSlow: true });
    const failed = rows.filter((/** @type {Row} */ row) => row.exit !== 0).length;
    if (failed) throw new RowsFailed(job, rows, failed);
    return { job, rows };
  }

  /** @type {Calls["rowFiles"]} */
  rowFiles(id, row) {
    return this.#http.request("GET", `/jobs/${escape(id)}/rows/${escape(row)}/files`, { isSlow: true });
  }

  async prototypes() {
    return (await this.#json("GET", "/prototypes")).prototypes;
  }

  /** @type {Calls["register"]} */
  register(name, code) {
    return this.#json("POST", `/prototypes?name=${escape(name)}`, { body: code, isSlow: true });
  }

  async jobs() {
    /** @type {Job[]} */
    const jobs = [];
    for (;;) {
      const page = (await this.#json("GET", `/jobs?skip=${jobs.length}`)).jobs;
      // A job that is submitted meanwhile pushes another onto two pages.
      if (!page.length) return [...new Map(jobs.map((job) => [job.id, job])).values()];
      jobs.push(...page);
    }
  }

  /** @type {Calls["job"]} */
  job(id) {
    return this.#json("GET", `/jobs/${escape(id)}`);
  }

  /** @type {Calls["result"]} */
  async result(id, { onProgress, signal } = {}) {
    for (;;) {
      signal?.throwIfAborted();
      /** @type {JobInFull} */
      const job = await this.#json("GET", `/jobs/${escape(id)}?wait=true`);
      if (job.failure) throw new JobFailed(id, job.failure);
      if (job.state === "cancelled") throw new JobCancelled(`job ${id} was cancelled`);
      if (job.state === "running") {
        onProgress?.(job);
        continue;
      }
      // A job that was done is running again if its last results died with their master.
      const result = await this.#http.request("GET", `/jobs/${id}/result`, { isSlow: true });
      if (!result.size) continue;
      warnOfDoubts(job);
      return result.type === "application/json" ? parseExactly(await result.text()) : result;
    }
  }

  /** @type {Calls["log"]} */
  async log(id) {
    return (await this.#json("GET", `/jobs/${escape(id)}/log`)).calls;
  }

  /** @type {Calls["cancel"]} */
  cancel(id) {
    return this.#json("POST", `/jobs/${escape(id)}/cancel`);
  }

  /** @type {Calls["delete"]} */
  async delete(id) {
    await this.#json("DELETE", `/jobs/${escape(id)}`);
  }

  /** @type {Calls["upload"]} */
  async upload(data) {
    return (await this.#json("POST", "/blobs", { body: data, isSlow: true })).name;
  }

  /** @type {Calls["download"]} */
  download(name) {
    return this.#http.request("GET", `/blobs/${escape(name)}`, { isSlow: true });
  }

  /**
   * The first request learns which nodes there are to turn to.
   *
   * @type {Transport["json"]}
   */
  async #json(method, path, options) {
    if (!this.#knowsNodes) await this.status();
    return this.#http.json(method, path, options);
  }

  /**
   * Waits for room while the token has all the jobs running that it may.
   *
   * @type {(path: string, request: object, signal?: AbortSignal) => Promise<string>}
   */
  async #start(path, request, signal) {
    // It need only differ from this token's other keys, and Node.js 18 has no global `crypto`.
    const key = [Date.now(), Math.random(), Math.random()].join("-");
    const headers = { "Idempotency-Key": key, "Content-Type": "application/json" };
    const body = JSON.stringify(request, refuseNonFinite);
    for (;;) {
      signal?.throwIfAborted();
      try {
        return (await this.#json("POST", path, { body, headers })).id;
      } catch (error) {
        if (!(error instanceof ApiError && error.status === 429)) throw error;
      }
      await pause();
    }
  }

  /**
   * A job that gave its result is running again if its end died with its master.
   *
   * @param {string} id
   */
  async #discard(id) {
    await this.delete(id).catch(async (error) => {
      if (error.status === 409) await this.cancel(id).then(() => this.delete(id));
    });
  }

  /** @type {(id: string, watching: Watching) => Promise<any>} */
  async #awaitResult(id, watching) {
    try {
      return await this.result(id, watching);
    } catch (error) {
      if (watching.signal?.aborted) await this.cancel(id).catch(() => {});
      throw error;
    }
  }
}

/**
 * A result is only its value, and so cannot itself say what it rests on.
 *
 * @param {Job} job
 */
function warnOfDoubts({ id, tasks, unconfirmed, discredited }) {
  if (unconfirmed) console.warn(`job ${id}: only strangers computed ${unconfirmed} of ${tasks} tasks`);
  if (discredited.length) console.warn(`job ${id} rests on volunteers who have since been barred`);
}

/** @param {number | string | undefined} value */
function bound(value) {
  return typeof value === "number" ? String(value).replace("Infinity", "inf") : value;
}

/**
 * `JSON.stringify` would write null.
 *
 * @type {(key: string, value: unknown) => unknown}
 */
function refuseNonFinite(_, value) {
  if (typeof value === "number" && !Number.isFinite(value))
    throw new TypeError(`an input must be JSON, which has no ${value}`);
  return value;
}
