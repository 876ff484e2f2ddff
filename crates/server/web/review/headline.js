// An Action in a few words. They come from the evidence, never from the caller.

import { doubtAbout, symbol } from "../amounts.js";
import { badge, count } from "../parts.js";

/** @import { Amount, Review } from "../types.js" */

/** @param {Amount[]} amounts */
const named = (amounts) => (amounts.length === 1 ? symbol(amounts[0]) : count(amounts.length, "asset"));

/**
 * The review's own `title` has the tokens' symbols in one string with our words, so it is not used.
 * @param {Review} review
 */
export function headline(review) {
  const { critical, findings, assetsOut, assetsIn, rights, rightsReduced, payees, debts, positions } = review;
  const loans = debts.filter(({ kind }) => kind === "borrow");
  const stakes = positions.filter(({ kind }) => kind === "stake");
  const staked = stakes.reduce((sum, { size }) => sum + BigInt(size?.after ?? 0) - BigInt(size?.before ?? 0), 0n);
  if (critical.some(({ code }) => code === "controlled_funds_leave")) return "Give away funds that the wallet controls";
  if (review.controlChanges.length > 0) return "Change who controls an account";
  if (review.unmeasuredRights.length > 0) return "Give someone a right that could not be measured";
  if (loans.length > 0) return ["Borrow ", named(loans)];
  if (payees.length > 0) return ["Pay ", named(payees), " to someone else"];
  if (debts.length > 0) return ["Repay ", named(debts)];
  if (assetsOut.length === 1 && assetsOut[0].amount === String(staked)) return ["Stake ", named(assetsOut)];
  if (assetsOut.length > 0 && assetsIn.length > 0) return ["Exchange ", named(assetsOut), " for ", named(assetsIn)];
  if (assetsOut.length > 0) return ["Send ", named(assetsOut)];
  if (rights.some(({ borrows }) => borrows)) return "Let someone borrow in your name";
  if (rights.length > 0) return ["Let someone take ", rights.length === 1 ? symbol(rights[0].allowed) : "your assets"];
  if (assetsIn.length > 0) return ["Receive ", named(assetsIn)];
  if (rightsReduced.length > 0) return "Reduce an approval";
  if (findings.some(({ code }) => code === "unmeasured_position")) return "Make a change that could not be measured";
  if (positions.length > 0) return stakes.length > 0 ? "Change a stake" : "Change a liquidity position";
  return review.steps.length === 0 ? "Sign a message" : "Make a call that moves no measured asset";
}

/**
 * Counts of what is suspicious, for where the findings themselves may be out of sight.
 * @param {Review} review
 */
export function riskBadges({ critical, findings, assetsOut, assetsIn, rights }) {
  const warnings = findings.filter(({ severity }) => severity === "warning").length;
  const doubts = [...assetsOut, ...assetsIn, ...rights.map(({ allowed }) => allowed)].some(doubtAbout);
  return [
    critical.length > 0 && badge("critical", count(critical.length, "critical finding")),
    warnings > 0 && badge("warning", count(warnings, "warning")),
    doubts && badge("warning", "Doubtful symbol"),
  ];
}
