// What this browser tells a cluster of itself.

/** Android's browsers also say Linux, and those of iOS also say Mac. */
const SYSTEMS = {
  android: /Android/,
  ios: /iPhone|iPad/,
  windows: /Windows/,
  macos: /Macintosh/,
  chromeos: /CrOS/,
  linux: /Linux/,
};

/** For each proposal, a function type and a body that are valid only with it. */
const PROBES = {
  // i8x16.splat
  simd: { results: [0x7b], body: [0x41, 0, 0xfd, 0x0f] },
  // memory.fill
  "bulk-memory": { results: [], body: [0x41, 0, 0x41, 0, 0x41, 0, 0xfc, 0x0b, 0] },
  // ref.null extern
  "reference-types": { results: [0x6f], body: [0xd0, 0x6f] },
  // Two results
  "multi-value": { results: [0x7f, 0x7f], body: [0x41, 0, 0x41, 0] },
};

// From WebAssembly's binary format.
const PREAMBLE = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
const SECTION = { type: 1, function: 3, memory: 5, code: 10 };
const FUNCTION_TYPE = 0x60;
const END = 0x0b;

export function describeDevice() {
  // Only Chromium tells the memory, and only to secure pages.
  const gibibytes = Number(Reflect.get(navigator, "deviceMemory") ?? 0);
  const system = Object.entries(SYSTEMS).find(([, sign]) => sign.test(navigator.userAgent));
  const passed = Object.entries(PROBES).filter(([, probe]) => WebAssembly.validate(build(probe)));
  return {
    memoryBytes: Math.round(gibibytes * 2 ** 30),
    system: system?.[0] ?? "",
    features: passed.map(([name]) => name),
  };
}

/**
 * A module with a memory and one function.
 * @param {{ results: number[], body: number[] }} probe
 */
function build({ results, body }) {
  /** @type {(bytes: number[]) => number[]} */
  const counted = (bytes) => [bytes.length, ...bytes];
  /** @type {(id: number, entry: number[]) => number[]} */
  const section = (id, entry) => [id, ...counted([1, ...entry])];
  return Uint8Array.from([
    ...PREAMBLE,
    ...section(SECTION.type, [FUNCTION_TYPE, 0, ...counted(results)]),
    ...section(SECTION.function, [0]),
    ...section(SECTION.memory, [0, 0]),
    ...section(SECTION.code, counted([0, ...body, END])),
  ]);
}
