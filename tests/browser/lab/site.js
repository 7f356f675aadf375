// Someone else's https site, which hosts the widget under a strict content security policy.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:https";
import { extname, join } from "node:path";

import { address } from "./network.js";
import { newFolder } from "./scratch.js";

const HOST = address(9);
const FOLDER = "widget";

/** The least that the widget needs. It allows no styles, and no request to a node. */
const POLICY =
  "default-src 'none'; script-src 'self' 'wasm-unsafe-eval' blob:; worker-src 'self' blob:; connect-src 'self'";

const TYPES = { "": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };

export class Site {
  /** The paths that have been asked for and found. */
  served = [];
  /** Contents by path. */
  files = new Map();
  #server = createServer(selfSigned(), (request, response) => this.#serve(request.url, response));

  static async embedding(cluster) {
    const site = new Site();
    const [tag] = (await cluster.run("link", "--embed", FOLDER)).match(/<script.*<\/script>/);
    site.files.set("/", `<!doctype html><title>A blog</title>${tag}<h1>A blog</h1>`);
    for (const name of readdirSync(join(cluster.folder, FOLDER))) {
      site.files.set(`/${FOLDER}/${name}`, readFileSync(join(cluster.folder, FOLDER, name)));
    }
    await once(site.#server.listen(0, HOST), "listening");
    return site;
  }

  get url() {
    return `https://${HOST}:${this.#server.address().port}/`;
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  #serve(path, response) {
    if (!this.files.has(path)) return response.writeHead(404).end();
    this.served.push(path);
    const type = TYPES[extname(path)] ?? "text/plain";
    response.writeHead(200, { "Content-Type": type, "Content-Security-Policy": POLICY });
    response.end(this.files.get(path));
  }
}

function selfSigned() {
  const cwd = newFolder();
  const words =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert";
  execFileSync("openssl", [...words.split(" "), "-subj", `/CN=${HOST}`], { cwd, stdio: "pipe" });
  return { key: readFileSync(join(cwd, "key")), cert: readFileSync(join(cwd, "cert")) };
}
