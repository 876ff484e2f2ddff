import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const PAGE = "crates/server/web/**";

export default [
  { ignores: ["target/", "examples/typescript/{lockgate.d.ts,pay.js}"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { ignores: [PAGE], languageOptions: { globals: globals.node } },
  // The page's tests hand functions to the browser.
  { files: [`${PAGE}/*.js`, "tests/page/**/*.js"], languageOptions: { globals: globals.browser } },
  {
    files: [`${PAGE}/*.js`],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Text stays text.",
        })),
      ],
    },
  },
];
