// A certificate for an address of the tests' network, which signs for itself.

import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { newFolder } from "./scratch.js";

/** The paths of its `key` and its `cert`. */
export function selfSigned(ip) {
  const folder = newFolder();
  const [key, cert] = [join(folder, "key"), join(folder, "cert")];
  const words =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes " +
    `-subj /CN=${ip} -addext subjectAltName=IP:${ip} -addext basicConstraints=CA:FALSE`;
  execFileSync("openssl", [...words.split(" "), "-keyout", key, "-out", cert], { stdio: "pipe" });
  return { key, cert };
}
