// Each budget that is in use, and when it resets.

import { get, isRefusal } from "../api.js";
import { directory, party, tokenName } from "../directory.js";
import { h, redraw } from "../dom.js";
import { budgetMeter, learnTerms } from "../grants/budgets.js";
import { adviceNotices } from "../grants/terms.js";
import { badge, card, count } from "../parts.js";
import { moment } from "../time.js";
import { series } from "../words.js";

/** @import { Grant } from "../owner.js" */
/** @import { LinkedWallet } from "../types.js" */

/** Each takes a request of its own. */
const MOST_WALLETS = 20;

/**
 * @param {Grant} grant
 * @param {boolean} isLocked
 */
const entry = ({ wallet, tokens, tokenNames, expiresAt, budgets, chains, advice }, isLocked) =>
  h(
    "li",
    "entry",
    h(
      "div",
      "badges",
      h("strong", "", "For ", tokens ? series(tokens.map((id) => tokenName(id, tokenNames))) : "any agent"),
      isLocked && badge("critical", "Locked"),
    ),
    budgets.map((budget) => budgetMeter(budget, chains.length > 1)),
    !isLocked && adviceNotices(advice.filter(({ kind }) => kind === "missing")),
    h("div", "muted small", `Until ${moment(expiresAt)}, from `, party(wallet)),
  );

/**
 * @param {LinkedWallet} wallet It may have been unlinked since.
 * @returns {Promise<Grant[]>}
 */
const grantsOf = ({ address }) =>
  get(`wallets/${address}/grants`).then(
    ({ grants }) => grants,
    (error) => (isRefusal(error, "not_found") ? [] : Promise.reject(error)),
  );

export function budgetsCard() {
  const body = h("div", "stack");
  return {
    element: card("Budgets", body),
    /** @param {LinkedWallet[]} wallets */
    async read(wallets) {
      const automatic = wallets.filter(({ mode, lockedFrom }) => mode === "auto" || lockedFrom === "auto");
      const grants = (await Promise.all(automatic.slice(0, MOST_WALLETS).map(grantsOf))).flat();
      await learnTerms(grants);
      const locked = automatic.filter(({ mode }) => mode === "denied").map(({ address }) => address);
      const unread = automatic.length - MOST_WALLETS;
      redraw(body, [grants, locked, unread, directory.edition], () => [
        grants.length === 0 &&
          unread <= 0 &&
          h("p", "muted", "No grant is in use, so the server signs nothing unasked."),
        grants.length > 0 &&
          h(
            "ul",
            "",
            grants.map((grant) => entry(grant, locked.includes(grant.wallet))),
          ),
        unread > 0 && h("p", "muted", `Those of ${count(unread, "more wallet")} are on their own cards.`),
      ]);
    },
  };
}
