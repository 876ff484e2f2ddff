// Locking every wallet at one click, and unlocking them again.

import { confirmed, errorPlace, requestButton } from "../controls.js";
import { party } from "../directory.js";
import { h, redraw } from "../dom.js";
import { count, notice } from "../parts.js";
import { setsPolicy } from "../powers.js";
import { lock, unlockAll } from "../wallets/locking.js";
import { modeBadge } from "../wallets/modes.js";

/** @import { PendingChange, Wallet } from "../owner.js" */
/** @import { Me } from "../types.js" */

/**
 * @param {number} locked
 * @param {number} all
 * @param {Me} me
 */
function lockedWords(locked, all, me) {
  if (me.wallets) return `Locked: ${locked} of the ${count(all, "wallet")} that your token can see.`;
  if (locked < all) return `${locked} of ${all} wallets ${locked === 1 ? "is" : "are"} locked.`;
  return "Every wallet is locked.";
}

/**
 * What it says comes only from the wallets as the server lists them, never from what was pressed.
 * @param {Me} me
 * @param {() => Promise<void>} refresh
 */
export function lockPanel(me, refresh) {
  const errors = errorPlace();
  const [control, state] = [h("div"), h("div", { role: "status" })];
  const label = me.wallets ? "Lock my wallets" : "Lock everything";
  const lockButton = requestButton("danger", errors, () => lock(null, refresh), label);
  // It is there before the first answer, which a server in trouble may be slow to give.
  redraw(control, true, () => setsPolicy(me) && lockButton);

  /** @type {Wallet[]} */
  let restorable = [];

  async function unlock() {
    const modes = restorable.map(({ address, lockedFrom }) =>
      h("li", "entry", party(address), lockedFrom && h("div", "", "Returns to ", modeBadge(lockedFrom))),
    );
    if (!(await confirmed(`Unlock ${count(modes.length, "wallet")}?`, "Unlock", h("ul", "", modes)))) return;
    const { stillLocked = [] } = (await unlockAll()).answer;
    await refresh();
    if (stillLocked.length > 0)
      throw new Error("Where several people must approve, a sign-in link cannot unlock. Sign in with your own token.");
  }
  const unlockButton = requestButton("", errors, unlock, "Unlock");

  return {
    control,
    state: [state, errors.element],
    /**
     * @param {Wallet[]} wallets
     * @param {PendingChange[]} pending
     */
    show(wallets, pending) {
      const locked = wallets.filter(({ mode }) => mode === "denied");
      const asked = locked.filter(({ address }) =>
        pending.some(({ wallet, change }) => wallet === address && change.kind === "mode"),
      );
      restorable = locked.filter((wallet) => wallet.lockedWithAll && !asked.includes(wallet));
      const canLock = locked.length < wallets.length || asked.length > 0;
      errors.about([locked.length, wallets.length]);
      redraw(control, canLock, () => setsPolicy(me) && canLock && lockButton);
      redraw(state, [locked.length, asked.length, restorable.length, wallets.length], () => {
        const words = h(
          "div",
          "",
          h("strong", "", lockedWords(locked.length, wallets.length, me)),
          locked.length < wallets.length
            ? " The others can still sign."
            : " Nothing more is signed there. What is already signed cannot be recalled.",
          asked.length > 0 && ` Unlocking ${count(asked.length, "wallet")} waits for more people.`,
        );
        const oneByOne = asked.length < locked.length && h("a", { class: "button", href: "wallets" }, "Show");
        const way = setsPolicy(me) && (restorable.length > 0 ? unlockButton : oneByOne);
        return locked.length > 0 && notice("critical", h("div", "split centred", words, way));
      });
    },
  };
}
