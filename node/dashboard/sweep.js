// The rows of the sweep that is shown, and what one of them prints.

import { Rows, element, onPress, setText } from "./dom.js";
import { Pager } from "./pager.js";
import { duration } from "./words.js";

/** @import { JobInFull } from "../../clients/javascript/src/types.js" */
/** @import { Cell } from "./dom.js" */
/** @import { Session } from "./session.js" */
/** @typedef {"waiting" | "running" | "done" | "failed"} State */
/**
 * @typedef {{ row: number, input: Record<string, string>, state: State, exit: number | null,
 *   peer: string | null, seconds: number | null, has_files: boolean }} Row
 */
/** @typedef {{ state: State, attempt: string | null, stdout: string, stderr: string, offsets: number[] }} Printed */

const PAGE_ROWS = 100;

/** Of each stream. The end is kept. */
const SHOWN_CHARACTERS = 20_000;

const filter = /** @type {HTMLSelectElement} */ (element("#row-state"));

/** @type {Printed} */
const NOTHING = { state: "waiting", attempt: null, stdout: "", stderr: "", offsets: [0, 0] };

export class SweepView {
  #session;
  #rows = new Rows("#rows");
  #pager;
  #job = "";
  /** What the table was last asked for, if the answer to that cannot change. */
  #settled = "";
  /** @type {{ row: number, printed: Printed } | undefined} */
  #followed;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    this.#pager = new Pager("#row-pages", PAGE_ROWS, () => session.refresh());
    filter.onchange = () => {
      this.#pager.skip = 0;
      session.refresh();
    };
    for (const [part, extension] of [["table", "csv"], ["files", "tar"]]) {
      const button = /** @type {HTMLButtonElement} */ (element(`#download-${part}`));
      onPress(button, () => session.download(`/jobs/${this.#job}/${part}`, `sweep-${this.#job}.${extension}`));
    }
  }

  /** @param {JobInFull} job */
  async show(job) {
    element("#sweep").hidden = !job.is_sweep;
    if (job.id !== this.#job) {
      [this.#job, this.#followed, this.#pager.skip, filter.value] = [job.id, undefined, 0, ""];
      this.#rows.show(new Map());
      this.#settled = "";
    }
    element("#row-output").hidden = !this.#followed;
    if (!job.is_sweep) return;
    await this.#showRows(job);
    await this.#showOutput(job);
  }

  /** @param {JobInFull} job */
  async #showRows(job) {
    const query = new URLSearchParams({ ...this.#pager.query, ...(filter.value && { state: filter.value }) });
    const asked = `${query} ${this.#followed?.row}`;
    if (asked === this.#settled) return;
    /** @type {{ rows: Row[], unmatched: string[] }} */
    const { rows, unmatched } = await this.#session.api.json("GET", `/jobs/${job.id}/states?${query}`, { isSlow: true });
    const warning = `No row made a file that matches ${unmatched.join(" or ")}, so their other files were kept.`;
    setText(element("#unmatched"), unmatched.length ? warning : "");
    const cells = this.#pager.page(rows).map((row) => /** @type {const} */ ([String(row.row), this.#cells(job, row)]));
    this.#rows.show(new Map(cells), String(this.#followed?.row));
    this.#settled = job.state === "running" ? "" : asked;
  }

  /** @type {(job: JobInFull, row: Row) => Cell[]} */
  #cells(job, { row, input, state, exit, peer, seconds, has_files }) {
    const follow = () => {
      this.#followed = { row, printed: NOTHING };
      this.#session.refresh();
    };
    const download = () => this.#session.download(`/jobs/${job.id}/rows/${row}/files`, `row-${row}.tar`);
    const words = { waiting: job.state === "running" ? "waiting" : "not run", failed: `failed, exit ${exit}` };
    return [
      { kind: "figure", text: String(row) },
      { kind: "wide", text: Object.entries(input).map((pair) => pair.join("=")).join(" ") },
      { kind: state === "failed" ? "bad" : "", text: state === "waiting" || state === "failed" ? words[state] : state },
      { text: peer ?? "–" },
      { kind: "figure", text: seconds === null ? "–" : duration(seconds) },
      {
        kind: "actions",
        actions: [
          state !== "waiting" && { label: "Output", act: follow },
          has_files && { label: "Files", act: download },
        ],
      },
    ];
  }

  /** @param {JobInFull} job */
  async #showOutput(job) {
    const followed = this.#followed;
    if (!followed || followed.printed.state === "done") return;
    const [stdout, stderr] = followed.printed.offsets;
    const path = `/jobs/${job.id}/rows/${followed.row}/output?stdout=${stdout}&stderr=${stderr}`;
    const printed = (followed.printed = joined(followed.printed, await this.#session.api.json("GET", path)));
    const isSilent = printed.state === "running" && !job.runs_programs;
    setText(element("#row-output h3"), `Row ${followed.row}${isSilent ? " shows its output when it ends" : ""}`);
    showEnd(element("#row-stdout"), printed.stdout);
    showEnd(element("#row-stderr"), printed.stderr);
    element("#row-output").hidden = false;
  }
}

/**
 * All that a row has printed, given what was known `before` and the `news` since.
 *
 * @type {(before: Printed, news: Printed) => Printed}
 */
function joined(before, news) {
  if (news.state !== "running") return { ...news, attempt: null, offsets: NOTHING.offsets };
  if (before.attempt && news.attempt && news.attempt !== before.attempt) return NOTHING;
  const earlier = before.state === "running" ? before : NOTHING;
  const join = (/** @type {"stdout" | "stderr"} */ stream) =>
    (earlier[stream] + news[stream]).slice(-SHOWN_CHARACTERS - 1);
  return { ...news, attempt: news.attempt ?? before.attempt, stdout: join("stdout"), stderr: join("stderr") };
}

/**
 * It scrolls along with the text, unless the reader has scrolled back.
 *
 * @type {(place: HTMLElement, text: string) => void}
 */
function showEnd(place, text) {
  const isAtEnd = place.scrollTop + place.clientHeight >= place.scrollHeight - 2;
  setText(place, text.length > SHOWN_CHARACTERS ? `…${text.slice(-SHOWN_CHARACTERS)}` : text);
  if (isAtEnd) place.scrollTop = place.scrollHeight;
}
