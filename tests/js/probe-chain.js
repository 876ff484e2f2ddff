// Uses a node through viem and prints what it saw, leaving out only what depends on the clock or
// on the blocks before. Two correct nodes print the same. Arguments: RPC_URL PRIVATE_KEY.
import { createRequire } from "node:module";
import * as viem from "viem";
import { privateKeyToAccount } from "viem/accounts";

const artifact = createRequire(import.meta.url);
const ERC20 = artifact("@uniswap/v2-core/build/ERC20.json");
const Factory = artifact("@uniswap/v2-core/build/UniswapV2Factory.json");
const Pair = artifact("@uniswap/v2-core/build/UniswapV2Pair.json");

const [rpcUrl, privateKey] = process.argv.slice(2);
const account = privateKeyToAccount(/** @type {viem.Hex} */ (privateKey));
const transport = viem.http(rpcUrl, { batch: true, retryCount: 0 });
const client = viem.createWalletClient({ account, transport, pollingInterval: 20 }).extend(viem.publicActions);
const [me, other] = [account.address, viem.getAddress(`0x${"ab".repeat(20)}`)];
const price = viem.parseGwei("2");
// With the tip at the cap, the price paid does not depend on the base fee.
const fees = { maxFeePerGas: price, maxPriorityFeePerGas: price };
const reader = viem.createPublicClient({ transport });
const start = await client.getBlockNumber();

/** @param {object} record */
const placeless = (record) => ({ ...record, blockHash: 0, blockNumber: 0, blockTimestamp: 0 });
/** @param {any} error */
const rpcCause = (error) => error.walk((/** @type {any} */ cause) => typeof cause.code === "number");

/** @type {object[]} */
const mined = [];
/** Gas is fixed, since nodes round their estimates differently. @param {object} request */
async function send(request) {
  const hash = await client.sendTransaction({ chain: null, gas: 5_000_000n, ...request });
  const receipt = await client.waitForTransactionReceipt({ hash });
  const block = await client.getBlock({ blockHash: receipt.blockHash, includeTransactions: true });
  const { transactionsRoot, receiptsRoot, logsBloom, gasUsed } = block;
  mined.push({
    // anvil gives every receipt a blob price.
    receipt: { ...placeless(receipt), logs: receipt.logs.map(placeless), blobGasPrice: 0, blobGasUsed: 0 },
    transaction: placeless(await client.getTransaction({ hash })),
    block: { transactionsRoot, receiptsRoot, logsBloom, gasUsed, transactions: block.transactions.map(placeless) },
  });
  return receipt;
}
/** @param {any} contract @param {unknown[]} args */
async function deploy({ abi, bytecode }, args) {
  const receipt = await send({ data: viem.encodeDeployData({ abi, bytecode: `0x${bytecode}`, args }), ...fees });
  return viem.getAddress(receipt.contractAddress ?? "");
}
/** @param {any} to @param {any} contract @param {string} functionName @param {unknown[]} args */
const call = (to, { abi }, functionName, args) => ({ to, data: viem.encodeFunctionData({ abi, functionName, args }) });

const [a, b] = [await deploy(ERC20, [10n ** 24n]), await deploy(ERC20, [10n ** 24n])];
const factory = await deploy(Factory, [me]);
const created = await send({ ...call(factory, Factory, "createPair", [a, b]), ...fees });
const pair = viem.getAddress(viem.slice(created.logs[0].data, 12, 32));
await send({ ...call(a, ERC20, "transfer", [pair, 10n ** 20n]), gasPrice: price });
await send({ ...call(b, ERC20, "transfer", [pair, 10n ** 20n]), gasPrice: price, accessList: [{ address: b, storageKeys: [viem.zeroHash] }] });
await send({ ...call(pair, Pair, "mint", [me]), ...fees });
await send({ ...call(a, ERC20, "approve", [other, 1n]), ...fees });
await send({ to: other, value: 1n, ...fees });
const overdraft = call(a, ERC20, "transfer", [other, 10n ** 30n]);
await send({ ...overdraft, ...fees });

// Clearing a slot earns a refund, so this needs more gas than it uses.
const revoke = call(a, ERC20, "approve", [other, 0n]);
const gas = await client.estimateGas(revoke);
const estimateSuffices = await client.call({ ...revoke, gas }).then(() => true);
await send({ ...revoke, ...fees });
const authorization = await client.signAuthorization({ contractAddress: a, executor: "self" });
await send({ to: other, authorizationList: [authorization], ...fees });

const balanceOfPair = call(a, ERC20, "balanceOf", [pair]);
const slot = viem.keccak256(viem.encodeAbiParameters(viem.parseAbiParameters("address, uint256"), [pair, 1n]));
const seven = [{ slot, value: viem.toHex(7, { size: 32 }) }];
const atCreation = { blockHash: created.blockHash };
// Each returns one word: SELFBALANCE, and Osaka's CLZ of 1.
/** @type {viem.Hex[]} */
const [selfBalance, leadingZeros] = ["0x4760005260206000f3", "0x60011e60005260206000f3"];
const { code, data } = rpcCause(await client.call(overdraft).catch((error) => error));
const history = await client.getFeeHistory({ blockCount: 3, rewardPercentiles: [50] });

const seen = {
  mined,
  estimateSuffices,
  revert: { code, data },
  height: (await client.getBlockNumber({ cacheTime: 0 })) - start,
  balance: await client.getBalance({ address: me }),
  nonce: await client.getTransactionCount({ address: me, blockTag: "pending" }),
  code: [await client.getCode({ address: me }), await client.getCode({ address: a })],
  storage: await client.getStorageAt({ address: a, slot }),
  past: [
    await reader.request({ method: "eth_call", params: [balanceOfPair, atCreation] }),
    await reader.request({ method: "eth_getStorageAt", params: [a, slot, atCreation] }),
    await reader.request({ method: "eth_getBalance", params: [me, atCreation] }),
    await client.getTransactionCount({ address: me, blockNumber: created.blockNumber }),
    await client.getCode({ address: pair, blockNumber: created.blockNumber - 1n }),
  ],
  calls: [
    await client.call(balanceOfPair),
    await client.call({ ...balanceOfPair, stateOverride: [{ address: a, stateDiff: seven }] }),
    await client.call({ ...call(a, ERC20, "totalSupply", []), stateOverride: [{ address: a, state: seven }] }),
    await client.call({ to: other, stateOverride: [{ address: other, code: selfBalance, balance: 42n, nonce: 3 }] }),
    await client.call({ data: leadingZeros }),
  ],
  logs: (await client.getContractEvents({ address: a, abi: ERC20.abi, eventName: "Transfer", fromBlock: 0n })).map(placeless),
  feeHistory: { oldest: history.oldestBlock - start, fees: history.baseFeePerGas.length, ratios: history.gasUsedRatio },
  replay: await client.sendTransaction({ chain: null, to: other, nonce: 0, gas: 21_000n, ...fees }).catch((error) => error.cause.name),
};
console.log(viem.stringify(seen));
