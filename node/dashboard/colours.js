// Gives each peer a colour of its own.

/** Okabe and Ito's, which most colour-blind eyes tell apart. */
const FIRST = ["#009e73", "#e69f00", "#cc79a7", "#0072b2", "#d55e00", "#56b4e9", "#f0e442"];

/** In degrees. Hues that are each this far on from the last stay far apart. */
const GOLDEN_ANGLE = 137.5;

/** @type {Map<string, string>} */
const colours = new Map();

const pen = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/**
 * As `#rrggbb`, which is how a canvas gives any colour back.
 *
 * @param {string} name
 */
export function colourOf(name) {
  const place = colours.size;
  if (!colours.has(name)) {
    pen.fillStyle = FIRST[place] ?? `hsl(${(place * GOLDEN_ANGLE) % 360} 55% ${place % 2 ? 65 : 45}%)`;
    colours.set(name, pen.fillStyle);
  }
  return /** @type {string} */ (colours.get(name));
}
