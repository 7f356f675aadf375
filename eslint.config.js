// Lints all of the project's JavaScript.

import js from "@eslint/js";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  {
    files: ["prototypes/**"],
    languageOptions: { globals: { console: "readonly", taskgrove: "readonly" } },
  },
  {
    files: ["prototypes/tests/**"],
    languageOptions: { globals: { URL: "readonly", WebAssembly: "readonly" } },
  },
];
