// Signing in and out, and what the token may do.

import { call, credential, isRefusal } from "./api.js";
import { confirmed } from "./controls.js";
import { SIGNED_OUT } from "./live.js";
import { messageOf } from "./parts.js";

/** @import { Me } from "./types.js" */

/** Takes a sign-in link's secret out of the address bar. A token there is dropped: any agent could add its own. */
export function takeLinkSecret() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("sign-in");
  if (secret === null) return null;
  history.replaceState(null, "", location.pathname);
  return secret.includes("lg_") ? null : secret;
}

/**
 * Ends a token that the page made. Resolves with a warning if it may still be valid.
 * @param {ReturnType<typeof credential.read>} held
 */
async function end(held) {
  if (!held?.isOwn) return null;
  const { token } = held;
  try {
    await call("DELETE", `tokens/${(await call("GET", "me", { token })).id}`, { token });
    return null;
  } catch (error) {
    if (isRefusal(error, "unauthorized")) return null;
    return `${messageOf(error)} That sign-in stays valid until it expires, or until an owner ends its token.`;
  }
}

/** @param {string} typed A token, a sign-in link, or the link's secret. */
export async function signIn(typed) {
  const earlier = credential.read();
  credential.keep(await credentialFor(typed));
  let warning = await end(earlier);
  while (warning && (await confirmed("The earlier sign-in was not ended", "Try again", warning))) {
    warning = await end(earlier);
  }
}

/** @param {string} typed */
async function credentialFor(typed) {
  const token = /\blgs?_[0-9a-f]{64}\b/.exec(typed)?.[0];
  if (!token) throw new Error("That is neither a sign-in link nor a token. A token is lg_ and 64 hex digits.");
  try {
    return { token: (await call("POST", "sign-in", { token })).token, isOwn: true };
  } catch (error) {
    if (isRefusal(error, "unauthorized")) {
      throw new Error(
        token.startsWith("lgs_")
          ? "That sign-in link has been used or has expired. Each works once."
          : "That token is unknown, expired or revoked.",
      );
    }
    if (!isRefusal(error, "insufficient_scope")) throw error;
    // Only a token that may approve is traded for a lesser one.
    return { token, isOwn: false };
  }
}

export async function signOut() {
  const warning = await end(credential.read());
  if (warning && !(await confirmed("This sign-in was not ended", "Sign out here anyway", warning))) return;
  credential.forget();
  // With the server out of reach, a reload would show only the browser's own error.
  if (warning) dispatchEvent(new Event(SIGNED_OUT));
  else location.reload();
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
