// Rejecting, cancelling, speeding up and giving up. Each is offered only where the server can do it.

import { call, get } from "../api.js";
import { confirmed } from "../controls.js";
import { h } from "../dom.js";
import { reject } from "../signing/reading.js";
import { isCancelled, isOpen } from "./status.js";

/** @import { Action, Situation } from "../types.js" */
/** @import { Desk } from "./decision.js" */

/**
 * At the present revision, which the chain may have raised while the owner was asked.
 * @param {Action} action
 * @param {"cancel" | "speed-up" | "give-up"} deed
 */
async function intervene({ id }, deed) {
  const { revision } = await get(`actions/${id}`);
  await call("POST", `actions/${id}/${deed}`, { body: { revision } });
}

/**
 * Ends what has not been sent.
 * @param {Desk} desk
 * @param {Situation} situation
 */
export function stopButton({ me, control }, { action, state }) {
  const hasBegun = action.state === "submitted";
  const isWithdrawn = Boolean(action.outcome?.reason);
  if (!isOpen(action) || (hasBegun && (isWithdrawn || !(state.forKeyHolder && state.nextLeg)))) return null;
  const label = hasBegun ? "Send no more" : "Reject";
  const mayReject = me.scopes.includes("agent:actions:resolve") || (action.held && me.scopes.includes("wallet:approve"));
  // To reject a leg is to say that it was not sent, which an owner cannot know. To cancel says nothing of the kind.
  if (me.scopes.includes("wallet:admin") && (hasBegun || !mayReject))
    return control("", label, () => intervene(action, "cancel"));
  return mayReject ? control("", label, () => reject(action, state)) : null;
}

/**
 * For what has been sent and does not land.
 * @param {Desk} desk
 * @param {Situation} situation
 */
export function interventions({ me, control }, { action, state, review }) {
  if (action.state !== "submitted" || !me.scopes.includes("wallet:admin")) return null;
  const has = (/** @type {string} */ status) => Boolean(action.outcome?.legs?.some((leg) => leg.status === status));
  const kind = review.execution?.kind;
  const isOurs = !state.forKeyHolder && !isCancelled(action);
  const isReplaceable = isOurs && review.chainFamily === "evm" && has("submitted");
  const isSentByOthers = kind === "safe" || kind === "erc4337" || (state.forKeyHolder && action.request.type !== "sign");

  /** @type {(className: string, label: string, deed: Parameters<typeof intervene>[1], question: string, words: string) => HTMLElement} */
  const asking = (className, label, deed, question, words) =>
    control(className, label, async () => (await confirmed(question, label, words)) && intervene(action, deed));
  const buttons = [
    isReplaceable &&
      kind !== "safe" &&
      !action.outcome?.reason &&
      asking("", "Speed up", "speed-up", "Pay a higher fee?", "It is sent again with a higher fee, which may pass the cap."),
    (isReplaceable || (isOurs && has("waiting"))) &&
      asking(
        "danger",
        "Cancel it",
        "cancel",
        "Cancel this Action?",
        "Nothing more of it is signed. What has been sent may still land: the chain decides.",
      ),
    isSentByOthers &&
      (has("submitted") || has("unverified")) &&
      asking(
        "danger",
        "Give up",
        "give-up",
        "Give up waiting?",
        "The Action ends with its funds unknown. What was sent may still land, so to pay again may be to pay twice.",
      ),
  ];
  return buttons.some(Boolean) && h("div", "stack", buttons);
}
