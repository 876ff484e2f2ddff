// Single requests, for setting up and for timing one at a time.

/**
 * A request, and what every answer to it must hold. Each request has its own number in place of the slots in its body.
 * @typedef {object} Work
 * @property {string} url
 * @property {Record<string, string>} [headers]
 * @property {string} [body] Without it or `builds`, the request is a GET.
 * @property {string} [builds] A file of Builds, one a line, to commit once each.
 * @property {string} [method] Where it is not the POST or the GET that the body implies.
 * @property {string[]} [wallets] Each request has the next of these in place of its wallet slot.
 * @property {string[]} expect
 * @property {string[]} forbid
 */

/** Sixteen hex digits, and three bytes in base64. load.lua fills them in the same way. */
export const [HEX_SLOT, BASE64_SLOT] = ["<hex>", "<b64>"];
/** The last four characters of a Solana address. Only wrk fills it in. */
export const BASE58_SLOT = "<base58>";
export const WALLET_SLOT = "<wallet>";

let lastNumber = 1_000_000;

/** The first of `count` numbers that no request has had. @param {number} count */
export const takeNumbers = (count) => (lastNumber += count) - count + 1;

/** @param {string} body @param {number} number */
function fill(body, number) {
  const hex = number.toString(16).padStart(16, "0");
  return body.replaceAll(HEX_SLOT, hex).replaceAll(BASE64_SLOT, Buffer.from(hex.slice(-6), "hex").toString("base64"));
}

/** @param {Pick<Work, "url" | "headers" | "body" | "method" | "wallets">} work @param {number} [number] */
export async function send({ url, headers, body, method = body ? "POST" : "GET", wallets }, number = takeNumbers(1)) {
  if (wallets) body = body?.replace(WALLET_SLOT, wallets[number % wallets.length]);
  const request = { method, headers: { "content-type": "application/json", ...headers }, body: body && fill(body, number) };
  const started = performance.now();
  const response = await fetch(url, request);
  const text = await response.text();
  return { status: response.status, text, ms: performance.now() - started };
}

/** Fails on a wrong answer. @param {Work} work @param {number} [number] @returns {Promise<{ json: any, ms: number }>} */
export async function ask(work, number) {
  const { status, text, ms } = await send(work, number);
  const holds = (/** @type {string} */ part) => text.includes(part);
  if (status >= 300 || !work.expect.every(holds) || work.forbid.some(holds)) throw new Error(`${work.url} answered ${status}: ${text.slice(0, 2000)}`);
  return { json: JSON.parse(text), ms };
}

/** @param {string} url @param {string} method @param {unknown[]} params @returns {Work} */
export const rpcWork = (url, method, params) => ({ url, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }), expect: ['"result"'], forbid: ['"error"'] });

/** @param {string} url @param {string} method @param {unknown[]} params */
export const rpc = async (url, method, ...params) => (await ask(rpcWork(url, method, params))).json.result;
