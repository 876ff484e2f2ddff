// Pays SOL twice, through the instruction lane and then as a complete transaction. See docs/chains.md.
import { Connection, Keypair, PublicKey, SystemProgram, TransactionMessage, VersionedTransaction } from "@solana/web3.js";
import bs58 from "bs58";

/** @param {string} name @returns {string} */
function env(name) {
  const value = process.env[name];
  if (!value) throw new Error(`set the environment variable ${name}`);
  return value;
}

/** @param {string} path @param {object} [body] @param {string} [key] @returns {Promise<any>} */
async function lockgate(path, body, key = crypto.randomUUID()) {
  const headers = { authorization: `Bearer ${env("LOCKGATE_TOKEN")}`, "content-type": "application/json", "idempotency-key": key };
  const response = await fetch(env("LOCKGATE_URL") + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  return response.json();
}

const wallet = Keypair.fromSecretKey(bs58.decode(env("SECRET_KEY")));
const connection = new Connection(env("RPC_URL"), "confirmed");

/** Takes a stage body of one transaction to a checked outcome. @param {object} body */
async function run(body) {
  // 1. Build, and review what was measured. Nothing is signed or stored yet.
  const build = await lockgate("/v1/pipeline/svm/build", { wallet: wallet.publicKey, ...body });
  console.table(build.simulation.balanceChanges, ["direction", "amount", "symbol", "counterparty"]);
  console.table(build.simulation.fees, ["kind", "amount", "symbol"]);
  if (build.simulation.status !== "passed") throw new Error(`simulation failed: ${JSON.stringify(build.simulation.warnings)}`);

  // 2. Commit: Lockgate simulates again and hands back the bytes to sign.
  const { results, requests } = await lockgate("/v1/pipeline/svm/commit", { build }, build.digest);
  const transaction = VersionedTransaction.deserialize(Buffer.from(requests[0].transactions[0].unsigned_transaction_base64, "base64"));

  // 3. Sign, send and report the signature.
  transaction.sign([wallet]);
  const legs = [{ id: "leg_1", status: "submitted", transactionId: await connection.sendTransaction(transaction) }];
  const [{ id, revision }] = results;
  let { action } = await lockgate(`/v1/actions/${id}/result`, { revision, result: { status: "submitted", legs } });

  // 4. Wait until Lockgate has checked the report against the cluster.
  while (action.state === "submitted") action = await lockgate(`/v1/actions/${id}?wait=2000`);
  console.log(`${id} ${action.state}`, JSON.stringify(action.outcome));
  if (action.state !== "completed") throw new Error(`${id} did not complete`);
}

const payment = SystemProgram.transfer({ fromPubkey: wallet.publicKey, toPubkey: new PublicKey(env("RECIPIENT")), lamports: BigInt(env("LAMPORTS")) });

// The instruction lane: Lockgate adds the compute limit, the priority fee and the blockhash.
const accounts = payment.keys.map(({ pubkey, isSigner, isWritable }) => ({ pubkey, is_signer: isSigner, is_writable: isWritable }));
const instruction = { program_id: payment.programId, accounts, data_base64: payment.data.toString("base64") };
await run({ kind: "instructions", instructions: [{ description: "Pay", priority_microlamports: "1000", instructions: [instruction] }] });

// The complete lane: these bytes are what the wallet is asked to sign.
const { blockhash } = await connection.getLatestBlockhash();
const message = new TransactionMessage({ payerKey: wallet.publicKey, recentBlockhash: blockhash, instructions: [payment] }).compileToV0Message();
const tx = Buffer.from(new VersionedTransaction(message).serialize()).toString("base64");
await run({ kind: "transaction", transaction: { tx, description: "Pay again" } });
