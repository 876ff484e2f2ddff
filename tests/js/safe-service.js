// Usage: NODE_URL. Stands in for Safe's Transaction Service on loopback, with its paths, checks and status codes, for
// proposals, confirmations and delegates signed by plain keys. Prints {url}, which api-kit takes as `txServiceUrl`.
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";
import * as viem from "viem";

const AUTHORIZATION = "Bearer test-key";
const [DEFAULT_LIMIT, MAX_LIMIT] = [100, 200];
const OUTCOMES = ["Success", "Failure"].map((outcome) => viem.toEventSelector(`Execution${outcome}(bytes32,uint256)`));

const { abi } = createRequire(import.meta.url)("@safe-global/safe-contracts/build/artifacts/contracts/Safe.sol/Safe.json");
const node = viem.createPublicClient({ transport: viem.http(process.argv[2], { timeout: 60_000 }) });
const chainId = await node.getChainId();

/** By their safeTxHash, in the form that is served. @type {Map<string, any>} */
const transactions = new Map();
/** @type {{ safe: string | null, delegate: string, delegator: string }[]} */
const delegates = [];

class Refusal extends Error {
  /** @param {number} status @param {object} [body] */
  constructor(status, body) {
    super();
    this.status = status;
    this.body = body;
  }
}
/** @param {number} status @param {string} reason */
const invalid = (status, reason, field = "nonFieldErrors") => new Refusal(status, { [field]: [reason] });

/** @param {any} value */
const isChecksummed = (value) => viem.isAddress(value, { strict: false }) && viem.getAddress(value) === value;

/** Each gives the value as it is kept, or throws what is wrong with it. @type {Record<string, (value: any) => unknown>} */
const KINDS = {
  address: (value) => (isChecksummed(value) ? value : fail(`Address ${value} is not checksumed`)),
  integer: (value) => (/^\d+$/.test(value) ? String(BigInt(value)) : fail("A valid integer is required.")),
  hex: (value) => (/^0x([\da-f]{2})*$/i.test(value) ? value.toLowerCase() : fail(`${value} is not an hexadecimal value.`)),
  signature: (value) => (/^0x([\da-f]{130})+$/i.test(value) ? value.toLowerCase() : fail("Signature is not valid")),
  text: (value) => (String(value).length <= 200 ? String(value) : fail("Ensure this field has no more than 200 characters.")),
};
/** @param {string} reason */
function fail(reason) {
  throw new Error(reason);
}

/**
 * @param {any} body
 * @param {number} status That of a refusal.
 * @param {Record<string, string>} kinds Of each field, with a question mark if it may be missing.
 * @returns {any}
 */
function fields(body, status, kinds) {
  const entries = Object.entries(kinds).map(([name, kind]) => {
    const value = body?.[name] ?? null;
    if (value === null && kind.endsWith("?")) return [name, null];
    if (value === null) throw invalid(status, "This field is required.", name);
    try {
      return [name, KINDS[kind.replace("?", "")](value)];
    } catch (error) {
      throw invalid(status, /** @type {Error} */ (error).message, name);
    }
  });
  return Object.fromEntries(entries);
}

/** @param {any} address @param {string} functionName @param {unknown[]} args @returns {Promise<any>} */
const read = (address, functionName, args = []) => node.readContract({ address, abi, functionName, args });
/** @param {any} address */
const exists = async (address) => Boolean(await node.getCode({ address }));

/** @param {string} address */
function demandChecksum(address) {
  if (!isChecksummed(address)) throw new Refusal(422, { code: 1, message: "Checksum address validation failed", arguments: [address] });
}

/** Who signed `hash`, directly or as `eth_sign` does. @param {viem.Hex} hash @param {string} signatures @param {number} status */
function signers(hash, signatures, status) {
  const recovered = (signatures.slice(2).match(/.{130}/g) ?? []).map(async (digits) => {
    const [signature, v] = [`0x${digits}`, parseInt(digits.slice(128), 16)];
    const refusal = invalid(status, `Signature=${signature} is not valid`);
    // To a Safe, a v of 0 or 1 means a contract's signature or a hash approved on chain.
    if (![27, 28, 31, 32].includes(v)) throw refusal;
    const isEthSign = v > 30;
    const owner = await viem
      .recoverAddress({
        hash: isEthSign ? viem.hashMessage({ raw: hash }) : hash,
        signature: `0x${digits.slice(0, 128)}${(isEthSign ? v - 4 : v).toString(16)}`,
      })
      .catch(() => Promise.reject(refusal));
    return { owner, signature, signatureType: isEthSign ? "ETH_SIGN" : "EOA" };
  });
  return Promise.all(recovered);
}

