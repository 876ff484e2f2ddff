// Issuing a token. The page's own cannot, so the owner's is asked for, used for one request and kept nowhere.

import { call, isRefusal, now } from "../api.js";
import { errorPlace, requestButton, requestForm } from "../controls.js";
import { DAY_SECONDS } from "../days.js";
import { fill, h } from "../dom.js";
import { checkbox } from "../grants/inputs.js";
import { button, card, field, foreign, notice } from "../parts.js";
import { SCOPES } from "./scopes.js";

const AGENT_SCOPES = ["pipeline:execute", "custody:delegate"];

/**
 * @param {string} typed
 * @param {object} body
 * @returns {Promise<{ name: string, token: string }>}
 */
async function issue(typed, body) {
  const token = /\blg_[0-9a-f]{64}\b/.exec(typed)?.[0];
  if (!token) throw new Error("Your own token is lg_ and 64 hex digits. A sign-in link cannot issue one.");
  // This refusal is of the token that was typed, and must not sign the page out.
  return call("POST", "tokens", { body, token }).catch((error) => {
    throw isRefusal(error, "unauthorized") ? new Error("That token is unknown, expired or revoked.") : error;
  });
}

/**
 * @param {{ name: string, token: string }} issued
 * @param {() => void} close
 */
function secretNotice({ name, token }, close) {
  const errors = errorPlace();
  const copy = requestButton(
    "",
    errors,
    () => navigator.clipboard.writeText(token).then(() => fill(copy, "Copied")),
    "Copy",
  );
  return [
    notice("good", h("strong", "", "The token of ", foreign(name), " is shown this once."), h("code", "secret", token)),
    // A page that is served over plain HTTP has no clipboard.
    h("div", "inline", navigator.clipboard && copy, button("primary", close, "I have saved it")),
    errors.element,
  ];
}

/** @param {() => Promise<void>} refresh */
export function issueCard(refresh) {
  const body = h("div", "stack");
  const close = () => fill(body, h("div", "", button("", open, "Issue a token")));

  function open() {
    const errors = errorPlace();
    const name = h("input", { required: true, autocomplete: "off", placeholder: "payroll-bot" });
    const days = h("input", { type: "number", min: "1", max: "36500", value: "30", required: true });
    const wallet = h("input", { class: "mono", autocomplete: "off", spellcheck: "false", placeholder: "Every wallet" });
    const own = h("input", { type: "password", required: true, autocomplete: "off" });
    const boxes = Object.entries(SCOPES).map(([scope, words]) => ({
      scope,
      ...checkbox(words, AGENT_SCOPES.includes(scope)),
    }));
    const cancel = button("", close, "Cancel");
    async function submit() {
      const scopes = boxes.filter(({ control }) => control.checked).map(({ scope }) => scope);
      if (scopes.length === 0) throw new Error("Choose what it may do.");
      const wallets = wallet.value.trim() ? [wallet.value.trim()] : undefined;
      const terms = { name: name.value, scopes, wallets, expiresAt: now() + days.valueAsNumber * DAY_SECONDS };
      const answer = issue(own.value, terms);
      own.value = "";
      cancel.hidden = true;
      fill(body, secretNotice(await answer.finally(() => (cancel.hidden = false)), close));
      await refresh();
    }
    const form = requestForm(
      errors,
      submit,
      h(
        "div",
        "columns",
        field("Name", name),
        field("Days until it ends", days),
        field("Only for this wallet", wallet),
      ),
      h(
        "fieldset",
        "",
        h("legend", "", "What it may do"),
        h(
          "div",
          "choices even",
          boxes.map(({ element }) => element),
        ),
      ),
      field(
        "Your own token",
        own,
        "This page’s token is narrow, lasts 12 hours and cannot issue. Yours is sent with this one request and kept nowhere.",
      ),
      errors.element,
      h("div", "inline", h("button", "primary", "Issue"), cancel),
    );
    fill(body, form);
    name.focus();
  }
  close();
  // Back must not bring a secret up again.
  addEventListener("pagehide", close);
  return card(
    "A token for an agent",
    h(
      "p",
      "muted",
      "It is no wider than yours, ends with yours and counts as you. Where several people must approve, you cannot approve what it proposes.",
    ),
    body,
  );
}
