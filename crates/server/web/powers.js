// What a token may do beyond reading, so that the page offers nothing that the server would refuse.

import { mayApprove } from "./session.js";

/** @import { Me } from "./types.js" */

/** @param {Me} me It may write grants and read the audit log. */
export const isAdmin = (me) => me.scopes.includes("wallet:admin");

/** @param {Me} me It may link, lock and set modes, which hold for every App. */
export const setsPolicy = (me) => isAdmin(me) && !me.apps;

/** @param {Me} me It may change the account's tokens and its address book. */
export const ownsAccount = (me) => setsPolicy(me) && !me.wallets;

/** @param {Me} me */
export const decidesChanges = (me) => mayApprove(me) && !me.apps;
