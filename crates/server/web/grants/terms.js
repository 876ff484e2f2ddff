// A grant's terms, read back: in one sentence, and in full.

import { percent } from "../amounts.js";
import { chainName } from "../chains.js";
import { assetName, listedName, party, tokenName } from "../directory.js";
import { h } from "../dom.js";
import { address, badge, count, facts, foreign, notice } from "../parts.js";
import { moment } from "../time.js";
import { series } from "../words.js";
import { budgetWords } from "./budgets.js";

/** @import { Child } from "../dom.js" */
/** @import { Advice, MessageRule, Target, Terms } from "../owner.js" */

export const USUAL_TOLERANCE_BPS = 100;
/** The target that stands for plain payments and approvals. */
export const PLAIN = "plain";
const NAMED_IN_A_SENTENCE = 3;

/** @param {Target} target */
export const addressOf = (target) => (typeof target === "string" ? target : target.address);

/**
 * @param {Child[]} named
 * @param {string} plural
 */
const few = (named, plural) => (named.length > NAMED_IN_A_SENTENCE ? `${named.length} ${plural}` : series(named, "or"));

/**
 * @param {Target} target
 * @param {Terms} terms
 */
export const targetWords = (target, { chains }) => [
  target === PLAIN ? "Plain payments and approvals" : party(addressOf(target), chains),
  typeof target !== "string" && [" (only ", foreign(target.functions.join(" "), "mono"), ")"],
];

/** @param {Terms} terms Those who alone may be paid and given an allowance, if they may be called too. */
function venuesOf({ recipients, spenders = [], targets }) {
  const isVenue = (/** @type {string} */ one) => spenders.includes(one) && targets?.includes(one);
  return recipients?.length === spenders.length && recipients.every(isVenue) ? recipients : [];
}

/**
 * A listed token needs no address in a sentence.
 * @param {Target} target
 * @param {Terms} terms
 */
function briefTarget(target, terms) {
  const token = { chain: terms.chains[0], asset: addressOf(target) };
  const isListed = typeof target === "string" && terms.chains.length === 1 && listedName(token);
  return isListed ? assetName(token) : targetWords(target, terms);
}

/** @param {Terms} terms */
function deeds(terms) {
  const { recipients, targets, spenders = [], messages = [], budgets, chains } = terms;
  const limits = (/** @type {boolean} */ isDebt) =>
    budgets.filter(({ kind }) => (kind === "debt") === isDebt).map((one) => budgetWords(one, chains.length > 1));
  const [spent, borrowed] = [limits(false), limits(true)];
  const named = (/** @type {string[]} */ list) =>
    few(
      list.map((one) => party(one)),
      "addresses",
    );
  const payees = !recipients ? h("strong", "", "anyone") : recipients.length > 0 ? named(recipients) : "nobody";
  const venues = venuesOf(terms);
  const isTrade = venues.length > 0 && spent.length > 0;
  const others = (targets ?? []).filter((one) => one !== PLAIN && !(isTrade && venues.includes(addressOf(one))));
  const called = others.map((one) => briefTarget(one, terms));
  const [verb, towards] = isTrade ? ["trade", " on "] : ["send", " to "];
  return [
    spent.length > 0 ? [`${verb} up to `, series(spent), towards, payees] : "send nothing",
    borrowed.length > 0 && ["borrow up to ", series(borrowed)],
    called.length > 0 && ["call ", few(called, "contracts")],
    !isTrade && spenders.length > 0 && ["give an allowance to ", named(spenders)],
    messages.length > 0 && [
      `sign ${count(messages.length, "kind")} of message`,
      messages.some(({ unmetered }) => unmetered) && " outside the budgets",
    ],
  ];
}

const USUAL_LOSS = "5% applies, but only where both sides have a price";

/** @param {Terms} terms Any contract that may be called could be a venue. */
const mayTrade = ({ targets }) => (targets ?? []).some((one) => one !== PLAIN);

