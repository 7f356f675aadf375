// A pipe to a node: a data channel if that gets through, and else a WebSocket.

import { Channel } from "./channel.js";

/** @import { Bytes } from "./core.js" */
/** @import { Gateway } from "./volunteer.js" */
/** @typedef {"channelOpened" | "webSocketOpened" | "data" | "closed"} PipeEvent */
/** @typedef {(event: PipeEvent, bytes?: Bytes) => void} Listener */
/** @typedef {{ send(bytes: Bytes): void, close(): void }} Way */

/** How long each way has before the next is tried beside it. `HEAD_START` of the gateway. */
const HEAD_START_MS = 600;

export class Pipe {
  /** @type {((listener: Listener) => Way)[]} */
  #untried;
  /** The ways that are being tried, and then the one that has opened. @type {Set<Way>} */
  #ways = new Set();
  #listener;
  #timer = 0;

  /**
   * @param {Gateway} gateway
   * @param {string | undefined} cameBy The join page. It may be a tunnel's end, which no node knows of.
   * @param {Listener} listener
   */
  constructor(gateway, cameBy, listener) {
    const pages = new Set([...(cameBy ? [cameBy] : []), ...gateway.pages]);
    const isAllowed = (/** @type {string} */ page) =>
      page.startsWith("https:") || location.protocol !== "https:";
    this.#listener = listener;
    this.#untried = [
      (listener) => new Channel(gateway, listener),
      ...[...pages].filter(isAllowed).map((page) => openWebSocket.bind(null, page)),
    ];
    this.#tryNext();
  }

  /** @param {Bytes} bytes */
  send(bytes) {
    for (const way of this.#ways) way.send(bytes);
  }

  close() {
    this.#keepOnly(undefined);
  }

  #tryNext() {
    clearTimeout(this.#timer);
    const open = this.#untried.shift();
    if (!open) {
      // Nobody expects an event while the constructor runs.
      if (this.#ways.size === 0) this.#timer = setTimeout(() => this.#listener("closed"));
      return;
    }
    try {
      const way = open((event, bytes) => this.#onEvent(way, event, bytes));
      this.#ways.add(way);
      this.#timer = setTimeout(() => this.#tryNext(), HEAD_START_MS);
    } catch {
      // The browser has no WebRTC, or the site's policy forbids this address.
      this.#tryNext();
    }
  }

  /** @type {(way: Way, event: PipeEvent, bytes?: Bytes) => void} */
  #onEvent(way, event, bytes) {
    if (!this.#ways.has(way)) return;
    if (event === "closed") {
      way.close();
      this.#ways.delete(way);
      return this.#tryNext();
    }
    if (event !== "data") this.#keepOnly(way);
    this.#listener(event, bytes);
  }

  /** @param {Way | undefined} kept */
  #keepOnly(kept) {
    clearTimeout(this.#timer);
    this.#untried = [];
    for (const way of this.#ways) if (way !== kept) way.close();
    this.#ways = new Set(kept ? [kept] : []);
  }
}

/**
 * The core encrypts it, and is given the randomness for that.
 *
 * @type {(page: string, listener: Listener) => Way}
 */
function openWebSocket(page, listener) {
  const socket = new WebSocket(`${page.replace("http", "ws")}websocket`);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => listener("webSocketOpened", crypto.getRandomValues(new Uint8Array(32)));
  socket.onmessage = ({ data }) => listener("data", new Uint8Array(data));
  socket.onerror = socket.onclose = () => listener("closed");
  return socket;
}
