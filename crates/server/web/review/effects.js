// What leaves, what arrives, who gains a right, and what it costs.

import { amount, line, signedAmount, symbol, worth } from "../amounts.js";
import { chainName, chainOf } from "../chains.js";
import { h } from "../dom.js";
import { address, card, facts, foreign, notice } from "../parts.js";
import { moment } from "../time.js";
import { namedAddress, namedToken } from "./names.js";
import { debtEntry, payeeEntry, positionEntry, unmeasuredEntry } from "./positions.js";
import { worstCase } from "./worth.js";

/** @import { Amount, Movement, Review, Right } from "../types.js" */

/** @type {Record<string, string>} */
const FEES = {
  network: "Network fee",
  l1_data: "L1 data fee",
  operator: "Operator fee",
  priority: "Priority fee",
  bundler: "Bundler fee",
};

/** @type {Record<string, string>} Why a review of these kinds has no fee. */
const OTHER_PAYERS = {
  erc4337: "A paymaster pays the fee. Your wallet pays none.",
  safe: "Whoever executes it pays the fee. The Safe pays none.",
};

/** The end of the year 9999. */
const LAST_DATE = 253_402_300_799n;

/**
 * @param {Amount} value
 * @param {Review} review
 */
const chainLine = (value, { chains }) => chains.length > 1 && line("On", chainName(chainOf(value)));

/**
 * What one of several recipients gets, since a total hides who takes most of it.
 * @param {string} recipient
 * @param {Movement} movement
 * @param {Review} review
 */
function shareOf(recipient, movement, { flows, wallet }) {
  const isOfAsset = (/** @type {Amount} */ flow) =>
    flow.asset === movement.asset && flow.tokenId === movement.tokenId && chainOf(flow) === chainOf(movement);
  const shares = flows.filter((flow) => flow.from === wallet && flow.to === recipient && isOfAsset(flow));
  const isShared = movement.direction === "out" && movement.counterparties.length > 1;
  return isShared && shares.map((share) => h("div", "", amount(share)));
}

/**
 * @param {Movement[]} movements
 * @param {Review} review
 */
function side(movements, review) {
  const entry = (/** @type {Movement} */ movement) =>
    h(
      "div",
      "entry",
      h("div", "figure", signedAmount(movement), worth(movement)),
      movement.worst && line("At worst", [amount(movement.worst), worth(movement.worst)]),
      movement.counterparties.map((other) =>
        line(movement.direction === "out" ? "To" : "From", [namedAddress(other, review), shareOf(other, movement, review)]),
      ),
      movement.rent && line("Rent", [amount(movement.rent), " of it is a deposit for new accounts"]),
      namedToken(movement, review),
      chainLine(movement, review),
    );
  return movements.length > 0 ? movements.map(entry) : h("p", "figure nothing", "Nothing measured");
}

/**
 * @param {Right} right
 * @param {Amount} value Its `allowed` or its `left`.
 */
export function extent(right, value) {
  if (value.amount === "0") return ["no ", symbol(value)];
  if (right.kind === "token") return [symbol(value), ` no. ${value.tokenId}`];
  const isAll = right.kind === "operator" || (right.unlimited && value.amount === right.allowed.amount);
  return isAll ? [h("span", "unlimited", right.borrows ? "any amount of" : "all your"), " ", symbol(value)] : amount(value);
}

/** @param {Right} right */
export const powerOf = ({ borrows }) => (borrows ? "May borrow in your name " : "May take ");

/**
 * @param {Right} right
 * @param {bigint} deadline
 */
function deadlineOf({ via }, deadline) {
  if (deadline > LAST_DATE) return "None";
  // Permit2's allowances lapse. A token's own never do.
  return [moment(Number(deadline)), !via && ", to use the signature. The approval itself does not end."];
}

/**
 * @param {Right} right
 * @param {Review} review
 */
