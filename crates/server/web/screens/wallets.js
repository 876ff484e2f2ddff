// Linked wallets: their modes and grants, and linking another.

import { call, get, list } from "../api.js";
import { FAMILY_NAMES, chainOf, familyOf } from "../chains.js";
import { fill, h, redraw } from "../dom.js";
import { grantForm } from "../grants/form.js";
import { grantEntry } from "../grants/entry.js";
import { labelsOf } from "../grants/labels.js";
import { live } from "../live.js";
import { address, badge, button, card, field, form, notice, select, worker } from "../parts.js";
import { lacks } from "../session.js";
import { onNewWallet, walletButtons } from "../signing/discovery.js";
import { toBase64, utf8 } from "../signing/encoding.js";

/** @import { BrowserWallet, Grant, LinkedWallet, Me, Mode, Payload } from "../types.js" */

/** @type {Record<Mode, { name: string, tone: import("../parts.js").Tone, meaning: string }>} */
const MODES = {
  manual: { name: "Manual", tone: "info", meaning: "You approve each Action in your own wallet." },
  client_auto: {
    name: "Client automatic",
    tone: "warning",
    meaning: "Your own client may sign without a prompt. No grant limits it.",
  },
  auto: {
    name: "Automatic",
    tone: "warning",
    meaning: "The server signs what a grant covers, if it has a signer for this wallet.",
  },
  denied: {
    name: "Locked",
    tone: "critical",
    meaning:
      "Its open Actions end for good, and nothing more is committed or signed. What is already signed cannot be recalled. Set another mode to unlock it.",
  },
};

/** @param {Me} me */
const whyNoChanges = (me) =>
  lacks(me, "wallet:admin", "change wallets or grants") ??
  (me.apps &&
    "Your token is confined to some Apps, so it can manage their grants, but cannot link, lock or set a mode.");

/**
 * @param {Me} me
 * @param {LinkedWallet} linked
 * @param {() => Promise<void>} refresh
 */
function walletCard(me, { address: owner, family, chains }, refresh) {
  const { alert, run } = worker();
  const [head, grantList, maker] = [h("div", "stack"), h("div", "stack"), h("div")];
  const isAdmin = me.scopes.includes("wallet:admin");
  /** @type {(method: string, path: string, body?: object) => Promise<void>} */
  const change = (method, path, body) => run(() => call(method, path, { body })).then(refresh);
  const policy = `wallets/${owner}/policy`;
  /** @type {Promise<unknown>} */
  let modeChange = Promise.resolve();
  const setMode = (/** @type {string} */ mode) =>
    run(() => (modeChange = call("PUT", policy, { body: { mode } }))).then(refresh);
  // A busy worker drops a click, so the lock has its own. It follows a change of mode, which would otherwise undo it.
  const locker = worker();
  const lockNow = () =>
    locker
      .run(() => Promise.allSettled([modeChange]).then(() => call("PUT", policy, { body: { mode: "denied" } })))
      .then(refresh);
  const unlink = () => confirm(`Unlink ${owner} and end its grants and open Actions?`) && change("DELETE", `wallets/${owner}`);

  /** @param {Mode} mode */
  function controls(mode) {
    const choice = select(
      Object.entries(MODES).map(([value, { name }]) => [value, name]),
      mode,
    );
    const meaning = h("p", "muted small", MODES[mode].meaning);
    choice.onchange = () => fill(meaning, MODES[/** @type {Mode} */ (choice.value)].meaning);
    // No "Unlock" takes its place, or a double click would undo it.
    const lock = mode !== "denied" && button("danger", lockNow, "Lock");
    const canChange = !whyNoChanges(me);
    const name = h(
      "div",
      "",
      h("div", "badges", h("h2", "", `${FAMILY_NAMES[family]} wallet`), badge(MODES[mode].tone, MODES[mode].name)),
      address(owner),
      chains && h("p", "muted small", `A contract wallet, linked only on chain ${chains.join(", ")}.`),
    );
    const modes = form(
      () => setMode(choice.value),
      h("div", "inline", field("Mode", choice), h("button", "", "Set mode")),
    );
    return [h("div", "split", name, canChange && lock), canChange && modes, meaning];
  }

  /** @type {() => void} */
  const closeForm = () =>
    fill(
      maker,
      h(
        "div",
        "wallet-foot",
        button("", openForm, "New grant"),
        !whyNoChanges(me) && button("quiet", unlink, "Unlink"),
      ),
    );
  const openForm = () =>
    fill(
      maker,
      grantForm(me, owner, family, () => refresh().then(closeForm)),
    );
  if (isAdmin) closeForm();

  return {
    element: h(
      "section",
      { class: "card wallet", "aria-label": `Wallet ${owner}` },
      head,
      locker.alert,
      alert,
      h("h3", "ruled", "Grants"),
      grantList,
      maker,
    ),
    /** @param {Mode} mode */
    async show(mode) {
      redraw(head, mode, () => controls(mode));
      /** @type {{ grants: Grant[] }} */
      const { grants } = await get(`wallets/${owner}/grants`);
      const labels = await Promise.all(grants.map(({ budgets }) => labelsOf(budgets)));
      redraw(grantList, [grants, labels, mode], () => [
        grants.length === 0 && h("p", "muted", "None. The server signs nothing unasked for this wallet."),
        grants.length > 0 && mode !== "auto" && notice("plain", "Grants apply only while the mode is Automatic."),
        grants.map((grant, index) =>
          grantEntry(
            grant,
            labels[index],
            isAdmin && button("danger", () => change("DELETE", `grants/${grant.id}`), "Revoke"),
          ),
        ),
      ]);
    },
  };
}

