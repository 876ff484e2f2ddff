// Actions as rows: what each does, to whom, who proposed it and where it stands.

import { signedAmount } from "../amounts.js";
import { get } from "../api.js";
import { chainName } from "../chains.js";
import { learnNames, party } from "../directory.js";
import { h, keyed } from "../dom.js";
import { badge, count, foreign } from "../parts.js";
import { extent } from "../review/effects.js";
import { headline, riskBadges } from "../review/headline.js";
import { isOpen, statusBadge } from "../review/status.js";
import { countdown, moment } from "../time.js";
import { whoName } from "../words.js";

/** @import { Child } from "../dom.js" */
/** @import { Action, Prompt, Review, Reviewed } from "../types.js" */
/** @typedef {Reviewed & { prompt: Prompt | null }} Listed */

const SHOWN_PARTIES = 2;
const SHOWN_AMOUNTS = 4;

/** What an Action waits for only when something is wrong. */
const OBSTACLES = ["stuck_nonce", "lower_fees", "signer", "node"];

/** @param {Action} action */
export function whyStuck(action) {
  const { signerFailure, sendFailure, waitsFor } = action;
  const waits = waitsFor && OBSTACLES.includes(waitsFor.kind) && `It waits for ${waitsFor.message}`;
  return isOpen(action) && (signerFailure || sendFailure || waits);
}

/**
 * @param {string} label
 * @param {Child[]} values
 */
const detail = (label, values) =>
  values.length > 0 && [
    h("span", "muted", label),
    h(
      "div",
      "",
      values.slice(0, SHOWN_PARTIES).map((value) => h("div", "", value)),
      values.length > SHOWN_PARTIES && h("span", "muted", `and ${values.length - SHOWN_PARTIES} more`),
    ),
  ];

/** @param {string[]} accounts */
const parties = (accounts) => [...new Set(accounts)].map((account) => party(account));

/** @param {Review} review Whoever ends up with the funds comes before a pool that they pass through. */
const recipients = ({ payees, assetsOut }) =>
  parties([...payees.map(({ account }) => account), ...assetsOut.flatMap(({ counterparties }) => counterparties)]);

/** @param {Reviewed} reviewed */
function figures({ action, review }) {
  const measured = review.outcome?.changes ?? [];
  const movements =
    measured.length > 0 ? measured.flatMap(({ actual }) => actual ?? []) : [...review.assetsOut, ...review.assetsIn];
  const [right, ...otherRights] = review.rights;
  return h(
    "div",
    measured.length > 0 || action.state === "completed" || isOpen(action) ? "figures" : "figures unrealised",
    movements.slice(0, SHOWN_AMOUNTS).map(signedAmount),
    movements.length === 0 && right && otherRights.length === 0 && h("strong", "", extent(right, right.allowed)),
    movements.length > SHOWN_AMOUNTS && h("span", "muted", `and ${movements.length - SHOWN_AMOUNTS} more`),
    h(
      "span",
      "muted small",
      action.state === "pending" && !action.queued ? countdown(review.expiresAt) : moment(action.created_at),
    ),
  );
}

/** @param {Listed} listed */
function row({ action, review, prompt }) {
  const why = whyStuck(action) || (isOpen(action) && action.held?.reason.split("\n")[0]);
  const about = h(
    "div",
    "about",
    h(
      "div",
      "badges",
      h("strong", "", headline(review)),
      statusBadge(action, prompt),
      whyStuck(action) && badge("critical", "Stuck"),
      riskBadges(review),
      review.rights.length > 0 && badge("plain", count(review.rights.length, "allowance")),
      review.part && badge("plain", `Part ${review.part.number} of ${review.part.of}`),
    ),
    h(
      "div",
      "particulars",
      detail("To", recipients(review)),
      detail("Spender", parties(review.rights.map(({ spender }) => spender))),
      detail(
        "Reference",
        review.references.map((one) => foreign(one)),
      ),
      detail("Proposed by", [whoName(action.proposedBy)]),
      detail("From", [[party(action.wallet), " ", h("span", "muted", review.chains.map(chainName).join(", "))]]),
      detail("Why", why ? [foreign(why)] : []),
    ),
  );
  const isAlarming = review.critical.length > 0 && isOpen(action);
  return h("li", "", h("a", { href: action.id, class: isAlarming && "alarming" }, about, figures({ action, review })));
}

/**
 * A prompt raises no revision, so it is read each time.
 * @param {Action} action
 * @returns {Promise<Prompt | null>}
 */
const promptOf = async ({ id, state, held, queued }) =>
  state === "pending" && !held && !queued ? (await get(`actions/${id}/prompt`)).prompt : null;

/** A list that keeps each row until its Action changes. */
export function actionList() {
  const element = h("ul", "actions");
  const draw = keyed(
    element,
    (/** @type {Listed} */ { action }) => action.id,
    row,
    ({ action, prompt }) => [action.revision, whyStuck(action), Boolean(prompt)],
  );
  /** @type {Map<string, Reviewed>} */
  let known = new Map();

  /** @param {Action} action */
  async function withReview(action) {
    const kept = known.get(action.id);
    if (kept?.action.revision === action.revision) return { action, review: kept.review };
    /** @type {Reviewed} */
    const read = await get(`actions/${action.id}/review`);
    return read.action.revision > action.revision ? read : { action, review: read.review };
  }

  /** @param {Action} action */
  async function listed(action) {
    const [reviewed, prompt] = await Promise.all([withReview(action), promptOf(action)]);
    return { ...reviewed, prompt };
  }
  return {
    element,
    /** @param {Action[]} actions */
    async show(actions) {
      const [reviewed] = await Promise.all([Promise.all(actions.map(listed)), learnNames()]);
      known = new Map(reviewed.map((one) => [one.action.id, one]));
      draw(reviewed);
    },
  };
}
