// Amounts and the assets that they are in.

import { h } from "./dom.js";
import { address, badge, foreign } from "./parts.js";
import { toUnits } from "./units.js";

/** @import { Amount, Movement } from "./types.js" */

/**
 * Every digit is shown. Thousands are parted by gaps, as a comma is a decimal mark to many readers.
 * @param {Amount} value
 */
function digits({ amount, decimals, multiplier }) {
  const { whole, fraction } = toUnits(amount, decimals ?? 0, multiplier);
  const leading = whole === "0" ? fraction.search(/[1-9]/) + 4 : 4;
  return h(
    "span",
    "digits",
    whole.split(/(?=(?:\d{3})+$)/).map((group) => h("span", "group", group)),
    fraction && [`.${fraction.slice(0, leading)}`, h("span", "tail", fraction.slice(leading))],
  );
}

/**
 * Why a token's symbol may be meant to deceive, if it may.
 * @param {Amount} value
 */
export function doubtAbout({ asset, symbol }) {
  if (asset === "native" || !symbol) return null;
  if (/[^ -~]/.test(symbol)) return "Its symbol has unusual characters";
  return /^(ETH|SOL|POL|BNB)$/i.test(symbol) ? "A token, not the chain’s coin" : null;
}

/**
 * A token chooses its own symbol, so that is boxed, and can pass neither for our words nor for the chain's coin.
 * @param {Amount} value
 */
export function symbol(value) {
  if (value.asset === "native") return h("span", "coin", value.symbol ?? "the chain’s coin");
  if (!value.symbol) return h("span", "unnamed", "an unnamed token");
  return foreign(value.symbol, doubtAbout(value) ? "token doubtful" : "token");
}

/** @param {Amount} value */
export const amount = (value) =>
  h(
    "span",
    "amount",
    digits(value),
    " ",
    typeof value.decimals !== "number" && !value.tokenId
      ? h("span", "unnamed", "base units of ")
      : !value.symbol && h("span", "unnamed", "of "),
    symbol(value),
    value.tokenId && h("span", "unnamed", ` no. ${value.tokenId}`),
  );

/**
 * Dollars to the nearest cent, such as `$1 500.25`. Thousands are parted as they are in amounts.
 * @param {string} usd A decimal, as the API gives it.
 */
export function dollars(usd) {
  const [whole, fraction = ""] = usd.split(".");
  const cents = (BigInt(whole + fraction.padEnd(3, "0").slice(0, 3)) + 5n) / 10n;
  if (cents === 0n && /[1-9]/.test(usd)) return "under $0.01";
  return `$${String(cents / 100n).replace(/\B(?=(\d{3})+$)/g, "\u202f")}.${String(cents % 100n).padStart(2, "0")}`;
}

/** @param {Amount} value Nothing is shown where its price is unknown. */
export const worth = ({ usd }) => usd && [" ", h("span", "worth", dollars(usd))];

/** @param {number} bps Hundredths of a percent. */
export const percent = (bps) => `${bps / 100}%`;

/** @param {Movement} movement */
export const signedAmount = (movement) =>
  h("span", `signed ${movement.direction}`, movement.direction === "out" ? "−" : "+", amount(movement));

/**
 * The one thing that tells a token from its look-alike.
 * @param {Amount} value
 * @param {import("./dom.js").Child} [name] What the server lists it as.
 */
export function tokenLine(value, name) {
  if (value.asset === "native") return null;
  const doubt = doubtAbout(value);
  return line("Token", [name, h("div", "", address(value.asset)), doubt && badge("warning", doubt)]);
}

/**
 * @param {string} label
 * @param {import("./dom.js").Child} content
 */
export const line = (label, content) => h("div", "line", h("span", "", label), h("div", "", content));
