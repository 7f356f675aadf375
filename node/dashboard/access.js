// Who may come in: the join link, the tokens, and the sites that embed the widget.

import { ApiError } from "../../clients/javascript/src/errors.js";
import { Rows, element, onSubmit, setText } from "./dom.js";
import { number } from "./words.js";

/** @import { Token } from "../../clients/javascript/src/types.js" */
/** @import { Cell } from "./dom.js" */
/** @import { Session } from "./session.js" */
/** @typedef {{ name: string, volunteers: number, tasks: number, points: number }} Site */

/** The light margin that a QR code needs, in modules. */
const QUIET_ZONE = 4;

/** @param {Session} session */
export function watchAccess(session) {
  const [tokenRows, siteRows] = [new Rows("#tokens"), new Rows("#sites")];
  session.every(3000, async () => {
    /** @type {[{ tokens: Token[] }, { sites: Site[] }, { link: string, qr: string[] }?]} */
    const [{ tokens }, { sites }, link] = await Promise.all([
      session.api.json("GET", "/tokens"),
      session.api.json("GET", "/sites"),
      session.api.json("GET", "/link").catch((error) => {
        if (!(error instanceof ApiError && error.status === 404)) throw error;
      }),
    ]);
    tokenRows.show(new Map(tokens.map((token) => [token.name, tokenCells(session, token)])));
    siteRows.show(new Map(sites.map((site) => [site.name, siteCells(site)])));
    element("#join").hidden = !link;
    if (link) showLink(link.link, link.qr);
  });
  onSubmit("#new-token", async (fields) => {
    const { token } = await session.post("/tokens", fields);
    return `Copy it now. It is not shown again.\n${token}`;
  });
}

/** @type {(session: Session, token: Token) => Cell[]} */
function tokenCells(session, { name, role, max_jobs }) {
  const isOwn = name === "dashboard";
  const question = isOwn ? "Log out of every dashboard?" : `Revoke the token of ${name}?`;
  const act = () =>
    confirm(question) && session.act("DELETE", `/tokens/${encodeURIComponent(name)}`);
  return [
    { kind: "wide", text: name },
    { text: role },
    { kind: "figure", text: number(max_jobs) },
    { kind: "figure", action: { label: isOwn ? "Log out" : "Revoke", act } },
  ];
}

/** @type {(site: Site) => Cell[]} */
function siteCells({ name, volunteers, tasks, points }) {
  const figures = [volunteers, tasks, points].map((value) => ({
    kind: "figure",
    text: number(value),
  }));
  return [{ kind: "wide", text: name }, ...figures];
}

/** @type {(link: string, rows: string[]) => void} */
function showLink(link, rows) {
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
