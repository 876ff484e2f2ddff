// A wallet's modes, in the owner's words.

import { h } from "../dom.js";
import { badge, select } from "../parts.js";

/** @import { Mode } from "../types.js" */

/** @type {Record<Mode, { name: string, tone: import("../parts.js").Tone, meaning: string }>} */
export const MODES = {
  manual: { name: "Manual", tone: "info", meaning: "You approve each Action in your own wallet." },
  client_auto: {
    name: "Client automatic",
    tone: "warning",
    meaning: "Your own client may sign without a prompt. No grant limits it.",
  },
  auto: {
    name: "Automatic",
    tone: "warning",
    meaning: "The server signs what a grant covers, if it has a signer for this wallet.",
  },
  denied: {
    name: "Locked",
    tone: "critical",
    meaning:
      "Nothing more is committed or signed, and its open Actions end for good. What is already signed cannot be recalled.",
  },
};

/** @param {Mode} mode */
export const modeBadge = (mode) => badge(MODES[mode].tone, MODES[mode].name);

/**
 * Locking is not among the choices: it takes one click, and must never wait to be saved.
 * @param {Mode} chosen
 * @param {(mode: Mode) => string} explain
 */
export function modeChoice(chosen, explain) {
  const unlocked = Object.entries(MODES).filter(([mode]) => mode !== "denied");
  const control = select(
    unlocked.map(([mode, { name }]) => [mode, name]),
    chosen,
  );
  const mode = () => /** @type {Mode} */ (control.value);
  const hint = h("span", "", explain(chosen));
  control.addEventListener("change", () => (hint.textContent = explain(mode())));
  return { control, hint, mode };
}
