import js from "@eslint/js";
import globals from "globals";

export default [
    { ignores: ["build*/"] },
    js.configs.recommended,
    {
        files: ["tests/**/*.js"],
        languageOptions: { sourceType: "commonjs", globals: globals.node },
    },
    // These run in Node.js, and hand some of their functions to the browser.
    {
        files: ["tests/browser/*.mjs", "bench/*.mjs"],
        languageOptions: { globals: { ...globals.node, ...globals.browser } },
    },
    {
        files: ["web/**/*.js"],
        languageOptions: { globals: globals.browser },
        rules: { eqeqeq: "error", "no-shadow": "error", "prefer-const": "error" },
    },
];
