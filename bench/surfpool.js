// Surfpool with one SPL token, and the transfer that both sides simulate.
import { Keypair, PublicKey, TransactionMessage, VersionedTransaction } from "@solana/web3.js";
import { BASE64_SLOT, rpc, rpcWork } from "./http.js";
import { binaryNamedBy, start } from "./process.js";

const TOKEN = new PublicKey("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
const [DECIMALS, SUPPLY, SLOT_MS] = [6, 2n ** 60n, 400];
const TRANSFER_CHECKED = 12;

const u64 = (/** @type {bigint} */ value) => Buffer.from(new BigUint64Array([value]).buffer);

/** Base64 in which three bytes of the amount are a slot. @param {Uint8Array} bytes @param {number} amountAt */
function withSlot(bytes, amountAt) {
  const [text, at] = [Buffer.from(bytes).toString("base64"), Math.ceil(amountAt / 3) * 4];
  return text.slice(0, at) + BASE64_SLOT + text.slice(at + 4);
}

export async function startCluster() {
  const surfnet = start(binaryNamedBy("LOCKGATE_SURFNET"), [String(SLOT_MS)]);
  const url = (await surfnet.firstLine).replace("Listening on ", "");
  const [wallet, recipient, mint, source, target] = Array.from({ length: 5 }, () => Keypair.generate().publicKey);

  /** @param {PublicKey} key @param {Uint8Array[]} fields */
  const put = (key, ...fields) => rpc(url, "surfnet_setAccount", key, { lamports: 1e7, owner: TOKEN, data: Buffer.concat(fields).toString("hex") });
  const [noKey, initialised] = [Buffer.alloc(36), Buffer.of(1)];
  /** @param {PublicKey} key @param {PublicKey} owner @param {bigint} amount */
  const putHolding = (key, owner, amount) => put(key, mint.toBuffer(), owner.toBuffer(), u64(amount), noKey, initialised, Buffer.alloc(20), noKey);
  await rpc(url, "surfnet_setAccount", wallet, { lamports: 1e10 });
  await put(mint, noKey, u64(SUPPLY), Buffer.of(DECIMALS), initialised, noKey);
  await putHolding(source, wallet, SUPPLY);
  await putHolding(target, recipient, 0n);

  const keys = [source, mint, target, wallet].map((pubkey) => ({ pubkey, isSigner: pubkey === wallet, isWritable: pubkey === source || pubkey === target }));
  const data = Buffer.concat([Buffer.of(TRANSFER_CHECKED), u64(2n ** 40n), Buffer.of(DECIMALS)]);

  const accounts = keys.map(({ pubkey, isSigner, isWritable }) => ({ pubkey, is_signer: isSigner, is_writable: isWritable }));
  const instructions = [{ description: "Pay", instructions: [{ program_id: TOKEN, accounts, data_base64: withSlot(data, 1) }] }];

  const message = new TransactionMessage({ payerKey: wallet, recentBlockhash: PublicKey.default.toString(), instructions: [{ programId: TOKEN, keys, data }] });
  const bytes = Buffer.from(new VersionedTransaction(message.compileToV0Message()).serialize());
  const settings = { encoding: "base64", sigVerify: false, replaceRecentBlockhash: true, commitment: "confirmed" };
  const simulateTransaction = { ...rpcWork(url, "simulateTransaction", [withSlot(bytes, bytes.lastIndexOf(data) + 1), settings]), expect: ['"err":null', `${TOKEN} success`] };

  return { node: { ...surfnet, url }, wallet: wallet.toString(), transfer: { kind: "instructions", instructions }, simulateTransaction };
}
