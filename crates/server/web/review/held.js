// An Action that a grant holds: why, who has decided on it, and the reader's own approval.

import { call } from "../api.js";
import { h } from "../dom.js";
import { foreign, notice, sentence } from "../parts.js";
import { whoText } from "../people.js";
import { lacks, mayApprove } from "../session.js";
import { moment } from "../time.js";
import { approvers } from "./status.js";

/** @import { Action, Me, Who } from "../types.js" */
/** @import { Desk } from "./decision.js" */

/** @type {Record<string, string>} A grant's rules, as they hold an Action. */
const RULES = {
  maxToleranceBps: "It may come out worse than its preview by more than the grant allows.",
  maxLossBps: "It may lose more on a trade than the grant allows.",
  perWindow: "It needs more than is left of a budget.",
  perCommit: "It needs more than a budget allows at a time.",
  budgets: "An asset would leave or be borrowed that has no budget.",
  recipients: "It pays someone who is not a listed recipient.",
  targets: "It calls something that is not a listed target.",
  spenders: "It approves someone who is not a listed spender.",
  apps: "It comes from an App that is not listed.",
  tokens: "It comes from a token that the grant is not for.",
  enforced: "The grant covers only what the chain enforces, and the chain would not enforce this.",
  findings: "It has a finding that the grant does not cover.",
};

const DEEDS = { approved: "Approved", lapsed: "Lapsed approval", rejected: "Rejected", cancelled: "Cancelled" };

/** @param {Action} action */
const neededFor = ({ held }) => held?.approvals ?? 1;

/**
 * @param {Me} me
 * @param {Who | null | undefined} who
 */
const isMe = (me, who) => Boolean(who) && (who?.token === me.id || (!!me.person && who?.person?.id === me.person.id));

/**
 * Why the server would not count the reader's approval, or null if it would.
 * @param {Me} me
 * @param {Action} action
 */
export function whyNotApprove(me, action) {
  const [needed, given] = [neededFor(action), approvers(action)];
  if (!mayApprove(me)) return lacks(me, "wallet:admin", "release it");
  if (needed === 1 && me.scopes.includes("wallet:admin")) return null;
  if (needed > 1 && !me.person) return "A sign-in link could be anyone’s. Sign in with your own token to approve.";
  if (isMe(me, action.proposedBy)) return "You proposed this, so others must approve it.";
  const hasApproved = given.some((who) => isMe(me, who));
  return hasApproved && given.length < needed ? "You have approved it. It waits for someone else." : null;
}

/** @param {Action} action */
export function holdNotice({ held }) {
  if (!held) return null;
  const rule = RULES[held.rule.split(".").at(-1) ?? ""];
  const reasons = held.reason.split("\n").map((reason) => h("p", "", foreign(sentence(reason), "muted small")));
  return notice("warning", h("strong", "", "No grant covers this."), rule && h("p", "", rule), reasons);
}

/** @param {Action} action */
export function decisions(action) {
  const entries = (action.decisions ?? []).map(({ kind, by, at }) =>
    h("li", "", `${DEEDS[kind]} by `, foreign(whoText(by), "name"), h("div", "muted small", moment(at))),
  );
  return [
    neededFor(action) > 1 && h("h3", "", `${approvers(action).length} of ${neededFor(action)} approvals`),
    entries.length > 0 && h("ul", { class: "decisions", "aria-label": "Who has decided" }, entries),
  ];
}

/**
 * @param {Desk} desk
 * @param {Action} action
 */
export function approval({ me, control, isBlocked, reminder }, action) {
  const cannot = whyNotApprove(me, action);
  if (cannot) return h("p", "muted", cannot);
  const isLast = approvers(action).length + 1 >= neededFor(action);
  const approve = control("primary", isLast ? "Release" : "Approve", () =>
    call("POST", `actions/${action.id}/approve`, { body: { revision: action.revision } }),
  );
  approve.disabled = isBlocked;
  const effect = isLast
    ? "If you release it, the server simulates it again, signs it and uses no budget."
    : "Nothing is signed until the others have approved it too.";
  return [h("p", "muted small", effect), reminder, approve];
}
