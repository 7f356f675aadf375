// One job: its tree while it runs, and then its result or its failure, with its log.

import { colourOf } from "./colours.js";
import { element, setText } from "./dom.js";
import { onSubmit } from "./forms.js";
import { SweepView } from "./sweep.js";
import { drawShares, drawTree } from "./tree.js";
import { count } from "./words.js";

/** @import { Call, Failure, Integral, Job, JobInFull } from "../../clients/javascript/src/types.js" */
/** @import { Session } from "./session.js" */

/** Of a result, and of a log. */
const SHOWN_CHARACTERS = 20_000;
const SHOWN_CALLS = 200;
const SHOWN_INPUT_CHARACTERS = 500;

/** More than a plot names, even if some are tied. */
const PLOTTED_PEERS = 16;

/** Enough to tell any two doubles apart. */
const MOST_DIGITS = 17;

const plot = /** @type {HTMLImageElement} */ (element("#plot"));

/** @param {Job} job */
export const canRetry = ({ state, discredited }) =>
  state === "failed" || state === "cancelled" || (state === "done" && discredited.length > 0);

export class JobView {
  #api;
  #sweep;
  /** @type {JobInFull | undefined} The job that the page holds. */
  #shown;

  /**
   * @param {Session} session
   * @param {(job: string) => void} onRetried
   */
  constructor(session, onRetried) {
    this.#api = session.api;
    this.#sweep = new SweepView(session);
    onSubmit("#retry", async (fields) => {
      const changes = { timeout: fields.number("timeout"), scheduling: { budget: fields.number("budget") } };
      onRetried((await session.post(`/jobs/${this.#shown?.id}/retry`, changes)).id);
    });
  }

