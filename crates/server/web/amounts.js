// Amounts and the assets that they are in.

import { h } from "./dom.js";
import { address, badge, foreign } from "./parts.js";
import { toUnits } from "./units.js";

/** @import { Amount, Movement } from "./types.js" */

/**
 * Every digit is shown. Thousands are parted by gaps, as a comma is a decimal mark to many readers.
 * @param {Amount} value
 */
function digits({ amount, decimals }) {
  const { whole, fraction } = toUnits(amount, decimals ?? 0);
  const leading = whole === "0" ? fraction.search(/[1-9]/) + 4 : 4;
  return h(
    "span",
    "digits",
    whole.split(/(?=(?:\d{3})+$)/).map((group) => h("span", "group", group)),
    fraction && [`.${fraction.slice(0, leading)}`, h("span", "tail", fraction.slice(leading))],
  );
}

/**
 * A token chooses its own symbol, so that is boxed, and can pass neither for our words nor for the chain's coin.
 * @param {Amount} value
 */
export function symbol({ asset, symbol }) {
  if (asset === "native") return h("span", "coin", symbol);
  return symbol ? foreign(symbol, "token") : h("span", "unnamed", "an unnamed token");
}

/** @param {Amount} value */
export const amount = (value) =>
  h(
    "span",
    "amount",
    digits(value),
    " ",
    typeof value.decimals !== "number" && !value.tokenId && h("span", "unnamed", "base units of "),
    symbol(value),
    value.tokenId && h("span", "unnamed", ` no. ${value.tokenId}`),
  );

/** @param {Movement} movement */
export const signedAmount = (movement) =>
  h("span", `signed ${movement.direction}`, movement.direction === "out" ? "−" : "+", amount(movement));

/**
 * The one thing that tells a token from its look-alike.
 * @param {Amount} value
 */
export function tokenLine({ asset, symbol }) {
  if (asset === "native") return null;
  const doubt = /[^ -~]/.test(symbol ?? "")
    ? "Its symbol has unusual characters"
    : /^(ETH|SOL|POL|BNB)$/i.test(symbol ?? "") && "A token, not the chain’s coin";
  return line("Token", [address(asset), doubt && badge("warning", doubt)]);
}

/**
 * @param {string} label
 * @param {import("./dom.js").Child} content
 */
export const line = (label, content) => h("div", "line", h("span", "", label), h("div", "", content));
