// Where an Action stands, in a few words that never hide whether money moved.

import { badge } from "../parts.js";

/** @import { Tone } from "../parts.js" */
/** @import { Action, Prompt } from "../types.js" */

/** @type {Record<string, string>} */
const ENDINGS = { rejected: "Rejected", expired: "Expired", failed: "Failed" };

/** @param {Action} action */
export const isOpen = ({ state }) => state === "pending" || state === "submitted";

/** @param {Action} action */
export const isCancelled = ({ decisions = [] }) => decisions.some(({ kind }) => kind === "cancelled");

/** @param {Action} action */
export const approvers = ({ decisions = [] }) => decisions.filter(({ kind }) => kind === "approved").map(({ by }) => by);

/**
 * @param {Action} action
 * @param {Prompt | null} [prompt] A wallet that was asked may have sent it, so it no longer merely awaits a signature.
 * @returns {[Tone, string]}
 */
export function statusOf(action, prompt) {
  const { state, held, queued, waitsFor, outcome, request } = action;
  if (state === "pending" && prompt) return ["warning", "A wallet was asked"];
  if (state === "pending" && held) {
    const needed = held.approvals ?? 1;
    return ["warning", needed > 1 ? `Held, ${approvers(action).length} of ${needed} approvals` : "Held for you"];
  }
  if (state === "pending") return queued ? ["plain", "Queued"] : ["info", "Awaiting signature"];
  if (state === "submitted")
    return ["info", waitsFor?.kind === "safe_owners" ? "Awaiting the Safe’s owners" : "In progress"];
  if (state === "completed") {
    if (outcome?.verdict === "differs") return ["critical", "Completed, not as simulated"];
    if (outcome?.verdict === "unverified") return ["warning", "Completed, unverified"];
    return ["good", request.type === "sign" ? "Signed" : "Completed"];
  }
  const ending = isCancelled(action) ? "Cancelled" : ENDINGS[state];
  if (outcome?.funds === "not_moved") return [state === "failed" ? "critical" : "plain", `${ending}, no funds moved`];
  if (outcome?.funds === "moved") return ["critical", `${ending}, but funds moved`];
  if (outcome?.funds === "partly_moved") return ["critical", `${ending}, partly done`];
  return ["warning", `${ending}, funds may have moved`];
}

/**
 * @param {Action} action
 * @param {Prompt | null} prompt
 */
export const statusBadge = (action, prompt) => badge(...statusOf(action, prompt));
