// Simulating an Action again: when it is opened, whenever it moves on, and before a wallet is asked.

import { call, now } from "../api.js";
import { h } from "../dom.js";
import { foreign, messageOf, notice, sentence } from "../parts.js";
import { moment } from "../time.js";
import { consequences } from "./effects.js";
import { deadlineOf } from "./waiting.js";
import { worstCase } from "./worth.js";

/** @import { Action, Afresh, Situation } from "../types.js" */
/** @typedef {ReturnType<typeof freshCheck>} FreshCheck */

/** @type {Partial<Record<Afresh["verdict"], string>>} The verdicts under which nothing is signed. */
const OBJECTIONS = {
  worse: "It would now go worse than was proposed.",
  fails: "It would now fail.",
  unsignable: "The server could not sign this.",
};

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

/** @param {() => void} draw */
export function freshCheck(draw) {
  /** @type {{ at: number, afresh?: Afresh, outage?: string } | undefined} */
  let last;
  /** The stage of the Action that `last` is about. Empty while nothing is to be decided. */
  let stage = "";
  let [asked, answered] = [0, 0];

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
      draw();
    }
    return answer;
  }

  const objection = () => (last?.afresh && OBJECTIONS[last.afresh.verdict] ? last.afresh : undefined);

  return {
    simulate,
    objection,
    isAwaited: () => Boolean(stage) && !last,
    isOut: () => Boolean(last?.outage),
    /** Changes whenever `verdict` would. */
    shown: () => [Boolean(stage), last?.outage ?? (last && [moment(last.at), last.afresh?.verdict, last.afresh?.reason])],

    /**
     * A leg that may have been sent is left alone: its own landing could be what makes it fail.
     * @param {Omit<Situation, "unacknowledged">} situation
     */
    follow(situation) {
      const { action, state } = situation;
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
      // A node that cannot trace an earlier leg never lets the rest be simulated. That was done with the first.
      const isUntraced = action.outcome?.legs?.some(({ status }) => status === "unverified");
      if (afresh.verdict === "stands" || (afresh.verdict === "not_due" && isUntraced)) return afresh;
      if (objection()) throw new Outdated();
      throw new Error(`The wallet was not asked. ${reasonOf(afresh)}`);
    },

    /** For the place where the decision is made. */
    verdict() {
      if (!last) return stage && h("p", "muted small", "Simulating it again…");
      const { at, afresh, outage } = last;
      if (!afresh) {
        const lead = h("strong", "", "It could not be simulated again.");
        return notice("warning", lead, h("p", "", "What you see may be out of date. ", foreign(outage ?? "")));
      }
      if (afresh.verdict === "stands") return h("p", "muted small", `Simulated again on ${moment(at)}: it still stands.`);
      const words = OBJECTIONS[afresh.verdict];
      return words && notice("critical", h("strong", "", words), h("p", "", foreign(reasonOf(afresh))));
    },

    /** For the top of the evidence, above what it replaces. */
    whatWouldHappen() {
      const afresh = objection();
      if (afresh?.verdict === "fails") return notice("critical", h("strong", "", "What follows would not happen now."));
      if (!afresh?.review) return null;
      const element = h(
        "section",
        { class: "stack now", "aria-label": "What would happen now" },
        h("h2", "divider", "What would happen now"),
        consequences(afresh.review),
        afresh.review.trades.length > 0 && worstCase(afresh.review),
      );
      // The cards of the first simulation have the same names.
      for (const card of element.querySelectorAll("section")) card.ariaLabel += ", now";
      return element;
    },
  };
}
