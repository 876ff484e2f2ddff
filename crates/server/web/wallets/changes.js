// Changes of policy that wait for more people.

import { call, getUnlessGone } from "../api.js";
import { confirmed, errorPlace, requestButton } from "../controls.js";
import { directory, party } from "../directory.js";
import { h, keyed } from "../dom.js";
import { learnTerms } from "../grants/budgets.js";
import { allTerms, sentence } from "../grants/terms.js";
import { widening } from "../grants/widening.js";
import { readList } from "../paging.js";
import { badge } from "../parts.js";
import { decidesChanges } from "../powers.js";
import { moment } from "../time.js";
import { people, series, whoName } from "../words.js";
import { MODES } from "./modes.js";

/** @import { Grant, PendingChange, PolicyChange } from "../owner.js" */
/** @import { Me } from "../types.js" */
/** @typedef {PendingChange & { edited?: Grant }} Waiting With the grant that it would edit, as that is now. */

/**
 * @param {Me} me
 * @returns {Promise<PendingChange[]>}
 */
export const readChanges = async (me) =>
  decidesChanges(me) ? (await readList("policy-changes", "pendingChanges", Infinity)).items : [];

/**
 * Reads what it takes to put changes into words.
 * @param {PendingChange[]} changes
 * @returns {Promise<Waiting[]>}
 */
export async function explainChanges(changes) {
  /** @param {PendingChange} pending */
  async function withGrant(pending) {
    const { change } = pending;
    /** @type {Grant | undefined} */
    const edited = change.kind === "edit_grant" ? await getUnlessGone(`grants/${change.grant}`) : undefined;
    await learnTerms([...("terms" in change ? [change.terms] : []), ...(edited ? [edited] : [])]);
    return { ...pending, edited };
  }
  return Promise.all(changes.map(withGrant));
}

/** @param {PolicyChange} change */
export function changeTitle(change) {
  if (change.kind === "mode") return `Set the mode to ${MODES[change.mode].name}`;
  if (change.kind === "approvals") return `Need only ${people(change.approvals)} to approve`;
  return change.kind === "create_grant" ? "Make a new grant" : "Edit a grant";
}

/** @param {Waiting} waiting */
function effect({ change, edited, widens, tokenNames }) {
  if (change.kind === "mode") return h("p", "", MODES[change.mode].meaning, " If it is locked, this unlocks it.");
  if (change.kind === "approvals") return h("p", "", "That number then releases held Actions and widens the policy.");
  const terms = { ...change.terms, tokenNames };
  const before = edited && h("div", "muted", h("strong", "small", "Now"), sentence(edited));
  const after = h("div", "", edited && h("strong", "small", "After the edit"), sentence(terms));
  return [edited && widening(widens, edited, terms), before, after, allTerms(terms)];
}

/**
 * Whether the reader's approval is counted, so that only someone else's can add to it.
 * @param {Me} me
 * @param {PendingChange | undefined} pending
 */
export const hasApproved = ({ person }, pending) =>
  Boolean(person && pending?.approvedBy.some((who) => who.person?.id === person.id));

/**
 * @param {Me} me
 * @param {PendingChange} pending
 */
function whyNotCounted(me, pending) {
  if (!me.person) return "A sign-in link does not say who you are. Sign in with your own token to approve.";
  return hasApproved(me, pending) && "Your approval is counted. It needs someone else’s.";
}

/**
 * @param {Me} me
 * @param {Waiting} waiting
 * @param {() => Promise<void>} refresh
 */
function changeEntry(me, waiting, refresh) {
  const { id, wallet, change, askedBy, approvedBy, lapsed = [], approvals, expiresAt } = waiting;
  const errors = errorPlace();
  const approve = () => call("POST", `policy-changes/${id}/approve`).then(refresh);
  const decline = async () =>
    (await confirmed("Decline this change?", "Decline", `“${changeTitle(change)}” ends for everyone.`)) &&
    call("DELETE", `policy-changes/${id}`).then(refresh);
  const obstacle = whyNotCounted(me, waiting);
  const agreed = approvedBy.length > 0 && ["Approved by ", series(approvedBy.map(whoName)), ". "];
  return h(
    "li",
    "change stack",
    h(
      "div",
      "badges",
      h("strong", "", changeTitle(change)),
      badge("warning", `Not in force: ${approvedBy.length} of ${approvals} approvals`),
    ),
    effect(waiting),
    h(
      "div",
      "muted small",
      h("div", "", "Wallet ", party(wallet)),
      h("div", "", "Asked by ", whoName(askedBy), "."),
      h("div", "", agreed, `It lapses ${moment(expiresAt)}.`),
      lapsed.map((who) => h("div", "", whoName(who), " had agreed, but their token has ended.")),
      obstacle && h("div", "", obstacle),
    ),
    h(
      "div",
      "inline",
      !obstacle && requestButton("primary", errors, approve, "Approve"),
      requestButton("", errors, decline, "Decline"),
    ),
    errors.element,
  );
}

/**
 * @param {Me} me
 * @param {() => Promise<void>} refresh
 */
export function changeList(me, refresh) {
  const element = h("ul", { class: "stack", "aria-label": "Changes that wait" });
  const show = keyed(
    element,
    (/** @type {Waiting} */ { id }) => id,
    (waiting) => changeEntry(me, waiting, refresh),
    ({ edited, ...pending }) => [pending, edited?.version, directory.edition],
  );
  return { element, show };
}
