// Shows a volunteer's points, the leaderboard and its recent results on the join page.

/** @import { Credit } from "./volunteer.js" */

const COUNT = new Intl.NumberFormat("en");

let shown = "";

/** @param {Credit} credit */
export function showCredit(credit) {
  // Views come ten times a second, and credit once.
  const json = JSON.stringify(credit);
  if (json === shown) return;
  shown = json;
  const { points, seconds, rank, ranked, leaders, recent } = credit;
  fill("points", COUNT.format(points));
  fill("rank", rank ? `${COUNT.format(rank)} of ${COUNT.format(ranked)}` : "None yet");
  fill("given", inWords(seconds));
  const standings = leaders.map(([name, theirs], at) => row(`${at + 1}. `, name, theirs));
  if (rank) standings[rank - 1]?.setAttribute("aria-current", "true");
  fill("leaders", ...standings);
  fill("recent", ...recent.map(([title, ...counts]) => row("", title, ...counts)));
}

/** @param {number} seconds */
function inWords(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

/**
 * @param {string} place
 * @param {string} label Anyone's text, which may run from right to left.
 * @param {number[]} counts
 */
function row(place, label, ...counts) {
  const line = document.createElement("tr");
  const isolated = Object.assign(document.createElement("bdi"), { textContent: label });
  line.insertCell().append(place, isolated);
  for (const count of counts) line.insertCell().append(COUNT.format(count));
  return line;
}

/**
 * @param {string} id
 * @param {(string | Node)[]} contents
 */
function fill(id, ...contents) {
  document.getElementById(id)?.replaceChildren(...contents);
}
