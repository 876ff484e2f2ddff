// What an open Action waits for, when that is not the reader's decision.

import { now } from "../api.js";
import { h } from "../dom.js";
import { foreign, notice, sentence } from "../parts.js";

/** @import { Action, Reviewed, Situation } from "../types.js" */

/**
 * It names a cause only where the Action shows one.
 * @param {Situation} situation
 */
export function whyNotOffered({ action, state, review }) {
  const { queued, outcome, expires_at } = action;
  if (queued) return "It waits for the part before it, and is simulated again when that has completed.";
  if (outcome?.reason) return `Nothing more is signed. ${sentence(outcome.reason)} What was sent may still land.`;
  if (review.execution?.kind === "safe")
    return "The Safe’s owners confirm and execute this in the Safe’s own app. No wallet is needed on this page.";
  if (!state.forKeyHolder) return "The server signs this one. It needs nothing from you.";
  if (action.state === "pending") return "The wallet’s mode no longer lets its key holder sign this.";
  if (!state.nextLeg) return "Nothing is left to send. The chain has yet to make it final.";
  if (outcome?.legs?.some((leg) => leg.reason)) return "An earlier transaction did not succeed, so the rest is not sent.";
  if (now() >= expires_at) return "Its time is up, so the rest is not sent. What was sent may still land.";
  return "The wallet can no longer be asked for the rest. What was sent may still land.";
}

/** @param {Action} action */
export function awaited({ waitsFor, signerFailure }) {
  if (waitsFor?.kind === "signer" && signerFailure)
    return notice("warning", h("strong", "", "The signer has not signed."), h("p", "", foreign(signerFailure)));
  return waitsFor && h("p", "muted", foreign(sentence(`It waits for ${waitsFor.message}`)));
}

/** @param {Action} action */
export const sendFailure = ({ sendFailure }) =>
  sendFailure &&
  notice("warning", h("strong", "", "No node has taken the transaction."), h("p", "", foreign(sendFailure)));

/**
 * The review's own time counts the deadlines of steps that have been sent since.
 * @param {Reviewed} reviewed
 */
export function deadlineOf({ action: { state, request, outcome, expires_at }, review }) {
  if (state === "pending") return review.expiresAt;
  const steps = request.type === "execute_evm" ? request.transactions : [];
  const unsent = steps.filter((_, index) => !outcome?.legs?.[index]?.transactionId);
  return Math.min(expires_at, ...unsent.flatMap((step) => step.expires_at ?? []));
}
