// Linking a wallet, by a signature from the browser's own.

import { call } from "../api.js";
import { FAMILY_NAMES, chainOf, familyOf } from "../chains.js";
import { errorPlace } from "../controls.js";
import { fill, h } from "../dom.js";
import { address, card, notice } from "../parts.js";
import { onNewWallet, walletButtons } from "../signing/discovery.js";
import { toBase64, utf8 } from "../signing/encoding.js";

/** @import { BrowserWallet, Me, Payload } from "../types.js" */

/**
 * @param {Me} me
 * @param {BrowserWallet} wallet
 */
async function link(me, wallet) {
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
  return call("POST", "wallets", { body: { challenge: challenge.id, ...signed } });
}

/**
 * @param {Me} me
 * @param {() => Promise<void>} refresh
 */
export function linkCard(me, refresh) {
  const errors = errorPlace();
  const [buttons, progress] = [h("div", "inline"), h("div", { role: "status" })];
  const families = [...new Set(me.chains.map(familyOf))];
  let isAsking = false;

  /** @param {BrowserWallet} wallet */
  async function choose(wallet) {
    if (isAsking) return;
    isAsking = true;
    errors.clear();
    fill(progress, notice("info", "Confirm the message in your wallet."));
    try {
      const linked = await link(me, wallet);
      fill(progress, notice("good", address(linked.address), " is linked."));
      await refresh();
    } catch (error) {
      fill(progress);
      errors.show(error);
    } finally {
      isAsking = false;
    }
  }
  const draw = () =>
    fill(
      buttons,
      families.map((family) => walletButtons(family, `Link ${FAMILY_NAMES[family]} account in`, choose)),
    );
  onNewWallet(draw);
  draw();
  const element = card(
    "Link a wallet",
    h("p", "muted", "It signs a message to show that it is yours. That costs nothing, and it starts as Manual."),
    buttons,
    progress,
    errors.element,
  );
  return { element, forget: () => isAsking || fill(progress) };
}
