// Draws a job's tree from the root down. A finished subtree is a block in its peers' colours.

import { colourOf } from "./colours.js";
import { element, swatch } from "./dom.js";

/** @import { Job } from "../../clients/javascript/src/types.js" */
/** @typedef {{ level: number, from: number, to: number, peer: number | null, done: boolean }} Patch */
/** @typedef {{ columns: number, peers: string[], patches: Patch[] }} Tree */

const LEVEL_PIXELS = 22;
const NAMED_PEERS = 16;

const canvas = /** @type {HTMLCanvasElement} */ (element("#tree"));

/** @type {(tree: Tree, leastLevels?: number) => void} */
export function drawTree({ columns, peers, patches }, leastLevels = 4) {
  const levels = patches.reduce((most, patch) => Math.max(most, patch.level + 1), leastLevels);
  canvas.hidden = false;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = levels * LEVEL_PIXELS * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const row = canvas.height / levels;
  const noPeerColour = getComputedStyle(canvas).getPropertyValue("--line");
  const x = (/** @type {number} */ column) => Math.round((column / columns) * canvas.width);
  for (const { level, from, to, peer, done } of patches) {
    const [width, top] = [x(to) - x(from), level * row];
    const gap = !done && width > 3 ? 1 : 0;
    pen.fillStyle = peer === null ? noPeerColour : colourOf(peers[peer]);
    pen.globalAlpha = done || peer === null ? 1 : 0.45;
    pen.fillRect(x(from), top, width - gap, done ? canvas.height - top : row - 1);
  }
  showLegend(peers);
}

/**
 * An ended job has no tree left, only its peers' shares.
 *
 * @param {Job["peers"]} shares
 */
export function drawShares(shares) {
  let columns = 0;
  const patches = shares.map(({ tasks }, peer) => {
    const from = columns;
    columns += tasks;
    return { level: 0, from, to: columns, peer, done: true };
  });
  drawTree({ columns, peers: shares.map((share) => share.name), patches }, 1);
  canvas.hidden = !shares.length;
}

/** @param {string[]} peers */
function showLegend(peers) {
  const item = (/** @type {(Node | string)[]} */ ...contents) => {
    const item = document.createElement("li");
    item.append(...contents);
    return item;
  };
  const named = peers.toSorted().slice(0, NAMED_PEERS);
  const items = named.map((name) => item(swatch(colourOf(name)), name));
  if (peers.length > named.length) items.push(item(`and ${peers.length - named.length} more`));
  element("#legend").replaceChildren(...items);
}
