// From what an owner wants to allow to a grant's terms.

import { now } from "../api.js";
import { DAY_SECONDS } from "../days.js";
import { assetKey } from "../directory.js";
import { emptyBudget } from "./budget-input.js";
import { assetsOf } from "./budgets.js";
import { addressOf } from "./terms.js";

/** @import { Budget, Needs, Refusal, Terms } from "../owner.js" */
/** @import { Family } from "../types.js" */
/** @import { Market } from "./budget-input.js" */

const USUAL_DAYS = 7;
const USUAL_LOSS_BPS = 100;

/** What a trade on Solana calls beside its venue: System, both token programs, token accounts, memos and the compute budget. */
const PLAIN_PROGRAMS = [
  "11111111111111111111111111111111",
  "TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA",
  "TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb",
  "ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL",
  "MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr",
  "Memo1UhkJRfHyvLMcVucJwxXeuD728EqVDDwQDxFMNo",
  "ComputeBudget111111111111111111111111111111",
];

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
 * Adds what trading on these venues takes. Only they may be paid, so that the tokens cannot simply be sent away.
 * @param {Terms} terms
 * @param {string[]} venues
 * @param {Family} family
 * @returns {Terms}
 */
export function withVenues(terms, venues, family) {
  const leaving = terms.budgets.flatMap(assetsOf).map(({ asset }) => asset);
  const beside = family === "evm" ? leaving.filter((asset) => asset !== "native") : PLAIN_PROGRAMS;
  const named = terms.targets ?? [];
  const added = [...new Set([...venues, ...beside])].filter((one) => !named.map(addressOf).includes(one));
  return {
    ...terms,
    targets: [...added, ...named],
    recipients: terms.recipients && [...new Set([...venues, ...terms.recipients])],
    spenders: [...new Set([...(family === "evm" ? venues : []), ...(terms.spenders ?? [])])],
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
 * @returns {Terms}
 */
export function refusedTerms({ needs, actor }, market) {
  const { costs, ...rest } = /** @type {Needs} */ (needs);
  return { ...paymentTerms(market), ...rest, budgets: budgetsFor(costs, market), tokens: [actor] };
}
