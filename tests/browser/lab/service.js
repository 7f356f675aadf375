// A program that runs until a test kills it, or the run ends.

import { spawn } from "node:child_process";
import { once } from "node:events";

import { environment } from "./scratch.js";

export class Service {
  #child;
  #ended;
  #killGroup = () => {
    try {
      process.kill(-this.#child.pid, "SIGKILL");
    } catch {
      // It has ended by itself.
    }
  };

  constructor([program, ...words], cwd, variables = {}) {
    const env = { ...environment, ...variables };
    this.#child = spawn(program, words, { cwd, env, stdio: "ignore", detached: true });
    this.#ended = once(this.#child, "exit");
    process.prependListener("exit", this.#killGroup);
  }

  async kill() {
    if (!process.listeners("exit").includes(this.#killGroup)) return;
    process.removeListener("exit", this.#killGroup);
    this.#killGroup();
    await this.#ended;
  }
}

// Its process group is its own, and so does not hear of Ctrl-C.
process.once("SIGINT", () => process.exit(130));
