// Finding the browser's wallets, by EIP-6963 and by the Wallet Standard. Either side may come first.

import { FAMILY_NAMES } from "../chains.js";
import { onceButton } from "../controls.js";
import { h } from "../dom.js";
import { foreign, notice } from "../parts.js";
import { evmWallet } from "./evm.js";
import { solanaWallet } from "./solana.js";

/** @import { BrowserWallet, Family } from "../types.js" */

/** @type {BrowserWallet[]} */
export const knownWallets = [];
const seen = new Set();
const arrivals = new EventTarget();

/** @param {() => unknown} listener */
export const onNewWallet = (listener) => arrivals.addEventListener("wallet", listener);

/** @param {() => unknown} listener Called when the owner switches account or chain in any wallet. */
export const onWalletSwitch = (listener) => arrivals.addEventListener("switch", listener);

/**
 * @param {unknown} identity
 * @param {BrowserWallet} wallet
 */
function add(identity, wallet) {
  if (seen.has(identity)) return;
  seen.add(identity);
  knownWallets.push(wallet);
  wallet.onSwitch(() => arrivals.dispatchEvent(new Event("switch")));
  arrivals.dispatchEvent(new Event("wallet"));
}

/** @param {Event} event */
const detailOf = (event) => /** @type {CustomEvent} */ (event).detail;

addEventListener("eip6963:announceProvider", (event) => add(detailOf(event).info.uuid, evmWallet(detailOf(event))));
dispatchEvent(new Event("eip6963:requestProvider"));

/** @type {import("@wallet-standard/base").WindowAppReadyEventAPI} */
const registry = {
  register(wallet) {
    if (wallet.chains.some((chain) => chain.startsWith("solana:"))) add(wallet, solanaWallet(wallet));
    // A wallet that withdraws keeps its button, and says so itself when it is asked.
    return () => {};
  },
};
addEventListener("wallet-standard:register-wallet", (event) => detailOf(event)(registry));
dispatchEvent(new CustomEvent("wallet-standard:app-ready", { detail: registry }));

/** @param {BrowserWallet} wallet */
export const walletName = ({ name }) => foreign(String(name).slice(0, 40));

/**
 * @param {BrowserWallet} wallet
 * @param {string} verb
 * @param {() => unknown} choose
 * @param {boolean} isDisabled
 */
export function walletButton(wallet, verb, choose, isDisabled) {
  // In an `img`, an SVG runs no script.
  const icon =
    String(wallet.icon).trim().startsWith("data:image/") &&
    h("img", { src: wallet.icon, alt: "", width: "20", height: "20" });
  const element = onceButton("primary", choose, icon, h("span", "", `${verb} `, walletName(wallet)));
  element.disabled = isDisabled;
  return element;
}

/**
 * A button for each wallet of the family.
 * @param {Family} family
 * @param {string} verb
 * @param {(wallet: BrowserWallet) => unknown} choose
 */
export function walletButtons(family, verb, choose, isDisabled = false) {
  const buttons = knownWallets
    .filter((wallet) => wallet.family === family)
    .map((wallet) => walletButton(wallet, verb, () => choose(wallet), isDisabled));
  if (buttons.length > 0) return buttons;
  return notice(
    "plain",
    `This browser has no ${FAMILY_NAMES[family]} wallet. Install one, or open this page in your wallet app’s own browser.`,
  );
}
