// Calls to the server. The token travels in a header and never in a cookie, so no other site can act with it.

const BASE = new URL("../../v1/", import.meta.url);
const TOKEN = `lockgate:${BASE.pathname}:token`;
const ACCEPTED = 202;
const PATIENCE_MILLISECONDS = 3000;
const LIMIT_MILLISECONDS = 60_000;

/** @typedef {{ body?: unknown, key?: string, token?: string }} Options */

export class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {{ field?: string }} [details]
   */
  constructor(code, message, details) {
    super(message);
    this.code = code;
    this.field = details?.field;
  }
}

/**
 * @param {unknown} error
 * @param {string} code
 */
export const isRefusal = (error, code) => error instanceof ApiError && error.code === code;

/** What this browser is signed in with. `isOwn` says that the page made the token, and so may revoke it. */
export const credential = {
  /** @returns {{ token: string, isOwn: boolean } | null} */
  read: () => JSON.parse(localStorage.getItem(TOKEN) ?? "null"),
  /** @param {{ token: string, isOwn: boolean }} value */
  keep: (value) => localStorage.setItem(TOKEN, JSON.stringify(value)),
  forget: () => localStorage.removeItem(TOKEN),
};

let skewSeconds = 0;

/** The server's time, since a phone's clock may be wrong about what has expired. */
export const now = () => Math.floor(Date.now() / 1000) + skewSeconds;

/** Tells of "answer" whenever the server gives one, and of "silence" when it has stopped giving any. */
export const connection = new EventTarget();

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @param {number} milliseconds
 */
async function request(method, path, { body, key, token = credential.read()?.token }, milliseconds) {
  const response = await fetch(new URL(path, BASE), {
    method,
    headers: { authorization: `Bearer ${token}`, ...(key && { "idempotency-key": key }) },
    body: body === undefined ? undefined : JSON.stringify(body),
    signal: AbortSignal.timeout(milliseconds),
  }).catch(() => null);
  // A proxy answers for a server that is down, but not in our envelope.
  const error = response?.ok ? null : (await response?.json().catch(() => null))?.error;
  if (!response || !(response.ok || error?.code)) {
    connection.dispatchEvent(new Event("silence"));
    throw unreachable(method);
  }
  const skew = Math.round((Date.parse(response.headers.get("date") ?? "") - Date.now()) / 1000);
  skewSeconds = Math.abs(skew) > 2 ? skew : 0;
  connection.dispatchEvent(new Event("answer"));
  if (error) throw new ApiError(error.code, error.message, error.details);
  return response;
}

/** @param {string} method */
const unreachable = (method) =>
  method === "GET"
    ? new ApiError("unreachable", "The server does not answer.")
    : new ApiError("unanswered", "The server did not answer, so this may or may not have been done.");

let isProbing = false;

/** A slow request may only be waiting for a node. One that needs no node shows whether the server hangs. */
async function probe() {
  if (isProbing) return;
  isProbing = true;
  await Promise.allSettled([request("GET", "me", {}, PATIENCE_MILLISECONDS)]);
  isProbing = false;
}

/**
 * The answer as it came, for what is not JSON. It throws an `ApiError` unless the status is a success.
 * @param {string} method
 * @param {string} path Below `/v1/`.
 * @param {Options} options
 */
export function respond(method, path, options = {}) {
  const watch = setInterval(probe, PATIENCE_MILLISECONDS);
  return request(method, path, options, LIMIT_MILLISECONDS).finally(() => clearInterval(watch));
}

/**
 * A change of policy. While `isPending` it waits for more people, and is not in force.
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<{ isPending: boolean, answer: any }>}
 */
export async function change(method, path, options) {
  const response = await respond(method, path, options);
  const answer = await response.json().catch(() => Promise.reject(unreachable(method)));
  return { isPending: response.status === ACCEPTED, answer };
}

/**
 * A request that is done once it is answered. It throws rather than let a pending change pass for one in force.
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 */
export async function call(method, path, options) {
  const { isPending, answer } = await change(method, path, options);
  if (isPending) throw new ApiError("pending", "This is not in force yet: more people must approve it.");
  return answer;
}

/** `crypto.randomUUID` is missing from a page that is served over plain HTTP. */
export const newKey = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** @param {string} path */
export const get = (path) => call("GET", path);

/** @param {string} path Of something that may have ended. */
export const getUnlessGone = (path) =>
  get(path).catch((error) => (isRefusal(error, "not_found") ? undefined : Promise.reject(error)));
