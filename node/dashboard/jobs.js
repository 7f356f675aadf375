// The table of jobs, and which of them is watched.

import { ApiError } from "../../clients/javascript/src/errors.js";
import { Rows, element } from "./dom.js";
import { JobView, canRetry } from "./job.js";
import { Pager } from "./pager.js";
import { offerWork } from "./start.js";
import { count, duration, number } from "./words.js";

/** @import { Job, JobInFull } from "../../clients/javascript/src/types.js" */
/** @import { Cell } from "./dom.js" */
/** @import { Session } from "./session.js" */

const PAGE_JOBS = 50;

const search = /** @type {HTMLInputElement} */ (element("#job-search"));

export class JobList {
  #session;
  #rows = new Rows("#jobs");
  #pager;
  /** @type {Job[]} */
  #listed = [];
  /** @type {JobInFull | undefined} */
  #watched;
  /** @type {string | undefined} Until one is chosen, the newest is watched, each to its end. */
  #chosen;

  /**
   * @param {Session} session
   * @param {() => Job[]} running
   */
  constructor(session, running) {
    this.#session = session;
    this.#pager = new Pager("#job-pages", PAGE_JOBS, () => session.refresh());
    search.oninput = () => {
      this.#pager.skip = 0;
      session.refresh();
    };
    for (const event of ["pointerdown", "focusin"])
      element("#job").addEventListener(event, () => (this.#chosen ??= this.#watched?.id));
    const view = new JobView(session, this.#choose);
    offerWork(session, this.#choose);
    session.every(700, () => this.#list(running()));
    session.every(700, () => this.#watch(view));
  }

  /** @param {string} id */
  #choose = (id) => {
    this.#chosen = id;
    this.#session.refresh();
    element("#job").scrollIntoView({ block: "nearest" });
  };

  /** @param {Job[]} running */
  async #list(running) {
    const text = search.value.trim();
    const query = new URLSearchParams({ ...this.#pager.query, ...(text && { search: text }) });
    const found = (await this.#session.api.json("GET", `/jobs?${query}`)).jobs;
    const jobs = new Map(this.#pager.page(/** @type {Job[]} */ (found)).map((job) => [job.id, job]));
    // An old job that is still running must not drop out of sight.
    const isFirstOfSeveral = !text && !this.#pager.skip && found.length > jobs.size;
    for (const job of isFirstOfSeveral ? running : []) jobs.set(job.id, jobs.get(job.id) ?? job);
    this.#listed = [...jobs.values()];
    this.#showRows();
  }

  #showRows() {
    const jobs = this.#listed.toSorted((a, b) => rank(a) - rank(b));
    this.#rows.show(new Map(jobs.map((job) => [job.id, this.#cells(job)])), this.#watched?.id);
  }

  /** @param {JobView} view */
  async #watch(view) {
    const running = this.#watched?.state === "running" ? this.#watched : undefined;
    const id = this.#chosen ?? (running ?? this.#listed[0])?.id;
    try {
      this.#watched = id && (await this.#session.api.json("GET", `/jobs/${id}`));
      this.#showRows();
      await view.show(this.#watched);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      // It has been deleted.
      this.#watched = undefined;
      if (this.#chosen === id) this.#chosen = undefined;
    }
  }

  /** @type {(job: Job) => Cell[]} */
  #cells(job) {
    const [session, path] = [this.#session, `/jobs/${job.id}`];
    const question = `Delete “${job.title}”, with its results and files?`;
    const retry = async () => {
      // Its own panel asks for a new budget, or says how programs are retried.
      const needsMore = job.over_budget || (await session.act("GET", path))?.runs_programs;
      const retried = needsMore ? job : await session.act("POST", `${path}/retry`);
      if (retried) this.#choose(retried.id);
    };
    const actions = [
      job.state === "running" && { label: "Cancel", act: () => session.act("POST", `${path}/cancel`) },
      canRetry(job) && { label: "Retry", act: retry },
      job.state !== "running" && { label: "Delete", act: () => confirm(question) && session.act("DELETE", path) },
    ];
    return [
      { kind: "wide", actions: [{ label: job.title, act: () => this.#choose(job.id) }] },
      { text: job.user ?? "–" },
      state(job),
      { kind: "figure", text: number(job.tasks) },
      { kind: "figure", text: time(job) },
      { kind: "actions", actions },
    ];
  }
}

/** Running jobs come first. */
const rank = (/** @type {Job} */ job) => Number(job.state !== "running");

/** @type {(job: Job) => Cell} */
function state({ state, progress, discredited, unconfirmed, failed_rows, over_budget }) {
  if (state === "running") return { progress, text: `${Math.floor((progress ?? 0) * 100)}%` };
  if (over_budget) return { kind: "bad", text: "stopped by its budget" };
  if (discredited.length) return { kind: "bad", text: "done, in doubt" };
  if (failed_rows) return { kind: "bad", text: `${count(failed_rows, "row")} failed` };
  if (unconfirmed && state === "done") return { kind: "bad", text: "done, unconfirmed" };
  return { kind: state === "failed" ? "bad" : "", text: state };
}

/** @param {Job} job */
function time({ state, waiting, seconds, seconds_left }) {
  if (state !== "running") return seconds === null ? "–" : duration(seconds);
  if (waiting) return "waiting";
  return seconds_left === null ? "–" : `${duration(seconds_left)} left`;
}
