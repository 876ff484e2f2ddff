// Writing budgets, in dollars or in token units.

import { symbol } from "../amounts.js";
import { chainName } from "../chains.js";
import { DAY_SECONDS } from "../days.js";
import { assetKey, assetName, directory, labelOf, readLabel } from "../directory.js";
import { fill, h } from "../dom.js";
import { button, field, foreign, messageOf, select } from "../parts.js";
import { toBaseUnits, toUnits } from "../units.js";
import { period } from "../words.js";
import { assetsOf, budgetWords, isInDollars } from "./budgets.js";
import { checkbox, reading } from "./inputs.js";

/** @import { Budget, ChainAsset } from "../owner.js" */
/** @import { Chain } from "../types.js" */
/** @typedef {{ chains: Chain[], priced: ChainAsset[] }} Market The wallet's chains, and their assets that have a price. */
/** @typedef {{ fields: import("../dom.js").Child, read: () => Promise<Budget> }} Row */

const WINDOWS = [3600, DAY_SECONDS, 7 * DAY_SECONDS, 30 * DAY_SECONDS];
const DOLLAR_DECIMALS = 6;

/** @param {ChainAsset} which */
async function measure(which) {
  const { decimals, ...label } = await readLabel(which);
  if (typeof decimals !== "number")
    throw new Error(`${which.asset} gives no decimals on ${chainName(which.chain)}. Is it a token there?`);
  return { ...label, decimals };
}

/**
 * @param {string} baseUnits
 * @param {number} decimals
 * @param {string} [multiplier]
 */
function typedUnits(baseUnits, decimals, multiplier) {
  const { whole, fraction } = toUnits(baseUnits, decimals, multiplier);
  return fraction ? `${whole}.${fraction}` : whole;
}

/**
 * What a budget counts: dollars over some assets, a listed asset, or any token by its address.
 * @param {Market} market
 * @param {Budget} budget
 */
function unitInput({ chains, priced }, budget) {
  const on = (/** @type {ChainAsset} */ { chain }) => (chains.length > 1 ? ` on ${chainName(chain)}` : "");
  const listed = directory.assets.filter(({ chain }) => chains.includes(chain));
  const [own] = isInDollars(budget) ? [] : assetsOf(budget);
  const countable = [...new Map([...(budget.assets ?? []), ...priced].map((one) => [assetKey(one), one])).values()];
  /** @type {[string, string][]} */
  const options = listed.map((one) => [assetKey(one), one.name + on(one)]);
  if (countable.length > 0) options.unshift(["usd", "Dollars"]);
  const start = !own ? "usd" : options.some(([key]) => key === assetKey(own)) ? assetKey(own) : "other";
  const unit = select([...options, ["other", "Another token"]], start);

  const counted = new Set(budget.assets?.map(assetKey));
  const boxes = countable.map((one) => ({ one, ...checkbox([assetName(one), on(one)], counted.has(assetKey(one))) }));
  const known = [...new Set([...chains, ...(own ? [own.chain] : [])])];
  const chain = select(
    known.map((one) => [String(one), chainName(one)]),
    String(own?.chain),
  );
  const token = h("input", {
    class: "mono",
    autocomplete: "off",
    spellcheck: "false",
    value: start === "other" && own.asset,
  });
  const found = h("span", { role: "status" });
  const kind = select(
    [
      ["spend", "Spending"],
      ["debt", "Borrowing"],
    ],
    budget.kind,
  );
  const over = h(
    "fieldset",
    "",
    h("legend", "", "Assets that may leave"),
    h(
      "div",
      "choices",
      boxes.map(({ element }) => element),
    ),
  );
  const other = h("div", "columns wide-last", field("Chain", chain), field("Token address", token, found));
  const purpose = field("What it limits", kind);
  const arrange = () => {
    [over.hidden, purpose.hidden, other.hidden] = [unit.value !== "usd", unit.value === "usd", unit.value !== "other"];
  };
  unit.addEventListener("change", arrange);
  arrange();

  const typed = () => ({ chain: known[chain.selectedIndex], asset: token.value.trim() });
  async function describe() {
    const which = typed();
    const words = await measure(which).then(
      (label) => [
        "Amounts are in ",
        symbol({ ...label, ...which, amount: "0" }),
        `, which has ${label.decimals} decimals.`,
      ],
      (error) => foreign(messageOf(error)),
    );
    if (assetKey(which) === assetKey(typed())) fill(found, which.asset && words);
  }
  chain.onchange = token.onchange = describe;

  /** @returns {Budget} */
  function read() {
    if (unit.value === "usd") {
      const assets = boxes.filter(({ control }) => control.checked).map(({ one }) => one);
      if (assets.length === 0) throw new Error("choose the assets that may leave");
      return { asset: "usd", assets };
    }
    const { chain, asset } = listed.find((one) => assetKey(one) === unit.value) ?? typed();
    if (!asset) throw new Error("give the token’s address");
    return { chain, asset, kind: kind.value === "debt" ? "debt" : "spend" };
  }
  return {
    fields: [h("div", "columns", field("Counted in", unit), purpose), over, other],
    read: () => reading("Budget", unit, read),
  };
}

