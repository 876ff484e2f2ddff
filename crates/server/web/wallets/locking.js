// Locking and unlocking. Whatever may unlock says how many locks the owner saw, so that it cannot undo a newer one.

import { call, change } from "../api.js";

/** @import { LinkedWallet, Mode } from "../types.js" */

/**
 * @param {LinkedWallet} wallet
 * @param {Mode} mode
 */
export const setMode = ({ address, locks }, mode) =>
  change("PUT", `wallets/${address}/policy`, { body: { mode, ifLocks: locks } });

/**
 * @param {LinkedWallet[]} wallets No other is unlocked.
 * @returns {Promise<LinkedWallet[]>} Those that stay locked, with no unlock that waits for more people.
 */
export async function unlockThese(wallets) {
  const body = { wallets: wallets.map(({ address, locks }) => ({ address, ifLocks: locks })) };
  const { stillLocked = [] } = (await change("POST", "wallets/unlock", { body })).answer;
  return wallets.filter(({ address }) => stillLocked.includes(address));
}

/** @param {string} wallet */
export const lock = (wallet) => call("PUT", `wallets/${wallet}/policy`, { body: { mode: "denied" } });

export const lockAll = () => call("POST", "wallets/lock");
