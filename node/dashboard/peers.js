// The table of peers.

import { colourOf } from "./colours.js";
import { Rows, element, setText } from "./dom.js";
import { count, number } from "./words.js";

/** @import { Peer, Status } from "../../clients/javascript/src/types.js" */
/** @import { Action, Cell } from "./dom.js" */
/** @import { Session } from "./session.js" */

const rows = new Rows("#peers");

/** @type {(session: Session, status: Status) => void} */
export function showPeers(session, { peers, absent }) {
  rows.show(new Map(peers.map((peer) => [peer.id, cells(session, peer)])));
  showStrangers(session, peers.filter(isWaiting));
  const faults = peers.flatMap((peer) =>
    peer.disk_fault ? `${peer.name} ${peer.disk_fault}` : [],
  );
  const missing = absent.map(({ address, reason }) => `${address} is absent: ${reason}`);
  setText(element("#absent"), [...faults, ...missing].join("\n"));
}

/** @param {Peer} peer */
const isWaiting = ({ admitted, excluded }) => !admitted && excluded !== "barred";

/** @type {(session: Session, peer: Peer) => Promise<unknown>} */
const admit = (session, { id }) => session.act("POST", `/peers/${id}/admit`);

/** @type {(session: Session, strangers: Peer[]) => void} */
function showStrangers(session, strangers) {
  const whom = count(strangers.length, "stranger");
  const question = `Admit ${whom}? They will see every job's code and data, and be believed.`;
  element("#strangers").hidden = !strangers.length;
  setText(element("#strangers span"), `${whom} waiting to be admitted.`);
  element("#strangers button").onclick = () =>
    confirm(question) && Promise.all(strangers.map((peer) => admit(session, peer)));
}

/** @type {(session: Session, peer: Peer) => Cell[]} */
function cells(session, peer) {
  const { name, tasks_per_second: speed, other_load_percent: load } = peer;
  const [role, hindrance] = [peer.admitted ? peer.role : "stranger", hindranceOf(peer)];
  const isAmiss = !peer.online || (hindrance && hindrance !== "still qualifying");
  const figures = [
    speed === null ? "–" : number(speed),
    // Rounded down, so that only a spotless record shows as 1.
    (Math.floor(peer.trust * 100 + 1e-9) / 100).toFixed(2),
    load === null ? "–" : `${load}%`,
  ];
  return [
    { kind: "wide", text: name, colour: colourOf(name) },
    { kind: isAmiss ? "bad" : "", text: hindrance ? `${role}, ${hindrance}` : role },
    { text: resources(peer) },
    ...figures.map((text) => ({ kind: "figure", text })),
    { kind: "actions", actions: actions(session, peer) },
  ];
}

/**
 * Why a peer is given no tasks, unless it simply offers no threads.
 *
 * @param {Peer} peer
 */
function hindranceOf({ paused, in_use, threads, excluded }) {
  if (paused) return in_use.cores ? "draining" : "paused";
  return threads > 0 || excluded === "barred" ? excluded : null;
}

/**
 * Memory counts only as far as jobs have asked for it.
 *
 * @param {Peer} peer
 */
function resources({ online, threads, in_use, configuration }) {
  const gib = (/** @type {number} */ bytes) => number(bytes / 2 ** 30);
  const { memory_bytes = 0, gpus = 0 } = configuration ?? {};
  const parts = [
    `${in_use.cores}/${count(Math.max(threads, in_use.cores), "core")}`,
    in_use.memory_bytes && `${gib(in_use.memory_bytes)}/${gib(memory_bytes)} GiB`,
    gpus && `${in_use.gpus}/${count(gpus, "GPU")}`,
  ];
  return online ? parts.filter(Boolean).join(", ") : "–";
}

/** @type {(session: Session, peer: Peer) => Cell["actions"]} */
function actions(session, peer) {
  const { id, name, role, excluded, paused } = peer;
  /** @type {(label: string, verb: string, question?: string) => Action} */
  const action = (label, verb, question) => ({
    label,
    act: () => (!question || confirm(question)) && session.act("POST", `/peers/${id}/${verb}`),
  });
  if (excluded === "barred") return [action("Readmit", "readmit")];
  if (role === "offline") return [];
  if (role === "volunteer") {
    const question = `Bar ${name}? Whatever rests on its word is computed again.`;
    return [isWaiting(peer) && action("Admit", "admit"), action("Bar", "bar", question)];
  }
  const question = `Pause ${name}? Its running tasks start again elsewhere. Drain lets them end first.`;
  return [
    role !== "master" && action("Make master", "make-master"),
    paused && action("Resume", "resume"),
    !paused && action("Pause", "pause", question),
    !paused && action("Drain", "drain"),
  ];
}
