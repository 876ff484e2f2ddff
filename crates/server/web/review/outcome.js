// What the chain showed, beside what was simulated.

import { amount, signedAmount, tokenLine } from "../amounts.js";
import { h } from "../dom.js";
import { address, badge, card, foreign, quote, sentence } from "../parts.js";
import { legIndex } from "../signing/reading.js";
import { debtEntry, payeeEntry, positionEntry } from "./positions.js";

/** @import { Leg, Movement, Outcome, Review, Situation } from "../types.js" */
/** @import { Tone } from "../parts.js" */

/** @type {Record<string, [Tone, string]>} */
const LEGS = {
  waiting: ["plain", "Not reported"],
  not_sent: ["plain", "Not sent"],
  skipped: ["plain", "Skipped"],
  submitted: ["info", "Sent"],
  mined: ["info", "Mined, not final"],
  unverified: ["warning", "Unverified"],
  succeeded: ["good", "Succeeded"],
  failed: ["critical", "Failed"],
  cancelled: ["critical", "Cancelled"],
  mismatch: ["critical", "Another transaction"],
};

const INCLUDED = ["mined", "succeeded", "failed"];

/** @type {Record<string, string>} What a leg's hash is of, until a transaction holds it. */
const DOCUMENTS = { safe: "Proposal to the Safe", erc4337: "User operation" };

/** @param {Outcome} outcome */
function comparison({ changes }) {
  const cell = (/** @type {Movement | null} */ side) =>
    h("td", "", side ? signedAmount(side) : h("span", "muted", "No change"));
  const rows = changes.map(({ simulated, actual }) => {
    const token = tokenLine(/** @type {Movement} */ (actual ?? simulated));
    return h(
      "tbody",
      "",
      h("tr", "", cell(simulated), cell(actual)),
      token && h("tr", "", h("td", { colspan: "2" }, token)),
    );
  });
  const head = h("thead", "", h("tr", "", h("th", "", "Simulated"), h("th", "", "On chain")));
  return rows.length > 0 && h("table", "comparison", head, rows);
}

/**
 * The legs by the transaction that holds them. Each leg of a batch repeats its hash.
 * @param {Leg[]} legs
 */
function byTransaction(legs) {
  const keyOf = (/** @type {Leg} */ leg) => leg.transactionId ?? leg.id;
  return [...new Set(legs.map(keyOf))].map((key) => legs.filter((leg) => keyOf(leg) === key));
}

/** @param {Leg} leg One that has no hash, though a wallet could have sent it. */
const doubtfulEntry = ({ id }) =>
  h(
    "li",
    "entry",
    h("div", "badges", h("strong", "", `Transaction ${legIndex(id) + 1}`), badge("warning", "May have been sent")),
    h("p", "muted small", "No hash was reported for it. The wallet’s own history shows whether it was sent."),
  );

/**
 * @param {Leg[]} legs Of one transaction.
 * @param {Review} review
 */
function transactionEntry(legs, { fees: [quoted], wallet, execution }) {
  const [{ id, status, transactionId, block, fee }] = legs;
  const document = !INCLUDED.includes(status) && transactionId && DOCUMENTS[execution?.kind ?? ""];
  const badges = [...new Set(legs.map((leg) => leg.status))].map((status) => {
    const [tone, words] = LEGS[status] ?? ["plain", status];
    return badge(tone, document && status === "submitted" ? "Not on chain yet" : words);
  });
  const title = legs.length > 1 ? `One batch of ${legs.length} steps` : `Transaction ${legIndex(id) + 1}`;
  const paid = fee && quoted && [" · fee ", amount({ ...quoted, amount: fee })];
  const remarks = new Set(legs.flatMap(({ reason, note }) => [reason, note]));
  return h(
    "li",
    "entry",
    h(
      "div",
      "badges",
      h("strong", "", document || title),
      badges,
      block !== undefined &&
        h("span", "muted small", `Block ${block}`, paid, paid && quoted.payer !== wallet && ", not paid by your wallet"),
    ),
    transactionId && address(transactionId),
    document && h("p", "muted small", "This is its own hash, not a transaction’s."),
    [...remarks].map((text) => text && h("p", "muted small", foreign(sentence(text)))),
  );
}

/** @param {Situation} situation */
export function outcome({ review, state }) {
  const { outcome } = review;
  if (!outcome) return null;
  // A leg's status is only what was reported of it. The server says which are in doubt once the Action has ended.
  const isInDoubt = (/** @type {Leg} */ { status, transactionId, inDoubt }) =>
    !transactionId && (outcome.funds ? inDoubt : state.forKeyHolder && status === "not_sent");
  const transactions = byTransaction(outcome.legs).map((legs) =>
    isInDoubt(legs[0]) ? doubtfulEntry(legs[0]) : transactionEntry(legs, review),
  );
  const differences = outcome.differences.map((text) => h("li", "", foreign(sentence(text))));
  const parts = [
    outcome.rejection && [h("small", "muted", "In the words of whoever rejected it"), quote(outcome.rejection)],
    comparison(outcome),
    differences.length > 0 && h("ul", "differences small", differences),
    ...outcome.debts.map(debtEntry),
    ...outcome.positions.map(positionEntry),
    outcome.paid.length > 0 && [h("strong", "", "Already paid"), outcome.paid.map((payee) => payeeEntry(payee, review))],
    outcome.legs.some((leg) => leg.transactionId) && h("ol", "", transactions),
  ];
  return parts.some(Boolean) && card("Outcome", parts);
}
