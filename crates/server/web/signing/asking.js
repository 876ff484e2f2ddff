// While a wallet's prompt is open, and what its refusal proves.

import { ApiError, call, isRefusal } from "../api.js";

export const ALREADY_ASKED = "A wallet has already been asked for this transaction, so it was not asked again.";
export const NOT_OFFERED = "This Action is no longer on offer to the wallet, so the wallet was not asked.";

/** EIP-1193's "rejected", "unauthorized" and "unsupported", then WalletConnect's and ethers' "rejected". */
const DECLINES = [4001, 4100, 4200, 5000, "ACTION_REJECTED"];
/** The words must name the person, since a node "rejects" too, and may do so after another has taken the transaction. */
const BY_THE_PERSON = /\buser (has )?(rejected|denied|declined|cancell?ed)\b|\b(rejected|denied|declined|cancell?ed) by (the )?user\b/i;

/**
 * Whether a wallet's error shows that it sent nothing. After any other, the transaction may be on its way.
 * @param {any} error Some wallets wrap the one that has the code.
 */
export const isDecline = (error) =>
  [error, error?.cause, error?.data?.originalError].some(
    (one) => DECLINES.includes(one?.code) || BY_THE_PERSON.test(String(one?.message ?? one)),
  );

/**
 * Records that a wallet is about to be asked.
 * @param {string} id The Action's.
 * @param {string} leg
 * @param {{ revision: number, attempt: number, pin: string }} body
 * @returns {Promise<boolean>} False if the Action has moved on, and is to be read again.
 */
export async function recordPrompt(id, leg, body) {
  try {
    await call("PUT", `actions/${id}/prompt/${leg}`, { body });
    return true;
  } catch (error) {
    if (isRefusal(error, "result_mismatch")) throw new Error(NOT_OFFERED);
    if (!isRefusal(error, "revision_conflict")) throw error;
    if (error instanceof ApiError && error.field === "attempt") throw new Error(ALREADY_ASKED);
    return false;
  }
}

let openPrompts = 0;

export const isPromptOpen = () => openPrompts > 0;

addEventListener("beforeunload", (event) => isPromptOpen() && event.preventDefault());

/**
 * Leaving the page would lose the wallet's answer, so the browser asks first.
 * @template Answer
 * @param {() => Promise<Answer>} prompt
 */
export async function whileAsking(prompt) {
  openPrompts++;
  try {
    return await prompt();
  } finally {
    openPrompts--;
  }
}

/**
 * Two tabs that asked at once would be given one nonce. A page that is served over plain HTTP has no locks.
 * @param {string} owner
 * @param {() => Promise<void>} work
 */
export async function inThisTabAlone(owner, work) {
  if (!navigator.locks) return work();
  await navigator.locks.request(`lockgate:asking:${owner}`, { ifAvailable: true }, (lock) => {
    if (!lock) throw new Error("Another tab is sending with this wallet. Finish there first.");
    return work();
  });
}