/**
 * @param {Me} me
 * @param {() => Promise<void>} refresh
 */
function linkCard(me, refresh) {
  const { alert, run } = worker();
  /** @param {BrowserWallet} wallet */
  const link = (wallet) =>
    run(async () => {
      const { address, chainId } = await wallet.selected();
      if (!address) throw new Error("The wallet gave no account.");
      const body = { address, chainId: me.chains.find((chain) => chain === chainId) };
      const challenge = await call("POST", "wallets/challenges", { body });
      /** @type {Payload} */
      const payload =
        wallet.family === "evm"
          ? { kind: "evm_personal", message: challenge.message }
          : { kind: "svm_message", message_base64: toBase64(utf8(challenge.message)) };
      const signed = await wallet.sign(address, chainOf(challenge), payload);
      await call("POST", "wallets", { body: { challenge: challenge.id, ...signed } });
      await refresh();
    });
  const buttons = h("div", "inline");
  const families = [...new Set(me.chains.map(familyOf))];
  const draw = () =>
    fill(
      buttons,
      families.map((family) => walletButtons(family, `Link ${FAMILY_NAMES[family]} account in`, link)),
    );
  onNewWallet(draw);
  draw();
  return card(
    "Link a wallet",
    h("p", "muted", "It signs a message to show that it is yours. That costs nothing, and it starts as Manual."),
    buttons,
    alert,
  );
}

/** @param {Me} me */
export function walletsScreen(me) {
  const body = h("div", "stack");
  /** @type {Map<string, ReturnType<typeof walletCard>>} */
  let cards = new Map();
  let pages = 1;
  const more = button("", () => (pages++, refresh()), "Show more");
  const refresh = live(async () => {
    /** @type {{ items: LinkedWallet[], hasMore: boolean }} */
    const { items, hasMore } = await list("wallets", pages);
    cards = new Map(
      items.map((wallet) => [wallet.address, cards.get(wallet.address) ?? walletCard(me, wallet, refresh)]),
    );
    // The lock must be within reach even while a slow node holds up the grants' labels.
    const shown = items.map(({ address, mode }) => cards.get(address)?.show(mode));
    redraw(body, [...cards.keys(), hasMore], () => [
      items.length === 0 && h("div", "card empty", h("strong", "", "No wallet is linked")),
      [...cards.values()].map(({ element }) => element),
      hasMore && more,
    ]);
    await Promise.all(shown);
  });
  const limit = whyNoChanges(me);
  return h(
    "div",
    "stack",
    h("h1", "", "Wallets"),
    limit && notice("plain", limit),
    body,
    !limit && linkCard(me, refresh),
  );
}
