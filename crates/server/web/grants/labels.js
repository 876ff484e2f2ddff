// Symbols and decimals, as the chain gives them.

import { get } from "../api.js";

/** @import { Budget, Chain, Label } from "../types.js" */

/**
 * @param {Chain} chain
 * @param {string} asset
 * @returns {Promise<Label>}
 */
export const readLabel = (chain, asset) => get(`label?${new URLSearchParams({ chain: String(chain), asset })}`);

/** @type {Map<string, Label>} One address may be another token on another chain. */
const known = new Map();

/**
 * While a node is down its assets have no label, and their budgets are shown in base units.
 * @param {Budget[]} budgets
 */
export const labelsOf = (budgets) =>
  Promise.all(
    budgets.map(async ({ chain, asset }) => {
      const key = `${chain}:${asset}`;
      const label = known.get(key) ?? (await readLabel(chain, asset).catch(() => null));
      if (label) known.set(key, label);
      return label ?? {};
    }),
  );
