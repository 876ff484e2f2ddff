// How an Action ended, whether its funds moved, and what others may still take.

import { line } from "../amounts.js";
import { h } from "../dom.js";
import { foreign, notice, sentence } from "../parts.js";
import { extent, powerOf } from "./effects.js";
import { namedAddress } from "./names.js";
import { isCancelled, statusOf } from "./status.js";

/** @import { Action, Amount, Outcome, Review, Reviewed, Right } from "../types.js" */

const FUNDS = {
  not_moved: "No funds moved.",
  moved: "The funds moved.",
  partly_moved: "Part of it was done.",
  unknown: "Whether funds moved is not known.",
};

/**
 * @param {Action} action
 * @param {Outcome} outcome
 */
function ending(action, { state, verdict }) {
  if (state === "completed") {
    if (verdict === "differs") return "It did not go as it was simulated.";
    if (verdict === "unverified") return "The node cannot show what it did.";
    return verdict ? "It went as simulated." : "It was signed, and the signature is valid.";
  }
  if (isCancelled(action)) return "It was cancelled.";
  if (state === "rejected") return "It was rejected.";
  return state === "expired" ? "It expired." : "It did not complete.";
}

/**
 * @param {string} title
 * @param {[Right, Amount][]} rights
 * @param {Review} review
 */
function rightsNotice(title, rights, review) {
  const entries = rights.map(([right, value]) => [
    h("p", "figure smaller", powerOf(right), extent(right, value)),
    line("Who", namedAddress(right.spender, review)),
  ]);
  return (
    entries.length > 0 && h("section", { class: "notice warning", "aria-label": title }, h("strong", "", title), entries)
  );
}

/**
 * Where the chain does not show what was done, any right that was asked for may have been given.
 * @param {Outcome} outcome
 * @param {Review} review
 */
function standing({ state, verdict, funds, standingRights }, review) {
  const isAsReviewed = state === "completed" && (!verdict || verdict === "as_simulated");
  const sure = (isAsReviewed ? review.rights : standingRights).filter(({ left }) => left.amount !== "0");
  const isSure = (/** @type {Right} */ right) =>
    sure.some(({ spender, left }) => spender === right.spender && left.asset === right.left.asset);
  const isInDoubt = !isAsReviewed && (state === "completed" || funds === "unknown");
  const doubtful = isInDoubt ? review.rights.filter((right) => !isSure(right)) : [];
  return [
    rightsNotice("An approval was left standing", sure.map((right) => [right, right.left]), review),
    rightsNotice("If it was given, this may stand", doubtful.map((right) => [right, right.allowed]), review),
  ];
}

/** @param {Reviewed} reviewed */
export function result({ action, review }) {
  const { outcome } = review;
  if (!outcome) return null;
  return [
    notice(
      statusOf(action)[0],
      h("strong", "", ending(action, outcome), outcome.state !== "completed" && ` ${FUNDS[outcome.funds ?? "unknown"]}`),
      outcome.reason && h("p", "", foreign(sentence(outcome.reason))),
    ),
    standing(outcome, review),
  ];
}
