// Logs its input, and throws it.

export function compute(input) {
  console.log("logged", input);
  throw new Error(input);
}
