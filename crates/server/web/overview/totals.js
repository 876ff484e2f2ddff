// Totals of spending, in words that never pass an amount without a price off as nothing.

import { amount, dollars } from "../amounts.js";

/** @import { AssetTotal, Dollars, Sum } from "../owner.js" */

/** @param {Dollars} spent */
export function spentText({ usd, unpriced }) {
  if (unpriced === 0) return dollars(usd);
  if (Number(usd) === 0) return "Not priced";
  return Number(usd) < 0.01 ? "Not fully priced" : `Over ${dollars(usd)}`;
}

/**
 * @param {AssetTotal} total
 * @param {Sum} sum
 */
export function sumOf({ asset, symbol }, sum) {
  const [whole, fraction = ""] = sum.units.split(".");
  const mayBeBaseUnits = !symbol && sum.units === sum.amount;
  return amount({ asset, symbol, amount: whole + fraction, decimals: mayBeBaseUnits ? null : fraction.length });
}
