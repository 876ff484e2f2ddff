// Sending an Action's legs through a browser wallet, each at most once.
//
// The server records a prompt before the wallet is asked, and refuses a second one. The record stands until the leg
// is reported or the wallet declines, so whatever interrupts this, the next attempt knows of it.

import { call, isRefusal } from "../api.js";
import { sleep } from "../live.js";
import { messageOf } from "../parts.js";
import { keep, report } from "./outbox.js";
import { legIndex, readAction } from "./reading.js";

/** @import { BrowserWallet, Prompt, ReadyLeg } from "../types.js" */

/** EIP-1193's "rejected", "unauthorized" and "unsupported". After any other error a leg may be on its way. */
const NOT_SENT = [4001, 4100, 4200];
const TERMINAL_PIN = "command line";
const LANDED = ["mined", "succeeded", "unverified"];

export const NOT_OFFERED = "This Action is no longer on offer to the wallet, so the wallet was not asked.";

/** @param {BeforeUnloadEvent} event */
const askToStay = (event) => event.preventDefault();

/**
 * Leaving the page would lose the wallet's answer, so the browser asks first.
 * @param {() => Promise<string>} prompt
 */
export async function whileAsking(prompt) {
  addEventListener("beforeunload", askToStay);
  try {
    return await prompt();
  } finally {
    removeEventListener("beforeunload", askToStay);
  }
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
    if (!NOT_SENT.includes(Object(error).code)) throw new Error(`The wallet failed, and says: “${messageOf(error)}”`);
    await call("DELETE", `actions/${id}/prompt/${leg}`);
    throw new Error("The wallet declined, and did not send this transaction.");
  }
}

/**
 * @param {string} id
 * @param {BrowserWallet} wallet
 * @param {(words: string) => void} tell
 * @param {Prompt} [lost] An unanswered prompt, which the owner says is closed.
 */
export async function sendLegs(id, wallet, tell, lost) {
  /** @type {string | undefined} */
  let previous;
  for (;;) {
    const { action, state } = await readAction(id);
    const { nextLeg: leg, prompt } = state;
    if (!leg || action.request.type === "sign") return;
    if (!state.offered) throw new Error(NOT_OFFERED);
    // A terminal reports before it sends, and only it can tell whether it is about to.
    if (prompt?.pin === TERMINAL_PIN) {
      throw new Error("The command line is signing this transaction. Finish it there, or reject the Action.");
    }
    if (prompt && (prompt.leg !== lost?.leg || prompt.attempt !== lost.attempt)) {
      throw new Error("A wallet has already been asked for this transaction, so it was not asked again.");
    }
    const [index, total] = [legIndex(leg), action.request.transactions.length];
    if (action.outcome?.legs?.slice(0, index).some(({ status }) => !LANDED.includes(status))) {
      tell(`Waiting for transaction ${index} of ${total} to be mined…`);
      await sleep(1000);
      continue;
    }

    tell("Checking the wallet’s account and chain…");
    const ready = await wallet.prepare(action, index, { lost: prompt?.pin, previous });
    try {
      const body = { revision: action.revision, attempt: (prompt?.attempt ?? 0) + 1, pin: ready.pin };
      await call("PUT", `actions/${id}/prompt/${leg}`, { body });
    } catch (error) {
      if (isRefusal(error, "revision_conflict")) continue;
      throw isRefusal(error, "result_mismatch") ? new Error(NOT_OFFERED) : error;
    }

    tell(`Confirm transaction ${index + 1} of ${total} in your wallet.`);
    const sent = { leg, transactionId: await ask(id, leg, ready) };
    try {
      keep(id, sent);
    } finally {
      tell(`Reporting transaction ${index + 1} of ${total}…`);
      await report(id, sent);
    }
    previous = ready.pin;
  }
}