/** @param {any} transaction @param {{ owner: string }[]} signed */
function addConfirmations(transaction, signed) {
  for (const confirmation of signed) {
    if (transaction.confirmations.some((/** @type {any} */ { owner }) => owner === confirmation.owner)) continue;
    transaction.modified = new Date().toISOString();
    transaction.confirmations.push({ ...confirmation, submissionDate: transaction.modified, transactionHash: null });
  }
}

/** Does the indexer's work, without its delay. Gives the Safe's executions, by nonce. @param {any} safe */
async function index(safe) {
  const logs = await node.request({ method: "eth_getLogs", params: [{ address: safe, topics: [OUTCOMES], fromBlock: "0x0" }] });
  for (const { topics, data, transactionHash, blockNumber } of logs) {
    // Before 1.4.0, the hash is not a topic.
    const transaction = transactions.get(topics[1] ?? data.slice(0, 66));
    if (!transaction) continue;
    Object.assign(transaction, { isExecuted: true, isSuccessful: topics[0] === OUTCOMES[0], transactionHash, blockNumber: Number(blockNumber) });
  }
  return logs;
}

/** @typedef {(given: { id: string, url: URL, body: any }) => Promise<[status: number, body?: unknown]>} Route */

/** api-kit asks for the nonce here before it lists pending transactions. @type {Route} */
async function describeSafe({ id: address }) {
  demandChecksum(address);
  if (!(await exists(address))) return [404];
  const [nonce, threshold, owners, version] = await Promise.all(["nonce", "getThreshold", "getOwners", "VERSION"].map((name) => read(address, name)));
  return [200, { address, nonce: String(nonce), threshold: Number(threshold), owners, version }];
}

/** @type {Route} */
async function propose({ id: safe, body }) {
  demandChecksum(safe);
  const { contractTransactionHash, sender, signature, origin, ...call } = fields(body, 422, {
    to: "address",
    value: "integer",
    data: "hex?",
    operation: "integer",
    safeTxGas: "integer",
    baseGas: "integer",
    gasPrice: "integer",
    gasToken: "address?",
    refundReceiver: "address?",
    nonce: "integer",
    contractTransactionHash: "hex",
    sender: "address",
    signature: "signature?",
    origin: "text?",
  });
  if (Number(call.operation) > 1) throw invalid(422, "Unknown operation", "operation");
  if (!(await exists(safe))) throw invalid(422, `Could not get Safe ${safe} owners from blockchain`);

  const { to, value, data, operation, safeTxGas, baseGas, gasPrice, gasToken, refundReceiver, nonce } = call;
  const refund = [gasToken ?? viem.zeroAddress, refundReceiver ?? viem.zeroAddress];
  const safeTxHash = await read(safe, "getTransactionHash", [to, value, data ?? "0x", operation, safeTxGas, baseGas, gasPrice, ...refund, nonce]);
  if (safeTxHash !== contractTransactionHash) {
    throw invalid(422, `Contract-transaction-hash=${safeTxHash} does not match provided contract-tx-hash=${contractTransactionHash}`);
  }
  if (BigInt(nonce) < (await read(safe, "nonce"))) {
    const executedIn = (await index(safe))[Number(nonce)]?.transactionHash;
    const what = transactions.get(safeTxHash)?.isExecuted ? `safe-tx-hash=${safeTxHash} for safe=${safe} was` : `nonce=${nonce} for safe=${safe}`;
    throw invalid(422, `Tx with ${what} already executed in tx-hash=${executedIn}`);
  }

  const [owners, threshold] = [await read(safe, "getOwners"), await read(safe, "getThreshold")];
  const grants = delegates.filter((grant) => (grant.safe ?? safe) === safe && owners.includes(grant.delegator));
  const proposers = grants.map(({ delegate }) => delegate);
  /** @param {string} role @param {string} address */
  function demandAllowed(role, address) {
    if (owners.includes(address) || proposers.includes(address)) return;
    throw invalid(422, `${role}=${address} is not an owner or delegate. Current owners=[${owners}]. Delegates={${proposers}}`);
  }
  demandAllowed("Sender", sender);
  const signed = await signers(safeTxHash, signature ?? "0x", 422);
  for (const { owner } of signed) demandAllowed("Signer", owner);
  const byOwners = signed.filter(({ owner }) => owners.includes(owner));
  if (signed.length > 1 && byOwners.length < signed.length) throw invalid(422, "Just one signature is expected if using delegates");
  if (signature && !signed.some(({ owner }) => owner === sender)) {
    throw invalid(422, `Signature does not match sender=${sender}. Calculated owners=[${signed.map(({ owner }) => owner)}]`);
  }

  const grant = owners.includes(sender) ? undefined : grants.find(({ delegate }) => delegate === sender);
  const now = new Date().toISOString();
  // To propose it again is no error, and adds only signatures.
  const transaction = transactions.get(safeTxHash) ?? {
    safe,
    ...call,
    data: data === "0x" ? null : data,
    operation: Number(operation),
    submissionDate: now,
    modified: now,
    blockNumber: null,
    transactionHash: null,
    safeTxHash,
    proposer: grant?.delegator ?? sender,
    proposedByDelegate: grant?.delegate ?? null,
    isExecuted: false,
    isSuccessful: null,
    origin: origin || "{}",
    confirmationsRequired: Number(threshold),
    confirmations: [],
    trusted: false,
  };
  transactions.set(safeTxHash, transaction);
  transaction.trusted ||= Boolean(signature);
  addConfirmations(transaction, byOwners);
  return [201];
}

