// The first screen: what needs the owner, what was spent, and the lock.

import { h } from "../dom.js";
import { live } from "../live.js";
import { attentionCards } from "../overview/attention.js";
import { budgetsCard } from "../overview/budgets.js";
import { lockPanel } from "../overview/lock.js";
import { spendingCard } from "../overview/spending.js";
import { readList } from "../paging.js";
import { readChanges } from "../wallets/changes.js";

/** @import { LinkedWallet, Me } from "../types.js" */

/** @param {Me} me */
export function overviewScreen(me) {
  /** @type {() => Promise<void>} */
  const refresh = () => Promise.all([refreshLocks(), refreshAttention()]).then(() => undefined);
  const [locks, attention, budgets] = [lockPanel(me, refresh), attentionCards(me, refresh), budgetsCard()];
  /** @type {LinkedWallet[] | undefined} */
  let wallets;

  // Each part is read by itself, so that nothing slow keeps a lock from being seen.
  const refreshLocks = live(async () => {
    const [{ items }, pending] = await Promise.all([readList("wallets", "wallets", Infinity), readChanges(me)]);
    const hasChanged = JSON.stringify(items) !== JSON.stringify(wallets);
    locks.show((wallets = items), pending);
    if (hasChanged) refreshBudgets();
  });
  const refreshAttention = live(async () => attention.read(await readChanges(me)));
  const refreshBudgets = live(async () => wallets && budgets.read(wallets));

  return h(
    "div",
    "stack",
    h("div", "split centred title", h("h1", "", "Overview"), locks.control),
    locks.state,
    h(
      "div",
      "overview",
      h("div", "stack", attention.decisions, attention.trouble),
      h("div", "stack", spendingCard(), budgets.element),
    ),
  );
}
