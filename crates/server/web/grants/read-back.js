// A grant as the server would make it, shown before it is made.

import { call, change, isRefusal, newKey } from "../api.js";
import { errorPlace, requestButton } from "../controls.js";
import { fill, h } from "../dom.js";
import { button, notice } from "../parts.js";
import { people } from "../words.js";
import { learnTerms } from "./budgets.js";
import { adviceNotices, allTerms, sentence, widening } from "./terms.js";

/** @import { Grant } from "../owner.js" */
/** @import { LinkedWallet, Me } from "../types.js" */

/**
 * @param {Me} me
 * @param {LinkedWallet} wallet
 * @param {string | undefined} edits The id of the grant that `body` edits.
 * @param {object} body
 * @param {() => void} goBack
 */
export async function readBack(me, { address, approvals }, edits, body, goBack) {
  /** @type {{ grant: Grant, widens: string[] }} */
  const { grant, widens } = await call("POST", `wallets/${address}/grant-drafts${edits ? `?edits=${edits}` : ""}`, {
    body,
  });
  await learnTerms([grant]);
  // One key for these terms, so that trying again cannot make a second grant.
  const [errors, key] = [errorPlace(), newKey()];
  const [foot, progress] = [h("div", "stack"), h("div", { role: "status" })];
  const back = button("", goBack, "Change it");

  async function send() {
    // A request that has left cannot be called off, so nothing may offer to.
    back.hidden = true;
    fill(progress, h("p", "muted", "It has been sent, and cannot be called off. You can revoke the grant afterwards."));
    const answer = edits
      ? change("PATCH", `grants/${edits}`, { body })
      : change("POST", `wallets/${address}/grants`, { body, key });
    const { isPending } = await answer.catch((error) => {
      back.hidden = isRefusal(error, "unanswered");
      fill(progress);
      throw error;
    });
    if (!isPending) return location.replace("wallets");
    const words = `It waits until ${people(approvals)} have approved it, and you are the first. The others find it on their overview.`;
    fill(
      foot,
      notice("warning", h("strong", "", "Not in force yet. "), words),
      h("div", "", h("a", { class: "button", href: "./" }, "Done")),
    );
  }
  const waits = approvals > 1 && widens.length > 0;
  const verb = waits ? "Ask for approval" : edits ? "Save grant" : "Create grant";
  const obstacle =
    waits &&
    !me.person &&
    notice(
      "plain",
      `This takes ${people(approvals)}, and a sign-in link does not say who you are. Sign in with your own token.`,
    );
  fill(
    foot,
    obstacle,
    errors.element,
    h("div", "inline", !obstacle && requestButton("primary", errors, send, verb), back),
    progress,
  );
  return h(
    "section",
    { class: "card read-back", "aria-label": "Read back", tabindex: "-1" },
    h("h2", "", "What you are about to allow"),
    sentence(grant),
    edits && [widening(widens), h("p", "muted", "What it has spent stays charged.")],
    adviceNotices(grant.advice),
    allTerms(grant),
    foot,
  );
}
