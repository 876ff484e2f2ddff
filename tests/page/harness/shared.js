// The one browser and the two servers that all cases share.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, newVisitor, signIn } from "./browser.js";
import { startCompany } from "./company.js";
import { startSurfpool } from "./processes.js";
import { startScene } from "./scene.js";

const surfpool = startSurfpool();

/** In `smartScene` the chain has the assertion contract, and the EVM wallet is a smart account. */
export const [browser, scene, smartScene] = await Promise.all([
  launch(),
  startScene(surfpool),
  startScene(surfpool, { isSmart: true }),
]);

after(async () => {
  await browser.close();
  scene.stop();
  smartScene.stop();
});

/** @typedef {Awaited<ReturnType<typeof newVisitor>>} Visitor */

/**
 * A case with a new visitor, which also fails if the page throws, breaks its policy or asks another origin.
 * @param {string} name
 * @param {(visitor: Visitor) => Promise<void>} body
 * @param {Parameters<typeof newVisitor>[2]} [options]
 */
export function asStranger(name, body, options, where = scene) {
  test(name, async () => {
    const visitor = await newVisitor(browser, where, options);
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

/** @param {import("./scene.js").Scene} where */
async function signedIn(where) {
  const { context, page } = await newVisitor(browser, where);
  await page.goto(where.dev.url);
  await signIn(page, where.dev.ownerToken);
  return context.storageState().finally(() => context.close());
}

const [storageState, smartStorage] = await Promise.all([scene, smartScene].map(signedIn));

/** @type {typeof asStranger} The same, signed in as the owner. */
export const asOwner = (name, body, options) => asStranger(name, body, { storageState, ...options });

/** @type {typeof asStranger} The same, in `smartScene`. */
export const asSmartOwner = (name, body, options) =>
  asStranger(name, body, { storageState: smartStorage, ...options }, smartScene);

/**
 * A case with a company and a server of its own. The visitor is signed in as the treasurer, and on the overview.
 * @param {string} name
 * @param {(visitor: Visitor, company: import("./company.js").Company) => Promise<void>} body
 * @param {Parameters<typeof newVisitor>[2]} [options]
 */
export function inCompany(name, body, options) {
  const visit = async (/** @type {Visitor} */ visitor) => {
    const company = await startCompany(scene);
    try {
      await visitor.page.goto(company.url);
      await signIn(visitor.page, company.treasurer.token);
      await body(visitor, company);
    } finally {
      company.stop();
    }
  };
  asStranger(name, visit, options);
}

/**
 * Runs `body` while the EVM wallet has another mode.
 * @param {string} mode
 * @param {() => Promise<void>} body
 */
export async function inMode(mode, body, where = scene) {
  const path = `wallets/${where.dev.evm.address}/policy`;
  await where.owner("PUT", path, { mode });
  await body().finally(() => where.owner("PUT", path, { mode: "manual" }));
}
