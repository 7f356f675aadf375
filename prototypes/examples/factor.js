// Splits products of two primes by Pollard's rho method. Finding a factor takes many thousands of steps,
// and checking one takes a division, so even strangers speed this up.
//
//     taskgrove run factor.js --open --engine native --input '["1000036000099", "999999830000006741"]'
//
// Every task must give a factor, and `validate` passes only the lesser of two primes. Were "none found"
// an answer too, no check could tell it from a volunteer who has not looked.

/** No number below 3.3e24 passes the Miller-Rabin test for all of these, unless it is prime. */
const WITNESSES = [2n, 3n, 5n, 7n, 11n, 13n, 17n, 19n, 23n, 29n, 31n, 37n, 41n];
const MOST_DIGITS = 24;

/** @param {unknown} numbers They are strings, since JavaScript's numbers end at 2^53. */
export function divide(numbers) {
  const isFit = (/** @type {unknown} */ text) =>
    typeof text === "string" && /^[1-9]\d*$/.test(text) && text.length <= MOST_DIGITS;
  if (!Array.isArray(numbers) || !numbers.every(isFit))
    throw new Error(`the input must be like ["15", "77"], with up to ${MOST_DIGITS} digits in each`);
  return numbers.map(taskgrove.leaf);
}

/** @param {string} product */
export function compute(product) {
  const n = BigInt(product);
  const factor = n < 4n || isPrime(n) ? 1n : findFactor(n);
  const lesser = String(factor * factor <= n ? factor : n / factor);
  if (!validate(product, lesser)) throw new Error(`${product} is no product of two primes`);
  return lesser;
}

/** @type {(product: string, output: unknown) => boolean} */
export function validate(product, output) {
  if (typeof output !== "string" || !/^[1-9]\d*$/.test(output)) return false;
  const [n, factor] = [BigInt(product), BigInt(output)];
  return factor * factor <= n && n % factor === 0n && isPrime(factor) && isPrime(n / factor);
}

/** @param {bigint} n A composite number. */
function findFactor(n) {
  if (n % 2n === 0n) return 2n;
  for (let shift = 1n; ; shift++) {
    const next = (/** @type {bigint} */ x) => (x * x + shift) % n;
    let [slow, fast, factor] = [2n, 2n, 1n];
    while (factor === 1n) {
      [slow, fast] = [next(slow), next(next(fast))];
      factor = gcd(slow > fast ? slow - fast : fast - slow, n);
    }
    if (factor !== n) return factor;
  }
}

/** @type {(a: bigint, b: bigint) => bigint} */
function gcd(a, b) {
  while (b) [a, b] = [b, a % b];
  return a;
}

/** @param {bigint} n */
function isPrime(n) {
  if (n < 2n || WITNESSES.some((prime) => n % prime === 0n)) return WITNESSES.includes(n);
  return WITNESSES.every((witness) => {
    let exponent = n - 1n;
    for (; exponent % 2n === 0n; exponent /= 2n) if (power(witness, exponent / 2n, n) === n - 1n) return true;
    return power(witness, exponent, n) === 1n;
  });
}

/** @type {(base: bigint, exponent: bigint, modulus: bigint) => bigint} */
function power(base, exponent, modulus) {
  let result = 1n;
  for (; exponent; exponent /= 2n, base = (base * base) % modulus)
    if (exponent % 2n) result = (result * base) % modulus;
  return result;
}
