// Real nodes that take no tasks themselves, and the commands that a test runs against them.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

import { address } from "./network.js";
import { environment, newFolder } from "./scratch.js";
import { Service } from "./service.js";
import { PATIENCE_MS, eventually } from "./waiting.js";

assert.ok(process.env.TASKGROVE_BINARY, "set TASKGROVE_BINARY to the path of the taskgrove binary");
const BINARY = resolve(process.env.TASKGROVE_BINARY);

export class Cluster {
  folder = newFolder();
  /** By host number. The node on host `n` is called `lab-n`. */
  #nodes = new Map();

  /** A node on each of these hosts, with the first as master. */
  static start(...hosts) {
    return Cluster.startWith("", ...hosts);
  }

  /** Like `start`, with these flags for each node. */
  static async startWith(flags, ...hosts) {
    const cluster = new Cluster();
    await cluster.run("init");
    writeFileSync(join(cluster.folder, "IP.txt"), hosts.map(address).join("\n"));
    hosts.forEach((host) => cluster.startNode(host, flags));
    const status = () => cluster.json("status").catch((error) => ({ peers: [], error }));
    const isWhole = ({ peers }) => peers.filter((peer) => peer.online).length === hosts.length;
    await eventually("every node", status, isWhole);
    await cluster.run("master", `lab-${hosts[0]}`);
    return cluster;
  }

  startNode(host, flags) {
    const identity = `--name lab-${host} --data-dir lab-${host} --listen ${address(host)}`;
    const threads = flags.includes("--threads") ? "" : "--threads 0 ";
    const words = `node ${threads}${identity} --allow-plain-http ${flags}`;
    this.#nodes.set(host, this.spawn(...words.trim().split(" ")));
  }

  /** Starts a command that runs until it is killed. */
  spawn(...words) {
    return new Service([BINARY, ...words], this.folder);
  }

  /** Like pulling its plug. */
  kill(host) {
    return this.#nodes.get(host).kill();
  }

  async stop() {
    await Promise.all([...this.#nodes.keys()].map((host) => this.kill(host)));
  }

  /** Gives a command's standard output. If it fails, the error has its `code` and `stderr`. */
  async run(...words) {
    const options = { cwd: this.folder, env: environment, timeout: PATIENCE_MS };
    return (await promisify(execFile)(BINARY, words, options)).stdout;
  }

  async json(...words) {
    return JSON.parse(await this.run(...words, "--json"));
  }

  /** An invitation's link, after `taskgrove link` with these flags. */
  link(...flags) {
    return this.plainLink("--invite", "class", ...flags);
  }

  /** The link by which strangers come, after `taskgrove link` with these flags. */
  async plainLink(...flags) {
    return (await this.run("link", ...flags)).match(/https?:\/\/\S+/)[0];
  }

  /** Starts a job, and returns its id. */
  async submit(...words) {
    return (await this.json(...words, "--detach")).job;
  }

  job(id) {
    return this.json("job", "show", id);
  }

  result(id) {
    return this.json("job", "wait", id);
  }

  async cancelJobs() {
    const { jobs } = await this.json("job", "list");
    for (const { job, state } of jobs) {
      if (state === "running") await this.run("job", "cancel", job);
    }
  }

  /** Waits until exactly `count` volunteers are online, and returns them. */
  awaitVolunteers(count) {
    const isVolunteer = (peer) => peer.kind === "volunteer" && peer.online;
    const online = async () => (await this.json("status")).peers.filter(isVolunteer);
    return eventually(`${count} volunteers`, online, (peers) => peers.length === count);
  }
}
