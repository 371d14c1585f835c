// @ts-check
// From the project root: eslint --config scripts/eslint.config.mjs "{src,tests,scripts}/**/*.{js,mjs}"
import { createRequire } from "node:module";

const requireTool = createRequire(new URL("../target/test-tools/", import.meta.url));
const js = requireTool("@eslint/js");
const globals = requireTool("globals");

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["src/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  {
    // These are joined into one script. tsc sees them all, and finds any undefined name.
    files: ["src/drivers/browser/page/*.js", "src/report/flows/inspector/*.js"],
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
