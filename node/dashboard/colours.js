// Gives each peer a colour of its own.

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
