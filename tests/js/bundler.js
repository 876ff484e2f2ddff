// Usage: NODE_URL. Runs Pimlico's ERC-4337 bundler (alto) and its ERC-7677 paymaster for EntryPoint 0.8, both in this
// process and on loopback. Prints {bundler, paymaster} once they are ready, and has no more use for the operator's key.
// The node needs the deterministic deployer. The bundler enforces no least fee, except under the path /v2/rpc.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, Server } from "node:http";
import { devNull } from "node:os";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import * as viem from "viem";
import { generatePrivateKey, privateKeyToAccount, privateKeyToAddress } from "viem/accounts";

/** Well known, as anvil's first. */
const OPERATOR_KEY = "0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80";
const DEPLOYER = "0x4e59b44847b379578588920cA78FbF26c0B4956C";
/** Gives EntryPoint 0.8 its canonical address. */
const ENTRY_POINT_SALT = "0x0a59dbff790c23c976a548690c27297883cc66b4c67024f9117b0238995e35e9";
/** alto may notice that a bundle was mined only at the next block, which another executor must then cause. */
const EXECUTORS = 3;
const FUNDS = viem.parseEther("100");

const nodeUrl = process.argv[2];
const transport = viem.http(nodeUrl, { timeout: 60_000 });
const operator = viem.createWalletClient({ account: privateKeyToAccount(OPERATOR_KEY), transport }).extend(viem.publicActions);
const chainId = await operator.getChainId();
let nonce = await operator.getTransactionCount({ address: operator.account.address });

// Both log to stdout, which is kept for the one line.
const print = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);

/** By path, since the packages export none of these files. @param {string} path */
const installed = (path) => new URL(`../../node_modules/${path}`, import.meta.url);
/** @param {string} path */
const artifact = (path) => JSON.parse(readFileSync(installed(path), "utf8"));

/** @param {{ to: viem.Address, data?: viem.Hex, value?: bigint }} call */
async function send(call) {
  const fees = { maxFeePerGas: viem.parseGwei("100"), maxPriorityFeePerGas: 1_000_000n };
  const serializedTransaction = await operator.account.signTransaction({ ...call, ...fees, chainId, gas: 10_000_000n, nonce: nonce++ });
  const hash = await operator.sendRawTransaction({ serializedTransaction });
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(10)) {
    // A new geth also fails here while it indexes transactions.
    const receipt = await operator.getTransactionReceipt({ hash }).catch(() => null);
    if (receipt?.status === "success") return;
    if (receipt) throw new Error(`the call of ${call.to} reverted`);
  }
  throw new Error(`the call of ${call.to} was not mined`);
}

/** @param {viem.Hex} bytecode @param {viem.Hex} salt */
async function deploy(bytecode, salt = viem.zeroHash) {
  const address = viem.getCreate2Address({ from: DEPLOYER, salt, bytecode });
  if (!(await operator.getCode({ address }))) await send({ to: DEPLOYER, data: viem.concat([salt, bytecode]) });
  return address;
}

/** @param {Server} server */
const urlOf = (server) => `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;

/** @param {viem.Address} entryPoint @returns {Promise<string>} */
async function startBundler(entryPoint) {
  /** Left to itself, alto would also deploy those of other EntryPoints. @param {string} path */
  const simulator = (path) => deploy(artifact(`@pimlico/alto/esm/contracts/${path}.json`).bytecode.object);
  const keys = Array.from({ length: EXECUTORS }, generatePrivateKey);
  for (const key of keys) await send({ to: privateKeyToAddress(key), value: FUNDS });
  const options = {
    "rpc-url": nodeUrl,
    port: 0,
    entrypoints: entryPoint,
    "executor-private-keys": keys.join(),
    "refilling-wallets": false,
    "deploy-simulations-contract": false,
    "pimlico-simulation-contract": await simulator("PimlicoSimulations.sol/PimlicoSimulations"),
    "entrypoint-simulation-contract-v8": await simulator("EntryPointSimulations.sol/EntryPointSimulations08"),
    "safe-mode": false,
    "enable-debug-endpoints": true,
    "block-time": 200,
    "min-bundle-interval": 100,
    "max-bundle-interval": 100,
    json: true,
    "log-level": "warn",
  };
  process.argv.splice(2, Infinity, ...Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)]));

  // From the environment or a .env file, alto would take more options, and an address to report errors to.
  for (const name of Object.keys(process.env)) if (/^(ALTO|SENTRY)_/.test(name)) delete process.env[name];
  process.env.DOTENV_CONFIG_PATH = devNull;

  // alto binds every interface, and has no option against it.
  const { listen } = Server.prototype;
  const listening = new Promise((resolve) => {
    Server.prototype.listen = function () {
      return listen.call(this, { host: "127.0.0.1", port: 0 }, () => resolve(urlOf(this)));
    };
  });
  await import(import.meta.resolve("@pimlico/alto"));
  return listening.finally(() => (Server.prototype.listen = listen));
}

/** The package's own start-up needs EntryPoints 0.6 and 0.7 too, so only its handler is used. @param {string} bundler */
async function startPaymaster(bundler) {
  const { getSingletonPaymaster08InitCode } = await import(installed("@pimlico/mock-paymaster/_esm/constants.js").href);
  const { createRpcHandler } = await import(installed("@pimlico/mock-paymaster/_esm/relay.js").href);
  // A fixed key, so that the paymaster's address is fixed.
  const account = privateKeyToAccount(viem.keccak256(viem.toHex("paymaster")));
  const paymaster = await deploy(getSingletonPaymaster08InitCode(account.address));
  await send({ to: paymaster, data: viem.toFunctionSelector("deposit()"), value: FUNDS });

  const paymasterSigner = viem.createWalletClient({ account, transport });
  const handle = createRpcHandler({ altoRpc: bundler, anvilRpc: nodeUrl, paymasterSigner });
  const server = createServer(async (request, response) => {
    response.setHeader("content-type", "application/json");
    try {
      response.end(JSON.stringify(await handle({ body: await json(request) })));
    } catch (error) {
      response.writeHead(500).end(JSON.stringify({ message: String(error) }));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return urlOf(server);
}

if (!(await operator.getCode({ address: DEPLOYER }))) throw new Error(`the node has no code at ${DEPLOYER}`);
const entryPoint = await deploy(artifact("@account-abstraction/contracts/artifacts/EntryPoint.json").bytecode, ENTRY_POINT_SALT);
await deploy(artifact("@account-abstraction/contracts/artifacts/Simple7702Account.json").bytecode);
const bundler = await startBundler(entryPoint);
print(`${JSON.stringify({ bundler, paymaster: await startPaymaster(bundler) })}\n`);
