// A host for the prototype ABI, written from docs/abi.md and sharing no code with the guests.

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

export const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url));
export const asset = (name) => new WebAssembly.Module(read(`node/assets/${name}.wasm`));

// The guests never compute a hash, so it need not be the real one.
const hash = (bytes) => createHash("sha256").update(bytes).digest();
const json = (value) => Buffer.from(JSON.stringify(value));
const u32 = (number) => Buffer.from(Uint32Array.of(number).buffer);
const counted = (bytes) => Buffer.concat([u32(bytes.length), bytes]);

export class Host {
  log = [];
  progress = [];
  checkpoints = [];
  blobs = new Map();
  resumeFrom = undefined;
  calls = { divide: 0, compute: 0, merge: 0 };

  constructor(module, script) {
    this.module = module;
    this.script = script;
  }

  /** Runs a whole job, and throws if any call replies with an error. */
  run(input) {
    return JSON.parse(this.#solve({ input: json(input), isLeaf: false }));
  }

  /** True if the output passes, and undefined if the prototype cannot tell. A refusal is thrown. */
  validate(input, output) {
    const request = Buffer.concat([input, output].map((value) => counted(json(value))));
    return this.call("validate", request).output && true;
  }

  #solve({ input, isLeaf }) {
    let reply = isLeaf ? {} : this.call("divide", input);
    if (!reply.children) reply = this.call("compute", input);
    while (reply.children) {
      const outputs = reply.children.map((child) => counted(this.#solve(child)));
      const request = Buffer.concat([counted(reply.state), u32(outputs.length), ...outputs]);
      reply = this.call("merge", request);
    }
    return reply.output;
  }

  call(name, request) {
    const view = (at, length) => Buffer.from(exports.memory.buffer, at >>> 0, length);
    const { exports } = new WebAssembly.Instance(this.module, { taskgrove_v1: this.#imports(view) });
    const pass = (bytes) => {
      const at = exports.taskgrove_v1_alloc(bytes.length);
      bytes.copy(view(at, bytes.length));
      return [at, bytes.length];
    };
    const guest = exports[`taskgrove_v1_${name}`];
    if (!guest && name === "divide") return {};
    this.calls[name] = (this.calls[name] ?? 0) + 1;
    exports._initialize?.();
    if (this.script !== undefined) {
      const parts = ["user.js", this.script].map((text) => counted(Buffer.from(text)));
      exports.taskgrove_v1_script(...pass(Buffer.concat(parts)));
    }
    const packed = guest(...pass(request), hash(request).readBigInt64LE());
    return decode(Buffer.from(view(Number(packed >> 32n), Number(packed & 0xffffffffn))));
  }

  #imports(view) {
    return {
      log: (at, length) => this.log.push(view(at, length).toString()),
      progress: (fraction) => this.progress.push(fraction),
      checkpoint_save: (at, length) => this.checkpoints.push(Buffer.from(view(at, length))),
      checkpoint_load: (at, capacity) => {
        this.resumeFrom?.copy(view(at, capacity));
        return this.resumeFrom?.length ?? -1;
      },
      blob_write: (at, length, nameAt) => {
        const name = hash(view(at, length)).toString("hex");
        this.blobs.set(name, Buffer.from(view(at, length)));
        view(nameAt, 64).write(name);
      },
      blob_read: (nameAt, offset, at, capacity) => {
        const blob = this.blobs.get(view(nameAt, 64).toString());
        blob.subarray(Number(offset)).copy(view(at, capacity));
        return BigInt(blob.length);
      },
    };
  }
}

function decode(reply) {
  let at = 1;
  const take = (length) => reply.subarray(at, (at += length));
  const count = () => take(4).readUInt32LE();
  const child = () => ({ isLeaf: take(1)[0] === 1, input: take(count()) });
  switch (reply[0]) {
    case 0:
      return {};
    case 1:
      return { output: reply.subarray(1) };
    case 2:
      return { state: take(count()), children: Array.from({ length: count() }, child) };
    default:
      throw new Error(reply.subarray(1).toString());
  }
}
