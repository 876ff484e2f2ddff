// Hashes that a wallet has given and the server does not have yet. They outlast a reload and a sign-out.

import { isRefusal } from "../api.js";
import { messageOf } from "../parts.js";
import { legIndex, postResult } from "./reading.js";

/**
 * A batch has a hash for each following leg too.
 * @typedef {{ leg: string, transactionId: string, following?: string[] }} Sent
 */

const PREFIX = "lockgate:sent:";
const ALTERED = "lockgate:altered:";

/**
 * @param {string} id The Action's.
 * @param {Sent} sent
 */
const keep = (id, sent) => localStorage.setItem(PREFIX + id, JSON.stringify(sent));

/**
 * There is at most one, since a leg is asked for only after the one before it was reported.
 * @param {string} id The Action's.
 * @returns {Sent | null}
 */
export const unreported = (id) => JSON.parse(localStorage.getItem(PREFIX + id) ?? "null");

/**
 * What a wallet in this browser sent when it was asked for a leg, if the chain shows that to be something else.
 * @param {string} id The Action's.
 * @returns {Sent & { difference: string } | null}
 */
export const altered = (id) => JSON.parse(localStorage.getItem(ALTERED + id) ?? "null");

/**
 * Reports a wallet's own answer, even if the browser's storage cannot keep it.
 * @param {string} id The Action's.
 * @param {Sent} sent
 */
export async function deliver(id, sent) {
  try {
    keep(id, sent);
  } finally {
    await report(id, sent);
  }
}

/**
 * @param {string} id The Action's.
 * @param {Sent} sent
 */
export async function report(id, { leg, transactionId, following = [] }) {
  const legs = [transactionId, ...following].map((transactionId, offset) => ({
    id: `leg_${legIndex(leg) + offset + 1}`,
    status: "submitted",
    transactionId,
  }));
  const isKept = () => unreported(id)?.transactionId === transactionId;
  const forget = () => isKept() && localStorage.removeItem(PREFIX + id);
  let hasEnded = false;
  try {
    await postResult(id, ({ state, outcome }) => {
      hasEnded = state !== "pending" && state !== "submitted";
      const isKnown = legs.every((sent) => outcome?.legs?.[legIndex(sent.id)].transactionId === sent.transactionId);
      return state === "completed" || isKnown ? null : { status: "submitted", legs };
    });
  } catch (error) {
    const difference = / is not this step: (.*)/.exec(messageOf(error))?.[1];
    if (difference && isKept()) {
      localStorage.setItem(ALTERED + id, JSON.stringify({ leg, transactionId, difference }));
      return void forget();
    }
    // An Action that has ended takes the hash only once the node has seen it, so that is tried again.
    if (isRefusal(error, "invalid_request") || (isRefusal(error, "result_mismatch") && !hasEnded)) forget();
    throw error;
  }
  forget();
}

/** What fails here is shown on its Action's own page. */
export function reportEverything() {
  const ids = Object.keys(localStorage).flatMap((key) => (key.startsWith(PREFIX) ? key.slice(PREFIX.length) : []));
  return Promise.allSettled(ids.map((id) => report(id, /** @type {Sent} */ (unreported(id)))));
}
