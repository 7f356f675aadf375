// Waits for conditions.

import { connect } from "node:net";
import { setTimeout } from "node:timers/promises";
import { inspect } from "node:util";

/** Only a test that has failed waits this long. */
export const PATIENCE_MS = 60_000;
const POLL_MS = 40;

/** Calls `look` until what it gives satisfies `holds`, and returns that. */
export async function eventually(what, look, holds = Boolean) {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    const seen = await look();
    if (holds(seen)) return seen;
    if (performance.now() > deadline) {
      throw new Error(
        `gave up waiting for ${what}, having last seen ${inspect(seen, { depth: 3 })}`,
      );
    }
    await setTimeout(POLL_MS);
  }
}

/** Waits until something listens on a TCP port. */
export function awaitPort(host, port) {
  const knock = (resolve) => {
    const socket = connect(port, host, () => resolve(socket.destroy()));
    socket.on("error", () => resolve(false));
  };
  return eventually(`port ${port} of ${host}`, () => new Promise(knock));
}
