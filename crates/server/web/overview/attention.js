// What waits for a decision, what is under way, and what was refused or is stuck.

import { now } from "../api.js";
import { DAY_SECONDS } from "../days.js";
import { learnNames } from "../directory.js";
import { h, keyed, redraw } from "../dom.js";
import { actionList, whyStuck } from "../lists/actions.js";
import { readRefusals, refusalEntry } from "../lists/refusals.js";
import { readList } from "../paging.js";
import { card } from "../parts.js";
import { isAdmin } from "../powers.js";
import { changeList, explainChanges } from "../wallets/changes.js";

/** @import { PendingChange, Refusal } from "../owner.js" */
/** @import { Action, Me } from "../types.js" */

const MOST_READ = 100;
const MOST_SHOWN = 10;
const MOST_REFUSALS = 5;
const REFUSAL_DAYS = 7;

/** @param {Action} action */
const awaitsDecision = ({ state, held, queued, waitsFor }) =>
  state === "pending"
    ? Boolean(held) || (!queued && (waitsFor?.kind ?? "wallet") === "wallet")
    : waitsFor?.kind === "safe_owners";

/** Held Actions are read by themselves, since a long queue of newer ones could hide them. */
async function readOpen() {
  const [held, open] = await Promise.all([
    readList("actions", "actions", MOST_READ, { held: "true" }),
    readList("actions", "actions", MOST_READ, { open: "true" }),
  ]);
  /** @type {Action[]} */
  const all = [...new Map([...held.items, ...open.items].map((one) => [one.id, one])).values()];
  const moving = all.filter((one) => !whyStuck(one));
  return {
    stuck: all.filter(whyStuck),
    waiting: moving.filter(awaitsDecision),
    underWay: moving.filter((one) => !awaitsDecision(one)),
    hasMore: open.hasMore,
  };
}

/** @param {string} whenEmpty */
function shortList(whenEmpty) {
  const [rows, foot] = [actionList(), h("div", "stack")];
  return {
    elements: [rows.element, foot],
    /**
     * @param {Action[]} actions
     * @param {{ others?: number, hasMore?: boolean }} beside How much else the card has, and whether some are unread.
     */
    async show(actions, { others = 0, hasMore = false }) {
      await rows.show(actions.slice(0, MOST_SHOWN));
      const [isCut, isEmpty] = [hasMore || actions.length > MOST_SHOWN, actions.length + others === 0];
      redraw(foot, [isCut, isEmpty], () =>
        isCut
          ? h("a", { href: "actions?status=open" }, "Show all that have not ended")
          : isEmpty && h("p", "muted", whenEmpty),
      );
    },
  };
}

/**
 * @param {Me} me
 * @param {() => Promise<void>} refresh
 */
export function attentionCards(me, refresh) {
  const changes = changeList(me, refresh);
  const waiting = shortList("Nothing is waiting.");
  const underWay = shortList("");
  const stuck = shortList(
    isAdmin(me)
      ? `Nothing is stuck, and nothing was refused in the last ${REFUSAL_DAYS} days.`
      : "Nothing is stuck. Only an owner sees refusals.",
  );
  const refusals = h("ul");
  const showRefusals = keyed(
    refusals,
    (/** @type {Refusal} */ { sequence }) => String(sequence),
    (refusal) => refusalEntry(me, refusal),
    () => 0,
  );
  const earlier = h("a", { href: "audit?kind=refusal", hidden: true }, "Show every refusal");
  const moving = card("Under way", underWay.elements);
  moving.hidden = true;

  return {
    decisions: [card("Waiting for a decision", changes.element, waiting.elements), moving],
    trouble: card("Refused or stuck", stuck.elements, refusals, earlier),

    /** @param {PendingChange[]} pending */
    async read(pending) {
      const [open, explained, refused] = await Promise.all([
        readOpen(),
        explainChanges(pending),
        isAdmin(me) ? readRefusals(MOST_REFUSALS + 1) : [],
        learnNames(),
      ]);
      const recent = refused.filter(({ at }) => at > now() - REFUSAL_DAYS * DAY_SECONDS).slice(0, MOST_REFUSALS);
      const { hasMore } = open;
      changes.show(explained);
      showRefusals(recent);
      earlier.hidden = refused.length === recent.length;
      await Promise.all([
        waiting.show(open.waiting, { others: pending.length, hasMore }),
        underWay.show(open.underWay, { hasMore }),
        stuck.show(open.stuck, { others: recent.length, hasMore }),
      ]);
      moving.hidden = open.underWay.length === 0;
      const number = open.waiting.length + pending.length;
      document.title = `${number > 0 ? `(${number}) ` : ""}Overview · Lockgate`;
    },
  };
}
