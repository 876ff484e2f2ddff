// Writing a grant, with its budgets in token units.

import { symbol } from "../amounts.js";
import { call, now } from "../api.js";
import { chainName, familyOf } from "../chains.js";
import { fill, h } from "../dom.js";
import { button, field, foreign, form, messageOf, select, worker } from "../parts.js";
import { newKey } from "../signing/reading.js";
import { toBaseUnits } from "../units.js";
import { readLabel } from "./labels.js";

/** @import { Budget, Chain, Family, Me, Target } from "../types.js" */

const DAY = 86_400;

/** @type {[string, string][]} */
const WINDOWS = [
  ["3600", "Hour"],
  [String(DAY), "Day"],
  [String(7 * DAY), "Week"],
  [String(30 * DAY), "30 days"],
];

/**
 * @param {Chain[]} chains
 * @param {(row: HTMLElement) => void} remove
 */
function budgetRow(chains, remove) {
  const chain = select(chains.map((one) => [String(one), chainName(one)]));
  const token = h("input", {
    class: "mono",
    autocomplete: "off",
    spellcheck: "false",
    placeholder: "Empty for the chain’s coin",
  });
  const [perWindow, perCommit] = [0, 1].map(() => h("input", { inputmode: "decimal", autocomplete: "off" }));
  const window = select(WINDOWS, String(DAY));
  const kind = select([
    ["spend", "Spending"],
    ["debt", "Borrowing"],
  ]);
  const found = h("span", { role: "status" });
  const chosen = () => ({ chain: chains[chain.selectedIndex], asset: token.value.trim() || "native" });

  /** @param {ReturnType<typeof chosen>} which */
  async function measure({ chain, asset }) {
    const { decimals, ...label } = await readLabel(chain, asset);
    if (decimals === undefined || decimals === null)
      throw new Error(`${asset} gives no decimals on ${chainName(chain)}. Is it a token there?`);
    return { ...label, decimals };
  }

  async function describe() {
    const which = chosen();
    const words = await measure(which).then(
      (label) => [
        "Amounts are in ",
        symbol({ ...label, ...which, amount: "0" }),
        `, which has ${label.decimals} decimals.`,
      ],
      (error) => foreign(messageOf(error)),
    );
    if (JSON.stringify(which) === JSON.stringify(chosen())) fill(found, words);
  }
  chain.onchange = token.onchange = describe;
  describe();

  /** @type {HTMLElement} */
  const element = h(
    "fieldset",
    "budget-row",
    h("legend", "", "Budget"),
    h("div", "columns wide-last", field("Chain", chain), field("Token address", token, found)),
    h(
      "div",
      "columns",
      field("Limit per period", perWindow),
      field("Rolling period", window),
      field("Limit at a time", perCommit),
    ),
    field("What it limits", kind),
    button("quiet", () => remove(element), "Remove"),
  );

  /** @returns {Promise<Budget>} */
  async function read() {
    const which = chosen();
    const { decimals, multiplier } = await measure(which);
    /** @type {(name: string, input: HTMLInputElement) => string | undefined} */
    const parse = (name, input) => {
      try {
        return input.value.trim() ? toBaseUnits(input.value, decimals, multiplier) : undefined;
      } catch (error) {
        input.focus();
        throw new Error(`${name}: ${messageOf(error)}.`);
      }
    };
    const limits = { perWindow: parse("Limit per period", perWindow), perCommit: parse("Limit at a time", perCommit) };
    if (!limits.perWindow && !limits.perCommit)
      throw new Error("Give each budget a limit per period, a limit at a time, or both.");
    const windowSeconds = limits.perWindow ? Number(window.value) : undefined;
    return { ...which, kind: kind.value === "debt" ? "debt" : "spend", ...limits, windowSeconds };
  }
  return { element, read };
}

/**
 * Left empty, it is left out of the grant.
 * @param {{ value: string }} input
 */
const entries = (input) => input.value.match(/[^\s,;]+/g) ?? undefined;

/**
 * A signature has commas of its own, so a target with a function takes a whole line.
 * @param {HTMLTextAreaElement} input
 */
