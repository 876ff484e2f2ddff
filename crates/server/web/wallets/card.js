// One linked wallet: its mode and lock, who approves for it, and its grants.

import { call, change, get } from "../api.js";
import { FAMILY_NAMES } from "../chains.js";
import { confirmed, errorPlace, requestButton, requestForm } from "../controls.js";
import { h, redraw } from "../dom.js";
import { learnTerms } from "../grants/budgets.js";
import { grantEntry } from "../grants/entry.js";
import { keptParts } from "../kept.js";
import { address, field, foreign, notice, select } from "../parts.js";
import { isAdmin, setsPolicy } from "../powers.js";
import { countsAsApproval, people, series } from "../words.js";
import { changeList, explainChanges } from "./changes.js";
import { lock, setMode } from "./locking.js";
import { MODES, modeBadge, modeChoice } from "./modes.js";

/** @import { ErrorPlace } from "../controls.js" */
/** @import { Grant, PendingChange } from "../owner.js" */
/** @import { LinkedWallet, Me, Person } from "../types.js" */
/** @typedef {{ errors: ErrorPlace, refresh: () => Promise<void> }} Surroundings */

/**
 * @param {LinkedWallet} wallet
 * @param {Surroundings} surroundings
 */
function lockButton(wallet, { errors, refresh }) {
  const { address, mode, lockedFrom, approvals } = wallet;
  const lockIt = () => lock(address).then(refresh);
  if (mode !== "denied") return requestButton("danger", errors, lockIt, "Lock");
  async function unlock() {
    const choice = modeChoice(lockedFrom ?? "manual", (chosen) => MODES[chosen].meaning);
    const terms = h(
      "div",
      "stack",
      field("Mode", choice.control, choice.hint),
      approvals > 1 && h("p", "", countsAsApproval(approvals)),
    );
    if (await confirmed("Unlock this wallet?", "Unlock", terms)) await setMode(wallet, choice.mode()).then(refresh);
  }
  // Locking again overrules an unlock that is on its way, or that waits for more people.
  return h("div", "inline", requestButton("", errors, lockIt, "Keep locked"), requestButton("", errors, unlock, "Unlock"));
}

/** @param {LinkedWallet} wallet */
const heading = ({ address: owner, family, mode, chains }) => [
  h("div", "badges", h("h2", "", `${FAMILY_NAMES[family]} wallet`), modeBadge(mode)),
  address(owner),
  chains && h("p", "muted small", `A contract wallet, linked only on chain ${chains.join(", ")}.`),
];

/** @param {LinkedWallet} wallet */
const standing = ({ mode, lockedFrom }) =>
  mode === "denied"
    ? notice("critical", MODES.denied.meaning, lockedFrom && ` It was ${MODES[lockedFrom].name} before.`)
    : h("p", "", MODES[mode].meaning);

/**
 * @param {LinkedWallet} wallet
 * @param {Surroundings} surroundings
 */
function modeForm(wallet, { errors, refresh }) {
  const { mode } = wallet;
  const choice = modeChoice(mode, (chosen) =>
    chosen === mode ? "" : `Not saved: it is still ${MODES[mode].name}. Once set: ${MODES[chosen].meaning}`,
  );
  async function save() {
    await setMode(wallet, choice.mode());
    await refresh();
    form.reset();
    choice.hint.textContent = "";
  }
  const form = requestForm(
    errors,
    save,
    h("div", "inline", field("Mode", choice.control), h("button", "", "Set mode")),
    h("small", "muted", choice.hint),
  );
  return form;
}

/**
 * @param {LinkedWallet} wallet
 * @param {number} able How many people could approve.
 * @param {Surroundings} surroundings
 */
function approvalsForm({ address, approvals }, able, { errors, refresh }) {
  const numbers = Array.from({ length: Math.max(able, approvals) }, (_, index) => index + 1);
  const choice = select(
    numbers.map((number) => [String(number), people(number)]),
    String(approvals),
  );
  async function save() {
    const number = Number(choice.value);
    const consequence = `It holds at once, and it will take ${people(number)} to lower the number again.`;
    if (number <= approvals || (await confirmed(`Need ${people(number)} to approve?`, "Set approvals", consequence))) {
      await change("PUT", `wallets/${address}/policy`, { body: { approvals: number } });
      await refresh();
    }
    form.reset();
  }
  const form = requestForm(
    errors,
    save,
    h("div", "inline", field("Approvals", choice), h("button", "", "Set approvals")),
  );
  return form;
}

