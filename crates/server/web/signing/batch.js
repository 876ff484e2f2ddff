// Sending all of an Action's legs as one enforced batch (EIP-5792), and finding that batch again.
//
// The prompt is recorded for the first leg, with the batch's id as its pin. A wallet may ignore that id and send
// through a relayer, so nothing shows that an unanswered batch was not sent, and it is never asked for again.

import { call, get } from "../api.js";
import { messageOf } from "../parts.js";
import { NOT_OFFERED, isDecline, recordPrompt, whileAsking } from "./asking.js";
import { toHex } from "./encoding.js";
import { readAction } from "./reading.js";

/** @import { Action, Asker, BatchCall, BatchStatus, Batcher, Prompt } from "../types.js" */

export const FIRST_LEG = "leg_1";
const PREFIX = "lockgate:batch:";
const STATUS = { confirmed: 200, failed: 400, partlyReverted: 600 };

/** @type {Record<number, string>} The errors which prove that nothing was sent. After any other it may have been. */
const REFUSALS = {
  4100: "The wallet has not let this page use the account.",
  4200: "The wallet does not send batches.",
  5700: "The wallet lacks something that the batch needs.",
  5710: "The wallet does not send batches on this chain.",
  5740: "The batch is too large for the wallet.",
  5750: "The account’s upgrade was declined, and a batch needs it.",
  5760: "The wallet cannot send the batch as all or nothing.",
  [-32601]: "The wallet does not send batches.",
  [-32602]: "The wallet could not read the batch.",
};

export class BatchRefused extends Error {}

/** @param {Prompt} prompt No nonce or blockhash begins as a batch's id does. */
export const isBatchPrompt = ({ pin }) => /^0x[0-9a-f]{64}$/.test(pin);

/** The id under which a wallet in this browser took an Action's batch. It outlasts a reload. */
export const takenBatch = {
  read: (/** @type {string} */ id) => localStorage.getItem(PREFIX + id),
  keep: (/** @type {string} */ id, /** @type {string} */ batchId) => localStorage.setItem(PREFIX + id, batchId),
  forget: (/** @type {string} */ id) => localStorage.removeItem(PREFIX + id),
};

/**
 * Null if no batch is on offer. It is refused if the chain would no longer enforce it.
 * @param {string} id
 * @returns {Promise<BatchCall[] | null>}
 */
export const offeredCalls = async (id) => (await get(`actions/${id}/batch`)).calls;

/**
 * Resolves once the wallet has taken the batch, which is before it has a hash.
 * @param {string} id
 * @param {Batcher} wallet
 * @param {Asker} asker
 */
export async function sendBatch(id, wallet, { tell, requireStanding }) {
  for (;;) {
    const { action, state } = await readAction(id);
    const { request, revision } = action;
    if (!state.offered || request.type !== "execute_evm") throw new Error(NOT_OFFERED);
    if (state.prompt) throw new Error("A wallet has already been asked for this, so it was not asked again.");

    tell("Checking the wallet’s account and chain…");
    const chain = request.transactions[0].chain_id;
    await wallet.use(action.wallet, chain);
    const calls = await offeredCalls(id);
    if (!calls) throw new Error("This Action is no longer on offer as one batch, so the wallet was not asked.");
    await requireStanding(action);
    const pin = toHex(crypto.getRandomValues(new Uint8Array(32)));
    if (!(await recordPrompt(id, FIRST_LEG, { revision, attempt: 1, pin }))) continue;

    tell("Confirm the batch in your wallet.");
    const batchId = await whileAsking(() => wallet.send(pin, action.wallet, chain, calls)).catch(async (error) => {
      const refusal = REFUSALS[Object(error).code] ?? (isDecline(error) && "The wallet declined the batch.");
      if (!refusal) throw new Error(`The wallet failed, and says: “${messageOf(error)}”`);
      await call("DELETE", `actions/${id}/prompt/${FIRST_LEG}`);
      throw new BatchRefused(`${refusal} Nothing was sent.`);
    });
    return takenBatch.keep(id, batchId);
  }
}

/**
 * What a wallet's last word on a batch comes to, or nothing while it is on its way. `ofLegs` has a hash for every leg
 * or is null, since a leg that was left out of a report would be offered again.
 * @param {BatchStatus} status
 * @param {number} legs
 */
export function readEnding({ status, atomic, receipts }, legs) {
  const hashes = [...new Set((receipts ?? []).map(({ transactionHash }) => String(transactionHash)))];
  const isSplit = hashes.length > 1 || (hashes.length === 1 && atomic === false);
  if (!(status >= (hashes.length > 0 ? STATUS.confirmed : STATUS.failed))) return undefined;
  // One for each call, of which the first and the last are the assertion contract's.
  const apart = hashes.length === legs + 2 ? hashes.slice(1, -1) : null;
  const ofLegs = hashes.length === 1 ? Array.from({ length: legs }, () => hashes[0]) : apart;
  return { hashes, isSplit, ofLegs, wasSent: hashes.length > 0 || status >= STATUS.partlyReverted };
}

/** @param {Action} action */
export const legCount = ({ request }) => (request.type === "sign" ? 0 : request.transactions.length);
