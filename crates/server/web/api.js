// Calls to the server. The token travels in a header and never in a cookie, so no other site can act with it.

const BASE = new URL("../../v1/", import.meta.url);
const TOKEN = `lockgate:${BASE.pathname}:token`;

export class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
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

/**
 * @param {string} method
 * @param {string} path Below `/v1/`.
 * @param {{ body?: unknown, key?: string, token?: string }} options
 * @returns {Promise<any>}
 */
export async function call(method, path, { body, key, token = credential.read()?.token } = {}) {
  const unreachable = () => {
    throw new ApiError("unreachable", "The server does not answer.");
  };
  const response = await fetch(new URL(path, BASE), {
    method,
    headers: { authorization: `Bearer ${token}`, ...(key && { "idempotency-key": key }) },
    body: body === undefined ? undefined : JSON.stringify(body),
    signal: AbortSignal.timeout(60_000),
  }).catch(unreachable);
  const skew = Math.round((Date.parse(response.headers.get("date") ?? "") - Date.now()) / 1000);
  skewSeconds = Math.abs(skew) > 2 ? skew : 0;
  const answer = await response.json().catch(unreachable);
  if (response.ok) return answer;
  throw answer.error?.code ? new ApiError(answer.error.code, answer.error.message) : unreachable();
}

/** @param {string} path */
export const get = (path) => call("GET", path);

/**
 * The first `pages` pages of a list.
 * @param {"actions" | "wallets"} name
 * @param {number} pages
 * @param {Record<string, string>} filter
 */
export async function list(name, pages, filter = {}) {
  /** @type {any[]} */
  const items = [];
  let cursor = "";
  do {
    const page = await get(`${name}?${new URLSearchParams({ ...filter, limit: "20", cursor })}`);
    items.push(...page[name]);
    cursor = page.nextCursor;
  } while (cursor && --pages > 0);
  return { items, hasMore: Boolean(cursor) };
}