/**
 * @param {number} approvals
 * @param {Person[]} approvers
 */
const quorum = (approvals, approvers) =>
  h(
    "p",
    "",
    `It takes ${people(approvals)} to release a held Action or to allow more. `,
    approvers.length > 0
      ? [series(approvers.map(({ id, name }) => foreign(name ?? id, "name"))), " can approve."]
      : "Nobody has a token of their own that can approve.",
  );

/**
 * @param {Me} me
 * @param {LinkedWallet} first
 * @param {() => Promise<void>} refresh
 */
export function walletCard(me, first, refresh) {
  const owner = first.address;
  const [lockErrors, errors] = [errorPlace(), errorPlace()];
  const [name, locker, state, modes, approving, numbers] = Array.from({ length: 6 }, () => h("div"));
  const none = h("div", "stack");
  const changes = changeList(me, refresh);
  const grantList = h("ul", "stack");
  const showGrants = keptParts(
    grantList,
    (/** @type {Grant} */ { id }) => id,
    (grant) => grantEntry(me, grant, refresh),
  );
  const unlinkErrors = errorPlace();
  const unlink = async () =>
    (await confirmed(
      "Unlink this wallet?",
      "Unlink",
      address(owner),
      h("p", "", "Its grants and open Actions end."),
    )) && call("DELETE", `wallets/${owner}`).then(refresh);
  const foot = h(
    "div",
    "wallet-foot",
    h("a", { class: "button", href: `grant?wallet=${owner}` }, "New grant"),
    setsPolicy(me) && requestButton("quiet", unlinkErrors, unlink, "Unlink"),
  );
  const element = h(
    "section",
    { class: "card wallet", "aria-label": `Wallet ${owner}` },
    [h("div", "split", name, locker), lockErrors.element],
    [h("div", "policy", state, modes, approving, numbers), errors.element, changes.element],
    [h("h3", "ruled", "Grants"), none, grantList, isAdmin(me) && foot, unlinkErrors.element],
  );

  return {
    element,

    /** @param {LinkedWallet} wallet */
    show(wallet) {
      const { mode, lockedFrom, locks, approvals } = wallet;
      lockErrors.about(mode);
      errors.about([mode, approvals]);
      redraw(name, mode, () => heading(wallet));
      redraw(state, [mode, lockedFrom], () => standing(wallet));
      if (!setsPolicy(me)) return;
      redraw(locker, [mode === "denied", lockedFrom, locks, approvals], () =>
        lockButton(wallet, { errors: lockErrors, refresh }),
      );
      redraw(modes, [mode, locks], () => mode !== "denied" && modeForm(wallet, { errors, refresh }));
    },

    /** @param {PendingChange[]} pending Of every wallet. */
    async readDetails(pending) {
      /** @type {[LinkedWallet & { approvers: Person[] }, { grants: Grant[] }]} */
      const [policy, { grants }] = await Promise.all([get(`wallets/${owner}/policy`), get(`wallets/${owner}/grants`)]);
      const { approvals, approvers } = policy;
      const canChoose = setsPolicy(me) && Math.max(approvals, approvers.length) > 1;
      redraw(approving, [approvals, approvers], () => quorum(approvals, approvers));
      redraw(
        numbers,
        [approvals, approvers],
        () => canChoose && approvalsForm(policy, approvers.length, { errors, refresh }),
      );
      const [waiting] = await Promise.all([
        explainChanges(pending.filter((one) => one.wallet === owner)),
        learnTerms(grants),
      ]);
      changes.show(waiting);
      redraw(
        none,
        grants.length,
        () => grants.length === 0 && h("p", "muted", "None. The server signs nothing unasked for this wallet."),
      );
      showGrants(grants);
    },
  };
}
