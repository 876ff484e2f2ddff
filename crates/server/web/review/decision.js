// What the owner can do about an Action now, or why they can do nothing.

import { call } from "../api.js";
import { fill, h, redraw } from "../dom.js";
import { button, count, foreign, messageOf, notice, worker } from "../parts.js";
import { lacks } from "../session.js";
import { FIRST_LEG, isBatchPrompt, legCount } from "../signing/batch.js";
import { knownWallets, onNewWallet, walletButtons } from "../signing/discovery.js";
import { report, unreported } from "../signing/outbox.js";
import { legIndex, reject } from "../signing/reading.js";
import { sendLegs } from "../signing/send.js";
import { signPayloads } from "../signing/sign.js";
import { countdown } from "../time.js";
import { batchOffer } from "./batch-offer.js";
import { batchWatch } from "./batch-watch.js";
import { isOpen } from "./headline.js";
import { correction, recovery } from "./recovery.js";

/** @import { Action, BrowserWallet, Me, Prompt, PromptState, Review } from "../types.js" */
/** @typedef {{ action: Action, state: PromptState, review: Review, unacknowledged: number }} Situation */

/** @type {Record<string, string>} A grant's rules, as they hold an Action. */
const RULES = {
  maxToleranceBps: "It may come out worse than its preview by more than the grant allows.",
  perWindow: "It needs more than is left of a budget.",
  perCommit: "It needs more than a budget allows at a time.",
  budgets: "An asset would leave or be borrowed that has no budget.",
  recipients: "It pays someone who is not a listed recipient.",
  targets: "It calls something that is not a listed target.",
  spenders: "It approves someone who is not a listed spender.",
  apps: "It comes from an App that is not listed.",
  enforced: "The grant covers only what the chain enforces, and the chain would not enforce this.",
  findings: "It has a finding that the grant does not cover.",
};

/** @param {Action} action */
function asks({ request }) {
  if (request.type !== "sign") return `send ${count(request.transactions.length, "transaction")}`;
  return `sign ${count(request.payloads.length, request.payloads[0].kind === "svm_transaction" ? "transaction" : "message")}`;
}

/** @param {Situation} situation */
function whyNotOffered({ action, state, review }) {
  if (action.queued) return "It waits for the part before it, and is simulated again when that has completed.";
  if (review.execution?.kind === "safe")
    return "The Safe’s owners confirm and execute this in the Safe’s own app. No wallet is needed on this page.";
  if (!state.forKeyHolder) return "The server signs this one. It needs nothing from you.";
  if (action.state === "submitted" && !state.nextLeg)
    return "Everything has been reported as sent. The chain has yet to make it final.";
  if (action.outcome?.legs?.some((leg) => leg.reason))
    return "An earlier transaction did not succeed, so the rest is not sent.";
  return [
    "The wallet cannot be asked: it was locked, unlinked or left to the server, or the caller’s token was revoked. ",
    h("a", { href: "wallets" }, "See the wallets"),
  ];
}

/**
 * @param {Me} me
 * @param {() => Promise<void>} refresh
 */
