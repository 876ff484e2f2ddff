// What the server refused, and why.

import { party } from "../directory.js";
import { h } from "../dom.js";
import { readList } from "../paging.js";
import { foreign } from "../parts.js";
import { setsPolicy } from "../powers.js";
import { moment } from "../time.js";
import { whoName } from "../words.js";

/** @import { Refusal } from "../owner.js" */

/** Rules about the wallet or the Build itself, which no grant that the form writes can meet. */
const BEYOND_GRANTS = /^(mode|link|venue|signer|approvals|findings|messages)/;
/** A new grant would keep these, and refuse again. They are loosened only by an edit, which shows that it does. */
const SAFEGUARDS = ["maxLossBps", "maxToleranceBps", "enforced"];

/**
 * @param {number} most
 * @param {Record<string, string>} [filter]
 * @returns {Promise<Refusal[]>}
 */
export const readRefusals = async (most, filter) =>
  (await readList("audit", "entries", most, { kind: "refusal", order: "newest", ...filter })).items;

/** @param {Refusal} refusal */
export const canBeAllowed = ({ needs, rule }) =>
  Boolean(needs) && !BEYOND_GRANTS.test(rule ?? "") && !SAFEGUARDS.includes(rule ?? "");

/** @param {Refusal} refusal The server's message names the grant's fields, which the owner never wrote. */
export function causeOf({ message, rule }) {
  if (rule === "mode" && message.endsWith('has the mode "denied"')) return "The wallet was locked.";
  return message
    .replace(/^the rule \S+ of the grant \w+ refuses it: /, "")
    .replace(/^wallet: \w+ is auto and/, "the wallet")
    .replace(/^wallet: \w+/, "the wallet")
    .replace(/Also the rule \S+: /g, "Also, ")
    .replace(/^[a-z](?=[a-z]*\b)/, (first) => first.toUpperCase())
    .replace(/\.?$/, ".");
}

/**
 * @param {import("../types.js").Me} me
 * @param {Refusal} refusal
 */
export function refusalEntry(me, refusal) {
  const { summary, by, at, wallet, reference, needs, sequence, action, grant } = refusal;

  const [payee, ...others] = needs?.recipients ?? [];
  const ways = [
    canBeAllowed(refusal) && h("a", { href: `grant?wallet=${wallet}&refusal=${sequence}` }, "Allow this"),
    grant &&
      setsPolicy(me) &&
      h("a", { href: `grant?wallet=${wallet}&edit=${grant}` }, "Edit the grant that refused it"),
    action && h("a", { href: `./${action}` }, "Open the Action"),
  ].filter(Boolean);
  return h(
    "li",
    "entry",
    h(
      "div",
      "",
      h("strong", "", "Refused", summary && [": ", foreign(summary)]),
      payee && [" to ", party(payee), others.length > 0 && ` and ${others.length} more`],
    ),
    h("div", "", foreign(causeOf(refusal))),
    h("div", "muted small", whoName(by), reference && [" · ", foreign(reference)], ` · ${moment(at)}`),
    ways.length > 0 && h("div", "ways", ways),
  );
}
