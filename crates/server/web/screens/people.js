// Agents and people: the account's tokens, by whose they are.

import { h, redraw } from "../dom.js";
import { keptParts } from "../kept.js";
import { liveList, readList } from "../paging.js";
import { card, foreign } from "../parts.js";
import { issueCard } from "../people/issue.js";
import { tokenRow } from "../people/token.js";

/** @import { Token } from "../owner.js" */
/** @import { Me } from "../types.js" */
/** @typedef {{ id: string, name: string, tokens: Token[] }} Holder */

const STEP = 200;

/**
 * @param {Token[]} tokens
 * @returns {Holder[]} Oldest first, as are their tokens.
 */
function byPerson(tokens) {
  /** @type {Map<string, Holder>} */
  const holders = new Map();
  const age = (/** @type {Token} */ token) => token.createdAt + (token.issuer ? 0.5 : 0);
  for (const token of tokens.toSorted((one, other) => age(one) - age(other))) {
    const { id = "", name } = token.person ?? { name: "Sign-in links" };
    const holder = holders.get(id) ?? { id, name: name ?? "An unnamed person", tokens: [] };
    holders.set(id, holder).get(id)?.tokens.push(token);
  }
  return [...holders.values()];
}

/** @param {Me} me */
function newPersonCard({ accountName }) {
  const account = /^[\w.-]+$/.test(accountName) ? accountName : "ACCOUNT";
  return card(
    "A new person",
    h(
      "p",
      "muted",
      "Only the operator makes one, so that nobody can count twice in an approval. For an approver, they run this on the server:",
    ),
    h("code", "command", `lockgate token create --account ${account} --name NAME --scope wallet:approve`),
  );
}

/** @param {Me} me */
export function peopleScreen(me) {
  const body = h("div", "stack");
  /** @type {Token[]} */
  let tokens = [];

  function holderCard() {
    const [title, list] = [h("h2"), h("ul")];
    const element = h("section", "card holder", title, list);
    const showTokens = keptParts(
      list,
      (/** @type {Token} */ { id }) => id,
      (token) => tokenRow(me, token, () => tokens, refresh),
    );
    /** @param {Holder} holder */
    function show({ name, tokens }) {
      element.setAttribute("aria-label", `Tokens of ${name}`);
      redraw(title, name, () => foreign(name));
      showTokens(tokens);
    }
    return { element, show };
  }
  const show = keptParts(body, (/** @type {Holder} */ { id }) => id, holderCard);
  const { more, refresh } = liveList(async (most) => {
    const { items, hasMore } = await readList("tokens", "tokens", most);
    show(byPerson((tokens = items)));
    return hasMore;
  }, STEP);
  return h("div", "stack", h("h1", "", "Agents and people"), body, more, issueCard(refresh), newPersonCard(me));
}
