// Answering a request to sign. A signature that a reload loses has reached nobody, so asking again is safe.

import { chainOf } from "../chains.js";
import { messageOf } from "../parts.js";
import { NOT_OFFERED, whileAsking } from "./asking.js";
import { postResult, readAction } from "./reading.js";

/** @import { Action, Asker, BrowserWallet } from "../types.js" */

/**
 * @param {Action} action
 * @param {BrowserWallet} wallet
 * @param {Asker} asker
 */
export async function signPayloads(action, wallet, { tell, requireStanding }) {
  const { id } = action;
  const offered = async () => {
    const { action, state } = await readAction(id);
    if (!state.offered || action.request.type !== "sign") throw new Error(NOT_OFFERED);
    return { owner: action.wallet, chain: chainOf(action.request), payloads: action.request.payloads };
  };
  const { owner, chain, payloads: all } = await offered();
  /** @type {object[]} */
  const outputs = [];
  for (const index of all.keys()) {
    tell("Checking the wallet’s account and chain…");
    await wallet.use(owner, chain);
    if (index === 0) await requireStanding(action);
    const { payloads } = await offered();
    tell(`Confirm signature ${index + 1} of ${all.length} in your wallet.`);
    const signed = await whileAsking(() => wallet.sign(owner, chain, payloads[index])).catch((error) => {
      throw new Error(`The wallet did not sign, and says: “${messageOf(error)}”`);
    });
    outputs.push({ id: `payload_${index + 1}`, ...signed });
  }
  // The caller can read what is posted, so it stays here if the wallet was locked or the Action ended meanwhile.
  if (!(await readAction(id)).state.offered)
    throw new Error("This Action is no longer on offer, so the signature was thrown away.");
  await postResult(id, () => ({ status: "signed", outputs }));
}