/**
 * @param {Market} market
 * @param {Budget} budget
 * @returns {Row}
 */
function budgetRow(market, budget) {
  const { decimals, multiplier } = isInDollars(budget) ? {} : labelOf(assetsOf(budget)[0]);
  if (!isInDollars(budget) && typeof decimals !== "number" && (budget.perWindow || budget.perCommit)) {
    const words = h("p", "", budgetWords(budget, true), ". The node gives no decimals for it, so it stays as it is.");
    return { fields: words, read: async () => budget };
  }
  const unit = unitInput(market, budget);
  const [perWindow, perCommit] = [budget.perWindow, budget.perCommit].map((limit) => {
    const value = limit && typeof decimals === "number" ? typedUnits(limit, decimals, multiplier) : limit;
    return h("input", { inputmode: "decimal", autocomplete: "off", value });
  });
  const seconds = budget.windowSeconds ?? DAY_SECONDS;
  const window = select(
    [...new Set([...WINDOWS, seconds])].map((one) => [String(one), period(one)]),
    String(seconds),
  );

  async function read() {
    const counts = unit.read();
    const scale = isInDollars(counts) ? null : await measure(assetsOf(counts)[0]);
    const isSameUnit = counts.asset === budget.asset && counts.chain === budget.chain;
    /** @type {(label: string, input: HTMLInputElement, before?: string) => string | undefined} */
    const parse = (label, input, before) =>
      reading(label, input, () => {
        // Under a multiplier, reading back what was shown would round it.
        if (isSameUnit && input.value === input.defaultValue) return before;
        if (!input.value.trim()) return undefined;
        if (scale) return toBaseUnits(input.value, scale.decimals, scale.multiplier);
        return typedUnits(toBaseUnits(input.value.replace(/^\s*\$/, ""), DOLLAR_DECIMALS), DOLLAR_DECIMALS);
      });
    const limits = {
      perWindow: parse("Limit per period", perWindow, budget.perWindow),
      perCommit: parse("Limit at a time", perCommit, budget.perCommit),
    };
    if (!limits.perWindow && !limits.perCommit)
      throw new Error("Give each budget a limit per period, a limit at a time, or both.");
    return { ...counts, ...limits, windowSeconds: limits.perWindow ? Number(window.value) : undefined };
  }
  const limits = [field("Limit per period", perWindow), field("In any", window), field("Limit at a time", perCommit)];
  return { fields: [unit.fields, h("div", "columns", limits)], read };
}

/** @param {Market} market Dollars if there are prices, and on one chain only, as an address may differ on another. */
export function emptyBudget({ chains, priced }) {
  const chain = priced[0]?.chain ?? chains[0];
  return priced.length > 0
    ? { asset: "usd", assets: priced.filter((one) => one.chain === chain) }
    : { chain, asset: "native" };
}

/**
 * @param {Market} market
 * @param {Budget[]} budgets
 */
export function budgetsInput(market, budgets) {
  const list = h("div", "stack");
  /** @type {Set<Row>} */
  const rows = new Set();
  /** @param {Budget} budget */
  function add(budget) {
    const row = budgetRow(market, budget);
    const remove = () => (rows.delete(row), element.remove(), another.focus());
    /** @type {HTMLElement} */
    const element = h(
      "fieldset",
      "budget-row",
      h("legend", "", "Budget"),
      row.fields,
      button("quiet", remove, "Remove"),
    );
    rows.add(row);
    list.append(element);
  }
  const another = button("", () => add({ chain: market.chains[0], asset: "native" }), "Add a budget");
  budgets.forEach(add);
  const hint = h("span", "muted small", "Only assets with a budget may leave. Fees count against the chain’s coin.");
  return {
    element: [list, h("div", "inline centred", another, hint)],
    async read() {
      if (rows.size === 0) throw new Error("Add a budget: an asset without one may not leave the wallet.");
      return Promise.all([...rows].map((row) => row.read()));
    },
  };
}
