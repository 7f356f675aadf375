// A LAN that leads nowhere, in a network namespace. Browsers make no WebRTC connection over
// loopback, and would take a page from there for a secure one.

import { execFileSync, spawnSync } from "node:child_process";

const INSIDE = "TASKGROVE_TEST_ISOLATED";
const HOSTS = 9;

/** The address of host `n`, from 1 to 9. */
export const address = (n) => `10.77.0.${n}`;

/** Returns only inside the namespace: outside, it runs this program again there, and exits. */
export function isolate() {
  if (process.env[INSIDE]) return wire();
  const program = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const { status, error } = spawnSync(
    "unshare",
    ["--user", "--map-root-user", "--net", ...program],
    {
      stdio: "inherit",
      env: { ...process.env, [INSIDE]: "1", PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
    },
  );
  if (error) throw error;
  process.exit(status ?? 1);
}

function wire() {
  const commands = [
    "link add name lan type veth peer name far",
    ...Array.from({ length: HOSTS }, (_, index) => `addr add ${address(index + 1)}/24 dev lan`),
    ...["lo", "lan", "far"].map((device) => `link set ${device} up`),
  ];
  execFileSync("ip", ["-batch", "-"], { input: commands.join("\n") });
}

/** Has a firewall apply these rules to all that is sent. Returns a function that ends it. */
function firewall(hook, ...rules) {
  const nft = (input) => void execFileSync("nft", ["-f", "-"], { input });
  const name = `ip faults ${hook.replaceAll(/\W/g, "_")}`;
  const commands = rules.map((rule) => `add rule ${name} ${rule}`);
  const chain = `add chain ${name} { type ${hook}; }`;
  nft(["add table ip faults", chain, ...commands].join("\n"));
  return () => nft("flush ruleset");
}

/** Drops what volunteers send over UDP. */
export const blockWebRtc = () => firewall("filter hook input priority 0", "udp dport 6789 drop");

/** Makes `outside` a router, which forwards this TCP port and the volunteers' UDP port to `inside`. */
export function forward(outside, port, inside) {
  firewall(
    "nat hook output priority -100",
    `ip daddr ${outside} tcp dport ${port} dnat to ${inside}:6788`,
    `ip daddr ${outside} udp dport 6789 dnat to ${inside}`,
  );
  return firewall(
    "filter hook input priority 0",
    "ct status dnat accept",
    `ip daddr ${inside} udp dport 6789 drop`,
    `ip daddr ${inside} tcp dport 6788 drop`,
  );
}
