// Surfpool with one SPL token, and the transfer that both sides simulate.
import { Keypair, PublicKey, TransactionMessage, VersionedTransaction } from "@solana/web3.js";
import { BASE58_SLOT, BASE64_SLOT, rpc, rpcWork } from "./http.js";
import { binaryNamedBy, start } from "./process.js";

const TOKEN = new PublicKey("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
const [DECIMALS, SUPPLY, SLOT_MS] = [6, 2n ** 60n, 400];
const TRANSFER_CHECKED = 12;

const u64 = (/** @type {bigint} */ value) => Buffer.from(new BigUint64Array([value]).buffer);

/** Base64 in which three bytes from each of these places on are a slot. @param {Uint8Array} bytes @param {number[]} places */
function withSlots(bytes, places) {
  const starts = places.map((place) => Math.ceil(place / 3) * 4);
  return Buffer.from(bytes).toString("base64").replace(/.{4}/g, (group, at) => (starts.includes(at) ? BASE64_SLOT : group));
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

  /** With a reference, as Solana Pay adds one, no two requests name the same accounts. @param {boolean} hasReference */
  function bothSides(hasReference) {
    const reference = new PublicKey(Buffer.alloc(32, 0x77));
    const named = hasReference ? [...keys, { pubkey: reference, isSigner: false, isWritable: false }] : keys;
    const spelled = (/** @type {PublicKey} */ key) => (key === reference ? key.toString().slice(0, -4) + BASE58_SLOT : key);
    const accounts = named.map(({ pubkey, isSigner, isWritable }) => ({ pubkey: spelled(pubkey), is_signer: isSigner, is_writable: isWritable }));
    const instructions = [{ description: "Pay", instructions: [{ program_id: TOKEN, accounts, data_base64: withSlots(data, [1]) }] }];

    const message = new TransactionMessage({ payerKey: wallet, recentBlockhash: PublicKey.default.toString(), instructions: [{ programId: TOKEN, keys: named, data }] });
    const bytes = Buffer.from(new VersionedTransaction(message.compileToV0Message()).serialize());
    const places = [bytes.lastIndexOf(data) + 1, ...(hasReference ? [bytes.indexOf(reference.toBuffer())] : [])];
    const settings = { encoding: "base64", sigVerify: false, replaceRecentBlockhash: true, commitment: "confirmed" };
    const simulateTransaction = { ...rpcWork(url, "simulateTransaction", [withSlots(bytes, places), settings]), expect: ['"err":null', `${TOKEN} success`] };
    return { transfer: { kind: "instructions", instructions }, simulateTransaction };
  }

  return { node: { ...surfnet, url }, wallet: wallet.toString(), ...bothSides(false), referenced: bothSides(true) };
}
