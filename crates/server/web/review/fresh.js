// Simulating an Action again: when it is opened, whenever it moves on, and before a wallet is asked.

import { call, now } from "../api.js";
import { h } from "../dom.js";
import { foreign, messageOf, notice, sentence } from "../parts.js";
import { moment } from "../time.js";
import { deadlineOf } from "./waiting.js";

/** @import { Action, Afresh, Situation } from "../types.js" */
/** @typedef {ReturnType<typeof freshCheck>} FreshCheck */

/** @type {Partial<Record<Afresh["verdict"], string>>} The verdicts under which nothing is signed. */
const OBJECTIONS = {
  worse: "It would now go worse than was proposed.",
  fails: "It would now fail.",
  unsignable: "The server could not sign this.",
};

const UNVALUED = "Its price is no longer known.";
const UNTRACED = "The node cannot trace an earlier transaction, so prices and balances may have moved unseen.";

const RETRY_SECONDS = 5;
/** How far the page's clock may be from the server's. */
const CLOCK_SECONDS = 2;

/** Thrown where the page already shows why. */
export class Outdated extends Error {}

/** @param {Afresh} afresh Its reason may begin with a field of the Build, and end with advice for the caller. */
const reasonOf = ({ verdict, reason }) =>
  verdict === "unsignable"
    ? "It signs only while the wallet is Automatic and has a signer."
    : sentence((reason ?? "").replace(/^build[\w.[\]]*: /, "").replace(/; simulate and review again$/, ""));

/** @param {Action} action A node that cannot trace an earlier leg never lets the rest be simulated. */
const isUntraced = ({ outcome }) => Boolean(outcome?.legs?.some(({ status }) => status === "unverified"));

/** @param {() => void} draw */
export function freshCheck(draw) {
  /** @type {{ at: number, afresh?: Afresh, outage?: string } | undefined} */
  let last;
  /** The stage of the Action that `last` is about. Empty while nothing is to be decided. */
  let stage = "";
  let [asked, answered] = [0, 0];
  /** @type {Omit<Situation, "unacknowledged"> | undefined} */
  let followed;
  /** @type {{ reason: string, isAccepted: boolean } | undefined} It outlasts a stage, so that it is accepted once. */
  let unvalued;

  /** @param {Action} action */
  async function simulate({ id }) {
    const turn = ++asked;
    /** @type {{ afresh?: Afresh, outage?: string }} */
    const answer = await call("POST", `actions/${id}/simulate`).then(
      (afresh) => ({ afresh }),
      (error) => ({ outage: error.code === "unanswered" ? "The server does not answer." : messageOf(error) }),
    );
    if (turn === asked) {
      [answered, last] = [turn, stage ? { ...answer, at: now() } : undefined];
      const { afresh } = answer;
      if (afresh?.verdict === "stands") unvalued = undefined;
      if (afresh?.verdict === "unvalued") unvalued ??= { reason: reasonOf(afresh), isAccepted: false };
      draw();
    }
    return answer;
  }

  /** @param {Afresh} afresh Only a key holder may go on without a price. */
  const objectionTo = ({ verdict }) =>
    verdict === "unvalued" && followed?.action.held ? UNVALUED : OBJECTIONS[verdict];
  const objection = () => (last?.afresh && objectionTo(last.afresh) ? last.afresh : undefined);
  const doubt = () => (followed?.state.offered && !objection() ? unvalued : undefined);

  /** @param {boolean} holdsKey */
  function doubtNotice(holdsKey) {
    const shown = doubt();
    if (!shown) return null;
    const change = () => ((shown.isAccepted = box.checked), draw());
    const box = h("input", { type: "checkbox", checked: shown.isAccepted, change });
    const label = holdsKey && h("label", "check", box, "I accept signing it without knowing its loss");
    return notice("critical", h("strong", "", UNVALUED), h("p", "", foreign(shown.reason)), label);
  }

  function lastWord() {
    if (!last) return stage && h("p", "muted small", "Simulating it again…");
    const { at, afresh, outage } = last;
    if (!afresh) {
      const lead = h("strong", "", "It could not be simulated again.");
      return notice("warning", lead, h("p", "", "What you see may be out of date. ", foreign(outage ?? "")));
    }
    if (afresh.verdict === "stands") return h("p", "muted small", `Simulated again on ${moment(at)}: it still stands.`);
    if (afresh.verdict === "not_due" && followed && isUntraced(followed.action))
      return notice("warning", h("strong", "", "The rest was not simulated again."), h("p", "", UNTRACED));
    const words = objectionTo(afresh);
    return words && notice("critical", h("strong", "", words), h("p", "", foreign(reasonOf(afresh))));
  }

  return {
    simulate,
    objection,
    answer: () => last?.afresh,
    /** Whether approving must wait, for the simulation or for the key holder to accept a missing price. */
    isAwaited: () => (Boolean(stage) && !last) || doubt()?.isAccepted === false,
    isOut: () => Boolean(last?.outage),
    /** Changes whenever `verdict` would. */
    shown: () => [
      [Boolean(stage), doubt()?.reason],
      last?.outage ?? (last && [moment(last.at), last.afresh?.verdict, last.afresh?.reason]),
    ],

    /**
     * A leg that may have been sent is left alone: its own landing could be what makes it fail.
     * @param {Omit<Situation, "unacknowledged">} situation
     */
    follow(situation) {
      const { action, state } = (followed = situation);
      const { offered, prompt, nextLeg } = state;
      const isDue = Boolean(action.held) || (offered && !prompt);
      const statuses = action.outcome?.legs?.map(({ status }) => status);
      const reached = isDue ? JSON.stringify([nextLeg, statuses, now() > deadlineOf(situation) + CLOCK_SECONDS]) : "";
      const isRetryDue = last?.outage && asked === answered && now() >= last.at + RETRY_SECONDS;
      if (reached === stage && !isRetryDue) return;
      if (reached !== stage) [stage, last] = [reached, undefined];
      if (isDue) simulate(action);
    },

    /** @param {Action} action */
    async requireStanding(action) {
      const { afresh, outage } = await simulate(action);
      if (!afresh) throw new Error(`It could not be simulated again, so the wallet was not asked. ${outage}`);
      const { verdict } = afresh;
      if (verdict === "stands" || (verdict === "not_due" && isUntraced(action))) return afresh;
      if (verdict === "unvalued" && unvalued?.isAccepted) return afresh;
      if (objection() || (verdict === "unvalued" && doubt())) throw new Outdated();
      throw new Error(`The wallet was not asked. ${reasonOf(afresh)}`);
    },

    /** @param {boolean} holdsKey For the place where the decision is made. */
    verdict: (holdsKey) => [lastWord(), doubtNotice(holdsKey)],
  };
}
