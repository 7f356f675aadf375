// The ways in which a call can fail.

/** @import { Failure, Integral, Row } from "./types.js" */

const SHOWN_LOG_LINES = 40;
const SHOWN_INPUT_CHARACTERS = 500;

export class TaskgroveError extends Error {
  /** @param {string} message Whoever wrote it, it will not steer a terminal. */
  constructor(message) {
    super(message.replace(/(?!\n)\p{Cc}/gu, encodeURIComponent));
    this.name = new.target.name;
  }
}

export class Unreachable extends TaskgroveError {}

export class JobCancelled extends TaskgroveError {}

export class ApiError extends TaskgroveError {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export class JobFailed extends TaskgroveError {
  /**
   * @param {string} job
   * @param {Failure} failure
   */
  constructor(job, failure) {
    const log = failure.log.split("\n").filter(Boolean).slice(-SHOWN_LOG_LINES);
    const lines = [
      failure.message.trimEnd(),
      `in ${failure.function} at ${failure.task} of job ${job}, on ${failure.peer}`,
      `input: ${JSON.stringify(failure.input).slice(0, SHOWN_INPUT_CHARACTERS)}`,
      ...log.map((line) => `log: ${line}`),
    ];
    super(lines.join("\n    "));
    this.job = job;
    this.failure = failure;
    this.log = failure.log;
  }
}

export class RowsFailed extends TaskgroveError {
  /**
   * @param {string} job
   * @param {Row[]} rows
   * @param {number} failed
   */
  constructor(job, rows, failed) {
    super(`${failed} of the ${rows.length} rows of job ${job} failed`);
    this.job = job;
    this.rows = rows;
  }
}

export class NotConverged extends TaskgroveError {
  /** @param {Integral} integral */
  constructor(integral) {
    const best = integral.value === null ? "" : `; the best value is ${integral.value}`;
    super(`${integral.reason}${best}`);
    this.integral = integral;
  }
}
