// Finds where a function is lowest, by scanning a range and then zooming in on the best point.
// Each round's `merge` starts the next by splitting again. Replace `cost` with your own model.
//
//     taskgrove run search.js --input '{"from": 2.7, "to": 7.5, "tolerance": 1e-6}'

/** @typedef {{ from: number, to: number }} Span */
/** @typedef {{ x: number, cost: number }} Point */
/** @typedef {Span & { tolerance: number, round: number }} Search */

const TASKS_PER_ROUND = 16;
const POINTS_PER_TASK = 50;
const MAX_ROUNDS = 20;

/** @param {number} x */
function cost(x) {
  return Math.sin(x) + Math.sin((10 * x) / 3);
}

/** @param {Span & { tolerance?: number }} input */
export function divide({ from, to, tolerance = 1e-6 }) {
  if (!(from < to)) throw new Error('the input must be like {"from": 2.7, "to": 7.5}');
  return scan({ from, to, tolerance, round: 1 });
}

/** @param {Span} slice */
export function compute({ from, to }) {
  const points = Array.from({ length: POINTS_PER_TASK }, (_, index) => {
    const x = from + ((to - from) * (index + 0.5)) / POINTS_PER_TASK;
    return { x, cost: cost(x) };
  });
  return lowest(points);
}

/**
 * @param {Point[]} points
 * @param {Search} search
 */
export function merge(points, { from, to, tolerance, round }) {
  const best = lowest(points);
  const step = (to - from) / (TASKS_PER_ROUND * POINTS_PER_TASK);
  console.log(`round ${round}:`, best);
  if (step <= tolerance || round === MAX_ROUNDS) return { ...best, rounds: round };
  const around = { from: Math.max(from, best.x - step), to: Math.min(to, best.x + step) };
  return scan({ ...around, tolerance, round: round + 1 });
}

/**
 * One round: a task for each slice of the range, with the search kept as the state for `merge`.
 * @param {Search} search
 */
function scan(search) {
  const width = (search.to - search.from) / TASKS_PER_ROUND;
  const slices = Array.from({ length: TASKS_PER_ROUND }, (_, index) => {
    const from = search.from + index * width;
    return taskgrove.leaf({ from, to: from + width });
  });
  return taskgrove.split(slices, search);
}

/** @param {Point[]} points */
function lowest(points) {
  return points.reduce((best, point) => (point.cost < best.cost ? point : best));
}
