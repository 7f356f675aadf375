// Counts the primes from `from` up to, but not including, `to`.
//
//     taskgrove run prototype.js --input '{"from": 0, "to": 100000}'

/** @typedef {{ from: number, to: number }} Span */

const NUMBERS_PER_TASK = 10_000;

/**
 * Cuts an input into smaller ones, or returns null if it is small enough to compute.
 * @param {Span} input
 */
export function divide({ from, to }) {
  if (!Number.isInteger(from) || !Number.isInteger(to)) {
    throw new Error('the input must be like {"from": 0, "to": 100000}');
  }
  if (to - from <= NUMBERS_PER_TASK) return null;
  const middle = Math.floor((from + to) / 2);
  return [{ from, to: middle }, { from: middle, to }];
}

/**
 * Does the work of one task, on whichever machine is free.
 * @param {Span} input
 */
export function compute({ from, to }) {
  let count = 0;
  for (let number = from; number < to; number++) {
    if (isPrime(number)) count++;
  }
  console.log(`${count} primes from ${from} to ${to}`);
  return count;
}

/**
 * Combines the outputs of the inputs that `divide` returned.
 * @param {number[]} counts
 */
export function merge(counts) {
  return counts.reduce((sum, count) => sum + count, 0);
}

/** @param {number} number */
function isPrime(number) {
  for (let divisor = 2; divisor * divisor <= number; divisor++) {
    if (number % divisor === 0) return false;
  }
  return number >= 2;
}
