// What an edit adds to a grant, term by term. A grant's sentence only counts a long list, so it cannot show this.

import { percent } from "../amounts.js";
import { chainName } from "../chains.js";
import { party, tokenName } from "../directory.js";
import { h } from "../dom.js";
import { badge, foreign, notice } from "../parts.js";
import { moment } from "../time.js";
import { series } from "../words.js";
import { budgetWords } from "./budgets.js";
import { PLAIN, USUAL_TOLERANCE_BPS, lossLimit, messageRule, targetWords } from "./terms.js";

/** @import { Child } from "../dom.js" */
/** @import { Terms } from "../owner.js" */
/** @typedef {(before: Terms, after: Terms) => Child} Difference */

/** @type {(label: string, value: Child) => Child} */
const row = (label, value) => h("div", "", h("span", "muted", `${label} `), value);

/**
 * @param {(terms: Terms) => Child} words
 * @returns {Difference}
 */
const oldAndNew = (words) => (before, after) => [row("From", words(before)), row("To", words(after))];

/**
 * @template Item
 * @param {(terms: Terms) => Item[] | null | undefined} listOf Nothing, where the term then allows everything.
 * @param {(item: Item, terms: Terms) => Child} words
 * @returns {Difference}
 */
const entries = (listOf, words) => (before, after) => {
  const [old, next] = [listOf(before) ?? [], listOf(after)];
  if (!next) return row("To", badge("warning", "Any at all"));
  /** @type {(list: Item[], others: Item[]) => Item[]} */
  const without = (list, others) => {
    const known = new Set(others.map((one) => JSON.stringify(one)));
    return list.filter((one) => !known.has(JSON.stringify(one)));
  };
  return [
    without(next, old).map((one) => row("Adds", words(one, after))),
    without(old, next).map((one) => row("Removes", words(one, before))),
  ];
};

/** @param {Terms} terms */
const budgets = ({ budgets, chains }) =>
  series(budgets.map((one) => [budgetWords(one, chains.length > 1), one.kind === "debt" && " in loans"]));

/** @type {Record<string, [string, Difference]>} */
const TERMS = {
  expiresAt: ["its end date", oldAndNew(({ expiresAt }) => moment(expiresAt))],
  chains: ["its chains", entries(({ chains }) => chains, chainName)],
  apps: ["its Apps", entries(({ apps }) => apps, (app) => foreign(app))],
  tokens: ["who may use it", entries(({ tokens }) => tokens, (id, { tokenNames }) => tokenName(id, tokenNames))],
  targets: ["what may be called", entries(({ targets }) => targets ?? [PLAIN], targetWords)],
  recipients: ["who may be paid", entries(({ recipients }) => recipients, (one) => party(one))],
  spenders: ["who may get an allowance", entries(({ spenders = [] }) => spenders, (one) => party(one))],
  budgets: ["its budgets", oldAndNew(budgets)],
  messages: ["the messages that may be signed", entries(({ messages = [] }) => messages, messageRule)],
  maxToleranceBps: ["its tolerance", oldAndNew((terms) => percent(terms.maxToleranceBps ?? USUAL_TOLERANCE_BPS))],
  maxLossBps: ["its loss limit", oldAndNew(lossLimit)],
  enforced: ["what the chain must enforce", oldAndNew(({ enforced }) => (enforced ? "Everything" : "Nothing"))],
  otherwise: [
    "what happens to the rest",
    oldAndNew(({ otherwise }) => (otherwise === "ask" ? "Held for approval" : "Refused")),
  ],
};

/**
 * @param {string[]} fields Those in which the edit allows more.
 * @param {Terms} before
 * @param {Terms} after
 */
export const widening = (fields, before, after) =>
  fields.map((field) => {
    const [name = field, difference] = TERMS[field] ?? [];
    return notice("warning", h("strong", "", `It allows more in: ${name}.`), difference?.(before, after));
  });
