// A grant as the server would make it, shown before it is made.

import { call, change, isRefusal, newKey } from "../api.js";
import { errorPlace, requestButton } from "../controls.js";
import { fill, h } from "../dom.js";
import { button, notice } from "../parts.js";
import { countsAsApproval, people } from "../words.js";
import { learnTerms } from "./budgets.js";
import { adviceNotices, allTerms, sentence } from "./terms.js";
import { widening } from "./widening.js";

/** @import { Grant, PendingChange } from "../owner.js" */
/** @import { LinkedWallet, Me } from "../types.js" */

const done = () => h("div", "", h("a", { class: "button", href: "./" }, "Done"));

/** @param {PendingChange} pending */
const notInForce = ({ approvals, approvedBy }) => [
  notice(
    "warning",
    h("strong", "", "Not in force yet. "),
    `It has ${approvedBy.length} of ${approvals} approvals. The others find it on their overview.`,
  ),
  done(),
];

const inForce = () => [
  notice("good", h("strong", "", "It is in force now. "), "Yours was the last approval that it needed."),
  done(),
];

/** @param {boolean} mayHaveLanded */
const outdated = (mayHaveLanded) => [
  notice(
    "critical",
    h("strong", "", "The grant has changed since you opened it. "),
    mayHaveLanded
      ? "That change may be this very edit, whose answer was lost. Check what it allows now."
      : "This edit was not saved over that change.",
  ),
  h(
    "div",
    "",
    button("primary", () => location.reload(), "Edit it as it is now"),
  ),
];

/**
 * @param {Me} me
 * @param {LinkedWallet} wallet
 * @param {Grant | undefined} edited The grant that `body` edits, as the form was opened with it.
 * @param {object} body
 * @param {() => void} goBack
 */
export async function readBack(me, { address, approvals }, edited, body, goBack) {
  const drafts = `wallets/${address}/grant-drafts${edited ? `?edits=${edited.id}` : ""}`;
  /** @type {{ grant: Grant, widens: string[] }} */
  const { grant, widens } = await call("POST", drafts, { body });
  await learnTerms([grant]);
  // One key for these terms, so that trying again cannot make a second grant.
  const [errors, key] = [errorPlace(), newKey()];
  const [foot, progress] = [h("div", "stack"), h("div", { role: "status" })];
  const back = button("", goBack, "Change it");
  // Once an answer is lost, no later refusal shows that the first request did nothing.
  let mayHaveLanded = false;

  async function send() {
    // A request that has left cannot be called off, so nothing may offer to.
    back.hidden = true;
    fill(progress, h("p", "muted", "It has been sent, and cannot be called off. You can revoke the grant afterwards."));
    try {
      const { isPending, answer } = await (edited
        ? change("PATCH", `grants/${edited.id}?${new URLSearchParams({ ifVersion: edited.version })}`, { body })
        : change("POST", `wallets/${address}/grants`, { body, key }));
      if (isPending) fill(foot, notInForce(answer.pendingChanges[0]));
      else if (needsOthers) fill(foot, inForce());
      else location.replace("wallets");
    } catch (error) {
      if (edited && isRefusal(error, "revision_conflict")) return fill(foot, outdated(mayHaveLanded));
      mayHaveLanded ||= isRefusal(error, "unanswered");
      back.hidden = mayHaveLanded;
      fill(progress);
      throw error;
    }
  }
  const needsOthers = approvals > 1 && widens.length > 0;
  const verb = needsOthers ? "Give my approval" : edited ? "Save grant" : "Create grant";
  const obstacle =
    needsOthers &&
    !me.person &&
    notice(
      "plain",
      `This takes ${people(approvals)}, and a sign-in link does not say who you are. Sign in with your own token.`,
    );
  fill(
    foot,
    obstacle || (needsOthers && h("p", "", countsAsApproval(approvals))),
    errors.element,
    h("div", "inline", !obstacle && requestButton("primary", errors, send, verb), back),
    progress,
  );
  return h(
    "section",
    { class: "card read-back", "aria-label": "Read back", tabindex: "-1" },
    h("h2", "", "What you are about to allow"),
    sentence(grant),
    edited && [widening(widens, edited, grant), h("p", "muted", "What it has spent stays charged.")],
    adviceNotices(grant.advice),
    allTerms(grant),
    foot,
  );
}
