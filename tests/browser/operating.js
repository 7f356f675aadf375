// An operator runs the lab from the dashboard: starts work, follows it, and manages jobs, nodes and links.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { awaitText, fill, loginLink, openDashboard, press, type } from "./lab/dashboard.js";
import { test } from "./lab/index.js";
import { ENDLESS, SHORT, buildForWasi, integral, script } from "./lab/jobs.js";
import { address } from "./lab/network.js";
import { newFolder } from "./lab/scratch.js";
import { eventually } from "./lab/waiting.js";

/** Nodes of one thread each, and their dashboard. */
async function operate(scene, flags = "", hosts = [6]) {
  const lab = await scene.cluster(`--threads 1 ${flags}`, ...hosts);
  return { lab, tab: await openDashboard(scene, "Chromium", await loginLink(lab)) };
}

function write(lab, name, text) {
  writeFileSync(join(lab.folder, name), text);
  return join(lab.folder, name);
}

const show = async ({ page }, form) => (await page.waitForSelector(`[aria-controls=${form}]`, { visible: true })).click();

const sweep = (lab, script) => lab.run("sweep", "--detach", "--vary", "n=1..2", "--", "sh", "-c", script);

const states = async (lab) => (await lab.json("job", "list")).jobs.map(({ state }) => state).sort();

/** Presses a button, and gives the path of the file that it saves under this name. */
async function download({ page }, button, name) {
  const downloadPath = newFolder();
  const browser = await page.browser().target().createCDPSession();
  const browserContextId = page.browserContext().id;
  await browser.send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath, browserContextId });
  await page.click(button);
  await eventually(name, () => existsSync(join(downloadPath, name)));
  return join(downloadPath, name);
}

/** Two clicks at one place, with time between them for the page to change. */
async function doubleClick({ page }, selector, between) {
  const button = await page.waitForSelector(selector, { visible: true });
  await button.hover();
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    if (clickCount === 1) await between();
  }
}

test("the dashboard starts a double integral, and a prototype on files", async (scene) => {
  const { lab, tab } = await operate(scene);
  await type(tab, "#integrate", { formula: "k*x*y", from: "0", to: "1", let: "k = 2^3" });
  await tab.page.click("#add-variable");
  await fill(tab, "#integrate", { variable: "y", from: "0", to: "x" });
  await awaitText(tab, "#job-value", /^1( ±|$)/);

  await show(tab, "run");
  await tab.page.waitForSelector("#run option");
  const data = [write(lab, "a.txt", "to be or\nnot"), write(lab, "b.txt", "to be\n")];
  await fill(tab, "#run", { prototype: "wordcount", data });
  const [counts] = (await awaitText(tab, "#job-outcome", /not/)).match(/{.*}/s);
  assert.deepEqual(JSON.parse(counts), { to: 2, be: 2, or: 1, not: 1 });
  await fill(tab, "#run", { input: "{oops" });
  await awaitText(tab, "#run output", /not JSON/);

  const code = [write(lab, "own.js", "export const map = () => [['own', 1]], reduce = () => 1;")];
  await fill(tab, "#run", { code, input: "{}" });
  await awaitText(tab, "#job-outcome", /own/);
  await tab.page.select("#run [name=prototype]", "determinant");
  await fill(tab, "#run", { input: "[[1, 2], [3, 4]]" });
  await awaitText(tab, "#job-outcome", /^-2/);
});

test("a script is written in the page, tried and registered", async (scene) => {
  const { lab, tab } = await operate(scene);
  await show(tab, "write");
  await eventually("the starter", () => tab.page.$eval("#write [name=source]", (editor) => editor.value));
  await fill(tab, "#write", { input: '{"from": 0, "to": 1000}' });
  await awaitText(tab, "#job-outcome", /^168$/);
  await fill(tab, "#write", { source: "export function compute( {" });
  await awaitText(tab, "#write output", /SyntaxError/);
  const source = "export const divide = () => null, merge = () => null, compute = (n) => n * n;";
  await type(tab, "#write", { name: "square", source });
  await tab.page.click("#write [value=register]");
  await awaitText(tab, "#write output", /Registered as square@/);
  assert.equal((await lab.run("run", "square", "--input", "12")).trim(), "144");
});

