// Starts the system's Chromium and Firefox, each once for all the tests that use it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import puppeteer from "puppeteer-core";

import { environment } from "./scratch.js";
import { PATIENCE_MS } from "./waiting.js";

export const BROWSERS = ["Chromium", "Firefox"];

const CHROMIUM = {
  executablePath: "chromium",
  args: [
    "--disable-gpu",
    "--disable-component-update",
    // Each window would load two pages of its own for the address bar, which costs more than ours.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",
    // Chromium is to forbid editing one's own offer, which other ways of joining rely on.
    "--force-fieldtrials=WebRTC-NoSdpMangleUfrag/Enabled/",
    ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
  ],
  // A hidden tab must be slowed as a visitor's would be.
  ignoreDefaultArgs: [
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
  ],
};

const FIREFOX = { executablePath: "firefox-esr", browser: "firefox" };

const running = new Map();

export function browser(name) {
  if (!running.has(name)) running.set(name, launch({ Chromium: CHROMIUM, Firefox: FIREFOX }[name]));
  return running.get(name);
}

export async function closeBrowsers() {
  await Promise.allSettled([...running.values()].map(async (each) => (await each).close()));
  running.clear();
}

function launch(options) {
  return puppeteer.launch({
    ...options,
    executablePath: onPath(options.executablePath),
    env: environment,
    acceptInsecureCerts: true,
    timeout: PATIENCE_MS,
    protocolTimeout: PATIENCE_MS,
  });
}

function onPath(program) {
  const folders = process.env.PATH.split(delimiter);
  const path = folders.map((folder) => join(folder, program)).find(existsSync);
  assert.ok(path, `install ${program}`);
  return path;
}
