// The cluster in four figures, and its throughput over time.

import { element, setText } from "./dom.js";
import { number } from "./words.js";

/** @import { Status } from "../../clients/javascript/src/types.js" */

/** The width of the chart's `viewBox`, whose height is 100. */
const SHOWN_SECONDS = 119;

/** The master counts four times a second, so a shorter span would only show that. */
const LEAST_SPAN_SECONDS = 2;

/** @type {{ at: number, done: number, rate: number }[]} */
let samples = [];

/** @param {Status} status */
export function showOverview({ master, term, peers, jobs, tasks_done }) {
  const online = peers.filter((peer) => peer.online);
  setText(element("#master-term"), `${master} is master, in term ${term}`);
  setText(element("#peer-count"), number(online.length));
  setText(element("#thread-count"), number(online.reduce((sum, peer) => sum + peer.threads, 0)));
  setText(element("#job-count"), number(jobs.length));
  showThroughput(tasks_done);
}

/** @param {number} done */
function showThroughput(done) {
  const at = performance.now() / 1000;
  const before = samples.findLast((sample) => at - sample.at >= LEAST_SPAN_SECONDS);
  // A new master may have lost the last few results.
  const rate = before ? Math.max(done - before.done, 0) / (at - before.at) : 0;
  samples = [...samples.filter((sample) => at - sample.at <= SHOWN_SECONDS), { at, done, rate }];
  const peak = Math.max(...samples.map((sample) => sample.rate));
  const x = (/** @type {number} */ then) => SHOWN_SECONDS - (at - then);
  const points = samples.map(
    (sample) => `${x(sample.at)} ${100 - (100 * sample.rate) / (peak || 1)}`,
  );
  element("#history").setAttribute("d", `M${x(samples[0].at)} 100L${points.join("L")}V100z`);
  setText(element("#throughput"), number(rate));
  setText(element("#peak"), `peak ${number(peak)}`);
}
