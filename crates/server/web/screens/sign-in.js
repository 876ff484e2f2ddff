// What anyone without a token sees, whichever link they followed.

import { credential } from "../api.js";
import { errorPlace, requestForm } from "../controls.js";
import { h } from "../dom.js";
import { field, notice } from "../parts.js";
import { signIn } from "../session.js";

/** @param {string} [why] */
export function signInScreen(why) {
  const errors = errorPlace();
  const secret = h("input", { type: "password", required: true, autocomplete: "off" });
  // The link may be opened in another tab.
  addEventListener("storage", () => credential.read() && location.reload());
  return h(
    "section",
    "card sign-in",
    h("h1", "", "Sign in"),
    h(
      "p",
      "muted",
      "A review link shows nothing and approves nothing by itself. Sign in as an owner or an approver to go on.",
    ),
    why && notice("warning", why),
    requestForm(
      errors,
      () => signIn(secret.value).then(() => location.reload()),
      field("Sign-in link or token", secret),
      errors.element,
      h("button", "primary", "Sign in"),
    ),
    h(
      "p",
      "muted small",
      h("code", "", "lockgate dev"),
      " prints a sign-in link when it starts. On a server, the operator makes one with ",
      h("code", "", "lockgate sign-in"),
      ".",
    ),
  );
}
