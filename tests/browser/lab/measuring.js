// What the benchmarks of browsers share.

const RUNS = 5;

export const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);

export async function secondsOf(work) {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

export async function median(measure) {
  const samples = [];
  for (let run = 0; run < RUNS; run++) samples.push(await measure());
  return samples.sort((a, b) => a - b)[RUNS >> 1];
}