/** @type {Route} */
async function list({ id: safe, url }) {
  demandChecksum(safe);
  await index(safe);
  const query = Object.fromEntries(url.searchParams);
  const least = fields(query, 400, { nonce__gte: "integer?" }).nonce__gte ?? 0;
  /** @param {string} flag */
  const isTrue = (flag) => /^(true|1)$/i.test(flag);
  const visible = [...transactions.values()].filter((each) => each.safe === safe && (each.trusted || !isTrue(query.trusted ?? "true")));
  const found = visible.filter((each) => BigInt(each.nonce) >= BigInt(least) && (!query.executed || each.isExecuted === isTrue(query.executed)));

  /** @type {Record<string, (transaction: any) => number>} */
  const keys = { nonce: (each) => Number(each.nonce), created: (each) => visible.indexOf(each), modified: (each) => Date.parse(each.modified) };
  const asked = (query.ordering ?? "").split(",").filter((term) => Object.hasOwn(keys, term.replace(/^-/, "")));
  for (const term of (asked.length > 0 ? asked : ["-nonce", "-created"]).reverse()) {
    const [key, sign] = term.startsWith("-") ? [keys[term.slice(1)], -1] : [keys[term], 1];
    found.sort((a, b) => sign * (key(a) - key(b)));
  }

  const [limit, offset] = [Math.min(Number(query.limit) || DEFAULT_LIMIT, MAX_LIMIT), Number(query.offset) || 0];
  /** @param {number} start */
  const page = (start) => `${url.origin}${url.pathname}?${new URLSearchParams({ ...query, limit: String(limit), offset: String(start) })}`;
  return [
    200,
    {
      count: found.length,
      next: offset + limit < found.length ? page(offset + limit) : null,
      previous: offset > 0 ? page(Math.max(offset - limit, 0)) : null,
      results: found.slice(offset, offset + limit),
      countUniqueNonce: new Set(visible.map(({ nonce }) => nonce)).size,
    },
  ];
}

/** @param {string} safeTxHash @param {string} detail What to say if there is none. */
async function find(safeTxHash, detail) {
  const transaction = transactions.get(safeTxHash.toLowerCase());
  if (!transaction) throw new Refusal(404, { detail });
  await index(transaction.safe);
  return transaction;
}

