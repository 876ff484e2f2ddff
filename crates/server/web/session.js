// Signing in and out, and what the token may do.

import { call, credential, get, isRefusal } from "./api.js";

/** @import { Me } from "./types.js" */

/** Takes a sign-in link's secret out of the address bar. A token there is dropped: any agent could add its own. */
export function takeLinkSecret() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("sign-in");
  if (secret === null) return null;
  history.replaceState(null, "", location.pathname);
  return secret.includes("lg_") ? null : secret;
}

/** @param {string} typed A token, a sign-in link, or the link's secret. */
export async function signIn(typed) {
  const token = /\blgs?_[0-9a-f]{64}\b/.exec(typed)?.[0];
  if (!token) throw new Error("That is neither a sign-in link nor a token. A token is lg_ and 64 hex digits.");
  try {
    credential.keep({ token: (await call("POST", "sign-in", { token })).token, isOwn: true });
  } catch (error) {
    if (isRefusal(error, "unauthorized")) {
      throw new Error(
        token.startsWith("lgs_")
          ? "That sign-in link has been used or has expired. Each works once."
          : "That token is unknown, expired or revoked.",
      );
    }
    if (!isRefusal(error, "insufficient_scope")) throw error;
    // Only an owner's token is traded for a lesser one.
    credential.keep({ token, isOwn: false });
  }
}

export async function signOut() {
  try {
    if (credential.read()?.isOwn) await call("DELETE", `tokens/${(await get("me")).id}`);
  } finally {
    credential.forget();
    location.reload();
  }
}

/** @param {Me} me */
export const mayApprove = ({ scopes }) => scopes.includes("wallet:admin") || scopes.includes("wallet:approve");

/**
 * Why the token cannot do something, or null if it can.
 * @param {Me} me
 * @param {"wallet:admin" | "agent:actions:resolve"} scope
 * @param {string} deed
 */
export const lacks = (me, scope, deed) =>
  me.scopes.includes(scope) ? null : `Your token cannot ${deed}: it lacks the scope ${scope}. Sign in as the owner.`;
