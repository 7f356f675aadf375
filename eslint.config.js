// Lints all of the project's JavaScript.

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  {
    files: ["prototypes/**", "tests/browser/prototypes/**"],
    languageOptions: { globals: { console: "readonly", taskgrove: "readonly" } },
  },
  {
    files: ["prototypes/tests/**"],
    languageOptions: { globals: { URL: "readonly", WebAssembly: "readonly" } },
  },
  {
    files: ["browser-peer/web/**", "clients/javascript/src/**", "node/dashboard/**"],
    languageOptions: { globals: { ...globals.browser, ...globals.worker } },
  },
  {
    // Tests run in Node.js, and hand functions to the page.
    files: ["tests/browser/*.js", "tests/browser/lab/**", "tests/clients/*.js"],
    languageOptions: { globals: { ...globals.nodeBuiltin, ...globals.browser } },
  },
];