/** @param {Terms} terms */
export const lossLimit = ({ maxLossBps }) =>
  typeof maxLossBps === "number" ? `Up to ${percent(maxLossBps)}` : [badge("warning", "None set"), ` ${USUAL_LOSS}`];

/** @param {Terms} terms */
export function sentence(terms) {
  const { expiresAt, tokens, apps, chains, maxLossBps, enforced, otherwise } = terms;
  const agents = !tokens
    ? "any agent"
    : tokens.length > 0
      ? few(
          tokens.map((id) => tokenName(id, terms.tokenNames)),
          "agents",
        )
      : "no agent";
  return h(
    "p",
    "sentence",
    [`Until ${moment(expiresAt)}, `, agents, " may ", series(deeds(terms))],
    chains.length === 1 && `, on ${chainName(chains[0])}`,
    apps && [", only through the Apps ", foreign(apps.join(", ") || "(none)")],
    typeof maxLossBps === "number"
      ? `, losing at most ${percent(maxLossBps)} on a trade`
      : mayTrade(terms) && [", with ", h("strong", "", "no loss limit"), ` set for a trade (${USUAL_LOSS})`],
    enforced && ", only where the chain enforces it",
    otherwise === "ask" ? "; anything else is held for approval." : "; anything else is refused.",
  );
}

/** @param {MessageRule} rule */
export const messageRule = ({ verifyingContract, primaryType, chainId, startsWith, unmetered }) => [
  verifyingContract
    ? [foreign(primaryType ?? "", "mono"), " for ", address(verifyingContract), !!chainId && ` on chain ${chainId}`]
    : ["Text that starts with ", foreign(startsWith ?? "", "mono")],
  unmetered && [" ", badge("warning", "Outside the budgets")],
];

/**
 * @template Item
 * @param {Item[]} list
 * @param {(item: Item) => Child} draw
 */
const lines = (list, draw) => (list.length > 0 ? list.map((item) => h("div", "", draw(item))) : "None");

/**
 * Every term but the budgets, which the sentence has in full.
 * @param {Terms & { id?: string }} terms
 */
export function allTerms(terms) {
  const { id, chains, tokens, recipients, targets, spenders = [], apps, messages = [], maxLossBps } = terms;
  const rows = facts([
    ["Chains", chains.map(chainName).join(", ")],
    ["Used by", tokens ? lines(tokens, (id) => tokenName(id, terms.tokenNames)) : "Any agent"],
    ["May be paid", recipients ? lines(recipients, (one) => party(one)) : badge("warning", "Anyone")],
    ["May be called", targets ? lines(targets, (one) => targetWords(one, terms)) : "Only plain payments and approvals"],
    ["May get an allowance", lines(spenders, (one) => party(one))],
    ["Apps", apps ? foreign(apps.join(", ") || "None") : "Any"],
    messages.length > 0 && ["Messages", lines(messages, messageRule)],
    ["Tolerance", `Up to ${percent(terms.maxToleranceBps ?? USUAL_TOLERANCE_BPS)}`],
    (typeof maxLossBps === "number" || mayTrade(terms)) && ["Loss on a trade", lossLimit(terms)],
    ["Enforcement", terms.enforced ? "Only what the chain enforces" : "Not required"],
    !!id && ["Id", h("span", "mono", id)],
  ]);
  return h("details", "terms", h("summary", "", "All terms"), rows);
}

/** @type {[Advice["kind"], import("../parts.js").Tone, string][]} */
const ADVICE = [
  ["missing", "warning", "It cannot pay all that it is meant to"],
  ["adds", "info", "Budgets add up"],
  ["caution", "plain", "Keep in mind"],
];

/** @param {Advice[]} advice */
export const adviceNotices = (advice) =>
  ADVICE.map(([kind, tone, title]) => {
    const points = advice.filter((one) => one.kind === kind).map(({ message }) => h("li", "", foreign(message)));
    return points.length > 0 && notice(tone, h("strong", "", title), h("ul", "points", points));
  });
