// The forms that start work: an integral, a prototype, a sweep, or a script that is written here.

import { element } from "./dom.js";
import { onSubmit } from "./forms.js";

/** @import { Prototype } from "../../clients/javascript/src/types.js" */
/** @import { Fields } from "./forms.js" */
/** @import { Session } from "./session.js" */

const STARTER = "../prototypes/starters/javascript/prototype.js";
const DRAFT = "taskgrove.draft";

/** How long a call of a script that is being tried may take, since it may well never end. */
const TRIAL_SECONDS = 10;

/** It has a form of its own. */
const UNLISTED = "integral";

/** @type {(session: Session, onStarted: (job: string) => void) => void} */
export function offerWork(session, onStarted) {
  const options = /** @type {HTMLTemplateElement} */ (element("#job-options")).content;
  document.querySelectorAll(".fields").forEach((fields) => fields.append(options.cloneNode(true)));
  switchForms();
  element("#add-variable").onclick = addVariable;
  keepDraft();
  keepOnePrototype();
  session.every(10_000, () => listPrototypes(session));

  /** @type {(path: string, json: object | string) => Promise<void>} */
  const start = async (path, json) => onStarted((await session.post(path, json)).id);
  onSubmit("#integrate", async (fields) => start("/integrals", integral(fields)));
  onSubmit("#run", async (fields) => start("/jobs", await run(session, fields)));
  onSubmit("#new-sweep", async (fields) => start("/sweeps", await sweep(session, fields)));
  onSubmit("#write", async (fields, button) => {
    const [name, source] = [fields.text("name") ?? "", new Blob(fields.all("source"))];
    if (button === "register") return register(session, name, source);
    const job = { prototype: name, code: await session.upload(source), timeout: TRIAL_SECONDS };
    return start("/jobs", withInput(job, readInput(fields)));
  });
}

function switchForms() {
  const buttons = element("#kinds").querySelectorAll("button");
  for (const chosen of buttons)
    chosen.onclick = () =>
      buttons.forEach((button) => {
        button.ariaPressed = String(button === chosen);
        element(`#${button.getAttribute("aria-controls")}`).hidden = button !== chosen;
      });
}

/** A variable that is left empty is left out. */
function addVariable() {
  const row = /** @type {HTMLElement} */ (element(".variable").cloneNode(true));
  row.querySelectorAll("input").forEach((input) => Object.assign(input, { value: "", required: false }));
  element("#add-variable").before(row);
  row.querySelector("input")?.focus();
}

/** Choosing a listed prototype drops the files of the last one, and choosing a file drops the listed one. */
function keepOnePrototype() {
  const list = /** @type {HTMLSelectElement} */ (element("#run [name=prototype]"));
  const [code, data] = ["code", "data"].map((name) => /** @type {HTMLInputElement} */ (element(`#run [name=${name}]`)));
  list.onchange = () => (code.value = data.value = "");
  code.onchange = () => (list.selectedIndex = code.value ? -1 : 0);
}

/** The script outlives a reload, and a new login. */
async function keepDraft() {
  const editor = /** @type {HTMLTextAreaElement} */ (element("#write [name=source]"));
  editor.oninput = () => localStorage.setItem(DRAFT, editor.value);
  const first = localStorage.getItem(DRAFT) || (await (await fetch(STARTER)).text());
  editor.value ||= first;
}

/** @param {Session} session */
async function listPrototypes(session) {
  /** @type {Prototype[]} */
  const all = (await session.api.json("GET", "/prototypes")).prototypes;
  const select = /** @type {HTMLSelectElement} */ (element("#run [name=prototype]"));
  const known = new Set([UNLISTED, ...[...select.options].map((option) => option.value)]);
  for (const name of new Set(all.map(({ name }) => name)))
    if (!known.has(name)) select.add(new Option(name));
}

/** @type {(session: Session, name: string, body: Blob) => Promise<string>} */
async function register(session, name, body) {
  const path = `/prototypes?name=${encodeURIComponent(name)}`;
  const { hash } = await session.api.json("POST", path, { body, isSlow: true });
  session.refresh();
  return `Registered as ${name}@${hash.slice(0, 12)}. “taskgrove run ${name}” runs it too.`;
}

/** @param {Fields} fields */
function integral(fields) {
  const [from, to] = [fields.all("from"), fields.all("to")];
  const variables = fields.all("variable").map((name, at) => ({ name: name.trim(), from: from[at], to: to[at] }));
  const numbers = ["tol", "abs_tol", "depth", "tasks", "max_evaluations"];
  return {
    formula: fields.text("formula"),
    over: variables.filter(({ name, from, to }) => name || from || to),
    breaks: fields.lines("breaks"),
    let: fields.assignments("let"),
    rule: fields.text("rule"),
    principal_value: Boolean(fields.text("principal_value")),
    plot: true,
    ...Object.fromEntries(numbers.map((name) => [name, fields.number(name)])),
    ...jobOptions(fields),
  };
}

/** @type {(session: Session, fields: Fields) => Promise<string>} */
async function run(session, fields) {
  const [input, [file]] = [readInput(fields), fields.files("code")];
  const job = {
    prototype: file?.name.replace(/\.\w+$/, "") ?? fields.text("prototype"),
    code: file && (await session.upload(file)),
    data: await uploadData(session, fields),
    encoding: fields.text("encoding"),
    seed: fields.number("seed"),
    ...jobOptions(fields),
  };
  return withInput(job, input);
}

/** @type {(session: Session, fields: Fields) => Promise<object>} */
async function sweep(session, fields) {
  const [[module], [table], vary] = [fields.files("module"), fields.files("table"), fields.lines("vary")];
  if (!table && !vary.length) throw new Error("Give values to vary, or a table of rows.");
  return {
    args: fields.text("args"),
    vary,
    name: module.name,
    as_text: fields.lines("as_text"),
    decimal_commas: Boolean(fields.text("decimal_commas")),
    every_row: Boolean(fields.text("every_row")),
    env: fields.assignments("env"),
    collect: fields.lines("collect"),
    module: await session.upload(module),
    table: table && (await session.upload(table)),
    data: await uploadData(session, fields),
    ...jobOptions(fields),
  };
}

/** @param {Fields} fields */
function jobOptions(fields) {
  return {
    timeout: fields.number("timeout"),
    memory: fields.number("memory"),
    nodes_only: fields.text("peers") === "nodes_only",
    open: fields.text("peers") === "open",
    scheduling: { priority: fields.number("priority"), budget: fields.number("budget") },
  };
}

/** @type {(session: Session, fields: Fields) => Promise<Record<string, string>>} */
async function uploadData(session, fields) {
  const blobs = new Map();
  for (const file of fields.files("data")) {
    if (blobs.has(file.name)) throw new Error(`Two of the files are called ${file.name}; rename one.`);
    blobs.set(file.name, await session.upload(file));
  }
  return Object.fromEntries(blobs);
}

/** @param {Fields} fields */
function readInput(fields) {
  const input = fields.text("input") ?? "";
  try {
    JSON.parse(input);
  } catch (error) {
    throw new Error(`The input is not JSON: ${/** @type {Error} */ (error).message}`, { cause: error });
  }
  return input;
}

/**
 * The input goes as it was typed, since parsing it would round its large numbers.
 *
 * @type {(job: object, input: string) => string}
 */
const withInput = (job, input) => `${JSON.stringify(job).slice(0, -1)},"input":${input}}`;
