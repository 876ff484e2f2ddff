// From what an owner wants to allow to a grant's terms.

import { now } from "../api.js";
import { DAY_SECONDS } from "../days.js";
import { assetKey } from "../directory.js";
import { emptyBudget } from "./budget-input.js";
import { PLAIN, addressOf } from "./terms.js";

/** @import { Budget, Needs, Refusal, Terms } from "../owner.js" */
/** @import { Family } from "../types.js" */
/** @import { Market } from "./budget-input.js" */

const USUAL_DAYS = 7;
const USUAL_LOSS_BPS = 100;

/**
 * @param {Market} market
 * @returns {Terms}
 */
export const paymentTerms = (market) => ({
  expiresAt: now() + USUAL_DAYS * DAY_SECONDS,
  chains: [],
  budgets: [emptyBudget(market)],
  recipients: [],
});

/** @param {Market} market */
export const tradeTerms = (market) => ({
  ...paymentTerms(market),
  maxLossBps: market.priced.length > 0 ? USUAL_LOSS_BPS : null,
});

/**
 * Adds what trading on these venues takes. Only they and their pools may be paid.
 * @param {Terms} terms
 * @param {string[]} venues
 * @param {Family} family
 * @returns {Terms}
 */
export function withVenues(terms, venues, family) {
  const named = terms.targets ?? [];
  const added = [...new Set([PLAIN, ...venues])].filter((one) => !named.map(addressOf).includes(one));
  // A Solana program neither holds tokens nor needs an allowance.
  const takers = family === "evm" ? venues : [];
  const recipients = terms.recipients && [...new Set([...takers, ...terms.recipients])];
  if (recipients?.length === 0) throw new Error("Who may be paid: give the venue’s pools, or it could make no trade.");
  return {
    ...terms,
    targets: [...added, ...named],
    recipients,
    spenders: [...new Set([...takers, ...(terms.spenders ?? [])])],
  };
}

/**
 * Fees and prices move, so dollars and the coin get a tenth more than was needed.
 * @param {Needs["costs"]} costs
 * @param {Market} market
 * @returns {Budget[]}
 */
function budgetsFor(costs, { priced }) {
  const inDollars = costs.filter(
    (cost) => cost.kind === "spend" && cost.usd && priced.map(assetKey).includes(assetKey(cost)),
  );
  const total = inDollars.reduce((sum, { usd }) => sum + Number(usd), 0);
  const assets = inDollars.map(({ chain, asset }) => ({ chain, asset }));
  const others = costs
    .filter((cost) => !inDollars.includes(cost))
    .map(({ chain, asset, kind, amount }) => {
      const perWindow = asset === "native" ? String((BigInt(amount) * 11n) / 10n) : amount;
      return { chain, asset, kind, perWindow };
    });
  const dollars = assets.length > 0 ? [{ asset: "usd", assets, perWindow: String(Math.ceil(total * 1.1)) }] : [];
  return [...dollars, ...others].map((budget) => ({ ...budget, windowSeconds: DAY_SECONDS }));
}

/**
 * @param {Refusal} refusal One that says what it needs.
 * @param {Market} market
 * @param {Terms} [refuser] The grant that refused it, whose safeguards a new one must not get round.
 * @returns {Terms}
 */
export function refusedTerms({ needs, actor }, market, refuser) {
  const { costs, ...rest } = /** @type {Needs} */ (needs);
  const { maxLossBps, maxToleranceBps, enforced } = refuser ?? {};
  const safeguards = { maxToleranceBps, enforced, ...(rest.targets && { maxLossBps }) };
  return { ...paymentTerms(market), ...rest, ...safeguards, budgets: budgetsFor(costs, market), tokens: [actor] };
}
