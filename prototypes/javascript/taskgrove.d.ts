// The globals that a JavaScript prototype finds, for editors and tsc.

declare namespace taskgrove {
  interface Split {
    readonly [Symbol.toStringTag]: "taskgrove.split";
  }

  interface Leaf {
    readonly [Symbol.toStringTag]: "taskgrove.leaf";
  }

  /** One member of the `data` that `--data` adds to an input. */
  interface File {
    /** A relative path, with `/` between folders. */
    name: string;
    size: number;
    executable?: boolean;
    /** The file's bytes, in order. A part that is `cut` ends inside a line. */
    parts: { blob: string; offset: number; length: number; cut?: boolean }[];
  }

  /**
   * A whole number below 2^53, derived from the call's input and its place in the job's tree.
   * `Math.random` is seeded from the same two.
   */
  const seed: number;

  /** For `divide` or `merge` to return: runs the children, then calls `merge(outputs, state)`. */
  function split(children: unknown[], state?: unknown): Split;

  /** A child that goes straight to `compute`, which saves a call of `divide`. */
  function leaf(input: unknown): Leaf;

  /** Tells how far the call has come, from 0 to 1. */
  function progress(fraction: number): void;

  /** Keeps a JSON value for a later attempt at this task. Only `compute` has checkpoints. */
  function saveCheckpoint(value: unknown): void;

  /** The checkpoint that this attempt began with. */
  function loadCheckpoint<T>(): T | undefined;

  /** Stores bytes or text, and returns a name to put in an output, state, input or checkpoint. */
  function writeBlob(data: string | ArrayBuffer | ArrayBufferView): string;

  /** A blob's bytes, or up to `length` of them from `offset` on. */
  function readBlob(name: string, offset?: number, length?: number): Uint8Array<ArrayBuffer>;

  /** Like `readBlob`, but decodes UTF-8. It throws if the bytes are not whole characters. */
  function readText(name: string, offset?: number, length?: number): string;

  /** A blob's length in bytes. */
  function blobSize(name: string): number;

  /** A file's bytes. */
  function readFile(file: File): Uint8Array<ArrayBuffer>;

  /** A file's text in UTF-8, without a byte order mark. */
  function readFileText(file: File): string;
}

/** Each call adds a line to the task's log. */
interface Console {
  debug(...values: unknown[]): void;
  log(...values: unknown[]): void;
  info(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;
}

declare var console: Console;
