// Steps that cases about the owner's screens share.

import { press, region, signIn } from "./browser.js";

/** @import { Page } from "playwright-core" */

/**
 * @param {Page} page
 * @param {string} name
 */
export const follow = (page, name) => page.getByRole("link", { name, exact: true }).first().click();

/**
 * @param {Page} page
 * @param {string} verb
 */
export const confirm = (page, verb) => press(page.getByRole("dialog"), verb);

/**
 * @param {Pick<Page, "getByRole">} within
 * @param {string} name
 */
export const exactly = (within, name) => within.getByRole("button", { name, exact: true });

/**
 * @param {Page} page
 * @param {string} address
 */
export async function walletCard(page, address) {
  await follow(page, "Wallets");
  return region(page, `Wallet ${address}`);
}

/**
 * @param {Page} page
 * @param {string} token
 */
export async function become(page, token) {
  await press(page, "Sign out");
  await signIn(page, token);
}

/**
 * Keeps the first request that matches from the server, until it is released.
 * @param {Page} page
 * @param {string} method
 * @param {RegExp} url
 */
export async function holdBack(page, method, url) {
  /** @type {(value?: unknown) => void} */
  let release = () => {};
  const released = new Promise((resolve) => (release = resolve));
  let isTaken = false;
  await page.route(url, async (route) => {
    if (route.request().method() === method && !isTaken) {
      isTaken = true;
      await released;
    }
    await route.continue();
  });
  return release;
}
