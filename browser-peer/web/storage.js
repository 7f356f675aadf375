// What outlasts a visit. A browser may refuse any of it, which only costs the remembering.

/** @import { Bytes } from "./core.js" */

const SECRET = "taskgrove.secret";
const CHOICES = "taskgrove.choices";
const SEALED_SECRET = "taskgrove.sealed";

const COOKIE_SECONDS = 30 * 24 * 3600;

/** Past either, the blobs that have gone unused for longest are deleted. */
const CACHE_BYTES = 128 * 1024 * 1024;
const CACHE_BLOBS = 256;

/** Making a new database can take longer than fetching a blob again. */
const OPENING_MS = 50;

/** A volunteer's identity and choices, which this site's tabs share. */
export class Profile {
  #page;

  /**
   * @param {string | undefined} page The join page, if this is no widget. Its cookies carry the
   *   profile to the other ports of its host.
   */
  constructor(page) {
    this.#page = page;
  }

  /** The fields of the core's `Settings` that come from earlier visits. */
  load() {
    const stored = read(SECRET).split(",").map(Number);
    const isNew = stored.length !== 32 || stored.some((byte) => byte !== (byte & 0xff));
    const secret = isNew ? [...crypto.getRandomValues(new Uint8Array(32))] : stored;
    this.adopt(secret);
    const choices = this.#cookie(CHOICES) || read(CHOICES);
    return { secret, isNew, choices, shared: this.#cookie(SEALED_SECRET) };
  }

  /** @param {Bytes | number[]} secret */
  adopt(secret) {
    write(SECRET, secret.join());
  }

  /** @param {string} sealed */
  share(sealed) {
    this.#setCookie(SEALED_SECRET, sealed);
  }

  /** @param {string} choices */
  remember(choices) {
    write(CHOICES, choices);
    this.#setCookie(CHOICES, choices);
  }

  /** @type {(listener: (choices: string) => void, signal: AbortSignal) => void} */
  onOtherTabChose(listener, signal) {
    const onStored = (/** @type {StorageEvent} */ { key }) => key === CHOICES && listener(read(key));
    addEventListener("storage", onStored, { signal });
  }

  /** @param {string} name */
  #cookie(name) {
    try {
      const pair = document.cookie.split("; ").find((pair) => pair.startsWith(`${name}=`));
      return this.#page && pair ? decodeURIComponent(pair.slice(name.length + 1)) : "";
    } catch {
      return "";
    }
  }

  /** @type {(name: string, value: string) => void} */
  #setCookie(name, value) {
    if (!this.#page) return;
    const { pathname, protocol } = new URL(this.#page);
    const secure = protocol === "https:" ? "; Secure" : "";
    const terms = `Path=${pathname}; Max-Age=${COOKIE_SECONDS}; SameSite=Strict${secure}`;
    try {
      document.cookie = `${name}=${encodeURIComponent(value)}; ${terms}`;
    } catch {
      // Cookies are forbidden.
    }
  }
}

/** Whether the browser has kept the volunteer's identity. */
export const isKept = () => read(SECRET) !== "";

/** @param {string} key */
function read(key) {
  try {
    return localStorage.getItem(key) ?? "";
  } catch {
    return "";
  }
}

/** @type {(key: string, value: string) => void} */
function write(key, value) {
  try {
    localStorage.setItem(key, value);
  } catch {
    // Storage is forbidden, or full.
  }
}

/** Blobs by name. The core checks what comes back against its hash. */
export class BlobCache {
  #database = open().catch(() => undefined);

  /**
   * @param {string} name
   * @returns {Promise<Bytes | undefined>}
   */
  async recall(name) {
    try {
      /** @type {Promise<undefined>} */
      const late = new Promise((resolve) => setTimeout(resolve, OPENING_MS));
      const database = await Promise.race([this.#database, late]);
      const entry =
        database && (await settled(database.transaction("blobs").objectStore("blobs").get(name)));
      return entry?.bytes instanceof Uint8Array ? entry.bytes : undefined;
    } catch {
      return undefined;
    }
  }

  /** @type {(name: string, bytes: Bytes) => Promise<void>} */
  async store(name, bytes) {
    try {
      const database = await this.#database;
      if (!database || bytes.length > CACHE_BYTES) return;
      const blobs = database.transaction("blobs", "readwrite").objectStore("blobs");
      blobs.put({ bytes, used: Date.now(), length: bytes.length }, name);
      await trim(blobs);
    } catch {
      // The next visit fetches it again.
    }
  }

  async close() {
    (await this.#database)?.close();
  }
}

async function open() {
  const request = indexedDB.open("taskgrove", 1);
  // With the length in the index, trimming reads no blob.
  request.onupgradeneeded = () =>
    request.result.createObjectStore("blobs").createIndex("use", ["used", "length"]);
  return settled(request);
}

/** @param {IDBObjectStore} blobs */
async function trim(blobs) {
  const request = blobs.index("use").openKeyCursor(null, "prev");
  let [count, bytes] = [0, 0];
  for (let cursor; (cursor = await settled(request)); cursor.continue()) {
    count += 1;
    bytes += /** @type {number[]} */ (cursor.key)[1];
    if (count > CACHE_BLOBS || bytes > CACHE_BYTES) blobs.delete(cursor.primaryKey);
  }
}

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function settled(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
