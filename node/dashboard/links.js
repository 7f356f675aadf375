// The links by which volunteers come: the plain one, and the invitations.

import { ApiError } from "../../clients/javascript/src/errors.js";
import { Rows, element, setText } from "./dom.js";
import { onSubmit } from "./forms.js";

/** @import { Cell } from "./dom.js" */
/** @import { Session } from "./session.js" */
/** @typedef {{ link: string, qr: string[] }} Link */

/** The light margin that a QR code needs, in modules. */
const QUIET_ZONE = 4;

/** Stands for the plain link among the invitations' names, none of which is empty. */
const PLAIN = "";

/** @param {Session} session */
export function watchLinks(session) {
  const rows = new Rows("#links");
  let chosen = PLAIN;
  const choose = (/** @type {string} */ name) => {
    chosen = name;
    session.refresh();
  };
  session.every(3000, async () => {
    /** @type {{ invitations: ({ name: string } & Link)[] } | undefined} */
    const answer = await session.api.json("GET", "/invitations").catch((error) => {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
    });
    element("#join").hidden = !answer;
    if (!answer) return;
    const names = [PLAIN, ...answer.invitations.map(({ name }) => name)];
    const invitation = answer.invitations.find(({ name }) => name === chosen);
    rows.show(new Map(names.map((name) => [name, cells(session, name, choose)])), invitation?.name ?? PLAIN);
    showLink(invitation ?? (await session.api.json("GET", "/link")));
    const meaning = invitation
      ? `Whoever opens the link of ${invitation.name} is admitted, and sees your jobs.`
      : "Whoever opens this is a stranger until you admit them.";
    setText(element("#link-meaning"), meaning);
  });
  onSubmit("#invite", async (fields) => {
    const name = fields.text("name") ?? "";
    await session.post("/invitations", { name });
    choose(name);
  });
}

/** @type {(session: Session, name: string, choose: (name: string) => void) => Cell[]} */
function cells(session, name, choose) {
  const whose = name === PLAIN ? "the plain link" : `the link of ${name}`;
  const isSure = (/** @type {string} */ verb) => confirm(`${verb} ${whose}? Those who came by it are turned out.`);
  const rotate = () =>
    name === PLAIN ? session.act("POST", "/link/rotate") : session.act("POST", "/invitations", { name, rotate: true });
  const revoke = () => session.act("DELETE", `/invitations/${encodeURIComponent(name)}`);
  return [
    { kind: "wide", actions: [{ label: name || "Plain link", act: () => choose(name) }] },
    {
      kind: "actions",
      actions: [
        { label: "Rotate", act: () => isSure("Replace") && rotate() },
        name !== PLAIN && { label: "Revoke", act: () => isSure("Revoke") && revoke() },
      ],
    },
  ];
}

/** @param {Link} link */
function showLink({ link, qr: rows }) {
  setText(element("#link"), link);
  element("#link").setAttribute("href", link);
  const canvas = /** @type {HTMLCanvasElement} */ (element("#qr"));
  canvas.width = canvas.height = rows.length + 2 * QUIET_ZONE;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.fillStyle = "white";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.fillStyle = "black";
  rows.forEach((row, y) => {
    for (const { index } of row.matchAll(/1/g))
      pen.fillRect(index + QUIET_ZONE, y + QUIET_ZONE, 1, 1);
  });
}
