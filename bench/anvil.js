// Anvil, as the chain and as the peer.
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { rpc } from "./http.js";
import { start } from "./process.js";
import { listen } from "./proxy.js";

/** @typedef {`0x${string}`} Hex */
/** @typedef {{ to?: Hex, data?: Hex, value?: Hex }} Call */

// The package's launcher is a Node.js parent, whose pid would tell nothing.
const BINARY = fileURLToPath(new URL(`../node_modules/@foundry-rs/anvil-linux-${process.arch === "arm64" ? "arm64" : "amd64"}/bin/anvil`, import.meta.url));

/** It runs silent, which is its fastest, and so cannot tell us a port that it chose. @param {string[]} options */
export async function startAnvil(...options) {
  const placeholder = createServer();
  const port = await listen(placeholder);
  placeholder.close();
  const url = `http://127.0.0.1:${port}`;
  const node = start(BINARY, ["--silent", `--port=${port}`, ...options]);
  let hasEnded = false;
  node.ended.then(() => (hasEnded = true));
  while (!(await rpc(url, "eth_chainId").catch(() => false))) await (hasEnded ? node.firstLine : sleep(20));
  return { ...node, url };
}

/** A fork that starts with nothing on disk, and does not hold back its own requests. @param {string} upstream */
export const startFork = (upstream) => startAnvil(`--fork-url=${upstream}`, "--no-storage-caching", "--no-rate-limit");

/** Mines a call from an unlocked account. @param {string} node @param {Hex} from @param {Call} call @returns {Promise<{ contractAddress: Hex, transactionHash: Hex, blockNumber: Hex }>} */
export async function transact(node, from, call) {
  const receipt = await rpc(node, "eth_sendTransactionSync", { from, gas: "0x7a1200", ...call });
  if (receipt.status !== "0x1") throw new Error(`a transaction to ${call.to} reverted`);
  return receipt;
}
