// The one browser and the one server that all cases share.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, newVisitor, signIn } from "./browser.js";
import { startScene } from "./scene.js";

export const [browser, scene] = await Promise.all([launch(), startScene()]);

after(async () => {
  await browser.close();
  scene.stop();
});

/** @typedef {Awaited<ReturnType<typeof newVisitor>>} Visitor */

/**
 * A case with a new visitor, which also fails if the page throws, breaks its policy or asks another origin.
 * @param {string} name
 * @param {(visitor: Visitor) => Promise<void>} body
 * @param {Parameters<typeof newVisitor>[2]} [options]
 */
export function asStranger(name, body, options) {
  test(name, async () => {
    const visitor = await newVisitor(browser, scene, options);
    try {
      await body(visitor);
      assert.deepEqual(visitor.faults, []);
      const origins = visitor.requested.filter((url) => !url.startsWith("data:")).map((url) => new URL(url).origin);
      assert.equal(new Set(origins).size, 1, String([...new Set(origins)]));
    } catch (error) {
      console.log(visitor.faults, await visitor.page.locator("body").innerText());
      throw error;
    } finally {
      await visitor.context.close();
    }
  });
}

/** @type {import("playwright-core").BrowserContextOptions["storageState"]} */
const storageState = await (async () => {
  const { context, page } = await newVisitor(browser, scene);
  await page.goto(scene.dev.url);
  await signIn(page, scene.dev.ownerToken);
  return context.storageState().finally(() => context.close());
})();

/** @type {typeof asStranger} The same, signed in as the owner. */
export const asOwner = (name, body, options) => asStranger(name, body, { storageState, ...options });

/**
 * Runs `body` while the EVM wallet has another mode.
 * @param {string} mode
 * @param {() => Promise<void>} body
 */
export async function inMode(mode, body) {
  const path = `wallets/${scene.dev.evm.address}/policy`;
  await scene.owner("PUT", path, { mode });
  await body().finally(() => scene.owner("PUT", path, { mode: "manual" }));
}
