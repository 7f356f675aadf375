// Puts figures into words, and peers into colours.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const number = (/** @type {number} */ value) => (value < 10 ? rough : whole).format(value);

/** @type {(count: number, noun: string) => string} */
export const count = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${number(seconds * 1000)} ms`;
  if (seconds < 60) return `${number(seconds)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${number(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

/** In degrees. The first is the page's green. */
const FIRST_HUE = 155;
const GOLDEN_ANGLE = 137.5;

/** @type {Map<string, string>} */
const colours = new Map();

/**
 * Each new name is a golden angle on from the last, which keeps any few of them far apart.
 *
 * @param {string} name
 */
export function colourOf(name) {
  const lightness = colours.size % 2 ? 74 : 60;
  const hue = (FIRST_HUE + colours.size * GOLDEN_ANGLE) % 360;
  const colour = colours.get(name) ?? `oklch(${lightness}% 0.13 ${hue})`;
  colours.set(name, colour);
  return colour;
}
