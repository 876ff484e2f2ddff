// Test wallets. Each announces itself in the page as an extension would, and signs in Node.js with a real key.

import { TransactionMessage, VersionedTransaction } from "@solana/web3.js";
import { createPrivateKey, sign } from "node:crypto";
import { createWalletClient, decodeFunctionData, encodeFunctionData, erc20Abi, http, parseAbi, toHex } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { foundry } from "viem/chains";
import bs58 from "bs58";

/** @import { Scene } from "./scene.js" */
/** @typedef {(confirm: () => Promise<unknown>) => Promise<unknown>} Person What is done with one prompt. */

export const DECLINED = { code: 4001, message: "User rejected the request." };

/** Other ways in which wallets say that their owner declined. */
export const OTHER_DECLINES = [
  { message: "User rejected the request." },
  { code: 5000, message: "Refused" },
  { code: -32603, message: "Internal JSON-RPC error.", data: { originalError: DECLINED } },
  { code: -32603, message: "Ledger device: Condition of use not satisfied (denied by the user?) (0x6985)" },
];

/** A prompt that stays open until its owner is told what to do with it. */
export function openPrompt() {
  /** @type {(answer: Person) => void} */
  let decide = () => {};
  /** @type {Promise<Person>} */
  const decided = new Promise((resolve) => (decide = resolve));
  return {
    /** @type {Person} */
    person: async (confirm) => (await decided)(confirm),
    confirm: () => decide((confirm) => confirm()),
    decline: () => decide(() => Promise.reject(DECLINED)),
  };
}

class TestWallet {
  /** @type {any[]} What each prompt to send or sign asked for. */
  prompts = [];
  /** @type {Person[]} For the coming prompts. After them, each is confirmed. */
  script = [];

  /**
   * @param {unknown} asked
   * @param {() => Promise<unknown>} confirm
   */
  prompt(asked, confirm) {
    this.prompts.push(asked);
    return (this.script.shift() ?? confirm)(confirm);
  }
}

export class EvmWallet extends TestWallet {
  chainId = 31337;
  knownChains = [1, 31337];
  /** @type {object | undefined} Its answer to `wallet_getCapabilities`. Without one it lacks EIP-5792. */
  capabilities;
  /** Until the page asks to connect, a wallet that is not connected shows no account. */
  isConnected = true;
  /** @type {Map<string, `0x${string}`[]>} The transactions of each batch that it has sent. */
  batches = new Map();
  /** Like some real wallets it ignores the nonce that it is given, so a second request would be a second payment. */
  heedsNonce = false;
  /** @type {bigint | undefined} What its owner types over the amount of any approval. */
  spendingCap;
  /** @type {`0x${string}`[]} */
  sent = [];

  /** @param {Scene} scene */
  constructor(scene) {
    super();
    this.account = privateKeyToAccount(scene.dev.evm.privateKey);
    this.node = createWalletClient({ chain: foundry, transport: http(scene.evmRpc, { timeout: 60_000 }) });
  }

  /** @param {{ to: `0x${string}`, data: `0x${string}`, value: string, gas: string, nonce: string }} asked */
  async send({ to, data, value, gas, nonce }) {
    const { account, node, spendingCap } = this;
    const call = spendingCap !== undefined && decodeFunctionData({ abi: erc20Abi, data });
    if (call && call.functionName === "approve")
      data = encodeFunctionData({ abi: erc20Abi, functionName: "approve", args: [call.args[0], spendingCap] });
    const place = this.heedsNonce ? { nonce: Number(nonce) } : {};
    this.sent.push(await node.sendTransaction({ account, to, data, value: BigInt(value), gas: BigInt(gas), ...place }));
    return this.sent.at(-1);
  }

  /**
   * One transaction to the account itself, with gas enough and no estimate that could refuse it.
   * @param {{ id: string, calls: { to: `0x${string}`, value: string, data: `0x${string}` }[] }} batch
   */
  async sendCalls({ id, calls }) {
    const { account, node } = this;
    const abi = parseAbi(["function executeBatch((address, uint256, bytes)[])"]);
    const args = calls.map(({ to, value, data }) => /** @type {const} */ ([to, BigInt(value), data]));
    const data = encodeFunctionData({ abi, args: [args] });
    this.batches.set(id, [await node.sendTransaction({ account, to: account.address, data, gas: 2_000_000n })]);
    return { id };
  }

  /**
   * @param {string} id
   * @returns {Promise<object>}
   */
  async callsStatus(id) {
    const hashes = this.batches.get(id);
    if (!hashes) throw { code: 5730, message: "Unknown bundle id" };
    /** @type {any[]} */
    const receipts = await Promise.all(
      hashes.map((hash) => this.answer("eth_getTransactionReceipt", [hash])),
    );
    const known = { version: "2.0.0", id, chainId: toHex(this.chainId), atomic: hashes.length <= 1 };
    if (hashes.length === 0) return { ...known, status: 400 };
    if (receipts.includes(null)) return { ...known, status: 100 };
    return { ...known, status: receipts.every((receipt) => receipt?.status === "0x1") ? 200 : 500, receipts };
  }

