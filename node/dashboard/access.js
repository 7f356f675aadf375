// The tokens, and the sites that embed the widget.

import { Rows } from "./dom.js";
import { onSubmit } from "./forms.js";
import { number } from "./words.js";

/** @import { Token } from "../../clients/javascript/src/types.js" */
/** @import { Cell } from "./dom.js" */
/** @import { Session } from "./session.js" */
/** @typedef {{ name: string, volunteers: number, tasks: number, points: number }} Site */

/** @param {Session} session */
export function watchAccess(session) {
  const [tokenRows, siteRows] = [new Rows("#tokens"), new Rows("#sites")];
  session.every(3000, async () => {
    /** @type {[{ tokens: Token[] }, { sites: Site[] }]} */
    const [{ tokens }, { sites }] = await Promise.all([
      session.api.json("GET", "/tokens"),
      session.api.json("GET", "/sites"),
    ]);
    tokenRows.show(new Map(tokens.map((token) => [token.name, tokenCells(session, token)])));
    siteRows.show(new Map(sites.map((site) => [site.name, siteCells(site)])));
  });
  /** @type {string[]} A secret stays until the page is left, whatever is asked for next. */
  const secrets = [];
  onSubmit("#new-token", async (fields) => {
    const [name, role] = [fields.text("name"), fields.text("role")];
    const made = await session.post("/tokens", { name, role }).catch((/** @type {Error} */ error) => {
      throw new Error([error.message, ...secrets].join("\n"));
    });
    secrets.push(`${name}: ${made.token}`);
    return ["Copy it now. It is not shown again.", ...secrets].join("\n");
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
    { kind: "actions", actions: [{ label: isOwn ? "Log out" : "Revoke", act }] },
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
