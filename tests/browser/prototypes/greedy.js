// One task that takes memory until there is none.

export function compute() {
  const hoard = [];
  for (;;) hoard.push(new Uint8Array(1 << 20));
}
