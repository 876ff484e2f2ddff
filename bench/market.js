// Uniswap V2 on anvil or geth, from its published bytecode, and the batch that both sides simulate.
import { createRequire } from "node:module";
import { encodeDeployData, encodeFunctionData, maxUint256, parseEther } from "viem";
import { startAnvil } from "./anvil.js";
import { OPERATOR, startGeth } from "./geth.js";
import { HEX_SLOT, rpc, rpcWork } from "./http.js";
import { transact } from "./node.js";

/** @typedef {import("./node.js").Hex} Hex */
/** @typedef {Awaited<ReturnType<typeof startMarket>>} Market */

const require = createRequire(import.meta.url);
const [TOKEN, FACTORY] = ["ERC20", "UniswapV2Factory"].map((name) => require(`@uniswap/v2-core/build/${name}.json`));
const [WETH, ROUTER] = ["WETH9", "UniswapV2Router02"].map((name) => require(`@uniswap/v2-periphery/build/${name}.json`));

const DEADLINE = 10_000_000_000n;
/** Stands in calldata where each request has its own number. */
const MARK = "a5".repeat(8);
const withSlots = (/** @type {string} */ data) => /** @type {Hex} */ (`0x${data.slice(2).replace(new RegExp(`${MARK}(?=(.{64})*$)`, "g"), HEX_SLOT)}`);

/** @param {Hex} to @param {any} artifact @param {string} functionName @param {unknown[]} args */
const call = (to, { abi }, functionName, ...args) => ({ to, data: withSlots(encodeFunctionData({ abi, functionName, args })) });

export async function startMarket() {
  const node = await startAnvil();
  // Anvil's own is zero, which no real chain has.
  await rpc(node.url, "anvil_setCoinbase", "0xc01bba5ec01bba5ec01bba5ec01bba5ec01bba5e");
  return openMarket(node, await rpc(node.url, "eth_accounts"));
}

export async function startMarketOnGeth() {
  const trader = /** @type {Hex} */ (`0x${"7a".repeat(20)}`);
  return openMarket(await startGeth(0, [trader]), [OPERATOR, trader]);
}

/** A token of which `holder` has a thousand. @param {string} node @param {Hex} holder */
export async function issueToken(node, holder) {
  const data = encodeDeployData({ abi: TOKEN.abi, bytecode: `0x${TOKEN.bytecode}`, args: [parseEther("1000")] });
  const token = (await transact(node, OPERATOR, { data })).contractAddress;
  await transact(node, OPERATOR, call(token, TOKEN, "transfer", holder, parseEther("1000")));
  return { token, transfer: (/** @type {Hex} */ payee) => call(token, TOKEN, "transfer", payee, 1000n) };
}

/** @param {import("./node.js").EvmNode} node @param {Hex[]} accounts */
export async function openMarket(node, [operator, trader, ...others]) {
  const operate = (/** @type {import("./node.js").Call} */ call) => transact(node.url, operator, call);
  /** @param {any} artifact @param {unknown[]} args */
  const deploy = async ({ abi, bytecode }, ...args) => (await operate({ data: encodeDeployData({ abi, bytecode: `0x${bytecode}`, args }) })).contractAddress;

  const router = await deploy(ROUTER, await deploy(FACTORY, operator), await deploy(WETH));
  const [sold, bought] = [await deploy(TOKEN, parseEther("1000000000")), await deploy(TOKEN, parseEther("1000000000"))];
  for (const token of [sold, bought]) await operate(call(token, TOKEN, "approve", router, maxUint256));
  await operate(call(router, ROUTER, "addLiquidity", sold, bought, parseEther("1000000"), parseEther("2000000"), 0n, 0n, operator, DEADLINE));
  await operate(call(sold, TOKEN, "transfer", trader, parseEther("1000")));

  /** @param {bigint} amount @param {Hex} recipient */
  const swap = (amount, recipient) => call(router, ROUTER, "swapExactTokensForTokens", amount, 0n, [sold, bought], recipient, DEADLINE);
  const amount = BigInt(`0x${MARK}`);
  const approve = call(sold, TOKEN, "approve", router, amount);
  return {
    node,
    trader,
    others,
    router,
    sold,
    bought,
    batch: [approve, swap(amount, trader)],
    batchForNewAddresses: [approve, swap(amount, `0x${"11".repeat(12)}${MARK}`)],
    /** Mines a block in which someone else trades on the pool. */
    movePool: () => operate(swap(parseEther("1"), operator)),
  };
}

/** The bare simulation: no validation, no traces and no transfers. @param {string} url @param {Market} market @returns {import("./http.js").Work} */
export function simulateV1(url, { trader, batch }) {
  const calls = batch.map((call) => ({ from: trader, ...call }));
  return { ...rpcWork(url, "eth_simulateV1", [{ blockStateCalls: [{ calls }] }, "latest"]), expect: ['"status":"0x1"'], forbid: ['"status":"0x0"', '"error"'] };
}
