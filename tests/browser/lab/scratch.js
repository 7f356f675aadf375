// Folders that last as long as the run, and a home that keeps programs out of the user's.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const root = mkdtempSync(join(tmpdir(), "taskgrove-"));
process.on("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));

export const newFolder = () => mkdtempSync(join(root, "folder-"));

const isPersonal = (name) => name.startsWith("XDG_") || /^TASKGROVE_PEERS$|_proxy$/i.test(name);

export const environment = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !isPersonal(name))),
  HOME: newFolder(),
};