test("a WASI sweep is started, filtered, downloaded and retried", async (scene) => {
  const { lab, tab } = await operate(scene);
  const program = `#include <stdio.h>
    #include <stdlib.h>
    int main(int count, char **words) {
      int n = atoi(words[1]);
      printf("%d %s\\n", n * n, words[2]);
      fputs(words[1], fopen("n.txt", "w"));
      return n == 3 ? 7 : 0;
    }`;
  buildForWasi(write(lab, "square.c", program), join(lab.folder, "square.wasm"));
  await show(tab, "new-sweep");
  const [module, table] = [[join(lab.folder, "square.wasm")], [write(lab, "t.csv", "\ufeffword\r\ncafé\r\n")]];
  await fill(tab, "#new-sweep", { module, table, args: "{n} 'a {word}'", vary: "n=1..4" });
  await awaitText(tab, "#job-warning", /1 row failed/);
  await awaitText(tab, "#rows", /n=4[^]*done[^]*lab-6[^]*ms[^]*Files/);
  await tab.page.select("#row-state", "failed");
  await awaitText(tab, "#rows", /^(?![^]*done)[^]*n=3[^]*failed, exit 7/);
  await press(tab, "#rows", "n=3", "Output");
  await awaitText(tab, "#row-stdout", /^9 a café/);

  const { job } = await lab.json("job", "show");
  const csv = readFileSync(await download(tab, "#download-table", `sweep-${job}.csv`), "utf8");
  assert.match(csv, /^word,n,exit,stdout,[^]*\ncafé,2,0,4 a café,/);
  const archive = await download(tab, "#download-files", `sweep-${job}.tar`);
  const unpack = (name) => execFileSync("tar", ["-xOf", archive, name], { encoding: "utf8" });
  assert.deepEqual(["1/n.txt", "4/n.txt"].map(unpack), ["1", "4"]);
  assert.match(unpack("table.csv"), /\ncafé,4,0,16 a café,.*,4,4\r?\n/);

  await press(tab, "#jobs", "failed", "Retry");
  await eventually("the retry", () => lab.json("job", "show"), (it) => it.job !== job && it.state === "failed");
  assert.equal((await lab.json("job", "show")).tasks, 1);
});

test("a sweep takes a pattern of its files and decimal commas, and loses nothing to a wrong pattern", async (scene) => {
  const { lab, tab } = await operate(scene);
  const program = `#include <stdio.h>
    int main(int count, char **words) {
      return fprintf(fopen("out.csv", "w"), "%c %s", fgetc(fopen(words[1], "r")), words[2]) < 0;
    }`;
  buildForWasi(write(lab, "first.c", program), join(lab.folder, "first.wasm"));
  await show(tab, "new-sweep");
  const data = ["a.txt", "b.txt", "c.md"].map((name) => write(lab, name, name.toUpperCase()));
  const [module, table] = [[join(lab.folder, "first.wasm")], [write(lab, "t.csv", "n;x\n1;1,5\n")]];
  await fill(tab, "#new-sweep", { module, table, data, args: "{f} {x}", vary: "f=*.txt", collect: "*.png" });
  await awaitText(tab, "#new-sweep output", /--decimal-commas/);
  await tab.page.$eval("[name=decimal_commas]", (box) => box.click());
  await fill(tab, "#new-sweep", {});
  await awaitText(tab, "#job-title", /^first.wasm .* for 2 rows/);
  await awaitText(tab, "#unmatched", /\*\.png/);

  const archive = await download(tab, "#download-files", `sweep-${(await lab.json("job", "show")).job}.tar`);
  const unpack = (name) => execFileSync("tar", ["-xOf", archive, name], { encoding: "utf8" });
  assert.deepEqual(["1/out.csv", "2/out.csv"].map(unpack), ["A 1.5", "B 1.5"]);
});

