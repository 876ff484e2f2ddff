// Each entry of the audit log in plain words.

import { party, tokenName } from "../directory.js";
import { h } from "../dom.js";
import { sentence } from "../grants/terms.js";
import { address, foreign } from "../parts.js";
import { scopeWords } from "../people/scopes.js";
import { changeTitle } from "../wallets/changes.js";
import { MODES } from "../wallets/modes.js";
import { people, whoName } from "../words.js";
import { causeOf } from "./refusals.js";

/** @import { Child } from "../dom.js" */
/** @import { AuditEntry } from "../owner.js" */

const COMMITTED = {
  key_holder: "for the wallet’s key holder to sign",
  grant: "which a grant covered",
  held: "which was held for approval",
  owner: "on an owner’s own word",
  safe_owners: "for the Safe’s owners to decide",
};

const SIGNED = {
  key_holder: "The key holder signed",
  grant: "The server signed under a grant",
  held: "The server signed",
  owner: "The server signed after approval",
  safe_owners: "The server signed a proposal to the Safe",
};

const ASKED = { cancel: "cancel", speed_up: "speed up", give_up: "give up on" };

/** @param {string} id */
const code = (id) => h("span", "mono", id);

/**
 * @param {AuditEntry} entry
 * @returns {[Child, Child?]} What happened, and what more there is to say of it.
 */
export function deedOf(entry) {
  const { actor, by } = entry;
  const who = by ? whoName(by) : actor === "operator" ? h("span", "name", "The operator") : tokenName(actor);
  switch (entry.kind) {
    case "commit":
      return [[who, ` proposed an Action, ${COMMITTED[entry.authority.by]}`]];
    case "refusal":
      return [[who, " was refused", entry.summary && [": ", foreign(entry.summary)]], foreign(causeOf(entry))];
    case "approval":
      return [[who, " approved a held Action"]];
    case "intervention":
      return [[who, ` asked to ${ASKED[entry.asked]} an Action`]];
    case "signature":
      return [SIGNED[entry.authority.by]];
    case "outcome": {
      const mayHaveMoved = entry.state !== "completed" && "Its own page says whether funds moved.";
      return [
        `An Action ${entry.state === "rejected" ? "was rejected" : entry.state}`,
        [entry.reason && h("p", "", foreign(entry.reason)), mayHaveMoved],
      ];
    }
    case "wallet_linked":
      return [[who, ` linked a wallet, as ${MODES[entry.mode].name}`]];
    case "wallet_unlinked":
      return [[who, " unlinked a wallet"]];
    case "mode_changed":
      if (entry.mode === "denied") return [[who, ` locked a wallet that was ${MODES[entry.from].name}`]];
      if (entry.from === "denied") return [[who, ` unlocked a wallet, as ${MODES[entry.mode].name}`]];
      return [[who, ` changed a wallet from ${MODES[entry.from].name} to ${MODES[entry.mode].name}`]];
    case "approvals_changed":
      return [[who, ` made a wallet need ${people(entry.approvals)} to approve, in place of ${entry.from}`]];
    case "grant_created":
      return [
        [who, " made a grant"],
        [sentence(entry.terms), code(entry.grant)],
      ];
    case "grant_edited":
      return [
        [who, " edited a grant"],
        [sentence(entry.terms), code(entry.grant)],
      ];
    case "grant_revoked":
      return [[who, " revoked a grant"], code(entry.grant)];
    case "change_requested":
      return [
        [who, ` asked others to approve “${changeTitle(entry.asked)}”`],
        ["terms" in entry.asked && sentence(entry.asked.terms), code(entry.change)],
      ];
    case "change_approved":
      return [[who, " approved a change of policy"], code(entry.change)];
    case "change_declined":
      return [[who, " declined a change of policy"], code(entry.change)];
    case "change_outdated":
      return [["A change of policy lapsed, after something that ", who, " did"], code(entry.change)];
    case "token_issued":
      return [
        [who, " issued a token", entry.name && [" named ", foreign(entry.name, "name")]],
        [h("p", "", scopeWords(entry.access.scopes)), code(entry.token)],
      ];
    case "token_named":
      return [[who, " named a token ", foreign(entry.name, "name")], code(entry.token)];
    case "token_revoked":
      return [[who, " ended a token"], code(entry.token)];
    case "token_rotated":
      return [[who, " gave a new secret to ", tokenName(entry.token)]];
    case "account_revoked":
      return [[who, " ended the account and its tokens"]];
    case "contact_set":
      return [
        [who, " put ", foreign(entry.name, "name"), " in the address book"],
        [address(entry.address), entry.replaced && [" in place of ", party(entry.replaced)]],
      ];
    case "contact_deleted":
      return [[who, " took ", foreign(entry.name, "name"), " out of the address book"], address(entry.address)];
  }
}
