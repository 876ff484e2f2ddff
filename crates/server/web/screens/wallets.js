// Linked wallets, and linking another.

import { isRefusal } from "../api.js";
import { h, redraw } from "../dom.js";
import { keptParts } from "../kept.js";
import { live } from "../live.js";
import { liveList, readList } from "../paging.js";
import { notice } from "../parts.js";
import { isAdmin, ownsAccount } from "../powers.js";
import { walletCard } from "../wallets/card.js";
import { readChanges } from "../wallets/changes.js";
import { linkCard } from "../wallets/link.js";
import { emptyCard } from "../words.js";

/** @import { LinkedWallet, Me } from "../types.js" */

/** @param {Me} me */
function limitOf(me) {
  if (!isAdmin(me)) return "Your token cannot change wallets or grants: it lacks the scope wallet:admin.";
  return (
    me.apps && "Your token is confined to some Apps. It can manage their grants, but cannot link, lock or set a mode."
  );
}

/** @param {Me} me */
export function walletsScreen(me) {
  const [body, none] = [h("div", "stack"), h("div", "stack")];
  /** @type {() => Promise<void>} */
  const refresh = () => Promise.all([list.refresh(), refreshDetails()]).then(() => undefined);
  const show = keptParts(
    body,
    (/** @type {LinkedWallet} */ { address }) => address,
    (wallet) => walletCard(me, wallet, refresh),
  );
  const linker = ownsAccount(me) && linkCard(me, refresh);
  /** @type {ReturnType<typeof show>} */
  let cards = [];

  // Modes are read apart from the rest, so that nothing slow keeps a lock from being pressed or seen.
  const list = liveList(async (most) => {
    const { items, hasMore } = await readList("wallets", "wallets", most);
    const before = cards.length;
    cards = show(items);
    if (cards.length > before) refreshDetails();
    if (cards.length < before && linker) linker.forget();
    redraw(
      none,
      items.length,
      () => items.length === 0 && emptyCard("No wallet is linked", "Agents can propose nothing until one is."),
    );
    return hasMore;
  });
  const refreshDetails = live(async () => {
    const pending = await readChanges(me);
    // A wallet may have been unlinked since the list was read.
    const unlessGone = (/** @type {unknown} */ error) => isRefusal(error, "not_found") || Promise.reject(error);
    await Promise.all(cards.map((card) => card.readDetails(pending).catch(unlessGone)));
  });
  const limit = limitOf(me);
  return h(
    "div",
    "stack",
    h("h1", "", "Wallets"),
    limit && notice("plain", limit),
    none,
    body,
    list.more,
    linker && linker.element,
  );
}
