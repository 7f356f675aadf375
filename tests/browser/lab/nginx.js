// nginx, which ends TLS in front of a node, set up as the manual says.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { selfSigned } from "./certificate.js";
import { source } from "./jobs.js";
import { newFolder } from "./scratch.js";
import { Service } from "./service.js";
import { awaitPort } from "./waiting.js";

/** Serves the node at `inside` as `https://outside/grove/`. Gives the service, and its certificate. */
export async function startNginx(outside, inside) {
  assert.ok(process.env.TASKGROVE_NGINX, "set TASKGROVE_NGINX to the words that run nginx");
  const [folder, { key, cert }] = [newFolder(), selfSigned(outside)];
  const [, recipe] = readFileSync(source("docs/volunteers.md"), "utf8").match(/```nginx([^`]+)```/);
  const temporary = ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"];
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; user root root; pid pid; events {}
     http {
       access_log off; ${temporary.map((name) => `${name}_temp_path ${name};`).join(" ")}
       server {
         listen ${outside}:443 ssl; ssl_certificate ${cert}; ssl_certificate_key ${key};
         proxy_bind ${outside}; ${recipe.replace("127.0.0.1", inside)}
       }
     }`,
  );
  const words = [...process.env.TASKGROVE_NGINX.split(" "), "-p", folder, "-e", "log"];
  const service = new Service([...words, "-c", "nginx.conf"], folder);
  await awaitPort(outside, 443);
  return { service, cert };
}
