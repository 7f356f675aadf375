// Makes each request of whichever node answers. Every request may be repeated without harm.

import { ApiError, Unreachable } from "./errors.js";

/** @typedef {{ body?: BodyInit, headers?: Record<string, string>, isSlow?: boolean }} Options */

const DEFAULT_PORT = 6788;

/** A node answers within 5 s, if only to say that it has no master. */
const PROMPT_MS = 10_000;
/** For requests that wait for a blob to be copied between nodes. */
const SLOW_MS = 600_000;

/** How long a cluster that has answered before may be gone, as when every node restarts. */
const OUTAGE_MS = 30_000;

export const pause = () => new Promise((resolve) => setTimeout(resolve, 200));

export class Transport {
  #urls;
  #token;
  #outageMs;
  #hasAnswered = false;

  /**
   * @param {string[]} urls
   * @param {string} token
   */
  constructor(urls, token, outageMs = OUTAGE_MS) {
    this.#urls = [...new Set(urls.map(complete))];
    this.#token = token.trim();
    this.#outageMs = outageMs;
  }

  /**
   * Adds nodes to turn to, but none that would take the token out of TLS.
   *
   * @param {string[]} urls
   */
  learn(urls) {
    const allowsPlain = this.#urls.some((url) => url.startsWith("http:"));
    const safe = urls.filter((url) => allowsPlain || url.startsWith("https:"));
    this.#urls = [...new Set([...this.#urls, ...safe])];
  }

  /**
   * An empty answer gives undefined.
   *
   * @type {(method: string, path: string, options?: Options) => Promise<any>}
   */
  async json(method, path, options) {
    const text = await (await this.request(method, path, options)).text();
    return text ? JSON.parse(text) : undefined;
  }

  /** @type {(method: string, path: string, options?: Options) => Promise<Blob>} */
  async request(method, path, options = {}) {
    /** @type {Map<string, string>} */
    const troubles = new Map();
    let lostAt;
    for (;;) {
      const [url] = this.#urls;
      try {
        return await this.#once(method, `${url}/api/v1${path}`, options);
      } catch (error) {
        if (error instanceof ApiError && error.status !== 503) {
          // An earlier try may have deleted it, and lost only its answer.
          if (method === "DELETE" && error.status === 404 && troubles.size) return new Blob();
          throw error;
        }
        troubles.set(url, String(error instanceof Error ? (error.cause ?? error.message) : error));
      }
      if (this.#urls[0] === url) this.#urls = [...this.#urls.slice(1), url];
      lostAt ??= performance.now();
      if (troubles.size < this.#urls.length) continue;
      if (!this.#hasAnswered || performance.now() - lostAt >= this.#outageMs) {
        const causes = [...troubles].map(([url, why]) => `\n    ${url}: ${why}`);
        throw new Unreachable(`cannot reach the cluster${causes.join("")}`);
      }
      await pause();
    }
  }

  /** @type {(method: string, url: string, options: Options) => Promise<Blob>} */
  async #once(method, url, { body, headers, isSlow }) {
    const response = await fetch(url, {
      method,
      body,
      headers: { ...headers, Authorization: `Bearer ${this.#token}` },
      signal: AbortSignal.timeout(isSlow ? SLOW_MS : PROMPT_MS),
    });
    this.#hasAnswered = true;
    const { ok, status } = response;
    if (ok) return response.blob();
    if (response.headers.get("Content-Type") === "application/problem+json")
      throw new ApiError(status, (await response.json()).detail);
    throw new ApiError(status, `status ${status}; is this a Taskgrove node?`);
  }
}

/**
 * A bare host means plain HTTP, on a node's default port.
 *
 * @param {string} typed
 */
function complete(typed) {
  const url = typed.trim().replace(/(\/api\/v1)?\/*$/, "");
  if (url.includes("://")) return url;
  return /:\d+$/.test(url) ? `http://${url}` : `http://${url}:${DEFAULT_PORT}`;
}
