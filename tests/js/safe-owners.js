// Reads a job, does it as a Safe's owners would, through Safe's own client of its Transaction Service, and prints the result.
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import * as viem from "viem";
import { privateKeyToAccount } from "viem/accounts";

/** Fixed, so that an execution that reverts is mined too. */
const GAS = 3_000_000n;

const require = createRequire(import.meta.url);
/** Its types describe its CommonJS build. @type {typeof import("@safe-global/api-kit")} */
const { default: SafeApiKit } = require("@safe-global/api-kit");
const { abi } = require("@safe-global/safe-contracts/build/artifacts/contracts/Safe.sol/Safe.json");

/**
 * @typedef {{ node: string, service: string, safe: viem.Address, keys: viem.Hex[] } & (
 *   | { do: "add-proposer", proposer: viem.Address }
 *   | { do: "pending" }
 *   | { do: "propose", nonce: number }
 *   | { do: "execute", safeTxHash: viem.Hex }
 * )} Job
 */
const job = /** @type {Job} */ (await json(process.stdin));
const safe = viem.getAddress(job.safe);
const owners = job.keys.map((key) => privateKeyToAccount(key));
const transport = viem.http(job.node, { timeout: 60_000 });
const node = viem.createPublicClient({ transport });
const first = viem.createWalletClient({ account: owners[0], transport });
const service = new SafeApiKit({ chainId: BigInt(await node.getChainId()), txServiceUrl: job.service, apiKey: "test-key" });

/** @param {viem.Address} proposer */
function addProposer(proposer) {
  const [delegateAddress, delegatorAddress] = [viem.getAddress(proposer), owners[0].address];
  return service.addSafeDelegate({ safeAddress: safe, delegateAddress, delegatorAddress, label: "proposer", signer: /** @type {any} */ (first) });
}

/**
 * An owner's own transaction, which does nothing.
 * @param {number} nonce
 */
async function propose(nonce) {
  const none = viem.zeroAddress;
  const fields = { to: safe, value: "0", data: "0x", operation: 0, safeTxGas: "0", baseGas: "0", gasPrice: "0", gasToken: none, refundReceiver: none, nonce };
  const hash = await node.readContract({ address: safe, abi, functionName: "getTransactionHash", args: Object.values(fields) });
  const safeTxHash = /** @type {viem.Hex} */ (hash);
  const [senderAddress, senderSignature] = [owners[0].address, await owners[0].sign({ hash: safeTxHash })];
  await service.proposeTransaction({ safeAddress: safe, safeTransactionData: fields, safeTxHash, senderAddress, senderSignature });
  return safeTxHash;
}

/** @param {viem.Hex} safeTxHash */
async function execute(safeTxHash) {
  for (const owner of owners) await service.confirmTransaction(safeTxHash, await owner.sign({ hash: safeTxHash }));
  const { to, value, data, operation, safeTxGas, baseGas, gasPrice, gasToken, refundReceiver, confirmations = [] } =
    await service.getTransaction(safeTxHash);
  // A Safe takes signatures in the order of their owners' addresses.
  confirmations.sort((a, b) => Number(BigInt(a.owner) - BigInt(b.owner)));
  const signatures = viem.concat(confirmations.map(({ signature }) => /** @type {viem.Hex} */ (signature)));
  const refund = [gasToken ?? viem.zeroAddress, refundReceiver ?? viem.zeroAddress];
  const args = [to, value, data ?? "0x", operation, safeTxGas, baseGas, gasPrice, ...refund, signatures];
  const hash = await first.writeContract({ chain: null, address: safe, abi, functionName: "execTransaction", args, gas: GAS });

  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    // A new geth also fails here while it indexes transactions.
    const receipt = await node.getTransactionReceipt({ hash }).catch(() => null);
    if (!receipt) continue;
    // With a safeTxGas or a gasPrice, a call that fails does not revert the transaction.
    const successes = viem.parseEventLogs({ abi, logs: receipt.logs, eventName: "ExecutionSuccess", args: { txHash: safeTxHash } });
    return { hash, success: successes.length > 0 };
  }
  throw new Error(`${hash} was not mined`);
}

async function run() {
  if (job.do === "add-proposer") return addProposer(job.proposer);
  if (job.do === "pending") return (await service.getPendingTransactions(safe)).results;
  if (job.do === "propose") return propose(job.nonce);
  if (job.do === "execute") return execute(job.safeTxHash);
  throw new Error("no such job");
}

console.log(JSON.stringify(await run()));
