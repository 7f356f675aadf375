// An instance of `browser-peer.wasm`, which is told of events and answers with commands.

/**
 * @typedef {object} Exports See `src/wasm.rs`.
 * @property {WebAssembly.Memory} memory
 * @property {(length: number) => number} inbox
 * @property {(nowMs: number, jsonLength: number) => void} page
 * @property {(nowMs: number, jsonLength: number) => void} worker
 */
/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

export const NO_BYTES = new Uint8Array();

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** JSON escapes half a surrogate pair, which Rust would refuse. Encoding it mends it. */
export const wellFormed = (/** @type {unknown} */ text) =>
  decoder.decode(encoder.encode(String(text)));

/** @template Command */
export class Core {
  #role;
  #exports = /** @type {Exports} */ ({});
  /** @type {(Command & { bytes: Bytes })[]} */
  #commands = [];

  /** @param {"page" | "worker"} role */
  constructor(role) {
    this.#role = role;
  }

  /** @param {WebAssembly.Module} module */
  async load(module) {
    const shell = { command: this.#collect.bind(this) };
    const { exports } = await WebAssembly.instantiate(module, { shell });
    this.#exports = /** @type {Exports} */ (exports);
  }

  /**
   * If this throws, the instance is in no state to be used again.
   *
   * @param {string | object} event
   * @param {Uint8Array} bytes
   */
  handle(event, bytes = NO_BYTES) {
    const json = encoder.encode(JSON.stringify(event));
    const length = json.length + bytes.length;
    const inbox = this.#view(this.#exports.inbox(length), length);
    inbox.set(json);
    inbox.set(bytes, json.length);
    this.#exports[this.#role](performance.now(), json.length);
    return this.#commands.splice(0);
  }

  /** @type {(json: number, jsonLength: number, bytes: number, bytesLength: number) => void} */
  #collect(json, jsonLength, bytes, bytesLength) {
    const command = JSON.parse(decoder.decode(this.#view(json, jsonLength)));
    command.bytes = this.#view(bytes, bytesLength).slice();
    this.#commands.push(command);
  }

  /** @type {(address: number, length: number) => Bytes} */
  #view(address, length) {
    return new Uint8Array(this.#exports.memory.buffer, address >>> 0, length);
  }
}