  /** @param {JobInFull | undefined} job */
  async show(job) {
    element("#job").hidden = !job;
    if (!job) return;
    const isNews = job.id !== this.#shown?.id || job.state !== this.#shown.state;
    if (job.state === "running") drawTree(await this.#api.json("GET", `/jobs/${job.id}/tree`));
    if (isNews) {
      showOutcome(await this.#fetchOutcome(job));
      /** @type {HTMLFormElement} */ (element("#retry")).reset();
    }
    // A plot has its own strip of peers.
    if (job.state !== "running" && isNews) drawShares(plot.hidden ? job.peers : []);
    this.#shown = job;
    showFacts(job);
    element("#retry").hidden = !canRetry(job) || job.runs_programs;
    await this.#sweep.show(job);
  }

  /** @param {JobInFull} job */
  async #fetchOutcome({ id, state, peers, failure, is_sweep, has_plot, has_large_result }) {
    if (state === "running") return {};
    const fetch = (/** @type {string} */ part) =>
      this.#api.request("GET", `/jobs/${id}/${part}`, { isSlow: true });
    const hasResult = state === "done" && !is_sweep;
    const result = hasResult && !has_large_result ? await fetch("result") : undefined;
    const busiest = peers.toSorted((a, b) => b.tasks - a.tasks).slice(0, PLOTTED_PEERS);
    const colours = JSON.stringify(Object.fromEntries(busiest.map(({ name }) => [name, colourOf(name)])));
    const fetchPlot = () => fetch(`plot?${new URLSearchParams({ colours })}`).catch(() => undefined);
    return {
      failure,
      // As text, so that no number in it is rounded.
      result:
        hasResult && has_large_result
          ? `The result is large. “taskgrove job wait ${id} --output FILE” saves it.`
          : await result?.text(),
      image: has_plot && result ? await fetchPlot() : undefined,
      calls: (await this.#api.json("GET", `/jobs/${id}/log?limit=${SHOWN_CALLS}`)).calls,
    };
  }
}

/** @param {JobInFull} job */
function showFacts(job) {
  const { id, title, user, submitted, tasks, cost, waiting, discredited, unconfirmed, failed_rows } = job;
  const doubt = `This result rests on the word of ${discredited.join(", ")}, since barred. A retry computes it again.`;
  const facts = [`Job ${id}`, user, new Date(submitted).toLocaleString(), count(tasks, "task"), cost && `cost ${cost}`];
  setText(element("#job-title"), title);
  setText(element("#job-facts"), facts.filter(Boolean).join(" · "));
  const warnings = [
    waiting && `Waiting: ${waiting}`,
    job.state === "cancelled" && !job.over_budget && "It was cancelled.",
    job.over_budget && "Its budget stopped it. A retry with a new budget goes on from its results.",
    discredited.length && doubt,
    unconfirmed && `Only strangers computed ${count(unconfirmed, "task")}.`,
    failed_rows && `${count(failed_rows, "row")} failed.`,
    canRetry(job) && job.runs_programs && `It runs programs, so retry it with “taskgrove job retry ${id}”.`,
  ];
  setText(element("#job-warning"), warnings.filter(Boolean).join(" "));
}

/** @param {{ failure?: Failure | null, result?: string, image?: Blob, calls?: Call[] }} outcome */
function showOutcome({ failure, result = "", image, calls = [] }) {
  const integral = asIntegral(result);
  const remark = integral?.reason ? `Not converged: ${integral.reason}` : "";
  const answer = integral ? remark : excerpt(result);
  const text = failure ? describe(failure) : answer;
  setText(element("#job-value"), integral ? value(integral) : "");
  Object.assign(element("#job-outcome"), { textContent: text, hidden: !text });
  element("#job-outcome").className = failure || remark ? "bad" : "";

  URL.revokeObjectURL(plot.src);
  plot.hidden = !image;
  if (image) plot.src = URL.createObjectURL(image);

  const log = calls.map((call) => `[${call.function} ${call.task}] ${call.log.trimEnd()}`);
  element("#job-log").hidden = !log.length;
  setText(element("#job-log pre"), excerpt(log.join("\n")));
}

/**
 * Any prototype may give a result that only looks like an integral's.
 *
 * @type {(result: string) => Integral | undefined}
 */
function asIntegral(result) {
  if (!result.startsWith('{"formula":')) return;
  const fields = JSON.parse(result);
  const isFigure = (/** @type {unknown} */ field) => field === null || typeof field === "number";
  const hasFigures = [fields.value, fields.imaginary ?? 0, fields.error].every(isFigure) && (fields.error ?? 0) >= 0;
  if (hasFigures && "bits" in fields && typeof (fields.reason ?? "") === "string") return fields;
}

/**
 * To the digits that the error supports. The error is rounded up, and covers the digits left out.
 *
 * @param {Integral} integral
 */
function value({ value, imaginary, error, converged }) {
  if (value === null || (!error && converged === false)) return "";
  const parts = imaginary === undefined ? [value] : [value, imaginary];
  const rounded = parts.map((part) => shortened(part, error ?? 0));
  const text = rounded.map((part, at) => (at ? ` ${part < 0 ? "-" : "+"} ${Math.abs(part)}i` : part)).join("");
  if (!error) return text;
  const shifts = parts.map((part) => Math.abs(shortened(part, error) - part) + (Number.EPSILON / 2) * Math.abs(part));
  // Rounding to two digits takes off less than 5%.
  return `${text} ± ${(shifts.reduce((sum, shift) => sum + shift, error) * 1.05).toExponential(1)}`;
}

/** @param {number} value @param {number} error */
function shortened(value, error) {
  const roundings = Array.from({ length: MOST_DIGITS }, (_, n) => Number(value.toPrecision(n + 1)));
  const most = Math.min(error / 16 + 4 * Number.EPSILON * Math.abs(value), error / 2);
  return roundings.find((short) => Math.abs(short - value) <= most) ?? value;
}

/** @param {Failure} failure */
function describe({ message, task, peer, input, log, ...call }) {
  const place = `in ${call.function} at ${task}, on ${peer}`;
  const given = `input: ${JSON.stringify(input).slice(0, SHOWN_INPUT_CHARACTERS)}`;
  return [message.trimEnd(), place, given, log.slice(-SHOWN_CHARACTERS)].join("\n").trimEnd();
}

/** @param {string} text */
function excerpt(text) {
  return text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text;
}
