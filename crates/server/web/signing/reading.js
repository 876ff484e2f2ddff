// Reading an Action as it stands, and posting its result.

import { call, get, isRefusal, newKey } from "../api.js";

/** @import { Action, PromptState } from "../types.js" */

/** @param {string} leg Such as `leg_1`. */
export const legIndex = (leg) => Number(leg.slice("leg_".length)) - 1;

/**
 * Both are of one revision.
 * @param {string} id
 * @returns {Promise<{ action: Action, state: PromptState }>}
 */
export async function readAction(id) {
  for (;;) {
    const action = await get(`actions/${id}`);
    const state = await get(`actions/${id}/prompt`);
    if (state.revision === action.revision) return { action, state };
  }
}

/**
 * Posts at the present revision, which the chain may raise at any moment.
 * @param {string} id
 * @param {(action: Action) => object | null} resultFor Null when there is nothing left to say.
 */
export async function postResult(id, resultFor) {
  for (;;) {
    const action = await get(`actions/${id}`);
    const result = resultFor(action);
    if (!result) return;
    try {
      return await call("POST", `actions/${id}/result`, { body: { revision: action.revision, result }, key: newKey() });
    } catch (error) {
      if (!isRefusal(error, "revision_conflict")) throw error;
    }
  }
}

/**
 * Rejects the Action, or the legs of it that are not sent.
 * @param {Action} seen
 * @param {PromptState} seenState
 */
export async function reject(seen, seenState) {
  const { state } = await readAction(seen.id);
  if (state.nextLeg !== seenState.nextLeg || state.prompt?.attempt !== seenState.prompt?.attempt) {
    throw new Error("A wallet has just been asked for this elsewhere. Look again before you reject it.");
  }
  const reason = "Rejected on the review page";
  await postResult(seen.id, ({ state, outcome }) => {
    if (state !== "submitted") return { status: "rejected", reason };
    const waiting = outcome?.legs?.filter(({ status }) => status === "waiting") ?? [];
    return { status: "submitted", legs: waiting.map(({ id }) => ({ id, status: "rejected", reason })) };
  });
}

/**
 * The hashes that the wallet's other recent Actions were sent with.
 * @param {Action} action
 */
export async function othersHashes({ id, wallet }) {
  /** @type {{ actions: Action[] }} */
  const { actions } = await get(`actions?${new URLSearchParams({ wallet, limit: "20" })}`);
  const legs = actions.flatMap((other) => (other.id === id ? [] : (other.outcome?.legs ?? [])));
  return legs.flatMap(({ transactionId }) => transactionId ?? []);
}