export function decisionPanel(me, refresh) {
  const { alert, run } = worker();
  const [clock, body, progress] = [h("div", "clock"), h("div", "stack"), h("div", { role: "status" })];
  const element = h(
    "section",
    { class: "card decision", "aria-label": "Decision", tabindex: "-1" },
    clock,
    body,
    progress,
    alert,
  );
  /** @type {Situation} */
  let situation;
  let [isWorking, isReporting, reportFailure] = [false, false, ""];

  /** @param {string} words */
  const tell = (words) => fill(progress, words && h("p", "working", words));
  const [offer, watch] = [batchOffer(tell, draw), batchWatch(draw)];
  const canResolve = me.scopes.includes("agent:actions:resolve");

  /** @param {() => Promise<unknown>} work */
  const act = (work) =>
    run(async () => {
      isWorking = true;
      // The button that was pressed is about to go.
      element.focus({ preventScroll: true });
      tell("Working…");
      draw();
      try {
        await work();
      } finally {
        await refresh();
        isWorking = false;
        tell("");
        draw();
        watchBatch();
      }
    });

  /**
   * @param {BrowserWallet} wallet
   * @param {Prompt} [lost]
   */
  const approve = (wallet, lost) =>
    act(() => {
      const { action } = situation;
      if (action.request.type === "sign") return signPayloads(action.id, wallet, tell);
      // Only a step's own nonce keeps it from being sent twice, so no batch follows one that went unanswered.
      if (lost || action.state !== "pending") return sendLegs(action.id, wallet, tell, lost);
      return offer.approve(action, wallet);
    });

  /**
   * @param {string} leg
   * @param {number} legs How many legs the transaction holds, from that one on.
   */
  const pasteFor =
    (leg, legs = 1) =>
    (/** @type {string} */ transactionId) =>
      act(() => report(situation.action.id, { leg, transactionId, following: Array(legs - 1).fill(transactionId) }));

  function hashCorrection() {
    const { action, state } = situation;
    const unmined = action.outcome?.legs?.find(({ status }) => status === "submitted");
    const walletSends = state.forKeyHolder && action.request.type !== "sign";
    if (!walletSends || !canResolve || state.prompt || !unmined) return null;
    const isShared = action.outcome?.legs?.every((leg) => leg.transactionId === unmined.transactionId);
    return isShared && legCount(action) > 1
      ? correction("The batch", pasteFor(FIRST_LEG, legCount(action)))
      : correction(`Transaction ${legIndex(unmined.id) + 1}`, pasteFor(unmined.id));
  }

  function rejectButton() {
    const { action, state } = situation;
    const hasBegun = action.state === "submitted";
    const isWithdrawn = Boolean(action.outcome?.reason);
    if (hasBegun && (isWithdrawn || !(state.forKeyHolder && state.nextLeg))) return null;
    const cannot = lacks(me, "agent:actions:resolve", "reject");
    return cannot
      ? h("p", "muted", cannot)
      : button("", () => act(() => reject(action, state)), hasBegun ? "Send no more" : "Reject");
  }

  function choices() {
    const { action, state, review, unacknowledged } = situation;
    const isBlocked = unacknowledged > 0;
    const reminder =
      isBlocked && h("p", "reminder", `To approve, first acknowledge ${count(unacknowledged, "critical finding")}.`);
    const kept = unreported(action.id);
    if (kept) {
      return notice(
        "warning",
        h("strong", "", "A transaction was sent, and is being reported."),
        h("p", "mono", kept.transactionId),
        foreign(reportFailure),
      );
    }
    if (action.held) {
      const release = button(
        "primary",
        () => act(() => call("POST", `actions/${action.id}/approve`, { body: { revision: action.revision } })),
        "Release",
      );
      release.disabled = isBlocked;
      const cannot = lacks(me, "wallet:admin", "release it");
      return [
        notice(
          "warning",
          h("strong", "", "No grant covers this."),
          h("p", "", RULES[action.held.rule.split(".").at(-1) ?? ""]),
          action.held.reason.split("\n").map((reason) => h("p", "", foreign(reason, "muted small"))),
        ),
        cannot
          ? h("p", "muted", cannot)
          : [
              h("p", "muted small", "If you release it, the server simulates it again, signs it and uses no budget."),
              reminder,
              release,
            ],
        rejectButton(),
      ];
    }
    const cannot = lacks(me, "agent:actions:resolve", "approve or reject");
    if (state.prompt && !cannot) {
      const { prompt } = state;
      const stop = isOpen(action) && rejectButton();
      if (prompt.leg === FIRST_LEG && isBatchPrompt(prompt))
        return watch.choices(action, prompt, { act, paste: pasteFor(FIRST_LEG, legCount(action)), stop });
      const again = state.offered && [
        offer.isOnOffer() && h("p", "muted", "It goes on step by step, which the chain does not enforce."),
        reminder,
        walletButtons(review.chainFamily, "Ask again with", (wallet) => approve(wallet, prompt), isBlocked),
      ];
      return recovery(prompt, { paste: pasteFor(prompt.leg), again, stop });
    }
    if (!isOpen(action))
      return [h("p", "muted", "This Action has ended."), h("a", { class: "button", href: "./" }, "Back to the inbox")];
    if (!state.offered) {
      return [h("p", "", whyNotOffered(situation)), awaited(action), rejectButton()];
    }
    if (cannot) return h("p", "muted", cannot);
    const hindrance = offer.hindrance();
    if (hindrance) return [hindrance, rejectButton()];
    const batchChoices = offer.choices(action, act, isBlocked);
    if (batchChoices.length > 0) return [reminder, batchChoices, rejectButton()];
    const isResumed = action.state === "submitted";
    return [
      h(
        "p",
        "muted",
        isResumed
          ? "Part of this has been sent. Your wallet is asked only for the rest."
          : `Your wallet will be asked to ${asks(action)}.`,
      ),
      reminder,
      walletButtons(review.chainFamily, isResumed ? "Continue with" : "Approve with", approve, isBlocked),
      rejectButton(),
    ];
  }

  /** @param {Action} action */
  function awaited({ waitsFor, signerFailure }) {
    if (waitsFor?.kind === "signer" && signerFailure)
      return notice("warning", h("strong", "", "The signer has not signed."), h("p", "", foreign(signerFailure)));
    return waitsFor && h("p", "muted", "It waits for ", foreign(waitsFor.message), ".");
  }

  /** @param {Action} action */
  const sendFailure = (action) =>
    action.sendFailure &&
    notice("warning", h("strong", "", "No node has taken the transaction."), h("p", "", foreign(action.sendFailure)));

  function draw() {
    const { action, state, unacknowledged } = situation;
    const isRunningOut = state.offered || Boolean(action.held);
    redraw(clock, [isRunningOut, action.expires_at], () => [
      h("h2", "", "Decision"),
      isRunningOut && countdown(action.expires_at),
    ]);
    // A renewed blockhash raises the revision, and must not wipe what is being typed.
    const shown = [
      action.state,
      action.held && action.revision,
      action.queued,
      !state.offered && !state.prompt && action.waitsFor,
      action.sendFailure,
      action.outcome,
      { ...state, revision: 0 },
    ];
    const local = [isWorking, unacknowledged, unreported(action.id), reportFailure, knownWallets.length];
    redraw(
      body,
      [shown, local, offer.shown(), watch.shown(action)],
      () => !isWorking && [sendFailure(action), watch.warning(), choices(), hashCorrection()],
    );
  }

  function watchBatch() {
    if (canResolve && !isWorking) watch.update(situation.action, situation.state);
  }

  /** A hash that this browser kept is reported until the server has it. */
  async function reportKept() {
    const kept = unreported(situation.action.id);
    if (!kept || isWorking || isReporting) return;
    isReporting = true;
    reportFailure = await report(situation.action.id, kept).then(() => "", messageOf);
    isReporting = false;
  }

  onNewWallet(() => situation && draw());
  return {
    element,
    /** @param {Situation} current */
    show(current) {
      // A wallet's error says nothing true of a batch that has been found since.
      const asked = situation?.state.prompt;
      if (asked && isBatchPrompt(asked) && current.action.outcome?.legs?.[0]?.transactionId) fill(alert);
      situation = current;
      draw();
      reportKept();
      watchBatch();
      if (canResolve) offer.update(current.action, current.state);
    },
  };
}
