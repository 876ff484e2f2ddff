// The choices of whoever holds the wallet's key: asking the wallet, and accounting for what it was asked.

import { h } from "../dom.js";
import { count, foreign, messageOf, notice } from "../parts.js";
import { FIRST_LEG, isBatchPrompt, legCount } from "../signing/batch.js";
import { knownWallets, walletButtons } from "../signing/discovery.js";
import { altered, report, unreported } from "../signing/outbox.js";
import { legIndex } from "../signing/reading.js";
import { sendLegs } from "../signing/send.js";
import { signPayloads } from "../signing/sign.js";
import { batchOffer } from "./batch-offer.js";
import { batchWatch } from "./batch-watch.js";
import { alteration, correction, hasLapsed, recovery } from "./recovery.js";
import { isOpen } from "./status.js";

/** @import { Child } from "../dom.js" */
/** @import { Action, Asker, BrowserWallet, Prompt, Situation } from "../types.js" */
/** @import { Desk } from "./decision.js" */

/** @param {Action} action */
function asks({ request }) {
  if (request.type !== "sign") return `send ${count(request.transactions.length, "transaction")}`;
  const noun = request.payloads[0].kind === "svm_transaction" ? "transaction" : "message";
  return `sign ${count(request.payloads.length, noun)}`;
}

/**
 * @param {Asker} asker
 * @param {(work: () => Promise<unknown>) => unknown} act Runs one exchange with a wallet at a time.
 * @param {() => void} draw
 */
export function keyHolder(asker, act, draw) {
  const [offer, watch] = [batchOffer(asker, draw), batchWatch(draw)];
  let [isReporting, reportFailure] = [false, ""];

  /**
   * @param {Action} action
   * @param {BrowserWallet} wallet
   * @param {Prompt} [lost]
   */
  const approve = (action, wallet, lost) =>
    act(() => {
      if (action.request.type === "sign") return signPayloads(action, wallet, asker);
      // Only a step's own nonce keeps it from being sent twice, so no batch follows one that went unanswered.
      if (lost || action.state !== "pending") return sendLegs(action, wallet, asker, lost);
      return offer.approve(action, wallet);
    });

  /**
   * @param {Action} action
   * @param {string} leg
   * @param {number} legs How many legs the transaction holds, from that one on.
   */
  const pasteFor =
    ({ id }, leg, legs = 1) =>
    (/** @type {string} */ transactionId) =>
      act(() => report(id, { leg, transactionId, following: Array(legs - 1).fill(transactionId) }));

  /** @param {Action} action A hash that this browser kept for it is reported until the server has it. */
  async function reportKept({ id }) {
    const kept = unreported(id);
    if (!kept || isReporting) return;
    isReporting = true;
    reportFailure = await report(id, kept).then(() => "", messageOf);
    isReporting = false;
  }

  return {
    /** @param {Situation} situation Changes whenever what this draws would. */
    shown: ({ action, state }) => [
      [unreported(action.id), altered(action.id), reportFailure, knownWallets.length],
      [state.prompt && hasLapsed(action, state.prompt), offer.shown(), watch.shown(action)],
    ],

    /** @param {Situation} situation Catches up with the wallets and the server, while no wallet is being asked. */
    update({ action, state }) {
      reportKept(action);
      watch.update(action, state);
      offer.update(action, state);
    },

    /** @param {Action} action These stay after it has ended. */
    warnings(action) {
      const sent = altered(action.id);
      return [watch.warning(), sent && alteration(sent)];
    },

    /**
     * What must be settled before anything else, if a wallet has been asked and the server lacks its answer.
     * @param {Desk} desk
     * @param {Situation} situation
     * @param {Child} stop
     */
    unsettled({ isBlocked, reminder }, { action, state: { prompt, offered }, review }, stop) {
      const kept = unreported(action.id);
      if (kept) {
        const lead = h("strong", "", "A transaction was sent, and is being reported.");
        return notice("warning", lead, h("p", "mono", kept.transactionId), foreign(reportFailure));
      }
      if (!prompt) return null;
      if (altered(action.id)?.leg === prompt.leg) {
        const advice = "The rest was reviewed with the original, so it is not sent. End this, and have it proposed again.";
        return [isOpen(action) && h("p", "", advice), stop];
      }
      if (prompt.leg === FIRST_LEG && isBatchPrompt(prompt))
        return watch.choices(action, prompt, { act, paste: pasteFor(action, FIRST_LEG, legCount(action)), stop });
      const again = offered && [
        offer.isOnOffer() && h("p", "muted", "It goes on step by step, which the chain does not enforce."),
        reminder,
        walletButtons(review.chainFamily, "Ask again with", (wallet) => approve(action, wallet, prompt), isBlocked),
      ];
      return recovery(action, prompt, { paste: pasteFor(action, prompt.leg), again, stop });
    },

    /**
     * @param {Desk} desk
     * @param {Situation} situation
     */
    choices({ isBlocked, reminder }, { action, review }) {
      const batchChoices = offer.choices(action, act, isBlocked);
      if (batchChoices.length > 0) return [reminder, batchChoices];
      const [verb, words] =
        action.state === "submitted"
          ? ["Continue with", "Part of this has been sent. Your wallet is asked only for the rest."]
          : ["Approve with", `Your wallet will be asked to ${asks(action)}.`];
      const buttons = walletButtons(review.chainFamily, verb, (wallet) => approve(action, wallet), isBlocked);
      return [h("p", "muted", words), reminder, buttons];
    },

    /**
     * The server takes a hash that no node knows, such as a mistyped one, and a hash for a leg that it had given up.
     * @param {Situation} situation
     */
    corrections({ action, state }) {
      if (!state.forKeyHolder || action.request.type === "sign" || state.prompt) return null;
      const legs = action.outcome?.legs ?? [];
      const name = (/** @type {string} */ leg) => `Transaction ${legIndex(leg) + 1}`;
      const unmined = legs.find(({ status }) => status === "submitted");
      if (!unmined) {
        const unsent = legs.find(({ transactionId, inDoubt }) => inDoubt && !transactionId);
        return unsent && correction(`${name(unsent.id)} was sent after all`, pasteFor(action, unsent.id));
      }
      return legs.length > 1 && legs.every((leg) => leg.transactionId === unmined.transactionId)
        ? correction("The batch has another hash", pasteFor(action, FIRST_LEG, legs.length))
        : correction(`${name(unmined.id)} has another hash`, pasteFor(action, unmined.id));
    },
  };
}
