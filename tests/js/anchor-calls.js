// Reads {idl, program, wallet} and makes seeded calls of each instruction with Anchor's own client of that format.
// Prints each call as Lockgate takes it and as Anchor encoded it, and the account that would publish the IDL.
import { createHash } from "node:crypto";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";
import { deflateSync } from "node:zlib";
import { PublicKey } from "@solana/web3.js";

const CALLS_PER_INSTRUCTION = 20;
/** Accounts that the client fills in by their names. */
const KNOWN = ["systemProgram", "tokenProgram", "rent", "eventAuthority", "program"];

const input = JSON.parse(await text(process.stdin));
const [programId, publicKey] = [new PublicKey(input.program), new PublicKey(input.wallet)];
const isLegacy = !input.idl.address;
const [require, client] = [createRequire(import.meta.url), isLegacy ? "anchor-legacy" : "@coral-xyz/anchor"];
const { BN, Program } = require(client);
const { encodeIdlAccount, idlAddress } = require(`${client}/dist/cjs/idl.js`);
const provider = { publicKey, wallet: { publicKey } };
const program = isLegacy ? new Program(input.idl, programId, provider) : new Program(input.idl, provider);

let draws = 0;
const bytes = () => createHash("sha256").update(String(draws++)).digest();
/** @param {number} bound */
const below = (bound) => bytes()[0] % bound;

/** @typedef {[json: any, anchor: any]} Pair One value, in both forms. */
/** @param {unknown} value @returns {Pair} */
const same = (value) => [value, value];
/** @param {Pair[]} pairs @returns {Pair} */
const list = (pairs) => [pairs.map(([json]) => json), pairs.map(([, anchor]) => anchor)];
/** @param {[string, Pair][]} entries @returns {Pair} */
function object(entries) {
  /** @param {0 | 1} form */
  const side = (form) => Object.fromEntries(entries.map(([name, pair]) => [name, pair[form]]));
  return [side(0), side(1)];
}

/** @param {any[]} fields @returns {Pair} */
function struct(fields = []) {
  return fields[0] && !fields[0].name ? list(fields.map(value)) : object(fields.map(({ name, type }) => [name, value(type)]));
}

/** @param {boolean} signed @param {number} bits @returns {Pair} */
function integer(signed, bits) {
  const half = 1n << BigInt(bits - 1);
  const word = [0n, -1n, half, half - 1n][below(8)] ?? BigInt(`0x${bytes().toString("hex")}`);
  const number = signed ? BigInt.asIntN(bits, word) : BigInt.asUintN(bits, word);
  return bits <= 32 ? same(Number(number)) : [String(number), new BN(String(number))];
}

/** @param {any} type @returns {Pair} */
function value(type) {
  const [some, key] = [bytes().subarray(0, below(9)), new PublicKey(bytes())];
  if (type === "bool") return same(below(2) === 1);
  if (type === "string") return same(`é${some.toString("hex")}`);
  if (type === "bytes") return [below(2) ? [...some] : `0x${some.toString("hex")}`, some];
  if (type === "pubkey" || type === "publicKey") return [key.toBase58(), key];
  if (type === "f32" || type === "f64") return same(bytes().readInt32LE() / 1000);
  if (typeof type === "string") return integer(type[0] === "i", Number(type.slice(1)));
  if (type.option) return below(2) ? value(type.option) : same(null);
  if (type.vec || type.array) return list(Array.from({ length: type.array?.[1] ?? below(4) }, () => value(type.vec ?? type.array[0])));
  const definitions = [...program.idl.types, ...(program.idl.accounts ?? [])];
  const shape = definitions.find(({ name }) => name === (type.defined.name ?? type.defined)).type;
  if (shape.kind === "struct") return struct(shape.fields);
  if (shape.kind !== "enum") return value(shape.alias ?? shape.value);
  const { name, fields } = shape.variants[below(shape.variants.length)];
  return object([[name[0].toLowerCase() + name.slice(1), struct(fields)]]);
}

/** Only the accounts that cannot be derived. @param {any[]} accounts @returns {Pair} */
function named(accounts) {
  const open = accounts.filter((one) => !(one.pda || one.signer || one.isSigner || KNOWN.includes(one.name)));
  return object(open.map((one) => {
    const type = one.optional || one.isOptional ? { option: "pubkey" } : "pubkey";
    return [one.name, one.accounts ? named(one.accounts) : value(type)];
  }));
}

const [calls, methods] = [/** @type {object[]} */ ([]), Object.values(program.methods)];
while (calls.length < CALLS_PER_INSTRUCTION * methods.length) {
  const index = calls.length % methods.length;
  const { name, args, accounts } = program.idl.instructions[index];
  const [values, keys] = [struct(args), named(accounts)];
  /** @type {import("@solana/web3.js").TransactionInstruction} */
  const made = await methods[index](...Object.values(values[1])).accounts(keys[1]).instruction();
  calls.push({
    encode: { instruction: name, args: values[0], account_pubkeys: keys[0] },
    data_base64: made.data.toString("base64"),
    accounts: made.keys.map(({ pubkey, isSigner, isWritable }) => ({ pubkey, is_signer: isSigner, is_writable: isWritable })),
  });
}
const discriminator = createHash("sha256").update("internal:IdlAccount").digest().subarray(0, 8);
const published = [...discriminator, ...encodeIdlAccount({ authority: publicKey, data: deflateSync(JSON.stringify(input.idl)) })];
console.log(JSON.stringify({ calls, idlAccount: await idlAddress(programId), published }));
