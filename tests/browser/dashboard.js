// The dashboard: its one way in, what it shows, and its buttons.

import assert from "node:assert/strict";

import { BROWSERS } from "./lab/browsers.js";
import { Cluster } from "./lab/cluster.js";
import { awaitText, fill, loginLink, openDashboard, press } from "./lab/dashboard.js";
import { cluster, test } from "./lab/index.js";
import { LONG, script } from "./lab/jobs.js";
import { eventually } from "./lab/waiting.js";

const MARKUP = `<img src=x onerror="window.ran=1"><b>`;

for (const browser of BROWSERS) {
  test(`the dashboard integrates and plots in ${browser}`, async (scene) => {
    await scene.join(browser);
    const tab = await openDashboard(scene, browser);
    await fill(tab, "#integrate", { formula: "1/2x" });
    await awaitText(tab, "#integrate output", /two ways/);
    await fill(tab, "#integrate", { formula: "sin(x)", from: "0", to: "pi" });
    await awaitText(tab, "#job-value", /^2 ± /);
    await eventually("a plot", () => tab.page.$eval("#plot", (plot) => plot.naturalWidth));
    await fill(tab, "#integrate", { formula: "exp(-i*x)", from: "0", to: "pi/2" });
    await awaitText(tab, "#job-value", /^1 - 1i ± /);
    await awaitText(tab, "#link", await cluster.plainLink());
    assert.deepEqual(
      tab.errors.filter((error) => !error.includes("400")),
      [],
    );
  });
}

test("a login link works once, and a session until it is revoked", async (scene) => {
  const link = await loginLink();
  const tab = await openDashboard(scene, "Chromium", link);
  await awaitText(tab, "#peers", /lab-1\s+master/);
  assert.ok(!tab.page.url().includes("#"));
  await awaitText(await openDashboard(scene, "Chromium", link), "#trouble", /used up/);
  await awaitText(
    await openDashboard(scene, "Chromium", tab.page.url()),
    "#trouble",
    /not logged in/,
  );
  await tab.page.reload();
  await fill(tab, "#new-token", { name: "ada" });
  await awaitText(tab, "#new-token output", /tg_[0-9a-f]{40}/);
  await press(tab, "#tokens", "ada", "Revoke");
  const names = async () => (await cluster.json("token", "list")).tokens.map(({ name }) => name);
  await eventually("the revocation", names, (left) => !left.includes("ada"));
  await press(tab, "#tokens", "dashboard", "Log out");
  await awaitText(tab, "#trouble", /has ended/);
});

test("a tree fills in, and names, inputs and logs stay text", async (scene) => {
  const volunteer = await scene.join("Chromium", await cluster.link("--cpu", "10"));
  await volunteer.rename(MARKUP);
  const tab = await openDashboard(scene);
  await cluster.submit(...script("failing", MARKUP));
  await awaitText(tab, "#job-outcome", new RegExp(`Error: ${MARKUP}[^]*logged ${MARKUP}`));
  await cluster.submit(...LONG);
  await awaitText(tab, "#legend", MARKUP);
  await awaitText(tab, "#jobs", /left/);
  await awaitText(tab, "#throughput", /[1-9]/);
  await press(tab, "#peers", MARKUP, "Bar");
  await volunteer.awaitState("excluded");
  await press(tab, "#peers", MARKUP, "Readmit");
  await volunteer.awaitJoined();
  await press(tab, "#jobs", "integral", "Cancel");
  await awaitText(tab, "#jobs tr", /cancelled/);
  assert.equal(await tab.page.$("main b, img[src=x]"), null);
  assert.deepEqual(tab.errors, []);
  await assert.rejects(
    tab.page.evaluate(() => (document.body.innerHTML = "<b>")),
    /TrustedHTML/,
  );
});

test("the dashboard counts strangers, and a button admits one or all", async (scene) => {
  const link = await cluster.plainLink();
  const [first, second] = [await scene.visitor(), await scene.visitor()];
  const pages = [await first.open(link), await second.open(link)];
  await pages[0].awaitState("stranger");
  await pages[0].rename("Back row");
  const tab = await openDashboard(scene);
  await awaitText(tab, "#strangers", /2 strangers waiting/);
  await press(tab, "#peers", "Back row", "Admit");
  await awaitText(tab, "#strangers", /1 stranger waiting/);
  await tab.page.click("#strangers button");
  for (const page of pages) await page.awaitState("idle");
});

test("a result that only looks like an integral's is shown as it is", async (scene) => {
  await scene.join();
  await cluster.json(...script("echo", { formula: "x", value: 1, error: -1, bits: null }));
  await awaitText(await openDashboard(scene), "#job-outcome", /"error":-1/);
});

test("work is credited to the site whose widget did it", async (scene) => {
  const site = await scene.site();
  const { page } = await (await scene.visitor()).open(site.url);
  await (await page.waitForSelector("taskgrove-volunteer >>> #accept")).click();
  await cluster.submit(...LONG, "--open");
  await awaitText(
    await openDashboard(scene),
    "#sites",
    new RegExp(`${new URL(site.url).host}\\s+\\d+\\s+[1-9]`),
  );
});

test("a button makes another node master, and the page outlives that one", async (scene) => {
  const lab = await Cluster.start(6, 7);
  scene.defer(() => lab.stop());
  const tab = await openDashboard(scene, "Chromium", await loginLink(lab));
  await press(tab, "#peers", "lab-7", "Make master");
  await awaitText(tab, "#master-term", /lab-7 is master/);
  await lab.kill(7);
  await awaitText(tab, "#peers", /lab-6\s+master[^]*lab-7\s+offline/);
});
