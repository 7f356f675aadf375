// Opens the dashboard, and reads and works it.

import { cluster } from "./index.js";
import { eventually } from "./waiting.js";

export const loginLink = async (lab = cluster) => (await lab.json("dashboard")).link;

export async function openDashboard(scene, browser, link) {
  const tab = await (await scene.visitor(browser)).open(link ?? (await loginLink()));
  tab.page.on("dialog", (dialog) => dialog.accept());
  return tab;
}

export function awaitText({ page }, selector, text) {
  const shown = () =>
    page.$eval(selector, (part) => (part.checkVisibility() ? part.innerText : ""));
  return eventually(`${text} in ${selector}`, shown, (seen) => seen.match(text));
}

/** Presses the button of the row that has this text. */
export function press({ page }, table, text, label) {
  const click = (rows, text, label) => {
    const row = rows.find((row) => row.innerText.includes(text));
    const button = [...(row?.querySelectorAll("button") ?? [])].find((b) => b.innerText === label);
    return button && Boolean(setTimeout(() => button.click()));
  };
  return eventually(`a button to ${label}`, () => page.$$eval(`${table} tr`, click, text, label));
}

/** Sets a form's fields. A list stands for files. */
export async function type({ page }, form, fields) {
  await page.waitForSelector(form, { visible: true });
  for (const [name, value] of Object.entries(fields)) {
    const field = (await page.$$(`${form} [name=${name}]`)).at(-1);
    if (Array.isArray(value)) await field.uploadFile(...value);
    else await field.evaluate((field, text) => (field.value = text), value);
  }
}

export async function fill(tab, form, fields) {
  await type(tab, form, fields);
  await tab.page.click(`${form} button:not([type=button])`);
}
