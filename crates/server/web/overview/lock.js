// Locking every wallet at one click, and unlocking them again.

import { confirmed, errorPlace, requestButton } from "../controls.js";
import { h, redraw } from "../dom.js";
import { count, notice } from "../parts.js";
import { setsPolicy } from "../powers.js";
import { lock, unlockAll } from "../wallets/locking.js";

/** @import { PendingChange } from "../owner.js" */
/** @import { LinkedWallet, Me } from "../types.js" */

/**
 * @param {number} locked
 * @param {number} all
 */
function lockedWords(locked, all) {
  if (locked < all) return `${locked} of ${all} wallets ${locked === 1 ? "is" : "are"} locked.`;
  return all === 1 ? "Your wallet is locked." : `All ${all} wallets are locked.`;
}

/**
 * What it says comes only from the wallets as the server lists them, never from what was pressed.
 * @param {Me} me
 * @param {() => Promise<void>} refresh
 */
export function lockPanel(me, refresh) {
  const errors = errorPlace();
  const [control, state] = [h("div"), h("div", { role: "status" })];
  const lockButton = requestButton("danger", errors, () => lock(null, refresh), "Lock everything");
  // It is there before the first answer, which a server in trouble may be slow to give.
  redraw(control, true, () => setsPolicy(me) && lockButton);

  async function unlock() {
    const consequence =
      "Each wallet gets the mode that it had before, and agents may spend again. One that was locked by itself stays locked.";
    if (!(await confirmed("Unlock what was locked together?", "Unlock", consequence))) return;
    const { unlocked, pendingChanges } = (await unlockAll()).answer;
    await refresh();
    if (pendingChanges.length === 0 && unlocked.length === 0)
      throw new Error(
        "Nothing was unlocked. A wallet that was locked by itself is unlocked on its own card, under Wallets.",
      );
  }
  const unlockButton = requestButton("", errors, unlock, "Unlock");

  return {
    control,
    state: [state, errors.element],
    /**
     * @param {LinkedWallet[]} wallets
     * @param {PendingChange[]} pending
     */
    show(wallets, pending) {
      const locked = wallets.filter(({ mode }) => mode === "denied");
      const asked = locked.filter(({ address }) =>
        pending.some(({ wallet, change }) => wallet === address && change.kind === "mode"),
      );
      const canLock = locked.length < wallets.length || asked.length > 0;
      errors.about([locked.length, wallets.length]);
      redraw(control, canLock, () => setsPolicy(me) && canLock && lockButton);
      redraw(state, [locked.length, asked.length, wallets.length], () => {
        const words = h(
          "div",
          "",
          h("strong", "", lockedWords(locked.length, wallets.length)),
          locked.length < wallets.length
            ? " The others can still sign."
            : " Nothing more is signed. What is already signed cannot be recalled.",
          asked.length > 0 && ` Unlocking ${count(asked.length, "wallet")} waits for more people.`,
        );
        const canUnlock = setsPolicy(me) && asked.length < locked.length;
        return locked.length > 0 && notice("critical", h("div", "split centred", words, canUnlock && unlockButton));
      });
    },
  };
}