function targetEntries({ value }) {
  const targets = value.split("\n").flatMap((line) => {
    const [, address, named] = /^\s*(\w+)\s*:(.+)$/.exec(line.trimEnd()) ?? [];
    /** @type {Target[]} */
    const entry = named ? [{ address, functions: [named.trim()] }] : (entries({ value: line }) ?? []);
    return entry;
  });
  return targets.length > 0 ? targets : undefined;
}

/**
 * @param {Me} me
 * @param {string} wallet
 * @param {Family} family
 * @param {() => Promise<void>} close
 */
export function grantForm(me, wallet, family, close) {
  const { alert, run } = worker();
  const chains = me.chains.filter((chain) => familyOf(chain) === family);
  const budgets = h("div", "stack");
  /** @type {ReturnType<typeof budgetRow>[]} */
  let rows = [];
  /** @param {typeof rows} next */
  const setRows = (next) =>
    fill(
      budgets,
      (rows = next).map(({ element }) => element),
    );
  const addRow = () =>
    setRows([...rows, budgetRow(chains, (gone) => setRows(rows.filter(({ element }) => element !== gone)))]);
  addRow();

  const [recipients, targets, spenders] = [0, 1, 2].map(() =>
    h("textarea", { class: "mono", rows: "2", spellcheck: "false" }),
  );
  const apps = h("input", { autocomplete: "off", spellcheck: "false", placeholder: "Any" });
  const days = h("input", { type: "number", min: "1", max: "36500", value: "7", required: true });
  const tolerance = h("input", { type: "number", min: "0", max: "100", step: "0.01", value: "1", required: true });
  const enforced = h("input", { type: "checkbox" });
  const otherwise = select([
    ["refuse", "Refuse it"],
    ["ask", "Hold it for me"],
  ]);
  // Both are fixed now, so that sending the form again cannot make a second grant.
  const [key, opened] = [newKey(), now()];

  async function create() {
    if (rows.length === 0) throw new Error("Add a budget: an asset without one may not leave the wallet.");
    const limits = await Promise.all(rows.map((row) => row.read()));
    const body = {
      expiresAt: opened + days.valueAsNumber * DAY,
      chains: [...new Set(limits.map(({ chain }) => chain))],
      budgets: limits,
      recipients: entries(recipients),
      targets: targetEntries(targets),
      spenders: entries(spenders),
      apps: entries(apps),
      maxToleranceBps: Math.round(tolerance.valueAsNumber * 100),
      enforced: enforced.checked,
      otherwise: otherwise.value,
    };
    await call("POST", `wallets/${wallet}/grants`, { body, key });
    await close();
  }

  const element = form(
    () => run(create),
    h("h3", "", "New grant"),
    h(
      "p",
      "muted small",
      "Only assets with a budget may leave. Fees count against the chain’s coin, so give that one too.",
    ),
    budgets,
    h("div", "", button("", addRow, "Add a budget")),
    field(
      "Recipients",
      recipients,
      "Who may gain what the wallet loses, pools included. One address a line. Empty allows anyone.",
    ),
    field(
      "Targets",
      targets,
      `The ${family === "evm" ? "contracts and addresses" : "programs"} that may be called, one a line, with the tokens that are sent or approved. Write address:function to allow only that one, even where its effects cannot be measured. Empty allows only plain payments and approvals.`,
    ),
    field("Spenders", spenders, "Who may be given an allowance. Empty allows nobody."),
    h(
      "div",
      "columns",
      field("Apps", apps),
      field("Days until it ends", days),
      field("What it does not cover", otherwise),
    ),
    field("Widest tolerance, in percent", tolerance, "How much worse than its preview an agent may let an amount be."),
    h(
      "div",
      "field",
      h("label", "check", enforced, "Cover only what the chain enforces"),
      h(
        "small",
        "",
        family === "evm"
          ? "The chain then undoes an Action whose amounts are worse than its preview. This needs a smart account."
          : "The chain then fails a transaction that leaves the wallet less than its preview.",
      ),
    ),
    alert,
    h("div", "inline", h("button", "primary", "Create grant"), button("", close, "Cancel")),
  );
  element.className = "grant";
  return element;
}
