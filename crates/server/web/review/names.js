// Names from the server's list of assets and the owner's address book. Each stands beside its address, never for it.

import { tokenLine } from "../amounts.js";
import { chainOf } from "../chains.js";
import { h } from "../dom.js";
import { address, foreign } from "../parts.js";

/** @import { Amount, Review } from "../types.js" */

/**
 * @param {string} source
 * @param {string | undefined} name
 */
const listed = (source, name) => !!name && h("div", "listed", h("span", "muted", source), foreign(name));

/**
 * @param {string} account
 * @param {Review} review
 */
export const namedAddress = (account, { names }) => [
  listed("In your address book as ", names.contacts.find((contact) => contact.address === account)?.name),
  address(account),
];

/**
 * @param {Amount} value
 * @param {Review} review
 */
export function namedToken(value, { names }) {
  const asset = names.assets.find(({ chain, address }) => chain === chainOf(value) && address === value.asset);
  return tokenLine(value, listed("Listed as ", asset?.name));
}
