// The table of peers.

import { colourOf } from "./colours.js";
import { Rows, element, setText } from "./dom.js";
import { count, number } from "./words.js";

/** @import { Peer, Status } from "../../clients/javascript/src/types.js" */
/** @import { Cell } from "./dom.js" */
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
  const { name, threads, tasks_per_second: speed, other_load_percent: load } = peer;
  const role = peer.admitted ? peer.role : "stranger";
  const admission = { label: "Admit", act: () => admit(session, peer) };
  const excluded = threads > 0 || peer.excluded === "barred" ? peer.excluded : null;
  const isAmiss = !peer.online || (excluded && excluded !== "still qualifying");
  const figures = [
    String(threads),
    speed === null ? "–" : number(speed),
    // Rounded down, so that only a spotless record shows as 1.
    (Math.floor(peer.trust * 100 + 1e-9) / 100).toFixed(2),
    load === null ? "–" : `${load}%`,
  ];
  return [
    { kind: "wide", text: name, colour: colourOf(name) },
    { kind: isAmiss ? "bad" : "", text: excluded ? `${role}, ${excluded}` : role },
    ...figures.map((text) => ({ kind: "figure", text })),
    { kind: "figure", action: isWaiting(peer) ? admission : undefined },
    { kind: "figure", action: action(session, peer) },
  ];
}

/** @type {(session: Session, peer: Peer) => Cell["action"]} */
function action(session, { id, name, role, excluded }) {
  const post = (/** @type {string} */ verb) => session.act("POST", `/peers/${id}/${verb}`);
  if (excluded === "barred") return { label: "Readmit", act: () => post("readmit") };
  if (role === "volunteer") {
    const question = `Bar ${name}? Whatever rests on its word is computed again.`;
    return { label: "Bar", act: () => confirm(question) && post("bar") };
  }
  if (role === "standby" || role === "worker")
    return { label: "Make master", act: () => post("make-master") };
}
