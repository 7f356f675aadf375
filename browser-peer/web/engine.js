// Runs calls on the browser's own JavaScript engine, inside a sandboxed frame.
//
// A Worker has the origin and the Content-Security-Policy of whatever starts it. The frame has no
// origin, and so no storage, and its policy allows no request. `frame.js` is the other side.

/** @import { Bytes } from "./core.js" */
/**
 * @typedef {object} NativeCall
 * @property {Bytes} bytes The rewritten script, then the input.
 * @property {number} bundleBytes The length of the rewritten script.
 * @property {Bytes} checkpoint Empty if there is none.
 * @property {string} seed
 * @property {number} cpuPercent
 */
/**
 * @typedef {object} NativeNews
 * @property {"nativeDeclined" | object} event See `src/worker/mod.rs`.
 * @property {Bytes} [bytes]
 * @property {boolean} [isLast]
 */

/** A site's own policy may stop the frame's script, and no event tells of that. */
const PATIENCE_MS = 3000;

export class NativeEngine {
  #fetchScript;
  /** @type {HTMLIFrameElement | undefined} */
  #frame;
  /** @type {Promise<MessagePort | undefined> | undefined} The way to the frame, unless it has failed. */
  #opened;

  /** @param {() => Promise<string>} fetchScript Gives the text of `native.js`. */
  constructor(fetchScript) {
    this.#fetchScript = fetchScript;
  }

  /**
   * Starts a call for the Worker of this `id`, which listens on `news`.
   *
   * @type {(id: number, call: NativeCall, news: MessagePort) => Promise<void>}
   */
  async run(id, call, news) {
    const frame = await (this.#opened ??= this.#open().catch(() => undefined));
    if (frame) frame.postMessage({ id, call }, [news, call.bytes.buffer]);
    else news.postMessage({ event: "nativeDeclined", isLast: true });
  }

  /** @param {number} id */
  async stop(id) {
    (await this.#opened)?.postMessage({ id });
  }

  close() {
    this.#frame?.remove();
  }

  /** @returns {Promise<MessagePort | undefined>} */
  async #open() {
    const frame = (this.#frame = document.createElement("iframe"));
    const loaded = new Promise((resolve) => (frame.onload = resolve));
    frame.setAttribute("sandbox", "allow-scripts");
    frame.hidden = true;
    frame.srcdoc = markup();
    document.body.append(frame);
    const [script] = await Promise.all([this.#fetchScript(), loaded]);
    const { port1: ours, port2: theirs } = new MessageChannel();
    frame.contentWindow?.postMessage(script, "*", [theirs]);
    return new Promise((resolve) => {
      ours.onmessage = () => resolve(ours);
      setTimeout(resolve, PATIENCE_MS);
    });
  }
}

/** The nonce admits the frame's one script. A Worker can make no use of it. */
function markup() {
  const nonce = crypto.getRandomValues(new Uint32Array(4)).join("");
  const policy = `default-src 'none'; script-src 'nonce-${nonce}' 'wasm-unsafe-eval' blob:; worker-src blob:`;
  // A URL has no quotes in it, and is free of markup but for this one sign.
  const source = new URL("frame.js", import.meta.url).href.replaceAll("&", "&amp;");
  return `<!doctype html><meta http-equiv="Content-Security-Policy" content="${policy}">
    <script nonce="${nonce}" src="${source}"></script>`;
}
