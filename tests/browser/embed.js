// The widget on another origin: it asks first, and keeps to the answer.

import assert from "node:assert/strict";

import { KnownDevices } from "puppeteer-core";

import { BROWSERS } from "./lab/browsers.js";
import { HOST_NAME, cluster, test } from "./lab/index.js";
import { SHORT } from "./lab/jobs.js";
import { eventually } from "./lab/waiting.js";

const WIDGET = "taskgrove-volunteer";

/** Modules run before the page counts as loaded, so a widget that is absent then stays so. */
const hasWidget = async ({ page }) => (await page.$(WIDGET)) !== null;

const inWidget = ({ page }, selector) => page.waitForSelector(`${WIDGET} >>> ${selector}`);
const click = async (tab, selector) => (await inWidget(tab, selector)).click();

async function awaitText(tab, text) {
  const card = await inWidget(tab, "section");
  const shown = () => card.evaluate((element) => element.innerText);
  await eventually(text, shown, (seen) => seen.includes(text));
}

for (const browser of BROWSERS) {
  test(`the widget computes on an https site in ${browser}, from Yes until Stop`, async (scene) => {
    const site = await scene.site();
    const tab = await (await scene.visitor(browser)).open(site.url);
    await awaitText(tab, `would compute for ${HOST_NAME}`);
    const card = await inWidget(tab, "section");
    assert.equal(await card.evaluate((element) => getComputedStyle(element).position), "fixed");
    assert.deepEqual(site.served, ["/", "/widget/embed.js"]);

    await click(tab, "#accept");
    await cluster.json(...SHORT, "--open");
    await awaitText(tab, `16 tasks done for ${HOST_NAME}`);

    await tab.page.reload();
    await awaitText(tab, "Waiting for work");
    await click(tab, "#stop");
    await cluster.awaitVolunteers(0);
    await click(tab, "#accept");
    await cluster.awaitVolunteers(1);
  });
}

test("a double-click agrees or stops, and refuses nothing", async (scene) => {
  const tab = await (await scene.visitor()).open((await scene.site()).url);
  await (await inWidget(tab, "#accept")).click({ count: 2, delay: 150 });
  await cluster.awaitVolunteers(1);
  await (await inWidget(tab, "#stop")).click({ count: 2, delay: 150 });
  await awaitText(tab, "Start again");
  await cluster.awaitVolunteers(0);
  await tab.page.reload();
  await awaitText(tab, "Yes, help");
});

test("the widget folds away for the visit, and computes on", async (scene) => {
  const tab = await (await scene.visitor()).open((await scene.site()).url);
  const height = async () => (await (await inWidget(tab, "section")).boundingBox()).height;
  await click(tab, "#accept");
  await awaitText(tab, "Waiting for work");
  await click(tab, "#fold");
  await tab.page.reload();
  await cluster.json(...SHORT, "--open");
  assert.ok((await height()) < 50);
  await click(tab, "#fold");
  await awaitText(tab, "16 tasks done");
});

test("the widget remembers a refusal", async (scene) => {
  const site = await scene.site();
  const visitor = await scene.visitor();
  await click(await visitor.open(site.url), "#decline");
  assert.equal(await hasWidget(await visitor.open(site.url)), false);
  assert.deepEqual(new Set(site.served), new Set(["/", "/widget/embed.js"]));
});

test("the widget stays off wherever data may cost money", async (scene) => {
  const site = await scene.site();
  const visitor = await scene.visitor();
  const isOffered = async (device, connection) => {
    const tab = await visitor.open(site.url, async (page) => {
      if (device === "phone") await page.emulate(KnownDevices["Pixel 5"]);
      await page.evaluateOnNewDocument((facts) => {
        const value = facts && Object.assign(new EventTarget(), facts);
        Object.defineProperty(navigator, "connection", { value });
      }, connection);
    });
    return hasWidget(tab);
  };
  assert.equal(await isOffered("laptop", null), true);
  assert.equal(await isOffered("laptop", { type: "cellular" }), false);
  assert.equal(await isOffered("laptop", { type: "wifi", saveData: true }), false);
  assert.equal(await isOffered("phone", { type: "wifi" }), true);
  assert.equal(await isOffered("phone", { type: "unknown" }), false);
  assert.equal(await isOffered("phone", null), false);
});
