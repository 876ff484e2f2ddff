// Gives a wallet something to trade on `geth --dev`: 10 ETH, 1,000 of a token, and a Uniswap V2 pair.
// Writes swap.json, an approve + swap of 100 tokens, and prints TOKEN and ROUTER for a shell.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createWalletClient, getAddress, http, parseEther, publicActions } from "viem";

const [url, typed] = process.argv.slice(2);
if (!url || !typed) throw new Error("usage: node market.js NODE_URL WALLET");
const wallet = getAddress(typed);
// The node may still be starting.
const node = createWalletClient({ transport: http(url, { retryCount: 7 }), pollingInterval: 100 }).extend(publicActions);
const [account] = await node.getAddresses();
const fromNode = { account, chain: null };

/** @param {Promise<`0x${string}`>} sent */
async function mined(sent) {
  const receipt = await node.waitForTransactionReceipt({ hash: await sent });
  if (receipt.status !== "success") throw new Error(`${receipt.transactionHash} reverted`);
  return receipt;
}

/** @param {string} artifact @param {unknown[]} args */
async function deploy(artifact, ...args) {
  const { abi, bytecode } = createRequire(import.meta.url)(`@uniswap/${artifact}.json`);
  const receipt = await mined(node.deployContract({ ...fromNode, abi, args, bytecode: `0x${bytecode}` }));
  const address = getAddress(String(receipt.contractAddress));
  /** @param {string} functionName @param {unknown[]} args */
  const call = (functionName, ...args) => mined(node.writeContract({ ...fromNode, address, abi, functionName, args }));
  return { address, call };
}

const [liquidity, deadline] = [parseEther("1000000"), String(Math.floor(Date.now() / 1000) + 86400)];
const weth = await deploy("v2-periphery/build/WETH9");
const factory = await deploy("v2-core/build/UniswapV2Factory", account);
const router = await deploy("v2-periphery/build/UniswapV2Router02", factory.address, weth.address);
const [sold, bought] = [await deploy("v2-core/build/ERC20", 2n * liquidity), await deploy("v2-core/build/ERC20", liquidity)];
const path = [sold.address, bought.address];
for (const token of [sold, bought]) await token.call("approve", router.address, liquidity);
await router.call("addLiquidity", ...path, liquidity, liquidity, 0, 0, account, deadline);
await sold.call("transfer", wallet, parseEther("1000"));
await mined(node.sendTransaction({ ...fromNode, to: wallet, value: parseEther("10") }));

const [amount, least] = [String(parseEther("100")), String(parseEther("99"))];
const swap = "swapExactTokensForTokens(uint256,uint256,address[],address,uint256)";
const actions = [
  { to: sold.address, data: { encode: { signature: "approve(address,uint256)", args: [router.address, amount] } } },
  { to: router.address, data: { encode: { signature: swap, args: [amount, least, path, wallet, deadline] } } },
];
writeFileSync("swap.json", JSON.stringify({ actions }, null, 2));
console.log(`TOKEN=${sold.address} ROUTER=${router.address}`);
