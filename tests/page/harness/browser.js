// Chromium, and visitors to the page.

import axe from "axe-core";
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { EvmWallet, SolanaWallet, announceWallets } from "./wallets.js";

/** @import { Browser, BrowserContextOptions, Page } from "playwright-core" */

export function launch() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.LOCKGATE_CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("chromium is not on PATH: install it, or set LOCKGATE_CHROMIUM to its binary");
  return chromium.launch({ executablePath, args: ["--no-proxy-server"] });
}

/**
 * A browser profile of its own, with both test wallets.
 * @param {Browser} browser
 * @param {import("./scene.js").Scene} scene
 * @param {BrowserContextOptions & { walletName?: string | null }} options Without a name, no wallet announces itself.
 */
export async function newVisitor(browser, scene, { walletName = "Test Wallet", ...options } = {}) {
  const context = await browser.newContext(options);
  context.setDefaultTimeout(90_000);
  const wallets = { evm: new EvmWallet(scene), svm: new SolanaWallet(scene) };
  await context.exposeFunction(
    "testWallet",
    (/** @type {"evm" | "svm"} */ family, /** @type {string} */ method, /** @type {any[]} */ params) =>
      wallets[family].answer(method, params).then(
        (result) => ({ result }),
        ({ code, message, data }) => ({ error: { code, message, data } }),
      ),
  );
  if (walletName) await context.addInitScript(announceWallets, walletName);

  /** @type {string[]} Uncaught errors, and whatever broke the content security policy. */
  const faults = [];
  /** @type {string[]} */
  const requested = [];
  context.on("weberror", (error) => faults.push(String(error.error().stack)));
  context.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  context.on("request", (request) => requested.push(request.url()));
  return { context, page: await context.newPage(), faults, requested, ...wallets };
}

/**
 * Signs in on the form that `page` is showing.
 * @param {Page} page
 * @param {string} token
 */
export async function signIn(page, token) {
  await page.getByLabel("Sign-in link or token").fill(token);
  await press(page, "Sign in");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/**
 * @param {Pick<Page, "getByRole">} within
 * @param {string} name
 */
export const press = (within, name) => within.getByRole("button", { name }).click();

/**
 * @param {Pick<Page, "getByText">} within
 * @param {string | RegExp} text
 */
export const sees = (within, text) => within.getByText(text).first().waitFor();

/**
 * @param {Page} page
 * @param {string} name
 */
export const region = (page, name) => page.getByRole("region", { name, exact: true });

/** @param {Page} page */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await page.emulateMedia({ colorScheme });
    /** @type {axe.AxeResults} */
    const { violations } = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })");
    assert.deepEqual(
      violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme}, ${id}: ${html.slice(0, 200)}`)),
      [],
    );
  }
  assert.ok(
    await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
    "the page is wider than a phone",
  );
}
