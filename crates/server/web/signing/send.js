// Sending an Action's legs through a browser wallet, each at most once.
//
// The server records a prompt before the wallet is asked, and refuses a second one. The record stands until the leg
// is reported or the wallet declines, so whatever interrupts this, the next attempt knows of it.

import { call } from "../api.js";
import { chainOf } from "../chains.js";
import { sleep } from "../live.js";
import { messageOf } from "../parts.js";
import { ALREADY_ASKED, NOT_OFFERED, inThisTabAlone, isDecline, recordPrompt, whileAsking } from "./asking.js";
import { altered, deliver } from "./outbox.js";
import { legIndex, readAction } from "./reading.js";

/** @import { Action, Asker, BrowserWallet, Prompt, ReadyLeg } from "../types.js" */

export const TERMINAL_PIN = "command line";
const LANDED = ["mined", "succeeded", "unverified"];
/** About twenty seconds, in which to read a prompt and confirm it. */
const BLOCKS_TO_CONFIRM = 50;
const BLOCKHASH_WAITS = 45;
const NOT_SIMULATED = " It was not simulated again, since the node cannot trace an earlier transaction.";
const NOT_RENEWED =
  "Its blockhash has run out and was not renewed, so the wallet was not asked. It may have been sent from elsewhere.";

/**
 * @param {Action} action
 * @param {number} index
 */
export function chainOfLeg({ request }, index) {
  if (request.type === "sign") return chainOf(request);
  return request.type === "execute_evm" ? request.transactions[index].chain_id : request.transactions[index].cluster;
}

/**
 * Whether to wait for the server to renew a Solana blockhash, which it does only once that has run out.
 * @param {Action} action
 * @param {number} index
 * @param {number | null | undefined} blocksLeft
 * @param {Prompt | null} prompt One that was given this very blockhash is refused by the wallet's `prepare`.
 */
function isNearlySpent({ request }, index, blocksLeft, prompt) {
  if (request.type !== "execute_svm") return false;
  const { preserve_blockhash, recent_blockhash } = request.transactions[index];
  return !preserve_blockhash && prompt?.pin !== recent_blockhash && (blocksLeft ?? Infinity) < BLOCKS_TO_CONFIRM;
}

/**
 * @param {string} id
 * @param {string} leg
 * @param {ReadyLeg} ready
 */
async function ask(id, leg, ready) {
  try {
    return await whileAsking(ready.send);
  } catch (error) {
    if (!isDecline(error)) throw new Error(`The wallet failed, and says: “${messageOf(error)}”`);
    await call("DELETE", `actions/${id}/prompt/${leg}`);
    throw new Error("The wallet declined, and did not send this transaction.");
  }
}

/**
 * @param {Action} action
 * @param {BrowserWallet} wallet
 * @param {Asker} asker
 * @param {Prompt} [lost] An unanswered prompt, which the owner says is closed.
 */
export const sendLegs = (action, wallet, asker, lost) =>
  inThisTabAlone(action.wallet, () => sendEach(action.id, wallet, asker, lost));

/**
 * @param {string} id
 * @param {BrowserWallet} wallet
 * @param {Asker} asker
 * @param {Prompt} [lost]
 */
async function sendEach(id, wallet, { tell, requireStanding }, lost) {
  /** @type {string | undefined} */
  let previous;
  /** @type {string | undefined} */
  let simulatedLeg;
  let [waits, caution] = [0, ""];
  for (;;) {
    const { action, state } = await readAction(id);
    const { nextLeg: leg, prompt } = state;
    if (!leg || action.request.type === "sign") return;
    if (!state.offered) throw new Error(NOT_OFFERED);
    // A terminal reports before it sends, and only it can tell whether it is about to.
    if (prompt?.pin === TERMINAL_PIN) {
      throw new Error("The command line is signing this transaction. Finish it there, or reject the Action.");
    }
    if (prompt && (prompt.leg !== lost?.leg || prompt.attempt !== lost.attempt)) throw new Error(ALREADY_ASKED);
    const [index, total] = [legIndex(leg), action.request.transactions.length];
    if (action.outcome?.legs?.slice(0, index).some(({ status }) => !LANDED.includes(status))) {
      tell(`Waiting for transaction ${index} of ${total} to be mined…`);
      await sleep(1000);
      continue;
    }

    // Connecting and simulating take time, so the request is read again after them.
    if (simulatedLeg !== leg) {
      tell("Checking the wallet’s account and chain…");
      await wallet.use(action.wallet, chainOfLeg(action, index));
      const { verdict, blocksLeft } = await requireStanding(action);
      caution = verdict === "not_due" ? NOT_SIMULATED : "";
      if (isNearlySpent(action, index, blocksLeft, prompt)) {
        if (++waits > BLOCKHASH_WAITS) throw new Error(NOT_RENEWED);
        tell("Waiting for a fresh blockhash…");
        await sleep(2000);
      } else simulatedLeg = leg;
      continue;
    }
    const ready = await wallet.prepare(action, index, { lost: prompt?.pin, previous });
    const body = { revision: action.revision, attempt: (prompt?.attempt ?? 0) + 1, pin: ready.pin };
    if (!(await recordPrompt(id, leg, body))) continue;

    tell(`Confirm transaction ${index + 1} of ${total} in your wallet.${caution}`);
    const transactionId = await ask(id, leg, ready);
    tell(`Reporting transaction ${index + 1} of ${total}…`);
    await deliver(id, { leg, transactionId });
    if (altered(id)?.transactionId === transactionId) return;
    previous = ready.pin;
  }
}
