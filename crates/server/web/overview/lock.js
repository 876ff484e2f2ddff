// Locking every wallet at one click, and unlocking them again.

import { confirmed, errorPlace, requestButton } from "../controls.js";
import { party } from "../directory.js";
import { h, redraw } from "../dom.js";
import { count, notice } from "../parts.js";
import { setsPolicy } from "../powers.js";
import { hasApproved } from "../wallets/changes.js";
import { lockAll, unlockThese } from "../wallets/locking.js";
import { modeBadge } from "../wallets/modes.js";
import { countsAsApproval, series, whoName } from "../words.js";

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
 * @param {Wallet} wallet
 * @param {PendingChange[]} pending
 */
const sameUnlock = ({ address, lockedFrom }, pending) =>
  pending.find(({ wallet, change }) => wallet === address && change.kind === "mode" && change.mode === lockedFrom);

const NEEDS_A_PERSON = "Where several people must approve, a sign-in link cannot unlock. Sign in with your own token.";

/**
 * @param {Me} me
 * @param {Wallet} wallet
 * @param {PendingChange[]} pending
 */
function unlockEntry(me, wallet, pending) {
  const { address, lockedFrom, approvals } = wallet;
  const asked = sameUnlock(wallet, pending);
  return h(
    "li",
    "entry",
    party(address),
    lockedFrom && h("div", "", "Returns to ", modeBadge(lockedFrom)),
    approvals > 1 && h("p", "small", me.person ? countsAsApproval(approvals) : NEEDS_A_PERSON),
    !!asked?.approvedBy.length && h("p", "small", "Already approved by ", series(asked.approvedBy.map(whoName)), "."),
  );
}

/**
 * @param {Me} me
 * @param {Wallet[]} left Those that an unlock left locked.
 */
function whyStillLocked(me, left) {
  const anew = left.filter(({ approvals }) => me.person || approvals === 1).length;
  const lockedAgain = `Not unlocked: ${count(anew, "wallet")} that someone locked again while you were deciding.`;
  return [anew > 0 && lockedAgain, anew < left.length && NEEDS_A_PERSON].filter(Boolean).join(" ");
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
  const lockButton = requestButton("danger", errors, () => lockAll().then(refresh), label);
  // It is there before the first answer, which a server in trouble may be slow to give.
  redraw(control, true, () => setsPolicy(me) && lockButton);

  /** @type {{ restorable: Wallet[], pending: PendingChange[] }} */
  let shown = { restorable: [], pending: [] };

  async function unlock() {
    const { restorable, pending } = shown;
    const entries = restorable.map((wallet) => unlockEntry(me, wallet, pending));
    if (!(await confirmed(`Unlock ${count(entries.length, "wallet")}?`, "Unlock", h("ul", "", entries)))) return;
    const left = await unlockThese(restorable);
    await refresh();
    if (left.length > 0) throw new Error(whyStillLocked(me, left));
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
      const restorable = locked.filter((wallet) => wallet.lockedWithAll && !hasApproved(me, sameUnlock(wallet, pending)));
      shown = { restorable, pending };
      // Locking what is locked overrules an unlock that is still on its way.
      const canLock = wallets.length > 0;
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
