// Every function of `Math` on many numbers, and which engine has computed that.

const EDGES = [0, -0, 1, -1, 0.5, 2, 1e-310, 1e22, 1e300, Infinity, -Infinity, NaN];

export const divide = (count) => Array(count).fill(taskgrove.leaf(0));

// So the browser's result stands, with its log.
export const validate = () => true;

export async function compute() {
  const draw = () => (Math.random() - 0.3) * 10 ** Math.floor(Math.random() * 5 - 2);
  const pairs = EDGES.flatMap((x) => EDGES.map((y) => [x, y]));
  for (let count = 0; count < 500; count++) pairs.push([draw(), draw()]);
  const names = Object.getOwnPropertyNames(Math).filter((name) => !/^[A-Z]|f16|sum/.test(name));
  const functions = names.sort().map((name) => Math[name]);
  functions.push((x, y) => x ** y, (x, y) => Math.hypot(x, y, 3), (x, y) => ((x **= y), x));
  const digests = functions.map((apply) => {
    const words = new Int32Array(Float64Array.from(pairs, (pair) => apply(...pair) + 0 || 0).buffer);
    return words.reduce((digest, word) => (Math.imul(digest, 31) + word) | 0);
  });
  console.log("on", new Error().stack.includes("mathematical.js") ? "the interpreter" : "the browser");
  return { digests: Int32Array.from(digests), big: String(3n ** 50n), seed: taskgrove.seed, at: Date.now() };
}
