// Reads JSON without rounding its whole numbers.

/** A string or a number. Matching strings too keeps the digits inside them from counting. */
const LITERAL = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Whole numbers of up to 15 digits are always exact. */
const LONG_WHOLE = /^-?\d{16,}$/;

/**
 * A whole number that JavaScript would round becomes a BigInt. One that it would itself have
 * written so stays a number.
 *
 * @type {(text: string) => any}
 */
export function parseExactly(text) {
  // It stands for such a number's digits, and is the key of no object in the text.
  const key = `BigInt ${Math.random()}`;
  const marked = text.replace(LITERAL, (literal) =>
    LONG_WHOLE.test(literal) && String(Number(literal)) !== literal
      ? JSON.stringify({ [key]: literal })
      : literal,
  );
  if (marked === text) return JSON.parse(text);
  return JSON.parse(marked, (_, value) => (value?.[key] ? BigInt(value[key]) : value));
}