test("a row's output is live from another node, which is drained, resumed and paused", async (scene) => {
  const { lab, tab } = await operate(scene, "--allow-programs", [6, 7]);
  await press(tab, "#peers", "lab-6", "Pause");
  await awaitText(tab, "#peers", /master, paused/);
  const wait = (name) => `until [ -e ${join(lab.folder, name)} ]; do sleep 0.05; done`;
  await sweep(lab, `echo é{n}; ${wait("more")}; echo two; ${wait("end")}`);
  await awaitText(tab, "#rows", /n=1[^]*running[^]*lab-7[^]*n=2[^]*waiting/);
  await awaitText(tab, "#peers", /lab-7[^]*1\/1 core/);
  await press(tab, "#rows", "n=1", "Output");
  await awaitText(tab, "#row-stdout", /^é1\s*$/);
  write(lab, "more", "");
  await awaitText(tab, "#row-stdout", /^é1\ntwo\s*$/);
  await press(tab, "#peers", "lab-7", "Drain");
  await awaitText(tab, "#peers", /standby, draining/);
  write(lab, "end", "");
  await awaitText(tab, "#rows", /n=1[^]*done[^]*n=2[^]*waiting/);
  await awaitText(tab, "#job-warning", /resume a node/);
  await press(tab, "#peers", "lab-6", "Resume");
  await awaitText(tab, "#rows", /^(?![^]*Files)[^]*n=2[^]*done[^]*lab-6/);
});

test("a double click cancels one job, starts one, and makes one token", async (scene) => {
  const { lab, tab } = await operate(scene);
  await lab.submit(...ENDLESS);
  await lab.submit(...ENDLESS);
  await awaitText(tab, "#jobs", /Cancel[^]*Cancel/);
  await doubleClick(tab, "#jobs .actions button", () => awaitText(tab, "#jobs", /Cancel[^]*cancelled/));
  await (await tab.page.$("#integrate > button:last-of-type")).click({ count: 2, delay: 60 });
  await type(tab, "#new-token", { name: "ada" });
  await (await tab.page.$("#new-token button")).click({ count: 2, delay: 60 });
  const [secret] = (await awaitText(tab, "#new-token output", /tg_/)).match(/tg_\w+/);
  assert.deepEqual(await states(lab), ["cancelled", "running", "running"]);
  await fill(tab, "#new-token", { name: "not a name" });
  await awaitText(tab, "#new-token output", new RegExp(`a token's name[^]*${secret}`));
});

test("every job can be found and deleted, and the watched one stays", async (scene) => {
  const { lab, tab } = await operate(scene);
  await lab.json("integrate", "x^7", "--from", "0", "--to", "1");
  const watched = await lab.submit(...ENDLESS);
  await awaitText(tab, "#job-facts", watched);
  for (let count = 0; count < 52; count++) await lab.run("job", "cancel", await lab.submit(...SHORT));
  await awaitText(tab, "#job-pages", /1 to 50/);
  await awaitText(tab, "#job-facts", watched);
  await tab.page.click("#job-pages button:last-child");
  await awaitText(tab, "#jobs", /x\^7/);
  await tab.page.type("#job-search", "X^7");
  await awaitText(tab, "#jobs", /^(?![^]*cos)[^]*x\^7/);
  await press(tab, "#jobs", "x^7", "Delete");
  await eventually("the deletion", () => states(lab), (left) => left.length === 53);
});

test("a job that its budget stops says so, and goes on with a new one", async (scene) => {
  const { lab, tab } = await operate(scene, "--price 6000");
  await lab.submit(...integral(28, 1024), "--budget", "1");
  await awaitText(tab, "#jobs", /stopped by its budget/);
  await awaitText(tab, "#job-warning", /budget stopped it/);
  await fill(tab, "#retry", { budget: "1e6" });
  await awaitText(tab, "#job-value", /^32\.24695547/);
});

test("a user's endless loop fails its job, and costs the nodes no trust", async (scene) => {
  const { lab, tab } = await operate(scene, "", [6, 7]);
  await lab.submit(...script("endless"), "--timeout", "0.2");
  await awaitText(tab, "#job-outcome", /timed out/);
  assert.deepEqual((await lab.json("status")).peers.map(({ trust }) => trust), [1, 1]);
});

