// Making or editing a grant: what to allow, its terms, and then reading it back.

import { get, getUnlessGone, isRefusal } from "../api.js";
import { chainOf, familyOf } from "../chains.js";
import { errorPlace, requestForm } from "../controls.js";
import { learnNames, party, readLabel } from "../directory.js";
import { fill, h } from "../dom.js";
import { assetsToLabel } from "../grants/budgets.js";
import { termsForm } from "../grants/form.js";
import { paymentTerms, refusedTerms, tradeTerms } from "../grants/intents.js";
import { readBack } from "../grants/read-back.js";
import { canBeAllowed, causeOf, readRefusals } from "../lists/refusals.js";
import { query } from "../paging.js";
import { button, foreign, notice } from "../parts.js";
import { moment } from "../time.js";
import { emptyCard, whoName } from "../words.js";

/** @import { Child } from "../dom.js" */
/** @import { Market } from "../grants/budget-input.js" */
/** @import { Grant, Refusal, Terms } from "../owner.js" */
/** @import { LinkedWallet, Me, OnChain } from "../types.js" */

const OFFERED_REFUSALS = 3;

/**
 * @param {Me} me
 * @param {LinkedWallet} wallet
 * @returns {Promise<Market>}
 */
async function readMarket(me, { family, chains: linkedOn }) {
  const chains = me.chains.filter((chain) => familyOf(chain) === family && (linkedOn?.includes(Number(chain)) ?? true));
  /** @type {{ prices: (OnChain & { asset: string })[] }} */
  const { prices } = await get("prices");
  const priced = prices.map((price) => ({ chain: chainOf(price), asset: price.asset }));
  return { chains, priced: priced.filter(({ chain }) => chains.includes(chain)) };
}

/** @param {Refusal} refusal */
const refusalWords = ({ summary, by, at }) => [foreign(summary ?? ""), ", asked by ", whoName(by), `, ${moment(at)}.`];

/** @param {string} wallet */
async function intentChoices(wallet) {
  const refusals = (await readRefusals(20, { wallet })).filter(canBeAllowed).slice(0, OFFERED_REFUSALS);
  /** @type {(asked: string, title: string, words: Child) => HTMLElement} */
  const choice = (asked, title, words) =>
    h(
      "li",
      "",
      h(
        "a",
        { class: "card", href: `grant?wallet=${wallet}&${asked}` },
        h("strong", "", title),
        h("span", "muted", words),
      ),
    );
  return [
    h("h2", "", "What do you want to allow?"),
    h(
      "ul",
      "intents stack",
      choice("to=pay", "Pay these people", "Plain payments to addresses that you list, within a budget."),
      choice(
        "to=trade",
        "Trade on this venue",
        "Swaps on an exchange that you name, within a budget and a loss limit.",
      ),
      refusals.map((refusal) => choice(`refusal=${refusal.sequence}`, "What was just refused", refusalWords(refusal))),
    ),
  ];
}

/**
 * @param {Market} market
 * @returns {Promise<{ terms: Terms, edited?: Grant, note?: Child } | undefined>}
 */
async function startingPoint(market) {
  const { wallet, edit, refusal, to } = query();
  if (edit) {
    const grant = await get(`grants/${encodeURIComponent(edit)}`);
    return grant.wallet === wallet ? { terms: grant, edited: grant } : undefined;
  }
  if (!refusal) return { terms: to === "trade" ? tradeTerms(market) : paymentTerms(market) };
  const [found] = await readRefusals(1, { wallet, cursor: String(Number(refusal) + 1) });
  if (String(found?.sequence) !== refusal || !canBeAllowed(found)) return undefined;
  const refuser = found.grant ? await getUnlessGone(`grants/${found.grant}`) : undefined;
  const note = notice(
    "plain",
    h("p", "", h("strong", "", "Refused: "), refusalWords(found), " ", foreign(causeOf(found))),
    h(
      "p",
      "muted small",
      "The agent chose these addresses, so check each. The budget covers it once a day, with room for fees and prices to move.",
    ),
  );
  return { terms: refusedTerms(found, market, refuser), note };
}

/**
 * @param {Me} me
 * @param {LinkedWallet} wallet
 */
async function editor(me, wallet) {
  const { to } = query();
  const market = await readMarket(me, wallet);
  const start = await startingPoint(market);
  if (!start) return missing();
  const { edited } = start;
  // A limit cannot be edited without its asset's decimals, so a slow node is waited for.
  await Promise.allSettled(assetsToLabel([start.terms]).map(readLabel));
  const terms = termsForm(start.terms, { family: wallet.family, market, isTrade: to === "trade" });
  const [errors, stage] = [errorPlace(), h("div")];
  const showForm = () => (fill(stage, form), onward.focus());
  async function review() {
    const body = edited ? await terms.changed() : await terms.whole();
    if (Object.keys(body).length === 0) throw new Error("Nothing has been changed.");
    const card = await readBack(me, wallet, edited, body, showForm);
    fill(stage, card);
    card.focus();
  }
  const onward = h("button", "primary", "Read it back");
  const controls = h("div", "inline", onward, h("a", { class: "button", href: "wallets" }, "Cancel"));
  const form = requestForm(errors, review, start.note, terms.fields, errors.element, controls);
  form.className = "card grant-form";
  fill(stage, form);
  return stage;
}

const missing = () =>
  emptyCard("It is not there", "The grant has ended, or the link is to a wallet or a refusal that you cannot see.");

/** @param {Me} me */
export function grantScreen(me) {
  const { wallet: address = "", edit, refusal, to } = query();
  async function body() {
    /** @type {[LinkedWallet, void]} */
    const [wallet] = await Promise.all([get(`wallets/${encodeURIComponent(address)}/policy`), learnNames()]);
    const content = edit || refusal || to ? await editor(me, wallet) : await intentChoices(wallet.address);
    return [h("p", "muted small", "For the wallet ", party(wallet.address)), content];
  }
  const unlessMissing = (/** @type {unknown} */ error) =>
    isRefusal(error, "not_found") || isRefusal(error, "invalid_request") ? missing() : Promise.reject(error);
  const [errors, stage] = [errorPlace(), h("div", "stack", h("p", "muted", "Reading the wallet and its prices…"))];
  const retry = () =>
    h(
      "div",
      "",
      button("", () => location.reload(), "Try again"),
    );
  body()
    .catch(unlessMissing)
    .then(
      (content) => fill(stage, content),
      (error) => (errors.show(error), fill(stage, retry())),
    );
  return h("div", "stack narrow", h("h1", "", edit ? "Edit grant" : "New grant"), errors.element, stage);
}