  /**
   * @param {string} method
   * @param {any[]} params
   */
  async answer(method, params) {
    const { account, node } = this;
    const [first, second] = params;
    switch (method) {
      case "eth_requestAccounts":
        this.isConnected = true;
        return [account.address.toLowerCase()];
      case "eth_accounts":
        return this.isConnected ? [account.address.toLowerCase()] : [];
      case "wallet_getCapabilities":
        if (!this.capabilities) throw { code: 4200, message: "Unsupported method" };
        return this.capabilities;
      case "wallet_sendCalls":
        // Like some real wallets it takes an id twice, so a second request would be a second payment.
        return this.prompt(first, () => this.sendCalls(first));
      case "wallet_getCallsStatus":
        return this.callsStatus(first);
      case "eth_chainId":
        return toHex(this.chainId);
      case "wallet_switchEthereumChain":
        if (!this.knownChains.includes(Number(first.chainId))) throw { code: 4902, message: "Unrecognized chain ID" };
        this.chainId = Number(first.chainId);
        return null;
      case "eth_sendTransaction":
        return this.prompt({ ...first, walletChain: this.chainId }, () => this.send(first));
      case "personal_sign":
        return this.prompt(first, () => account.signMessage({ message: { raw: first } }));
      case "eth_signTypedData_v4":
        return this.prompt(second, () => account.signTypedData(JSON.parse(second)));
      default:
        return node.request(/** @type {any} */ ({ method, params }));
    }
  }
}

export class SolanaWallet extends TestWallet {
  chains = ["solana:mainnet", "solana:localnet"];
  /** @type {import("@solana/web3.js").TransactionInstruction[]} What it appends to each transaction, such as a fee. */
  additions = [];

  /** @param {Scene} scene */
  constructor(scene) {
    super();
    this.key = scene.solanaKey;
    this.node = scene.surfpool;
  }

  /**
   * @param {string} method
   * @param {any[]} params
   */
  async answer(method, [bytes, chain]) {
    const { key, node } = this;
    if (method === "connect")
      return { address: key.publicKey.toBase58(), publicKey: [...key.publicKey.toBytes()], chains: this.chains };
    return this.prompt({ method, chain }, async () => {
      if (method === "signMessage") {
        const [d, x] = [key.secretKey.slice(0, 32), key.secretKey.slice(32)].map((part) =>
          Buffer.from(part).toString("base64url"),
        );
        return [
          ...sign(
            null,
            Buffer.from(bytes),
            createPrivateKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", d, x } }),
          ),
        ];
      }
      const transaction = VersionedTransaction.deserialize(Uint8Array.from(bytes));
      if (this.additions.length > 0) {
        const message = TransactionMessage.decompile(transaction.message);
        message.instructions.push(...this.additions);
        transaction.message = message.compileToV0Message();
      }
      transaction.sign([key]);
      return [
        ...(method === "signTransaction"
          ? transaction.serialize()
          : bs58.decode(await node.sendTransaction(transaction))),
      ];
    });
  }
}

/**
 * Runs in the page, before or after the page's own scripts.
 * @param {string} name
 */
export function announceWallets(name) {
  /** @type {(family: string, method: string, params: unknown[]) => Promise<any>} */
  const ask = async (family, method, params) => {
    const { result, error } = await /** @type {any} */ (window).testWallet(family, method, params);
    if (error) throw error;
    return result;
  };
  const svg =
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 8"><path fill="#f6a23c" d="M0 0h8v8H0z"/><circle cx="4" cy="4" r="2" fill="#fff"/></svg>';
  const icon = /** @type {const} */ (`data:image/svg+xml;base64,${btoa(svg)}`);

  const provider = {
    request: (/** @type {any} */ { method, params = [] }) => ask("evm", method, params),
    on: (/** @type {string} */ event, /** @type {() => void} */ listener) => addEventListener(`wallet:${event}`, listener),
  };
  const info = { uuid: "7d1c0a52-6f0e-4c0b-9d55-3b1f6c2a9e10", name, icon, rdns: "example.wallet" };
  const announce = () =>
    dispatchEvent(new CustomEvent("eip6963:announceProvider", { detail: Object.freeze({ info, provider }) }));
  addEventListener("eip6963:requestProvider", announce);
  announce();

  /** @type {(method: string, bytes: Uint8Array, chain?: string) => Promise<Uint8Array>} */
  const signed = async (method, bytes, chain) => Uint8Array.from(await ask("svm", method, [[...bytes], chain]));
  const supportedTransactionVersions = /** @type {const} */ (["legacy", 0]);
  /** @type {import("@wallet-standard/base").WalletWithFeatures<import("@wallet-standard/features").StandardConnectFeature & import("@solana/wallet-standard-features").SolanaFeatures>} */
  const wallet = {
    ...{ version: "1.0.0", name, icon, chains: ["solana:mainnet", "solana:localnet"], accounts: [] },
    features: {
      "standard:connect": {
        version: "1.0.0",
        connect: async () => ({ accounts: [{ ...(await ask("svm", "connect", [])), features: [] }] }),
      },
      "solana:signAndSendTransaction": {
        ...{ version: "1.0.0", supportedTransactionVersions },
        signAndSendTransaction: async ({ transaction, chain }) => [
          { signature: await signed("signAndSendTransaction", transaction, chain) },
        ],
      },
      "solana:signTransaction": {
        ...{ version: "1.0.0", supportedTransactionVersions },
        signTransaction: async ({ transaction, chain }) => [
          { signedTransaction: await signed("signTransaction", transaction, chain) },
        ],
      },
      "solana:signMessage": {
        version: "1.0.0",
        signMessage: async ({ message }) => [
          { signedMessage: message, signature: await signed("signMessage", message) },
        ],
      },
    },
  };
  addEventListener("wallet-standard:app-ready", (event) => /** @type {CustomEvent} */ (event).detail.register(wallet));
  /** @type {import("@wallet-standard/base").WindowRegisterWalletEventCallback} */
  const detail = ({ register }) => void register(wallet);
  dispatchEvent(new CustomEvent("wallet-standard:register-wallet", { detail }));
}