test("when its node dies, the page links to another, where the login holds", async (scene) => {
  const lab = await scene.cluster("", 6, 7);
  const { link } = await lab.json("dashboard", "--url", `http://${address(6)}:6788`);
  const tab = await openDashboard(scene, "Chromium", link);
  await awaitText(tab, "#peers", /lab-7\s+standby/);
  await lab.kill(6);
  await awaitText(tab, "#other-nodes", address(7));
  await Promise.all([tab.page.waitForNavigation(), tab.page.click("#other-nodes a")]);
  await awaitText(tab, "#master-term", /lab-7 is master/);
  assert.ok(!tab.page.url().includes("#"));
});

test("a peer has the same colour in a plot as in the table", async (scene) => {
  const { tab } = await operate(scene, "", [6, 7]);
  await press(tab, "#peers", "lab-6", "Pause");
  await awaitText(tab, "#peers", /paused/);
  await fill(tab, "#integrate", { rule: "gauss", tasks: "1" });
  const colourOfStrip = (plot) => {
    if (!plot.naturalWidth) return;
    const pen = new OffscreenCanvas(plot.naturalWidth, plot.naturalHeight).getContext("2d");
    pen.drawImage(plot, 0, 0, plot.naturalWidth, plot.naturalHeight);
    return `rgb(${pen.getImageData(400, 443, 1, 1).data.slice(0, 3).join(", ")})`;
  };
  const inPlot = await eventually("a plot", () => tab.page.$eval("#plot", colourOfStrip));
  assert.equal(await tab.page.$eval("#peers tr:nth-child(2) .swatch", (dot) => dot.style.background), inPlot);
});

test("links are made, rotated and revoked", async (scene) => {
  const { lab, tab } = await operate(scene);
  const plain = await awaitText(tab, "#link", await lab.plainLink());
  await press(tab, "#links", "Plain link", "Rotate");
  await eventually("a new link", () => lab.plainLink(), (link) => link !== plain);
  await fill(tab, "#invite", { name: "class" });
  await awaitText(tab, "#link-meaning", /class is admitted/);
  const first = await awaitText(tab, "#link", await lab.link());
  await press(tab, "#links", "class", "Rotate");
  const listed = async () => (await lab.json("link", "--invitations")).invitations.map(({ link }) => link);
  await eventually("a new invitation", listed, ([link]) => link && link !== first);
  await press(tab, "#links", "class", "Revoke");
  await eventually("no invitation", listed, (links) => !links.length);
});

test("at any width, every button is within the screen", async (scene) => {
  const { lab, tab } = await operate(scene, "--allow-programs", [6, 7]);
  await lab.run("link", "--invite", "an invitation with a long name");
  await sweep(lab, "exit {n}");
  await awaitText(tab, "#rows", /exit 2/);
  await awaitText(tab, "#job-warning", /taskgrove job retry/);
  await awaitText(tab, "#links", /long name/);
  const hidden = (buttons) =>
    buttons
      .filter((button) => button.checkVisibility())
      .filter((button) => button.getBoundingClientRect().right > button.closest(".card").getBoundingClientRect().right)
      .map((button) => button.innerText);
  for (const width of [320, 390, 768, 1000, 1400]) {
    await tab.page.setViewport({ width, height: 800 });
    assert.deepEqual(await tab.page.$$eval("main button", hidden), [], `at ${width} pixels`);
    assert.ok((await tab.page.evaluate(() => document.documentElement.scrollWidth)) <= width);
  }
});

test("a published integral has a title, a result and a way to verify it, also by its short id", async (scene) => {
  const lab = await scene.cluster("--threads 1", 6);
  const { job } = await lab.json("integrate", "x^2", "--from", "0", "--to", "3");
  const { id, page } = await lab.json("experiment", "publish", job, "--title", " ");
  const tab = await (await scene.visitor()).open(page.replace(id, id.slice(0, 12)));
  await awaitText(tab, "h1", /integral of x\^2/);
  const text = await awaitText(tab, "body", /Result\s+9 ± [^]*Integral of\s+x\^2[^]*experiment verify/);
  assert.doesNotMatch(text, /[{}]/);
});
