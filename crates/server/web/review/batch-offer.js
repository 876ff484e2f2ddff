// Whether each wallet will send an Action as one enforced batch or step by step, and the owner's choice between them.
//
// What was shown as a batch is never sent step by step, except by the button that says so.

import { h } from "../dom.js";
import { sleep } from "../live.js";
import { button } from "../parts.js";
import { BatchRefused, offeredCalls, sendBatch } from "../signing/batch.js";
import { knownWallets, walletButton, walletName } from "../signing/discovery.js";
import { chainOfLeg, sendLegs } from "../signing/send.js";

/** @import { Action, Asker, Atomicity, BrowserWallet, PromptState } from "../types.js" */
/** @typedef {Atomicity | "silent" | "refused"} Way */

/** Some wallets never answer a method that they lack. */
const PATIENCE_MILLISECONDS = 15_000;

/** @type {Record<Way | "unknown", string>} Each follows the wallet's name. */
const WORDS = {
  unknown: " sends one enforced batch if it can. If not, it goes step by step, which is not enforced.",
  supported: " will send this as one enforced batch.",
  ready: " will first ask to upgrade your account to a smart account, and then send one enforced batch.",
  unsupported: " sends this step by step, which the chain does not enforce.",
  silent: " has not said whether it can send one enforced batch.",
  refused: " did not send the batch. Approving asks it for the batch again.",
};

/** @param {Action} action */
const chainOfCalls = (action) => Number(chainOfLeg(action, 0));

/**
 * @param {Asker} asker
 * @param {() => void} draw
 */
export function batchOffer(asker, draw) {
  let [isOnOffer, isLooking] = [false, false];
  /** @type {number | undefined} The revision at which the server last answered. */
  let readAt;
  /** @type {Map<BrowserWallet, Way>} */
  const ways = new Map();
  /** @type {Set<BrowserWallet>} */
  const sounded = new Set();

  /**
   * @param {Action} action
   * @param {BrowserWallet} wallet
   * @returns {Promise<Way>}
   */
  async function wayOf(action, { batcher }) {
    const silence = sleep(PATIENCE_MILLISECONDS).then(() => /** @type {const} */ ("silent"));
    return batcher ? Promise.race([batcher.atomicity(action.wallet, chainOfCalls(action)), silence]) : "unsupported";
  }

  /**
   * Opens no prompt, so it learns only of a wallet that is connected already.
   * @param {Action} action
   * @param {BrowserWallet} wallet
   */
  async function sound(action, wallet) {
    sounded.add(wallet);
    if (!(await wallet.batcher?.isConnected(action.wallet))) return;
    const way = await wayOf(action, wallet);
    if (!ways.has(wallet)) ways.set(wallet, way);
    draw();
  }

  /**
   * @param {Action} action
   * @param {BrowserWallet} wallet
   */
  async function approve(action, wallet) {
    const { batcher } = wallet;
    if (!batcher) return sendLegs(action, wallet, asker);
    if (!["supported", "ready", "refused"].includes(ways.get(wallet) ?? "")) {
      if (!(await offeredCalls(action.id))) return sendLegs(action, wallet, asker);
      isOnOffer = true;
      asker.tell("Checking the wallet’s account and chain…");
      await wallet.use(action.wallet, chainOfCalls(action));
      const way = await wayOf(action, wallet);
      ways.set(wallet, way);
      if (way === "unsupported") return stepByStep(action, wallet);
      // The owner has yet to read of the choice.
      if (way !== "supported") return;
    }
    await sendBatch(action.id, batcher, asker).catch((error) => {
      if (error instanceof BatchRefused && ways.get(wallet) !== "ready") ways.set(wallet, "refused");
      throw error;
    });
  }

  /** @type {typeof approve} */
  const stepByStep = (action, wallet) =>
    sendLegs(action, wallet, { ...asker, tell: (words) => asker.tell(`Step by step, not enforced. ${words}`) });

  return {
    approve,
    isOnOffer: () => isOnOffer,
    /** Changes whenever `choices` would. */
    shown: () => isOnOffer && knownWallets.map((wallet) => ways.get(wallet)),

    /**
     * @param {Action} action
     * @param {PromptState} state
     */
    async update(action, state) {
      if (isLooking) return;
      isLooking = true;
      try {
        const mayBe = state.offered && action.state === "pending" && action.request.type === "execute_evm";
        if (!mayBe || readAt !== action.revision) isOnOffer = mayBe && Boolean(await offeredCalls(action.id));
        readAt = mayBe ? action.revision : undefined;
      } catch {
        // Approving reads the batch again, and the fresh simulation says why it cannot be sent.
      }
      isLooking = false;
      if (isOnOffer) knownWallets.filter((wallet) => !sounded.has(wallet)).forEach((wallet) => sound(action, wallet));
      draw();
    },

    /**
     * Empty unless a batch is on offer and the browser has a wallet for it.
     * @param {Action} action
     * @param {(work: () => Promise<unknown>) => unknown} act
     * @param {boolean} isBlocked
     */
    choices: (action, act, isBlocked) =>
      knownWallets
        .filter((wallet) => isOnOffer && wallet.batcher)
        .map((wallet) => {
          const way = ways.get(wallet);
          const apart = button("", () => act(() => stepByStep(action, wallet)), "Send step by step instead");
          apart.disabled = isBlocked;
          return h(
            "div",
            "stack",
            h("p", "muted", walletName(wallet), WORDS[way ?? "unknown"]),
            (way === "supported" || way === "ready") &&
              h("small", "muted", "The batch’s first and last calls are Lockgate’s check. The wallet shows its fee."),
            walletButton(wallet, "Approve with", () => act(() => approve(action, wallet)), isBlocked),
            (way === "ready" || way === "silent" || way === "refused") && [
              h("p", "muted", "Step by step, the chain does not enforce the amounts shown."),
              apart,
            ],
          );
        }),
  };
}
