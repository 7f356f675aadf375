// WebKitGTK, which has Safari's engine and no WebRTC. It needs a screen, so it gets a virtual one.

import assert from "node:assert/strict";

import { newFolder } from "./scratch.js";
import { Service } from "./service.js";
import { awaitPort } from "./waiting.js";

const DRIVER_PORT = 4444;
const DISPLAY = 7;

/** Opens a page for as long as the scene lasts. */
export async function openInWebKit(scene, url) {
  // Over TCP the screen is this network namespace's alone.
  const screen = `Xvfb :${DISPLAY} -nolock -listen tcp -nolisten unix -nolisten local`;
  await start(scene, screen, 6000 + DISPLAY);
  await start(scene, `WebKitWebDriver --port=${DRIVER_PORT}`, DRIVER_PORT);
  const { sessionId } = await command("session", { capabilities: {} });
  await command(`session/${sessionId}/url`, { url });
}

async function start(scene, words, port) {
  const variables = {
    DISPLAY: `127.0.0.1:${DISPLAY}`,
    WEBKIT_DISABLE_COMPOSITING_MODE: "1",
    XDG_RUNTIME_DIR: newFolder(),
  };
  const service = new Service(words.split(" "), newFolder(), variables);
  scene.defer(() => service.kill());
  await awaitPort("127.0.0.1", port);
}

async function command(path, body) {
  const request = { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`http://127.0.0.1:${DRIVER_PORT}/${path}`, request);
  const { value } = await response.json();
  assert.ok(response.ok, value?.message);
  return value;
}
