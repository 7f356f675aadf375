// A visitor gets in from any network.

import assert from "node:assert/strict";

import { BROWSERS } from "./lab/browsers.js";
import { DEFAULTS, cluster, test } from "./lab/index.js";
import { SHORT } from "./lab/jobs.js";
import { address, blockWebRtc, forward } from "./lab/network.js";
import { startNginx } from "./lab/nginx.js";
import { Site } from "./lab/site.js";
import { without } from "./lab/visitor.js";
import { eventually } from "./lab/waiting.js";

async function assertComputes(lab, tab) {
  const [theirs, ours] = await Promise.all([lab.json(...SHORT), lab.json(...SHORT, "--local")]);
  assert.equal(theirs.bits, ours.bits);
  await tab.awaitTasks(16);
}

for (const browser of BROWSERS) {
  test(`${browser} computes with UDP dropped`, async (scene) => {
    scene.defer(blockWebRtc());
    await assertComputes(cluster, await scene.join(browser));
  });
}

test("a page with no way in says so, and joins once UDP is let through", async (scene) => {
  const unblock = blockWebRtc();
  scene.defer(unblock);
  const tab = await (await scene.visitor()).open(scene.link, without("WebSocket"));
  assert.match((await tab.awaitState("unreachable")).text, /blocks both UDP and WebSockets/);
  unblock();
  await tab.awaitJoined();
});

test("a node behind forwarded ports is reached by either pipe", async (scene) => {
  const lab = await scene.cluster(`--public-address ${address(8)}:7000`, 5);
  scene.defer(forward(address(8), 7000, address(5)));
  const link = await lab.link(...DEFAULTS);
  assert.ok(link.startsWith(`http://${address(8)}:7000/#`), link);
  for (const other of ["WebSocket", "RTCPeerConnection"]) {
    const tab = await scene.join("Chromium", link, without(other));
    await assertComputes(lab, tab);
    await tab.page.close();
  }
});

test("pages, the widget and `join` come through nginx, with TLS and under a path", async (scene) => {
  const lab = await scene.cluster(`--public-address https://${address(8)}/grove`, 5);
  const { service, cert } = await startNginx(address(8), address(5));
  scene.defer(() => service.kill());
  scene.defer(blockWebRtc());
  const link = await lab.link(...DEFAULTS);
  assert.ok(link.startsWith(`https://${address(8)}/grove/#`), link);
  for (const browser of BROWSERS) {
    const tab = await scene.join(browser, link);
    await assertComputes(lab, tab);
    await tab.page.close();
  }

  const { page: probe } = await (await scene.visitor()).open(link.split("#")[0]);
  for (const path of ["metrics", "grove/metrics", "api/v1/cluster"]) {
    assert.equal(await probe.evaluate(async (path) => (await fetch(path)).status, path), 404);
  }

  await assert.rejects(lab.run("join", link), { stderr: /cannot reach .* certificate/ });
  const native = lab.spawn("join", link, "--ca-file", cert, "--threads", "1");
  scene.defer(() => native.kill());
  assert.ok((await lab.json(...SHORT)).peers.some((peer) => peer.kind === "volunteer"));
  await native.kill();
  await lab.awaitVolunteers(0);

  const site = await Site.embedding(lab);
  scene.defer(() => site.close());
  site.policy += ` wss://${address(8)}`;
  const { page } = await (await scene.visitor()).open(site.url);
  await (await page.waitForSelector("taskgrove-volunteer >>> #accept")).click();
  await lab.awaitVolunteers(1);
});

test("a page that is hosted elsewhere outlives the node that it names first", async (scene) => {
  const [lab, site] = [await scene.cluster("", 2, 3, 4), await Site.start()];
  scene.defer(() => site.close());
  const link = await lab.link(...DEFAULTS, "--page", "join", "--at", `${site.url}join`);
  site.upload(lab, "join");
  await lab.kill(2);
  await eventually("a new master", () => lab.json("status").catch(() => {}));
  await assertComputes(lab, await scene.join("Chromium", link));
});
