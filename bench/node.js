// What anvil and geth have in common.
import { setTimeout as sleep } from "node:timers/promises";
import { rpc } from "./http.js";
import { start } from "./process.js";
import { freePort } from "./proxy.js";

/** @typedef {`0x${string}`} Hex */
/** @typedef {{ to?: Hex, data?: Hex, value?: Hex }} Call */
/** @typedef {Awaited<ReturnType<typeof startNode>>} EvmNode */

/** It runs silent, which is its fastest, and so cannot tell us a port that it chose. @param {string} binary @param {(port: number) => string[]} options */
export async function startNode(binary, options) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const node = start(binary, options(port));
  let hasEnded = false;
  node.ended.then(() => (hasEnded = true));
  while (!(await rpc(url, "eth_chainId").catch(() => false))) await (hasEnded ? node.firstLine : sleep(20));
  return { ...node, url, id: Number(await rpc(url, "eth_chainId")) };
}

/** Mines a call from an unlocked account. @param {string} node @param {Hex} from @param {Call} call @returns {Promise<{ contractAddress: Hex, transactionHash: Hex, blockNumber: Hex }>} */
export async function transact(node, from, call) {
  const hash = await rpc(node, "eth_sendTransaction", { from, gas: "0x7a1200", ...call });
  for (;;) {
    // geth answers with an error while it indexes, and gives a receipt just before its block is the latest.
    const receipt = await rpc(node, "eth_getTransactionReceipt", hash).catch(() => null);
    if (receipt && receipt.status !== "0x1") throw new Error(`a transaction to ${call.to} reverted`);
    if (receipt && Number(receipt.blockNumber) <= Number(await rpc(node, "eth_blockNumber"))) return receipt;
    await sleep(5);
  }
}
