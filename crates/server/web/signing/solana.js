// A Wallet Standard wallet as a browser wallet.

import { chainName } from "../chains.js";
import { fromBase64, toBase58, toBase64 } from "./encoding.js";

/** @import { Wallet } from "@wallet-standard/base" */
/** @import { StandardConnectFeature, StandardEventsFeature } from "@wallet-standard/features" */
/** @import * as Solana from "@solana/wallet-standard-features" */
/** @import { BrowserWallet, Chain } from "../types.js" */
/** @typedef {StandardConnectFeature & StandardEventsFeature & Solana.SolanaSignAndSendTransactionFeature & Solana.SolanaSignTransactionFeature & Solana.SolanaSignMessageFeature} Features */

/**
 * @param {Chain} cluster
 * @returns {`solana:${string}`}
 */
const standardChain = (cluster) => `solana:${cluster === "mainnet-beta" ? "mainnet" : cluster}`;

/**
 * @param {Wallet} wallet
 * @returns {BrowserWallet}
 */
export function solanaWallet(wallet) {
  /**
   * @template {keyof Features} Name
   * @param {Name} name
   */
  function feature(name) {
    if (!(name in wallet.features)) throw new Error(`The wallet lacks ${name}, which this needs.`);
    return /** @type {Features} */ (wallet.features)[name];
  }

  /** A wallet may hold accounts of other families too. */
  async function connect() {
    const { accounts } = await feature("standard:connect").connect();
    return accounts.filter(({ chains }) => chains.some((chain) => chain.startsWith("solana:")));
  }

  /** @param {string} owner */
  async function accountOf(owner) {
    const accounts = await connect();
    const account = accounts.find(({ address }) => address === owner);
    if (account) return account;
    throw new Error(
      `The wallet is on ${accounts[0]?.address ?? "no account"}, but this needs ${owner}. Switch accounts in the wallet.`,
    );
  }

  /**
   * The standard has no switching: each request names its chain.
   * @param {string} owner
   * @param {Chain} cluster
   */
  async function accountOn(owner, cluster) {
    const account = await accountOf(owner);
    if (account.chains.includes(standardChain(cluster))) return account;
    throw new Error(
      `The wallet does not offer this account on ${chainName(cluster)}. Turn that network on in the wallet.`,
    );
  }

  return {
    family: "svm",
    name: wallet.name,
    icon: wallet.icon,
    selected: async () => ({ address: (await connect())[0]?.address }),
    use: async (owner, cluster) => void (await accountOn(owner, cluster)),
    onSwitch: (listener) => "standard:events" in wallet.features && feature("standard:events").on("change", listener),

    async prepare({ request, wallet: owner }, index, { lost }) {
      if (request.type !== "execute_svm") throw new Error("A Solana wallet cannot send this.");
      const {
        cluster,
        version,
        recent_blockhash: pin,
        preserve_blockhash,
        unsigned_transaction_base64,
      } = request.transactions[index];
      // A wallet may add a fee, so even one blockhash can make two transactions. The server renews it only when
      // the old one has run out and nothing like this leg has landed.
      if (lost === pin) {
        throw new Error(
          preserve_blockhash
            ? "This transaction’s blockhash is fixed, so the wallet was not asked again."
            : "The earlier request may have landed, or still can, so the wallet was not asked again. If it has not, try in two minutes.",
        );
      }
      const account = await accountOn(owner, cluster);
      const sender = feature("solana:signAndSendTransaction");
      if (!sender.supportedTransactionVersions.map(String).includes(version.replace(/^v/, ""))) {
        throw new Error(`The wallet cannot send ${version} transactions.`);
      }
      const input = { account, chain: standardChain(cluster), transaction: fromBase64(unsigned_transaction_base64) };
      return { pin, send: async () => toBase58((await sender.signAndSendTransaction(input))[0].signature) };
    },

    async sign(owner, cluster, payload) {
      const account = await accountOf(owner);
      if (payload.kind === "svm_message") {
        const [{ signature }] = await feature("solana:signMessage").signMessage({
          account,
          message: fromBase64(payload.message_base64),
        });
        return { signature: toBase58(signature) };
      }
      if (payload.kind !== "svm_transaction") throw new Error("A Solana wallet cannot sign this.");
      const input = { account, chain: standardChain(cluster), transaction: fromBase64(payload.transaction_base64) };
      const [{ signedTransaction }] = await feature("solana:signTransaction").signTransaction(input);
      return { signedTransactionBase64: toBase64(signedTransaction) };
    },
  };
}