/** @type {Route} */
const show = async ({ id }) => [200, await find(id, "No MultisigTransaction matches the given query.")];

/** @type {Route} */
async function confirm({ id, body }) {
  const { signature } = fields(body, 400, { signature: "signature" });
  const transaction = await find(id, `Multisig transaction with safe-tx-hash=${id} was not found`);
  if (transaction.isExecuted) throw invalid(400, `Transaction with safe-tx-hash=${id} was already executed`, "signature");
  const [owners, signed] = [await read(transaction.safe, "getOwners"), await signers(transaction.safeTxHash, signature, 400)];
  const stranger = signed.find(({ owner }) => !owners.includes(owner));
  if (stranger) throw invalid(400, `Signer=${stranger.owner} is not an owner. Current owners=[${owners}]`, "signature");
  transaction.trusted = true;
  addConfirmations(transaction, signed);
  return [201, { signature }];
}

/** @type {Route} */
async function addDelegate({ body }) {
  const grant = fields(body, 400, { safe: "address?", delegate: "address", delegator: "address", signature: "signature", label: "text" });
  const { safe, delegate, delegator, signature } = grant;
  if (safe && !(await exists(safe))) throw invalid(400, `Safe=${safe} does not exist or it's still not indexed`);
  if (safe && !(await read(safe, "getOwners")).includes(delegator)) {
    throw invalid(400, `Provided delegator=${delegator} is not an owner of Safe=${safe}`);
  }
  // The signature names an hour, and is good until the next one ends.
  const hour = BigInt(Date.now()) / 3_600_000n;
  for (const totp of [hour, hour - 1n]) {
    const hash = viem.hashTypedData({
      domain: { name: "Safe Transaction Service", version: "1.0", chainId },
      types: { Delegate: [{ name: "delegateAddress", type: "address" }, { name: "totp", type: "uint256" }] },
      primaryType: "Delegate",
      message: { delegateAddress: delegate, totp },
    });
    if ((await signers(hash, signature, 400))[0].owner !== delegator) continue;
    delegates.push(grant);
    return [201, grant];
  }
  throw invalid(400, `Signature does not match provided delegator=${delegator}`);
}

/** @type {[RegExp, Record<string, Route>][]} */
const ROUTES = [
  [/^\/api\/v1\/safes\/(\w+)\/$/, { GET: describeSafe }],
  [/^\/api\/v2\/safes\/(\w+)\/multisig-transactions\/$/, { GET: list, POST: propose }],
  [/^\/api\/v2\/multisig-transactions\/(\w+)\/$/, { GET: show }],
  [/^\/api\/v1\/multisig-transactions\/(\w+)\/confirmations\/$/, { POST: confirm }],
  [/^\/api\/v2\/delegates\/$/, { POST: addDelegate }],
];

/** @param {import("node:http").IncomingMessage} request @returns {ReturnType<Route>} */
async function answer(request) {
  const { method = "", headers } = request;
  if (headers.authorization !== AUTHORIZATION) return [401, { detail: "Invalid token." }];
  const url = new URL(request.url ?? "", `http://${headers.host}`);
  const [path, methods] = ROUTES.find(([path]) => path.test(url.pathname)) ?? [];
  if (!path || !methods) return [404];
  if (!methods[method]) return [405, { detail: `Method "${method}" not allowed.` }];
  const id = path.exec(url.pathname)?.[1] ?? "";
  if (method === "GET") return methods.GET({ id, url, body: null });
  if (!headers["content-type"]?.startsWith("application/json")) return [415, { detail: "Unsupported media type in request." }];
  const body = await json(request).catch(() => Promise.reject(new Refusal(400, { detail: "JSON parse error" })));
  return methods[method]({ id, url, body });
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) =>
    error instanceof Refusal ? /** @type {const} */ ([error.status, error.body]) : /** @type {const} */ ([500, { detail: String(error) }]),
  );
  response.writeHead(status, body ? { "content-type": "application/json" } : {}).end(JSON.stringify(body));
});
await once(server.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
console.log(JSON.stringify({ url: `http://127.0.0.1:${port}/api` }));
