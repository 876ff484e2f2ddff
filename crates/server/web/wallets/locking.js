// A lock is sent at once, and has the last word over a change of mode that is still on its way.

import { call, change } from "../api.js";

/** @type {Set<{ wallet: string | null, answer: Promise<unknown> }>} Null stands for every wallet. */
const underWay = new Set();

/**
 * @template Answer
 * @param {string | null} wallet
 * @param {Promise<Answer>} answer Of a request that may leave the wallet unlocked.
 */
export function mayUnlock(wallet, answer) {
  const request = { wallet, answer };
  underWay.add(request);
  return answer.finally(() => underWay.delete(request));
}

/**
 * The server refuses it if the wallet no longer has the mode that the owner saw, as after a lock.
 * @param {import("../types.js").LinkedWallet} wallet
 * @param {import("../types.js").Mode} mode
 */
export function setMode({ address, mode: ifMode }, mode) {
  const answer = change("PUT", `wallets/${address}/policy`, { body: { mode, ifMode } });
  return ifMode === "denied" ? mayUnlock(address, answer) : answer;
}

export const unlockAll = () => mayUnlock(null, change("POST", "wallets/unlock"));

/**
 * @param {string | null} wallet Null for every wallet.
 * @param {() => Promise<void>} refresh
 */
export async function lock(wallet, refresh) {
  const send = () =>
    wallet ? call("PUT", `wallets/${wallet}/policy`, { body: { mode: "denied" } }) : call("POST", "wallets/lock");
  const rivals = [...underWay].filter((one) => !wallet || !one.wallet || one.wallet === wallet);
  // Not after the first answer or a refresh, either of which may be slow while the wallet stands unlocked.
  const again = rivals.map(({ answer }) => answer.then(send, send));
  await Promise.all([send(), ...again].map((sent) => sent.then(refresh)));
}
