// The form for a grant's terms. It knows which of them the owner has touched.

import { dateOf, midnight, startOfDate } from "../days.js";
import { h } from "../dom.js";
import { field, select } from "../parts.js";
import { budgetsInput } from "./budget-input.js";
import { assetsOf } from "./budgets.js";
import { addressesInput, agentsInput, checkbox, percentInput, recipientsInput, targetsInput, words } from "./inputs.js";
import { withVenues } from "./intents.js";
import { USUAL_TOLERANCE_BPS } from "./terms.js";

/** @import { Budget, Terms } from "../owner.js" */
/** @import { Family } from "../types.js" */
/** @import { Market } from "./budget-input.js" */

const HINTS = {
  evm: {
    venue: "The exchange’s or the router’s address.",
    pools: "The venue itself may be paid. If it is a router, add the pools that end up with the funds, one a line.",
    enforced: "The chain then undoes an Action whose amounts are worse than its preview. This needs a smart account.",
  },
  svm: {
    venue: "The exchange’s program.",
    pools: "A program holds no funds itself. Give the owner of each pool’s token accounts, and anyone who takes a fee, one a line.",
    enforced: "The chain then fails a transaction that leaves the wallet less than its preview.",
  },
};

/**
 * @param {Terms} start
 * @param {Family} family
 * @param {boolean} isTrade
 */
function inputsFor(start, family, isTrade) {
  const last = h("input", { type: "date", required: true, value: dateOf(start.expiresAt - 1) });
  const apps = h("input", {
    autocomplete: "off",
    spellcheck: "false",
    placeholder: "Any",
    value: start.apps?.join(", "),
  });
  const otherwise = select(
    [
      ["refuse", "Refuse it"],
      ["ask", "Hold it for approval"],
    ],
    start.otherwise,
  );
  const enforced = checkbox("Cover only what the chain enforces", start.enforced ?? false);
  return {
    recipients: recipientsInput(isTrade ? HINTS[family].pools : "One address a line.", family, start.recipients),
    tokens: agentsInput(start.tokens),
    expiresAt: { element: field("Last day", last), read: () => midnight(startOfDate(last.value), 1) },
    otherwise: { element: field("What it does not cover", otherwise), read: () => otherwise.value },
    maxLossBps: percentInput(
      "Most that a trade may lose, in percent",
      "At its worst case. Both sides need a price. A plain payment, even to a pool, is limited only by the budget.",
      start.maxLossBps,
    ),
    targets: targetsInput(family, start.targets),
    spenders: addressesInput("Who may get an allowance", "Empty allows nobody.", family, start.spenders ?? []),
    apps: { element: field("Apps", apps), read: () => (apps.value.trim() ? words(apps.value) : null) },
    maxToleranceBps: percentInput(
      "Widest tolerance, in percent",
      "How much worse than its preview an agent may let an amount be.",
      start.maxToleranceBps ?? USUAL_TOLERANCE_BPS,
    ),
    enforced: {
      element: h("div", "", enforced.element, h("small", "muted", HINTS[family].enforced)),
      read: () => enforced.control.checked,
    },
  };
}

/** @param {Budget[]} budgets Without what the server adds to them, and alike however they were written. */
const essence = (budgets) =>
  JSON.stringify(
    budgets.map((one) => [
      one.asset,
      assetsOf(one).map(({ chain, asset }) => [chain, asset]),
      one.kind ?? "spend",
      one.perWindow,
      one.perCommit,
      one.windowSeconds,
    ]),
  );

/**
 * @param {Terms} start
 * @param {{ family: Family, market: Market, isTrade: boolean }} options A trade asks for its venues.
 */
export function termsForm(start, { family, market, isTrade }) {
  const inputs = inputsFor(start, family, isTrade);
  const budgets = budgetsInput(
    market,
    start.budgets.map(({ asset, chain, assets, kind, perWindow, perCommit, windowSeconds }) => ({
      asset,
      chain,
      assets,
      kind,
      perWindow,
      perCommit,
      windowSeconds,
    })),
  );
  const venues = addressesInput("Venue", HINTS[family].venue, family, []);
  /** @returns {Record<string, unknown>} */
  const readInputs = () => Object.fromEntries(Object.entries(inputs).map(([name, { read }]) => [name, read()]));
  const untouched = readInputs();
  const trades = isTrade || typeof start.maxLossBps === "number" || Boolean(start.targets);
  const rare = [
    !trades && inputs.maxLossBps,
    inputs.targets,
    inputs.spenders,
    inputs.apps,
    inputs.maxToleranceBps,
    inputs.enforced,
  ];

  /** @param {Budget[]} limits */
  const chainsFor = (limits) => [...new Set([...start.chains, ...limits.flatMap(assetsOf).map(({ chain }) => chain)])];

  return {
    fields: [
      isTrade && venues.element,
      inputs.recipients.element,
      budgets.element,
      trades && inputs.maxLossBps.element,
      inputs.tokens.element,
      h("div", "columns", inputs.expiresAt.element, inputs.otherwise.element),
      h(
        "details",
        "",
        h("summary", "", "More terms"),
        h(
          "div",
          "stack",
          rare.map((input) => input && input.element),
        ),
      ),
    ],

    /** The terms of a new grant. */
    async whole() {
      const typed = readInputs();
      const limits = await budgets.read();
      const terms = /** @type {Terms} */ ({ ...typed, budgets: limits, chains: chainsFor(limits) });
      if (!isTrade) return terms;
      if (venues.read().length === 0) throw new Error("Venue: give its address.");
      return withVenues(terms, venues.read(), family);
    },

    /** Only what differs from the start, so that an edit leaves alone whatever the form cannot show exactly. */
    async changed() {
      const differs = (/** @type {[string, unknown]} */ [name, value]) =>
        JSON.stringify(value) !== JSON.stringify(untouched[name]);
      const typed = Object.entries(readInputs()).filter(differs);
      const limits = await budgets.read();
      return {
        ...Object.fromEntries(typed),
        ...(essence(limits) !== essence(start.budgets) && { budgets: limits }),
        ...(chainsFor(limits).length > start.chains.length && { chains: chainsFor(limits) }),
      };
    },
  };
}
