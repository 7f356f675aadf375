// One task that never ends.

export function compute() {
  for (;;);
}
