// Wallets whose keys the server holds, and the payments that an agent makes from them under a grant.
import { createCipheriv, randomBytes, randomUUID, scryptSync } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { keccak256 } from "viem";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { ask, HEX_SLOT, WALLET_SLOT } from "./http.js";
import { build, install, PASSWORD } from "./lockgate.js";

/** @typedef {import("./node.js").Hex} Hex */
/** @typedef {import("./lockgate.js").Lockgate} Lockgate */
/** @typedef {ReturnType<typeof newKey>} Key */

export const PAYEE = "0x00000000000000000000000000000000000bee01";

/** With its keystore, which is quick to open. */
function newKey() {
  const [secret, salt, iv, cost] = [generatePrivateKey(), randomBytes(32), randomBytes(16), { N: 1024, r: 8, p: 1 }];
  const derived = scryptSync(PASSWORD, salt, 32, cost);
  const sealed = createCipheriv("aes-128-ctr", derived.subarray(0, 16), iv).update(Buffer.from(secret.slice(2), "hex"));
  const crypto = {
    cipher: "aes-128-ctr",
    cipherparams: { iv: iv.toString("hex") },
    ciphertext: sealed.toString("hex"),
    kdf: "scrypt",
    kdfparams: { dklen: 32, n: cost.N, r: cost.r, p: cost.p, salt: salt.toString("hex") },
    mac: keccak256(Buffer.concat([derived.subarray(16), sealed])).slice(2),
  };
  return { address: privateKeyToAddress(secret), keystore: JSON.stringify({ version: 3, id: randomUUID(), crypto }) };
}

export const newKeys = (/** @type {number} */ count) => Array.from({ length: count }, newKey);
export const addresses = (/** @type {Key[]} */ keys) => keys.map((key) => key.address);

/** A server whose wallets are `auto`, each with a daily budget for the coin and for any `tokens`.
 * @param {import("./lockgate.js").Setting & { evm: import("./lockgate.js").Chain }} setting @param {Key[]} keys @param {Hex[]} [tokens] @param {object} [terms] Further terms of each grant. */
export async function serveHosted(setting, keys, tokens = [], terms = {}) {
  const installed = install({ ...setting, keystores: keys.map((key) => key.keystore) }, addresses(keys), "auto");
  const server = await installed.serve();
  const budgets = ["native", ...tokens].map((asset) => ({ chain: setting.evm.id, asset, perWindow: String(10n ** 26n), windowSeconds: 86_400 }));
  const body = JSON.stringify({ expiresAt: Math.floor(Date.now() / 1000) + 86_400, chains: [setting.evm.id], budgets, ...terms });
  for (const { address } of keys) await ask({ url: `${server.url}/v1/wallets/${address}/grants`, headers: server.headers, body, expect: ["grt_"], forbid: [] });
  return { ...server, installed };
}

/** Builds of a payment in the coin, from each of the wallets in turn. @param {Lockgate} server @param {Hex[]} wallets @param {object} [more] Further fields of the action. */
export const payments = (server, wallets, more) => ({ ...build(server, "evm", { wallet: WALLET_SLOT, actions: [{ to: PAYEE, value: `0x${HEX_SLOT}`, ...more }] }), wallets });

/** Waits until no Action is open, and fails unless all have completed. @param {Lockgate} server @param {number} pauseMs */
export async function allCompleted({ url, headers }, pauseMs) {
  const any = async (/** @type {string} */ state) => (await ask({ url: `${url}/v1/actions?state=${state}&limit=1`, headers, expect: [], forbid: [] })).json.actions[0];
  while ((await any("pending")) || (await any("submitted"))) await sleep(pauseMs);
  const wrong = (await any("failed")) ?? (await any("expired"));
  if (wrong) throw new Error(`a payment did not complete: ${JSON.stringify(wrong.outcome)}`);
}
