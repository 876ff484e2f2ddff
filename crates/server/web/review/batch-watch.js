// Following a batch that a wallet was asked for, in this tab or another, until its hash has been reported.

import { h } from "../dom.js";
import { address, foreign, messageOf, notice } from "../parts.js";
import { FIRST_LEG, isBatchPrompt, legCount, readEnding, takenBatch } from "../signing/batch.js";
import { knownWallets, walletButtons } from "../signing/discovery.js";
import { deliver } from "../signing/outbox.js";
import { moment } from "../time.js";
import { RECALLS_NOTHING, hashForm } from "./recovery.js";

/** @import { Action, BatchStatus, BrowserWallet, Prompt, PromptState } from "../types.js" */
/** @import { Child } from "../dom.js" */

/** @param {() => void} draw */
export function batchWatch(draw) {
  /** @type {ReturnType<typeof readEnding>} */
  let ending;
  /** @type {string | undefined} The batch that a wallet has said is on its way. */
  let pending;
  let failure = "";
  /** @type {Set<BrowserWallet>} One that never answers must not hold up the others. */
  const asking = new Set();

  /**
   * @param {Action} action
   * @param {Prompt | null} prompt
   */
  const batchIdOf = (action, prompt) =>
    takenBatch.read(action.id) ?? (prompt && isBatchPrompt(prompt) ? prompt.pin : null);

  /**
   * @param {Action} action
   * @param {string} batchId
   * @param {BatchStatus} status
   */
  async function take(action, batchId, status) {
    if (ending) return;
    ending = readEnding(status, legCount(action));
    if (!ending) pending = batchId;
    if (!ending?.ofLegs) return;
    const [transactionId, ...following] = ending.ofLegs;
    failure = await deliver(action.id, { leg: FIRST_LEG, transactionId, following }).then(() => "", messageOf);
  }

  /**
   * @param {Action} action
   * @param {string} batchId
   * @param {BrowserWallet} wallet
   */
  async function askQuietly(action, batchId, wallet) {
    if (!wallet.batcher || asking.has(wallet)) return;
    asking.add(wallet);
    try {
      const isConnected = await wallet.batcher.isConnected(action.wallet);
      const status = isConnected && (await wallet.batcher.status(batchId).catch(() => null));
      if (status) await take(action, batchId, status);
    } finally {
      asking.delete(wallet);
      draw();
    }
  }

  /**
   * Connects first, as a wallet that is locked or new to this page needs.
   * @param {Action} action
   * @param {string} batchId
   * @param {BrowserWallet} wallet
   */
  async function lookWith(action, batchId, wallet) {
    await wallet.selected();
    const status = await wallet.batcher?.status(batchId).catch((error) => {
      const said = `The wallet did not find the batch, and says: “${messageOf(error)}”`;
      throw new Error(`${said} That does not show that it was not sent.`);
    });
    if (status) await take(action, batchId, status);
  }

  return {
    /** Changes whenever what this draws would. */
    shown: (/** @type {Action} */ { id }) => [ending, pending, failure, takenBatch.read(id)],

    /**
     * @param {Action} action
     * @param {PromptState} state
     */
    async update(action, { prompt }) {
      if (action.outcome?.legs?.every(({ transactionId }) => transactionId)) return takenBatch.forget(action.id);
      const batchId = batchIdOf(action, prompt);
      if (batchId && !ending) await Promise.all(knownWallets.map((wallet) => askQuietly(action, batchId, wallet)));
    },

    /** It stays after the Action has ended. */
    warning: () =>
      ending?.isSplit &&
      notice(
        "critical",
        h("strong", "", "The wallet did not send this as one transaction."),
        h("p", "", "Do not count on the chain having enforced the review. The wallet says that it sent:"),
        ending.hashes.slice(0, 20).map((hash) => h("p", "", address(hash.slice(0, 66)))),
      ),

    /**
     * @param {Action} action
     * @param {Prompt} prompt
     * @param {{ act: (work: () => Promise<unknown>) => unknown, paste: (hash: string) => unknown, stop: Child }} ways
     */
    choices(action, prompt, { act, paste, stop }) {
      const batchId = batchIdOf(action, prompt) ?? prompt.pin;
      const look = walletButtons("evm", "Look for it with", (wallet) => act(() => lookWith(action, batchId, wallet)));
      if (ending?.ofLegs && !failure) return h("p", "working", "Reporting the batch…");
      if (ending?.wasSent) {
        const lead = h("strong", "", "The batch was sent, and is not recorded. Do not pay again.");
        const why = failure ? foreign(failure) : "The page cannot tell which transaction holds which step.";
        return [
          notice("warning", lead, h("p", "", why)),
          h("h3", "", "If one transaction holds every step"),
          hashForm(paste),
        ];
      }
      if (!ending && (pending === batchId || takenBatch.read(action.id))) {
        return [
          h("p", "working", "Your wallet has taken the batch. Keep this page open until it is mined."),
          h("details", "", h("summary", "", "It has been mined already"), h("div", "stack", look, hashForm(paste))),
        ];
      }
      const doubt = ending
        ? "The wallet says that it failed, and names no transaction. A node may have taken it all the same."
        : `A wallet was asked for it on ${moment(prompt.askedAt)}, and no answer has arrived. It may still be open in another tab.`;
      return [
        notice(
          "warning",
          h("strong", "", "The batch may have been sent."),
          h("p", "", `${doubt} Look at the wallet’s activity.`),
        ),
        h("h3", "", "If it was sent"),
        !ending && look,
        hashForm(paste),
        stop && [
          h("h3", "", "If it was not"),
          h("p", "muted", "A batch is never asked for twice. Reject this, and have the caller commit it again."),
          stop,
          h("small", "muted", RECALLS_NOTHING),
        ],
      ];
    },
  };
}
