// `lockgate dev` on anvil and Surfpool, with its agent and its owner as clients.

import { Connection, Keypair, PublicKey, SystemProgram } from "@solana/web3.js";
import bs58 from "bs58";
import { readFileSync, writeFileSync } from "node:fs";
import {
  concat,
  createTestClient,
  encodeAbiParameters,
  getAddress,
  http,
  parseAbi,
  parseAbiParameters,
  publicActions,
  walletActions,
} from "viem";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { foundry } from "viem/chains";
import {
  REPOSITORY,
  eventually,
  newDirectory,
  operate,
  startAnvil,
  startLockgate,
  startSurfpool,
} from "./processes.js";

/** @typedef {`0x${string}`} Hex */

/** Anvil's first unlocked account. */
const OPERATOR = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266";

export const freshAddress = () => privateKeyToAddress(generatePrivateKey());

/**
 * @param {string} url
 * @param {string} token
 * @returns {(method: string, path: string, body?: object) => Promise<any>}
 */
export const client = (url, token) => async (method, path, body) => {
  const headers = { authorization: `Bearer ${token}`, "idempotency-key": crypto.randomUUID() };
  const response = await fetch(`${url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
  return response.json();
};

/**
 * An explicit EVM action.
 * @param {string} to
 * @param {string} signature
 * @param {unknown[]} args
 */
export const call = (to, signature, ...args) => ({ to, data: { encode: { signature, args: args.map(String) } } });

/** @param {Promise<{ found: string, stop: () => void }>} solana Scenes may share a Surfpool, as each has its own key. */
export async function startScene(solana = startSurfpool(), { isSmart = false } = {}) {
  const peers = await Promise.all([startAnvil(), solana]);
  const [evmRpc, svmRpc] = [`http://${peers[0].found}`, peers[1].found];
  const server = await startLockgate(
    ["dev", "--listen=127.0.0.1:0", "--json", `--evm-rpc=${evmRpc}`, `--svm-rpc=${svmRpc}`, ...(isSmart ? ["--smart"] : [])],
    /^(\{.*)/,
  );
  /** @type {{ url: string, token: string, ownerToken: string, evm: { address: Hex, privateKey: Hex }, svm: { address: string, secretKey: string } }} */
  const dev = JSON.parse(server.found);
  const [agent, owner] = [client(dev.url, dev.token), client(dev.url, dev.ownerToken)];
  const anvil = createTestClient({
    mode: "anvil",
    chain: foundry,
    transport: http(evmRpc, { timeout: 60_000 }),
    account: OPERATOR,
    pollingInterval: 100,
  })
    .extend(publicActions)
    .extend(walletActions);
  const surfpool = new Connection(svmRpc, "confirmed");

  /**
   * @param {string} name One of the contracts of `lockgate demo`.
   * @param {string} parameters
   * @param {unknown[]} args
   */
  async function deploy(name, parameters, ...args) {
    const bytecode = /** @type {Hex} */ (`0x${readFileSync(`${REPOSITORY}crates/cli/contracts/${name}.hex`, "utf8")}`);
    const hash = await anvil.sendTransaction({
      data: concat([bytecode, encodeAbiParameters(parseAbiParameters(parameters), args)]),
    });
    return getAddress(String((await anvil.waitForTransactionReceipt({ hash })).contractAddress));
  }

  /**
   * @param {string} symbol
   * @param {number} decimals
   * @param {[Hex, bigint][]} holders
   */
  async function token(symbol, decimals, ...holders) {
    const address = await deploy("DemoToken", "string, string, uint8, uint256", symbol, symbol, decimals, 10n ** 40n);
    for (const args of holders) await give(address, ...args);
    return address;
  }

  /** @type {(address: Hex, to: Hex, amount: bigint) => Promise<unknown>} */
  const give = async (address, to, amount) =>
    anvil.waitForTransactionReceipt({
      hash: await anvil.writeContract({
        address,
        abi: parseAbi(["function transfer(address, uint256)"]),
        args: [to, amount],
        functionName: "transfer",
      }),
    });

  /**
   * Builds and commits as the agent, and returns the first Action.
   * @param {"evm" | "svm"} family
   * @param {object} body
   */
  async function commit(family, body) {
    const build = await agent("POST", `pipeline/${family}/build`, { wallet: dev[family].address, ...body });
    const committed = await agent("POST", `pipeline/${family}/commit`, { build });
    return (committed.results ?? committed.result.actions)[0];
  }

  /** An exchange of 1,500 USDC, which the wallet has, for WETH. */
  async function swap() {
    const [sold, bought] = [await token("USDC", 6, [dev.evm.address, 5_000_000_000n]), await token("WETH", 18)];
    const exchange = await deploy("DemoExchange", "address, address", sold, bought);
    await give(sold, exchange, 3_000_000_000_000n);
    await give(bought, exchange, 10n ** 21n);
    const actions = [
      {
        ...call(sold, "approve(address,uint256)", exchange, 1_500_000_000),
        description: "Let the exchange take the USDC",
      },
      { ...call(exchange, "swap(address,uint256,uint256)", sold, 1_500_000_000, 1), description: "Rebalance into ETH" },
    ];
    return { sold, bought, exchange, actions };
  }

  /**
   * A Solana stage body with one transaction for each amount.
   * @param {PublicKey} toPubkey
   * @param {number[]} amounts
   * @param {object} options
   */
  function solanaPayments(toPubkey, amounts, options = {}) {
    const instructions = amounts.map((lamports) => {
      const { programId, keys, data } = SystemProgram.transfer({
        fromPubkey: new PublicKey(dev.svm.address),
        toPubkey,
        lamports,
      });
      const accounts = keys.map(({ pubkey, isSigner, isWritable }) => ({
        pubkey,
        is_signer: isSigner,
        is_writable: isWritable,
      }));
      return {
        description: "Pay",
        instructions: [{ program_id: programId, accounts, data_base64: data.toString("base64") }],
        ...options,
      };
    });
    return { kind: "instructions", instructions };
  }

  /**
   * A second server, from a configuration file, with the EVM wallet in the account `shop`.
   * @param {string} settings
   */
  async function serve(settings) {
    const home = newDirectory();
    const chain = `[[evm]]\nid = 31337\nrpc = "${evmRpc}"\nconfirmations = 1`;
    writeFileSync(`${home}/lockgate.toml`, `listen = "127.0.0.1:0"\ndata_dir = "data"\n${settings}\n${chain}`);
    operate(home, "account create shop");
    operate(home, `wallet link --account shop ${dev.evm.address}`);
    const started = await startLockgate(["serve", "--json"], /^(\{.*)/, home);
    peers.push(started);
    const { url } = JSON.parse(started.found);
    const app = client(url, operate(home, "token create --account shop --scope pipeline:execute").token);
    /** @param {object[]} actions */
    async function propose(actions) {
      const build = await app("POST", "pipeline/evm/build", { actions });
      return (await app("POST", "pipeline/evm/commit", { build })).result.actions[0];
    }
    /** @param {string} to Gets 7 wei, if the Action that this returns is approved. */
    const pay = (to) => propose([{ to, value: "7" }]);
    return { home, url, pay, commit: propose };
  }

  return {
    ...{ dev, agent, owner, anvil, surfpool, evmRpc, serve, deploy, token, give, commit, swap, solanaPayments },
    solanaKey: Keypair.fromSecretKey(bs58.decode(dev.svm.secretKey)),
    log: server.output,
    stop: () => [server, ...peers].forEach(({ stop }) => stop()),
    /** @type {(action: { id: string }, state: string) => Promise<any>} */
    reaches: ({ id }, state) =>
      eventually(`${id} to be ${state}`, async () => {
        const action = await agent("GET", `actions/${id}`);
        return action.state === state && action;
      }),
  };
}

/** @typedef {Awaited<ReturnType<typeof startScene>>} Scene */
