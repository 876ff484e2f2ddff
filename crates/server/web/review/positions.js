// What no balance of the wallet shows: debts, positions, unmeasured rights, and who ends up with the funds.

import { amount, line, tokenLine, worth } from "../amounts.js";
import { h } from "../dom.js";
import { address, foreign } from "../parts.js";
import { namedAddress, namedToken } from "./names.js";

/** @import { Debt, Payee, Position, Review } from "../types.js" */

/** @type {Record<Position["kind"], string>} */
const POSITIONS = {
  liquidity: "Liquidity",
  stake: "Stake",
  paid_for: "A record that you pay for",
  unmeasured: "Not measured",
};

/**
 * @param {Payee} payee
 * @param {Review} review
 */
export const payeeEntry = (payee, review) =>
  h(
    "div",
    "entry",
    h("div", "figure smaller", amount(payee), worth(payee)),
    line("To", namedAddress(payee.account, review)),
    namedToken(payee, review),
  );

/** @param {Debt} debt */
export const debtEntry = (debt) =>
  h(
    "div",
    "entry",
    h("div", "figure smaller", debt.kind === "borrow" ? "You borrow " : "You repay ", amount(debt), worth(debt)),
    debt.worst && line("At worst", amount(debt.worst)),
    line("Then owed", amount(debt.owed)),
    line("Market", address(debt.market)),
    tokenLine(debt),
  );

/** @param {Position} position */
export const positionEntry = ({ kind, description }) =>
  h("div", "entry", h("div", "figure smaller", POSITIONS[kind]), h("p", "", foreign(description)));

/** @param {Review["unmeasuredRights"][number]} right */
export const unmeasuredEntry = ({ spender, contract }) =>
  h("div", "entry", line("Who", address(spender)), line("At", address(contract)));
