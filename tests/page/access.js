// The keyboard alone, a phone's width, and both colour schemes.

import axe from "axe-core";
import assert from "node:assert/strict";
import { press, sees } from "./harness/browser.js";
import { call, freshAddress } from "./harness/scene.js";
import { asOwner, asStranger, scene } from "./harness/shared.js";

/** @import { Locator, Page } from "playwright-core" */

async function riskyAction() {
  const token = await scene.token("USDC", 6, [scene.dev.evm.address, 10n ** 9n]);
  const actions = [
    call(token, "approve(address,uint256)", freshAddress(), 2n ** 256n - 1n),
    { to: freshAddress(), value: "1", description: "A tip" },
  ];
  return scene.commit("evm", { actions });
}

/**
 * @param {Page} page
 * @param {Locator} target
 */
async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
    assert.ok(presses < 40, `the keyboard does not reach ${target}`);
    await page.keyboard.press("Tab");
  }
}

asStranger("an owner signs in, acknowledges and approves by keyboard alone", async ({ page }) => {
  const action = await riskyAction();
  await page.goto(scene.dev.url);
  await tabTo(page, page.getByLabel("Sign-in link or token"));
  await page.keyboard.insertText(scene.dev.ownerToken);
  await page.keyboard.press("Enter");
  await tabTo(page, page.locator(`a[href="${action.id}"]`));
  await page.keyboard.press("Enter");
  await tabTo(page, page.getByRole("checkbox"));
  await page.keyboard.press("Space");
  await tabTo(page, page.getByRole("button", { name: "Approve with" }));
  await page.keyboard.press("Enter");
  await sees(page, "It went as simulated.");
  assert.ok(await page.evaluate(() => Boolean(document.activeElement?.closest(".decision"))), "the focus was lost");
});

/** @param {Page} page */
async function assertAccessible(page) {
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

asOwner(
  "axe finds no fault at a phone's width, in light or dark",
  async ({ page }) => {
    const action = await riskyAction();
    await page.goto(scene.dev.url);
    await page.locator(`a[href="${action.id}"]`).waitFor();
    await assertAccessible(page);
    await page.goto(action.reviewUrl);
    await page.getByRole("checkbox").check();
    await assertAccessible(page);
    await press(page, "Approve with");
    await sees(page, "It went as simulated.");
    await assertAccessible(page);
    await page.getByRole("link", { name: "Wallets" }).click();
    await page.getByRole("button", { name: "New grant" }).first().click();
    await assertAccessible(page);
  },
  { viewport: { width: 320, height: 640 } },
);
