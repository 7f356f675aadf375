// The table of jobs, and the form that starts one.

import { Rows, onSubmit } from "./dom.js";
import { JobView } from "./job.js";
import { count, duration, number } from "./words.js";

/** @import { Job } from "../../clients/javascript/src/types.js" */
/** @import { Cell } from "./dom.js" */
/** @import { Session } from "./session.js" */

const LISTED = 50;

/** @type {(session: Session, running: () => Job[]) => void} */
export function watchJobs(session, running) {
  const [rows, view] = [new Rows("#jobs"), new JobView(session)];
  /** @type {string | undefined} Until one is chosen, the view follows the newest. */
  let chosen;
  const choose = (/** @type {string} */ id) => {
    chosen = id;
    session.refresh();
  };
  session.every(700, async () => {
    /** @type {Job[]} */
    const newest = (await session.api.json("GET", `/jobs?limit=${LISTED}`)).jobs;
    const jobs = new Map(newest.map((job) => [job.id, job]));
    // An old job that is still running must not drop out of sight.
    const older = newest.length < LISTED ? [] : running().filter((job) => !jobs.has(job.id));
    older.forEach((job) => jobs.set(job.id, job));
    const shown = jobs.get(chosen ?? "") ?? newest[0];
    const all = [...jobs.values()].sort((a, b) => rank(a) - rank(b));
    rows.show(new Map(all.map((job) => [job.id, cells(session, job, choose)])), shown?.id);
    await view.show(shown);
  });
  onSubmit("#integrate", async (fields) =>
    choose((await session.post("/integrals", { ...fields, plot: true })).id),
  );
}

/** Running jobs come first. */
const rank = (/** @type {Job} */ job) => Number(job.state !== "running");

/** @type {(session: Session, job: Job, choose: (id: string) => void) => Cell[]} */
function cells(session, job, choose) {
  const cancel = { label: "Cancel", act: () => session.act("POST", `/jobs/${job.id}/cancel`) };
  return [
    { kind: "wide", action: { label: job.title, act: () => choose(job.id) } },
    { text: job.user ?? "–" },
    state(job),
    { kind: "figure", text: number(job.tasks) },
    { kind: "figure", text: time(job) },
    { kind: "figure", action: job.state === "running" ? cancel : undefined },
  ];
}

/** @type {(job: Job) => Cell} */
function state({ state, progress, discredited, unconfirmed, failed_rows }) {
  if (state === "running") return { progress, text: `${Math.floor((progress ?? 0) * 100)}%` };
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
