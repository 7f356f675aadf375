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

/** Drops what is sent to this UDP port, as a firewall would. Returns a function that ends it. */
export function blockUdp(port) {
  const nft = (input) => void execFileSync("nft", ["-f", "-"], { input });
  nft(`add table inet faults
       add chain inet faults input { type filter hook input priority 0; }
       add rule inet faults input udp dport ${port} drop`);
  return () => nft("flush ruleset");
}
