// Runs the browser tests in one process, so that they can share browsers and a cluster.
//
//     TASKGROVE_BINARY=target/debug/taskgrove npm run test:browser
//     TASKGROVE_BINARY=target/debug/taskgrove node --test-name-pattern=frozen tests/browser/main.js

import { isolate } from "./lab/network.js";

isolate();
await import("./suite.js");
