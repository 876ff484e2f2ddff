// Uses a Solana node through @solana/web3.js and prints what it saw, leaving out only what depends on
// the clock or on the blocks before. Two correct nodes print the same. Argument: RPC_URL.
import { setTimeout as sleep } from "node:timers/promises";
import * as web3 from "@solana/web3.js";

const node = new web3.Connection(process.argv[2], "confirmed");
const [payer, mint, friend] = [1, 2, 3].map((byte) => web3.Keypair.fromSeed(new Uint8Array(32).fill(byte)));
const me = payer.publicKey;
const TOKEN = new web3.PublicKey("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
const ASSOCIATED = new web3.PublicKey("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");
const MINT_BYTES = 82;

/** @param {web3.PublicKey} programId @param {web3.PublicKey[]} written @param {web3.PublicKey[]} read @param {number[]} data */
function instruction(programId, written, read, data) {
  const keys = [...written, ...read].map((pubkey, at) => ({ pubkey, isSigner: pubkey === me, isWritable: at < written.length }));
  return new web3.TransactionInstruction({ programId, keys, data: Buffer.from(data) });
}
/** @param {number} amount */
const u64 = (amount) => new Uint8Array(BigUint64Array.of(BigInt(amount)).buffer);
/** @param {web3.PublicKey} owner */
const accountOf = (owner) => web3.PublicKey.findProgramAddressSync([owner, TOKEN, mint.publicKey].map((key) => key.toBytes()), ASSOCIATED)[0];
/** @param {web3.PublicKey} owner */
const open = (owner) => instruction(ASSOCIATED, [me, accountOf(owner)], [owner, mint.publicKey, web3.SystemProgram.programId, TOKEN], []);
const [INITIALIZE_MINT, MINT_TO, TRANSFER] = [20, 7, 3];

/** @template T @param {() => Promise<T>} probe */
async function eventually(probe) {
  for (;;) {
    const found = await probe();
    if (found) return found;
    await sleep(20);
  }
}

/** @param {string} signature */
const confirmed = (signature) =>
  eventually(async () => {
    const { value } = await node.getSignatureStatus(signature);
    return value?.confirmationStatus === "processed" ? null : value;
  });

/** @param {web3.TransactionInstruction[]} instructions @param {web3.AddressLookupTableAccount[]} [tables] */
async function compile(instructions, tables) {
  const { blockhash } = await node.getLatestBlockhash();
  const message = new web3.TransactionMessage({ payerKey: me, recentBlockhash: blockhash, instructions });
  const compiled = tables ? message.compileToV0Message(tables) : message.compileToLegacyMessage();
  const transaction = new web3.VersionedTransaction(compiled);
  transaction.sign([payer, mint].slice(0, compiled.header.numRequiredSignatures));
  return transaction;
}

/** @type {string[]} */
const sent = [];
/** @param {web3.VersionedTransaction} transaction */
async function land(transaction, skipPreflight = false) {
  const signature = await node.sendTransaction(transaction, { skipPreflight });
  sent.unshift(signature);
  const status = await confirmed(signature);
  const found = await node.getTransaction(signature, { maxSupportedTransactionVersion: 0 });
  if (!found?.meta) throw new Error(`${signature} is confirmed but not on record`);
  const { err, fee, preBalances, postBalances, preTokenBalances, postTokenBalances, loadedAddresses } = found.meta;
  return {
    err: [status.err, err],
    version: found.version,
    sameMessage: Buffer.from(found.transaction.message.serialize()).equals(transaction.message.serialize()),
    fee,
    lamports: postBalances.map((after, index) => after - preBalances[index]),
    tokens: [preTokenBalances, postTokenBalances],
    loadedAddresses,
  };
}

/** @param {web3.VersionedTransaction} transaction */
const isRefused = (transaction) =>
  node.sendTransaction(transaction).then(
    () => false,
    (error) => error instanceof web3.SendTransactionError,
  );

await confirmed(await node.requestAirdrop(me, 10 * web3.LAMPORTS_PER_SOL));
const rent = await node.getMinimumBalanceForRentExemption(MINT_BYTES);
const [mine, theirs] = [me, friend.publicKey].map(accountOf);
const minting = await compile([
  web3.SystemProgram.createAccount({
    fromPubkey: me,
    newAccountPubkey: mint.publicKey,
    lamports: rent,
    space: MINT_BYTES,
    programId: TOKEN,
  }),
  instruction(TOKEN, [mint.publicKey], [], [INITIALIZE_MINT, 6, ...me.toBytes(), 0]),
  open(me),
  open(friend.publicKey),
  instruction(TOKEN, [mint.publicKey, mine], [me], [MINT_TO, ...u64(10_000_000)]),
]);
const quoted = (await node.getFeeForMessage(minting.message)).value;
const minted = await land(minting);

const recentSlot = (await node.getSlot()) - 1;
const [create, table] = web3.AddressLookupTableProgram.createLookupTable({ authority: me, payer: me, recentSlot });
const addresses = [theirs, mint.publicKey];
const extend = web3.AddressLookupTableProgram.extendLookupTable({ lookupTable: table, authority: me, payer: me, addresses });
await confirmed(await node.sendTransaction(await compile([create, extend])));
const tables = [await eventually(async () => (await node.getAddressLookupTable(table)).value)];
// A table's new addresses are usable from the next slot, which takes a block on any node.
await confirmed(await node.requestAirdrop(friend.publicKey, web3.LAMPORTS_PER_SOL));

/** @param {number} amount */
const pay = (amount) =>
  compile(
    [
      web3.ComputeBudgetProgram.setComputeUnitLimit({ units: 50_000 }),
      web3.ComputeBudgetProgram.setComputeUnitPrice({ microLamports: 1_000 }),
      instruction(TOKEN, [mine, theirs], [me], [TRANSFER, ...u64(amount)]),
    ],
    tables,
  );
const [payment, overdraft, forged] = [await pay(1_250_000), await pay(99_000_000), await pay(1)];
forged.signatures[0][0] ^= 1;
const preview = await node.simulateTransaction(payment, { accounts: { encoding: "base64", addresses: [`${theirs}`] } });
const seen = {
  rent,
  quoted,
  minted,
  preview: [preview.value.err, preview.value.accounts?.map((account) => account?.data)],
  paid: await land(payment),
  refused: [await isRefused(payment), await isRefused(overdraft), await isRefused(forged)],
  failed: await land(overdraft, true),
  balance: await node.getBalance(me),
  held: (await node.getTokenAccountBalance(theirs)).value,
  slices: (await node.getMultipleAccountsInfo([theirs, web3.Keypair.generate().publicKey], { dataSlice: { offset: 64, length: 8 } })).map(
    (account) => account && [account.lamports, account.owner, account.data.toString("hex")],
  ),
  history: (await node.getSignaturesForAddress(mine)).map(({ signature }) => sent.indexOf(signature)),
};
console.log(JSON.stringify(seen));
