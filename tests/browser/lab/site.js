// Someone else's https site, which hosts the widget under a strict content security policy.

import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:https";
import { extname, join } from "node:path";

import { selfSigned } from "./certificate.js";
import { address } from "./network.js";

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
  policy = POLICY;
  #server;

  static async start() {
    const [site, { key, cert }] = [new Site(), selfSigned(HOST)];
    const tls = { key: readFileSync(key), cert: readFileSync(cert) };
    site.#server = createServer(tls, (request, response) => site.#serve(request.url, response));
    await once(site.#server.listen(0, HOST), "listening");
    return site;
  }

  static async embedding(cluster) {
    const site = await Site.start();
    const [tag] = (await cluster.run("link", "--embed", FOLDER)).match(/<script.*<\/script>/);
    site.files.set("/", `<!doctype html><title>A blog</title>${tag}<h1>A blog</h1>`);
    site.upload(cluster, FOLDER);
    return site;
  }

  /** Serves a folder that a command has written. */
  upload(cluster, folder) {
    for (const name of readdirSync(join(cluster.folder, folder))) {
      const path = `/${folder}/${name === "index.html" ? "" : name}`;
      this.files.set(path, readFileSync(join(cluster.folder, folder, name)));
    }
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
    response.writeHead(200, { "Content-Type": type, "Content-Security-Policy": this.policy });
    response.end(this.files.get(path));
  }
}
