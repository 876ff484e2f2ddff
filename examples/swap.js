// Approve + swap on a Uniswap V2 router, from staging to a checked outcome. See docs/pay-from-an-app.md.
import { createWalletClient, http, publicActions } from "viem";
import { privateKeyToAccount } from "viem/accounts";

/** @param {string} name @returns {any} */
function env(name) {
  if (!process.env[name]) throw new Error(`set the environment variable ${name}`);
  return process.env[name];
}

/** @param {string} path @param {object} [body] @param {string} [key] @returns {Promise<any>} */
async function lockgate(path, body, key = crypto.randomUUID()) {
  const headers = { authorization: `Bearer ${env("LOCKGATE_TOKEN")}`, "content-type": "application/json", "idempotency-key": key };
  const response = await fetch(env("LOCKGATE_URL") + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  return response.json();
}

const account = privateKeyToAccount(env("PRIVATE_KEY"));
const wallet = createWalletClient({ account, transport: http(env("RPC_URL")), pollingInterval: 250 }).extend(publicActions);
const [router, tokenIn, tokenOut, amountIn, minOut] = ["ROUTER", "TOKEN_IN", "TOKEN_OUT", "AMOUNT_IN", "MIN_OUT"].map(env);
const [chain_id, deadline] = [await wallet.getChainId(), String(Math.floor(Date.now() / 1000) + 1200)];
const swap = "swapExactTokensForTokens(uint256,uint256,address[],address,uint256)";

// 1. Build: stage and simulate. Nothing is signed or stored yet.
const build = await lockgate("/v1/pipeline/evm/build", {
  wallet: account.address,
  actions: [
    { chain_id, to: tokenIn, data: { encode: { signature: "approve(address,uint256)", args: [router, amountIn] } } },
    { chain_id, to: router, data: { encode: { signature: swap, args: [amountIn, minOut, [tokenIn, tokenOut], account.address, deadline] } } },
  ],
});

// 2. Review what was measured.
console.table(build.simulation.balanceChanges, ["step", "direction", "amount", "symbol"]);
console.table(build.simulation.approvals, ["step", "spender", "amount", "symbol"]);
if (build.simulation.status !== "passed") throw new Error(`simulation failed: ${JSON.stringify(build.simulation.warnings)}`);

// 3. Commit: Lockgate simulates again and hands back the transactions to send.
const { result, requests } = await lockgate("/v1/pipeline/evm/commit", { build }, build.digest);
let [action] = result.actions;

// 4. Send each as the wallet, once the one before has succeeded, and report the hashes.
const legs = [];
for (const { to, data, value, gas } of requests[0].transactions) {
  const hash = await wallet.sendTransaction({ chain: null, to, data, value: BigInt(value ?? 0), gas: BigInt(gas) });
  legs.push({ id: `leg_${legs.length + 1}`, status: "submitted", transactionId: hash });
  if ((await wallet.waitForTransactionReceipt({ hash })).status !== "success") break;
}
({ action } = await lockgate(`/v1/actions/${action.id}/result`, { revision: action.revision, result: { status: "submitted", legs } }));

// 5. Wait until Lockgate has checked the report against the chain.
while (action.state === "submitted") action = await lockgate(`/v1/actions/${action.id}?wait=2000`);
console.log(`${action.id} ${action.state}`, JSON.stringify(action.outcome));
process.exitCode = action.state === "completed" ? 0 : 1;
