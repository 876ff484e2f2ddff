// The one place where an Action is decided, followed and seen to end.

import { errorPlace, requestButton } from "../controls.js";
import { h, redraw } from "../dom.js";
import { count, foreign, notice } from "../parts.js";
import { lacks, mayApprove } from "../session.js";
import { isPromptOpen } from "../signing/asking.js";
import { onNewWallet, onWalletSwitch } from "../signing/discovery.js";
import { countdown } from "../time.js";
import { Outdated } from "./fresh.js";
import { approval, decisions, holdNotice } from "./held.js";
import { keyHolder } from "./key-holder.js";
import { result } from "./result.js";
import { isOpen } from "./status.js";
import { interventions, stopButton } from "./stopping.js";
import { awaited, deadlineOf, sendFailure, whyNotOffered } from "./waiting.js";

/** @import { Child } from "../dom.js" */
/** @import { Action, Me, Situation } from "../types.js" */
/**
 * What the panel's parts are drawn with.
 * @typedef {object} Desk
 * @property {Me} me
 * @property {(className: string, label: string, work: () => Promise<unknown>) => HTMLButtonElement} control
 * @property {boolean} isBlocked Whether approving must wait.
 * @property {Child} reminder What the reader can do about that.
 */

const declineNow = () =>
  notice(
    "critical",
    h("strong", "", "Decline the request in your wallet."),
    h("p", "", "This Action is no longer on offer, but the wallet would still sign it."),
  );

/**
 * @param {Me} me
 * @param {import("./fresh.js").FreshCheck} fresh
 * @param {() => Promise<void>} refresh
 */
export function decisionPanel(me, fresh, refresh) {
  const errors = errorPlace();
  const [clock, progress] = [h("div", "clock"), h("div", { role: "status" })];
  const [news, body] = [h("div", { class: "stack", role: "status" }), h("div", "stack")];
  const element = h(
    "section",
    { class: "card decision", "aria-label": "Decision", tabindex: "-1" },
    [clock, progress, news, body, errors.element],
  );
  const holdsKey = me.scopes.includes("agent:actions:resolve");
  /** @type {Situation} */
  let situation;
  /** What the exchange with a wallet is at. Empty while there is none. */
  let doing = "";

  /** @param {string} words */
  function tell(words) {
    doing = words;
    draw();
  }

  /** @param {Action} action */
  function requireStanding(action) {
    tell("Simulating it again…");
    return fresh.requireStanding(action);
  }

  /** @param {() => Promise<unknown>} work */
  async function act(work) {
    if (doing) return;
    errors.clear();
    // The button that was pressed is about to go.
    element.focus({ preventScroll: true });
    tell("Working…");
    const [ending] = await Promise.allSettled([work()]);
    await refresh();
    tell("");
    if (ending.status === "rejected" && !(ending.reason instanceof Outdated)) errors.show(ending.reason);
    wallet.update(situation);
  }

  const wallet = keyHolder({ tell, requireStanding }, act, draw);

  /** @type {Desk["control"]} */
  const control = (className, label, work) => requestButton(className, errors, () => work().finally(refresh), label);

  /** @param {Desk} desk */
  function choices(desk) {
    const { action, state } = situation;
    const stop = stopButton(desk, situation);
    const unsettled = holdsKey && wallet.unsettled(desk, situation, stop);
    if (unsettled) return unsettled;
    if (!isOpen(action)) return h("a", { class: "button", href: "./" }, "Back to the overview");
    if (fresh.objection()) return [control("", "Simulate again", () => fresh.simulate(action)), stop];
    if (action.held) return [approval(desk, action), stop];
    if (!state.offered) return [h("p", "", foreign(whyNotOffered(situation))), awaited(action), stop];
    if (holdsKey) return [wallet.choices(desk, situation), stop];
    const cannot = mayApprove(me)
      ? "Whoever holds the wallet’s key signs this one. It needs no approval from you."
      : lacks(me, "agent:actions:resolve", "approve or reject");
    return [h("p", "muted", cannot), stop];
  }

  function controls() {
    const { action, unacknowledged } = situation;
    const reminder =
      unacknowledged > 0 &&
      h("p", "reminder", `To approve, first acknowledge ${count(unacknowledged, "critical finding")}.`);
    const desk = { me, control, reminder, isBlocked: unacknowledged > 0 || fresh.isAwaited() };
    if (!doing) return [choices(desk), interventions(desk, situation), holdsKey && wallet.corrections(situation)];
    const isStuck = action.outcome?.legs?.some(({ status }) => status === "submitted");
    return isStuck && [stopButton(desk, situation), interventions(desk, situation)];
  }

  function draw() {
    const { action, state, review, unacknowledged } = situation;
    const deadline = (state.offered || Boolean(action.held)) && deadlineOf(situation);
    redraw(clock, [isOpen(action), deadline], () => [
      h("h2", "", isOpen(action) ? "Decision" : "Result"),
      !!deadline && countdown(deadline),
    ]);
    const isWithdrawn = isPromptOpen() && !state.offered;
    redraw(progress, [doing, isWithdrawn], () => (isWithdrawn ? declineNow() : doing && h("p", "working", doing)));

    const told = [action.held, action.decisions, action.sendFailure, !isOpen(action) && review.outcome];
    redraw(news, [told, !doing && fresh.shown(), wallet.shown(situation)], () => [
      !isOpen(action) && result(situation),
      wallet.warnings(action),
      sendFailure(action),
      holdNotice(action),
      decisions(action),
      !doing && fresh.verdict(holdsKey),
    ]);

    // A renewed blockhash raises the revision, and must not wipe what is being typed.
    const stage = [action.state, action.held && action.revision, action.outcome, { ...state, revision: 0 }];
    const waiting = !state.offered && !state.prompt && [whyNotOffered(situation), action.waitsFor];
    const local = [Boolean(doing), unacknowledged, fresh.isAwaited(), Boolean(fresh.objection())];
    redraw(body, [stage, waiting, local, wallet.shown(situation)], controls);
  }

  onNewWallet(() => situation && draw());
  onWalletSwitch(errors.clear);
  return {
    element,
    /** @param {Situation} current */
    show(current) {
      const { action } = current;
      const hasJustEnded = situation && isOpen(situation.action) && !isOpen(action);
      situation = current;
      errors.about([action.state, action.outcome?.legs?.map((leg) => leg.transactionId), fresh.isOut()]);
      draw();
      if (hasJustEnded) element.scrollIntoView({ block: "start" });
      if (holdsKey && !doing) wallet.update(current);
    },
  };
}
