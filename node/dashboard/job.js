// One job: its tree while it runs, and then its result or its failure, with its log.

import { ApiError } from "../../clients/javascript/src/errors.js";
import { element, setText } from "./dom.js";
import { drawShares, drawTree } from "./tree.js";
import { count } from "./words.js";

/** @import { Call, Failure, Integral, Job } from "../../clients/javascript/src/types.js" */
/** @import { Session } from "./session.js" */

/** Of a result, and of a log. */
const SHOWN_CHARACTERS = 20_000;
const SHOWN_CALLS = 200;
const SHOWN_INPUT_CHARACTERS = 500;

/** Enough to tell any two doubles apart. */
const MOST_DIGITS = 17;

const plot = /** @type {HTMLImageElement} */ (element("#plot"));

export class JobView {
  #api;
  /** The id and state of the job that the page holds. */
  #shown = "";

  /** @param {Session} session */
  constructor(session) {
    this.#api = session.api;
  }

  /** @param {Job | undefined} job */
  async show(job) {
    element("#job").hidden = !job;
    if (!job) return;
    const shown = `${job.id} ${job.state}`;
    try {
      if (job.state === "running") drawTree(await this.#api.json("GET", `/jobs/${job.id}/tree`));
      if (shown !== this.#shown) showOutcome(await this.#fetchOutcome(job));
    } catch (error) {
      // It was deleted just now, and the next listing will not have it.
      if (error instanceof ApiError && error.status === 404) return;
      throw error;
    }
    // A plot has its own strip of peers.
    if (job.state !== "running" && shown !== this.#shown) drawShares(plot.hidden ? job.peers : []);
    this.#shown = shown;
    showFacts(job);
  }

  /** @param {Job} job */
  async #fetchOutcome({ id, state, failed_rows }) {
    if (state === "running") return {};
    const { failure, has_plot, has_large_result } = await this.#api.json("GET", `/jobs/${id}`);
    const fetch = (/** @type {string} */ part) =>
      this.#api.request("GET", `/jobs/${id}/${part}`, { isSlow: true });
    const hasResult = state === "done" || (state === "failed" && !failure && failed_rows > 0);
    const result = hasResult && !has_large_result ? await fetch("result") : undefined;
    return {
      failure,
      // As text, so that no number in it is rounded.
      result: has_large_result
        ? `The result is large. “taskgrove job wait ${id} --output FILE” saves it.`
        : await result?.text(),
      image: has_plot && result ? await fetch("plot").catch(() => undefined) : undefined,
      calls: (await this.#api.json("GET", `/jobs/${id}/log?limit=${SHOWN_CALLS}`)).calls,
    };
  }
}

/** @param {Job} job */
function showFacts({ id, title, submitted, tasks, waiting, discredited, unconfirmed, failed_rows }) {
  const when = new Date(submitted).toLocaleString();
  const doubt =
    `This result rests on the word of ${discredited.join(", ")}, since barred. ` +
    `“taskgrove job retry ${id}” computes it again.`;
  setText(element("#job-title"), title);
  setText(element("#job-facts"), `Job ${id} · ${when} · ${count(tasks, "task")}`);
  const warnings = [
    waiting && `Waiting: ${waiting}`,
    discredited.length && doubt,
    unconfirmed && `Only strangers computed ${count(unconfirmed, "task")}.`,
    failed_rows && `${count(failed_rows, "row")} failed.`,
  ];
  setText(element("#job-warning"), warnings.filter(Boolean).join(" "));
}

/** @param {{ failure?: Failure, result?: string, image?: Blob, calls?: Call[] }} outcome */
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
