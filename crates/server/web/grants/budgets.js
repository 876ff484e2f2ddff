// A budget in words, what is left of it, and when more returns.

import { dollars } from "../amounts.js";
import { chainName } from "../chains.js";
import { amountOf, assetName, labelOf, learnLabels, learnNames, listedName, unlistedMark } from "../directory.js";
import { h } from "../dom.js";
import { badge } from "../parts.js";
import { moment } from "../time.js";
import { period, series } from "../words.js";

/** @import { Budget, ChainAsset, StandingBudget, Terms } from "../owner.js" */

/** @param {Budget} budget */
export const isInDollars = ({ asset }) => asset === "usd";

/**
 * @param {Budget} budget
 * @returns {ChainAsset[]}
 */
export const assetsOf = ({ assets = [], chain, asset }) => (chain === undefined ? assets : [{ chain, asset }]);

/** @param {Terms[]} all A budget of dollars needs no label for an asset that has a listed name. */
export const assetsToLabel = (all) =>
  all.flatMap(({ budgets }) =>
    budgets.flatMap((budget) => assetsOf(budget).filter((one) => !isInDollars(budget) || !listedName(one))),
  );

/** @param {Terms[]} all Reads what it takes to put these into words. */
export const learnTerms = (all) => learnNames().then(() => learnLabels(assetsToLabel(all)));

/**
 * @param {Budget} budget
 * @param {string} limit
 */
const figure = (budget, limit) => (isInDollars(budget) ? dollars(limit) : amountOf(assetsOf(budget)[0], limit));

/**
 * Which assets it counts, where its figures do not say.
 * @param {Budget} budget
 * @param {boolean} namesChain
 */
function scope(budget, namesChain) {
  const assets = assetsOf(budget);
  const on = (/** @type {ChainAsset} */ { chain }) => namesChain && ` on ${chainName(chain)}`;
  if (isInDollars(budget)) return [" of ", series(assets.map((one) => [assetName(one), on(one)]))];
  return [unlistedMark(assets[0], labelOf(assets[0])), on(assets[0])];
}

/**
 * Such as "$500.00 of USDC and ETH in any day".
 * @param {Budget} budget
 * @param {boolean} namesChain
 */
export function budgetWords(budget, namesChain) {
  const { perWindow, windowSeconds = 0, perCommit = "" } = budget;
  const first = [h("strong", "", figure(budget, perWindow ?? perCommit)), scope(budget, namesChain)];
  if (!perWindow) return [first, " at a time (no limit in total)"];
  return [first, ` in any ${period(windowSeconds)}`, perCommit && [" (", figure(budget, perCommit), " at a time)"]];
}

/** @param {StandingBudget} budget Its period rolls, so each payment's share returns by itself. */
function returns({ left, perWindow, someReturnsAt, allReturnsBy }) {
  if (!allReturnsBy) return left === perWindow ? "None of it is used." : "The rest is reserved for open Actions.";
  const [some, all] = [moment(someReturnsAt ?? allReturnsBy), moment(allReturnsBy)];
  return some === all ? `Resets ${all}.` : `Some returns ${some}, and all by ${all}.`;
}

/**
 * @param {StandingBudget} budget
 * @param {boolean} namesChain
 */
export function budgetMeter(budget, namesChain) {
  const { kind, left, perWindow, windowSeconds = 0, perCommit = "" } = budget;
  const loans = kind === "debt" && badge("warning", "For loans");
  if (!perWindow || !left) {
    const words = ["At most ", figure(budget, perCommit), " at a time", scope(budget, namesChain)];
    return h("div", "budget", loans, h("div", "", words, " ", badge("warning", "No limit in total")));
  }
  // Rounding to the nearest cent could show one that cannot be spent.
  const spendable = isInDollars(budget) ? left.replace(/(\.\d\d)\d+$/, "$1") : left;
  const share = String(Number(left) / Number(perWindow) || 0);
  return h(
    "div",
    "budget",
    loans,
    h(
      "div",
      "",
      [h("strong", "", figure(budget, spendable)), " left of ", figure(budget, perWindow)],
      h("span", "muted", scope(budget, namesChain), ` in any ${period(windowSeconds)}`),
    ),
    h("progress", { value: share, "aria-label": "Budget left" }),
    h("div", "muted small", returns(budget), perCommit && [" At most ", figure(budget, perCommit), " at a time."]),
  );
}
