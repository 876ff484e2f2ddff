// An EIP-1193 provider as a browser wallet.

import { chainName } from "../chains.js";
import { messageOf } from "../parts.js";
import { toHex, utf8 } from "./encoding.js";
import { othersHashes } from "./reading.js";

/** @import { Action, Batcher, BrowserWallet, Chain } from "../types.js" */
/**
 * @typedef {object} Provider
 * @property {(call: { method: string, params?: unknown[] }) => Promise<any>} request
 * @property {(event: string, listener: () => void) => void} [on]
 */

/** What wallets answer to `wallet_switchEthereumChain` for a chain that they lack. */
const UNKNOWN_CHAIN = 4902;
/** The pin of an account with code, which may send through a relayer and leave its own nonce unused. */
const NO_NONCE = "none";
/** Where EIP-5792 lists what a wallet can do on all of its chains. */
const EVERY_CHAIN = 0;

/** @type {(accounts: string[], owner: string) => boolean} */
const includes = (accounts, owner) => accounts.some((account) => account.toLowerCase() === owner.toLowerCase());

/** @param {string | number | bigint} number */
const quantity = (number) => `0x${BigInt(number).toString(16)}`;

/**
 * @param {{ info: { name: string, icon: string }, provider: Provider }} announced
 * @returns {BrowserWallet}
 */
export function evmWallet({ info, provider }) {
  /** @type {(method: string, ...params: unknown[]) => Promise<any>} */
  const ask = (method, ...params) => provider.request({ method, params });
  const chainId = async () => Number(await ask("eth_chainId"));

  /** @type {BrowserWallet["use"]} */
  async function use(owner, chain) {
    await ask("eth_requestAccounts");
    if ((await chainId()) !== chain) await switchTo(chain);
    /** @type {string[]} A wallet may have other accounts on another chain, so these are read last. */
    const accounts = await ask("eth_accounts");
    if (!includes(accounts, owner)) {
      throw new Error(
        `The wallet is on ${accounts[0] ?? "no account"}, but this needs ${owner}. Switch accounts in the wallet.`,
      );
    }
  }

  /** @param {Chain} chain */
  async function switchTo(chain) {
    await ask("wallet_switchEthereumChain", { chainId: quantity(chain) }).catch((error) => {
      // The server's node URLs may hold credentials, so the page cannot offer to add the chain.
      if (error?.code === UNKNOWN_CHAIN)
        throw new Error(`The wallet does not have ${chainName(chain)}. Add that network to it first.`);
      throw new Error(`The wallet did not switch to ${chainName(chain)}, and says: “${messageOf(error)}”`);
    });
    if ((await chainId()) !== chain)
      throw new Error(`The wallet is still on another chain. Switch it to ${chainName(chain)}.`);
  }

  /**
   * @param {string} owner
   * @param {string} [previous] The nonce of a leg that was mined, which the wallet's node may not have seen yet.
   */
  async function nextNonce(owner, previous) {
    if ((await ask("eth_getCode", owner, "latest")) !== "0x") return NO_NONCE;
    const pending = BigInt(await ask("eth_getTransactionCount", owner, "pending"));
    const floor = previous && previous !== NO_NONCE ? BigInt(previous) + 1n : 0n;
    return String(pending > floor ? pending : floor);
  }

  /**
   * Whether every nonce from `lost` up to `next` went to another Action, so that none went to this one.
   * A transaction that is not mined shows nothing: this one may have replaced it, or may yet.
   * @param {Action} action
   * @param {number} lost
   * @param {number} next
   */
  async function wentToOthers(action, lost, next) {
    const sent = await Promise.all((await othersHashes(action)).map((hash) => ask("eth_getTransactionByHash", hash)));
    const mined = sent.filter((one) => one?.blockNumber && includes([one.from], action.wallet));
    const nonces = mined.map(({ nonce }) => Number(nonce));
    return next > lost && new Set(nonces.filter((nonce) => nonce >= lost && nonce < next)).size === next - lost;
  }

  /** @type {Batcher} */
  const batcher = {
    use,
    status: (id) => ask("wallet_getCallsStatus", id),

    async isConnected(owner) {
      try {
        return includes(await ask("eth_accounts"), owner);
      } catch {
        return false;
      }
    },

    async atomicity(owner, chain) {
      try {
        const byChain = Object.entries(await ask("wallet_getCapabilities", owner, [quantity(chain)]));
        const on = (/** @type {number} */ id) => byChain.find(([key]) => Number(key) === id)?.[1]?.atomic?.status;
        const status = on(chain) ?? on(EVERY_CHAIN);
        return status === "supported" || status === "ready" ? status : "unsupported";
      } catch {
        return "unsupported";
      }
    },

    async send(id, from, chain, offered) {
      const calls = offered.map(({ to, value, data }) => ({ to, value: quantity(value), data }));
      const batch = { version: "2.0.0", id, from, chainId: quantity(chain), atomicRequired: true, calls };
      const taken = await ask("wallet_sendCalls", batch);
      // A wallet must keep the id that it is given, but one that does not is still followed.
      return typeof taken?.id === "string" ? taken.id : id;
    },
  };

  return {
    family: "evm",
    batcher,
    name: info.name,
    icon: info.icon,
    use,
    selected: async () => ({ address: (await ask("eth_requestAccounts"))[0], chainId: await chainId() }),
    onSwitch: (listener) => ["accountsChanged", "chainChanged"].forEach((event) => provider.on?.(event, listener)),

    async prepare(action, index, { lost, previous }) {
      const { request, wallet } = action;
      if (request.type !== "execute_evm") throw new Error("An EVM wallet cannot send this.");
      const { chain_id, from, to, data, value, gas } = request.transactions[index];
      await use(wallet, chain_id);
      const pin = await nextNonce(wallet, previous);
      if (lost !== undefined && (lost === NO_NONCE || pin === NO_NONCE)) {
        throw new Error(
          "A smart account’s nonce does not show whether it was sent, so the wallet was not asked again.",
        );
      }
      if (lost !== undefined && lost !== pin && !(await wentToOthers(action, Number(lost), Number(pin)))) {
        throw new Error(
          `The wallet has sent a transaction since, with nonce ${lost}. It may be this one, so the wallet was not asked again.`,
        );
      }
      const nonce = pin === NO_NONCE ? {} : { nonce: quantity(pin) };
      const transaction = {
        chainId: quantity(chain_id),
        from,
        to,
        data,
        value: quantity(value),
        gas: quantity(gas),
        ...nonce,
      };
      return { pin, send: () => ask("eth_sendTransaction", transaction) };
    },

    async sign(owner, _chain, payload) {
      if (payload.kind === "evm_typed_data") {
        return { signature: await ask("eth_signTypedData_v4", owner, JSON.stringify(payload.typed_data)) };
      }
      if (payload.kind !== "evm_personal") throw new Error("An EVM wallet cannot sign this.");
      const bytes = /^0x[0-9a-fA-F]*$/.test(payload.message) ? payload.message : toHex(utf8(payload.message));
      return { signature: await ask("personal_sign", bytes, owner) };
    },
  };
}
