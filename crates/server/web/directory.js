// What the account calls its payees, assets and tokens, and what the chain says of an asset.

import { amount, symbol } from "./amounts.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { sleep } from "./live.js";
import { readList } from "./paging.js";
import { address, foreign } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { ChainAsset, Contact, Token } from "./owner.js" */
/** @import { Chain, Label } from "./types.js" */

const MOST_TOKENS = 500;
const NODE_PATIENCE_MILLISECONDS = 1500;

export const directory = {
  /** Rises when a label arrives, so that what was drawn without it is drawn again. */
  edition: 0,
  /** @type {Contact[]} */
  contacts: [],
  /** @type {(ChainAsset & { name: string })[]} The coins, and the tokens that the operator lists. */
  assets: [],
  /** @type {Token[]} */
  tokens: [],
};

async function readNames() {
  const [{ contacts }, { assets, coins }, tokens] = await Promise.all([
    get("address-book"),
    get("assets"),
    readList("tokens", "tokens", MOST_TOKENS),
  ]);
  /** @param {{ chain: Chain, name: string, address?: string }} listed */
  const asset = ({ chain, name, address = "native" }) => ({ chain, name, asset: address });
  Object.assign(directory, { contacts, assets: [...coins, ...assets].map(asset), tokens: tokens.items });
}

/** @type {Promise<void> | undefined} */
let reading;

/** Fills the directory, once. */
export const learnNames = () =>
  (reading ??= readNames().catch((error) => {
    reading = undefined;
    throw error;
  }));

/** @param {ChainAsset} which One address may be another token on another chain. */
export const assetKey = ({ chain, asset }) => `${chain}:${asset}`;

/** @type {Map<string, Label>} */
const labels = new Map();
/** @type {Map<string, Promise<Label>>} */
const asked = new Map();

/** @param {ChainAsset} which */
export function readLabel(which) {
  const key = assetKey(which);
  const ask = () =>
    get(`label?${new URLSearchParams({ chain: String(which.chain), asset: which.asset })}`).then(
      (label) => (labels.set(key, label), directory.edition++, label),
      (error) => (asked.delete(key), Promise.reject(error)),
    );
  const answer = asked.get(key) ?? ask();
  asked.set(key, answer);
  return answer;
}

/**
 * A node that is slow or down holds up no screen. Until it answers, its assets are shown in base units.
 * @param {ChainAsset[]} assets
 */
export const learnLabels = (assets) =>
  Promise.race([Promise.allSettled(assets.map(readLabel)), sleep(NODE_PATIENCE_MILLISECONDS)]);

/** @param {ChainAsset} which */
export const labelOf = (which) => labels.get(assetKey(which)) ?? {};

/** @param {ChainAsset} which */
export const listedName = (which) => directory.assets.find((one) => assetKey(one) === assetKey(which))?.name;

/**
 * A token chooses its own symbol, so one that the operator does not list under that symbol is given with its address.
 * @param {ChainAsset} which
 * @param {Label} label
 */
export const unlistedMark = (which, label) =>
  which.asset !== "native" && (!label.symbol || listedName(which) !== label.symbol) && [" at ", address(which.asset)];

/**
 * @param {ChainAsset} which
 * @returns {Child}
 */
export function assetName(which) {
  const [name, label] = [listedName(which), labelOf(which)];
  return name ? foreign(name) : [symbol({ ...label, ...which, amount: "0" }), unlistedMark(which, label)];
}

/**
 * @param {ChainAsset} which
 * @param {string} baseUnits
 */
export const amountOf = (which, baseUnits) => amount({ ...labelOf(which), asset: which.asset, amount: baseUnits });

/**
 * An address, after its name if it has one.
 * @param {string} account
 * @param {Chain[]} chains A listed token is named only where it is that token on each of them.
 */
export function party(account, chains = []) {
  const [listed, ...others] = chains.map((chain) => listedName({ chain, asset: account }));
  const contact = directory.contacts.find((one) => one.address === account);
  const name = contact?.name ?? (others.every((other) => other === listed) ? listed : undefined);
  return h("span", "party-name", name && [foreign(name, "name"), " "], address(account));
}

/**
 * @param {string} id
 * @param {Record<string, string>} [names] Those that came with a grant, for a reader who cannot list tokens.
 */
export function tokenName(id, names) {
  const name = names?.[id] ?? directory.tokens.find((token) => token.id === id)?.name;
  return name ? foreign(name, "name") : ["the token ", h("span", "mono", id)];
}
