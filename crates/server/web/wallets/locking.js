// Locking and unlocking. Whatever may unlock says how many locks the owner saw, so that it cannot undo a newer one.

import { call, change } from "../api.js";

/** @import { LinkedWallet, Mode } from "../types.js" */

/** As many as fit in a request, with room to spare. */
const UNLOCKED_AT_ONCE = 5000;

/**
 * @param {LinkedWallet} wallet
 * @param {Mode} mode
 */
export const setMode = ({ address, locks, mode: ifMode }, mode) =>
  change("PUT", `wallets/${address}/policy`, { body: { mode, ifMode, ifLocks: locks } });

/**
 * @param {LinkedWallet[]} wallets No other is unlocked.
 * @returns {Promise<LinkedWallet[]>} Those that stay locked, with no unlock that waits for more people.
 */
export async function unlockThese(wallets) {
  const seen = wallets.map(({ address, locks }) => ({ address, ifLocks: locks }));
  const left = new Set();
  while (seen.length > 0) {
    const { answer } = await change("POST", "wallets/unlock", { body: { wallets: seen.splice(0, UNLOCKED_AT_ONCE) } });
    for (const address of answer.stillLocked) left.add(address);
  }
  return wallets.filter(({ address }) => left.has(address));
}

/** @param {string} wallet */
export const lock = (wallet) => call("PUT", `wallets/${wallet}/policy`, { body: { mode: "denied" } });

export const lockAll = () => call("POST", "wallets/lock");
