// How much worse an Action can go, what its trades lose, and the prices behind its dollars.

import { dollars, percent, symbol } from "../amounts.js";
import { h } from "../dom.js";
import { card, facts, foreign, sentence } from "../parts.js";
import { moment, span } from "../time.js";

/** @import { Child } from "../dom.js" */
/** @import { Price, Review, Trade } from "../types.js" */

const SOURCES = { chainlink: "Chainlink", pyth: "Pyth", fixed: "Fixed by the operator" };

/**
 * @param {Trade} trade
 * @param {Review} review
 * @returns {[Child, Child]}
 */
function tradeRow({ steps, value, unknown }, { trades }) {
  const label = trades.length > 1 ? `Loss, step ${steps.join(", ")}` : "Loss";
  if (!value) return [label, ["Not known. ", unknown && foreign(sentence(unknown))]];
  const { gives, gets, lossBps, worstLossBps } = value;
  return [
    label,
    [
      h("strong", "", lossBps > 0 ? percent(lossBps) : "None"),
      worstLossBps > lossBps && `, or ${percent(worstLossBps)} at the edge of its tolerance`,
      h("div", "muted", `You give ${dollars(gives)} and get ${dollars(gets)}.`),
    ],
  ];
}

/**
 * Never in a tone of its own: that the chain enforces an amount does not make the amount a good one.
 * @param {Review} review
 */
export function worstCase(review) {
  const { steps, execution, toleranceBps, trades } = review;
  /** @type {[Child, Child][]} */
  const rows = trades.map((trade) => tradeRow(trade, review));
  if (steps.length > 0)
    rows.push(["Tolerance", `It is not signed if an amount has become more than ${percent(toleranceBps)} worse.`]);
  if (execution) rows.push(["Once signed", `${execution.line}.`]);
  return rows.length > 0 && card("Worst case", facts(rows));
}

/**
 * @param {Price} price
 * @param {number} [proposedAt]
 * @returns {[Child, Child]}
 */
function priceRow(price, proposedAt) {
  const { usd, source, updatedAt, unknown } = price;
  const lead = updatedAt && proposedAt ? ` (${span(Math.max(proposedAt - updatedAt, 1))} before the proposal)` : "";
  const age = updatedAt && `, of ${moment(updatedAt)}${lead}`;
  // To the cent, a cheap token's price would say nothing.
  const figure = usd && (usd.startsWith("0.") ? `$${usd}` : dollars(usd));
  return [
    symbol({ ...price, amount: "0" }),
    [
      h("strong", "", figure || "Unknown"),
      h("div", "muted small", SOURCES[source], age || null),
      unknown && h("div", "muted small", foreign(sentence(unknown))),
    ],
  ];
}

/**
 * @param {Review} review
 * @param {number} [proposedAt] Left out for prices that were read since.
 */
export const prices = ({ prices }, proposedAt) =>
  prices.length > 0 && card("Prices", facts(prices.map((price) => priceRow(price, proposedAt))));