function rightEntry(right, review) {
  const { allowed, left, deadline } = right;
  return h(
    "div",
    "entry",
    h("div", "figure smaller", powerOf(right), extent(right, allowed), worth(allowed)),
    line("Who", namedAddress(right.spender, review)),
    namedToken(allowed, review),
    right.via && line("Through", address(right.via)),
    left.amount !== allowed.amount &&
      line(
        "After",
        left.amount === "0"
          ? "Nothing is left of it once every step has run"
          : [extent(right, left), " is left once every step has run"],
      ),
    deadline && line("Deadline", deadlineOf(right, BigInt(deadline))),
    chainLine(allowed, review),
  );
}

/** @param {Review} review */
function fees({ fees, rent, wallet, steps, execution }) {
  if (steps.length + fees.length === 0) return h("p", "muted", "A message has no network fee.");
  if (fees.length === 0) return h("p", "muted", OTHER_PAYERS[execution?.kind ?? ""] ?? "No fee was measured.");
  const paid = fees.map((fee) => [amount(fee), worth(fee), fee.payer !== wallet && line("Paid by", address(fee.payer))]);
  /** @type {[string, import("../dom.js").Child][]} */
  const rows = fees.map((fee, index) => [FEES[fee.kind] ?? fee.kind, paid[index]]);
  return facts([...rows, !!rent && ["Rent for new accounts", [amount(rent), worth(rent)]]]);
}

/** @param {Review["messages"][number]} message */
function messageCard({ content }) {
  const args = content?.args ?? [];
  const isText = args.every(({ name }) => /^line \d+$/.test(name));
  return card(
    "The message to sign",
    isText
      ? h("pre", "quoted", foreign(args.map(({ value }) => value).join("\n")))
      : [
          h("p", "mono", foreign(content?.signature ?? "")),
          h("div", "fields", facts(args.map(({ name, value }) => [foreign(name, "mono"), foreign(value, "mono")]))),
        ],
  );
}

/**
 * Who gets what, and what is owed or allowed afterwards.
 * @param {Review} review
 */
export function consequences(review) {
  const { assetsOut, assetsIn, rights, controlChanges, payees, debts, positions, unmeasuredRights } = review;
  const controls = controlChanges.map(({ account, what, before, after }) =>
    h(
      "div",
      "entry",
      h("div", "figure smaller", "New ", foreign(what)),
      line("Of", address(account)),
      line("Was", foreign(before, "mono")),
      line("Now", foreign(after, "mono")),
    ),
  );
  const moves = review.steps.length + assetsOut.length + assetsIn.length > 0;
  return [
    controls.length > 0 && card("Changes of control", controls),
    payees.length > 0 &&
      card(
        "Ends up with",
        payees.map((payee) => payeeEntry(payee, review)),
      ),
    moves &&
      h("div", "sides", card("Leaves your wallet", side(assetsOut, review)), card("Arrives", side(assetsIn, review))),
    debts.length > 0 && card("Debts", debts.map(debtEntry)),
    unmeasuredRights.length > 0 && card("Rights that could not be measured", unmeasuredRights.map(unmeasuredEntry)),
    rights.length > 0 &&
      card(
        "Approvals",
        rights.map((right) => rightEntry(right, review)),
      ),
    positions.length > 0 && card("Positions", positions.map(positionEntry)),
    review.messages.map(messageCard),
  ];
}

/** @param {Review} review */
export function effects(review) {
  const { rightsReduced, part } = review;
  return [
    part &&
      notice(
        "plain",
        part.showsWholeBuild
          ? `This Build has ${part.of} parts. All are shown, because releasing it releases them all.`
          : `This is part ${part.number} of ${part.of}. The others are reviewed on their own pages.`,
      ),
    consequences(review),
    worstCase(review),
    rightsReduced.length > 0 &&
      card(
        "Approvals reduced",
        rightsReduced.map((right) => rightEntry(right, review)),
      ),
    card("Cost", fees(review)),
  ];
}
