// The keyboard alone, a phone's width, and both colour schemes.

import assert from "node:assert/strict";
import { assertAccessible, press, region, sees } from "./harness/browser.js";
import { follow } from "./harness/owner.js";
import { call, freshAddress } from "./harness/scene.js";
import { asOwner, asStranger, inCompany, scene } from "./harness/shared.js";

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
  },
  { viewport: { width: 320, height: 640 } },
);

inCompany(
  "axe finds no fault on the owner's screens",
  async ({ page }, company) => {
    const { id } = await company.grant({ recipients: [company.manual] });
    await company.treasurer("PUT", "address-book/Petty cash", { address: company.manual });
    await company.reaches(await company.pay(company.manual, "160", { reference: "INV-1" }), "completed");
    await assert.rejects(company.pay(freshAddress(), "1"));
    await company.treasurer("PUT", `wallets/${company.treasury}/policy`, { approvals: 2 });
    await company.controller("PATCH", `grants/${id}`, { recipients: null });
    await company.treasurer("PUT", `wallets/${company.manual}/policy`, { mode: "denied" });
    await page.reload();
    await sees(page, "By day");
    /** @type {[string, string][]} The link to each screen, and what it shows last. */
    const screens = [
      ["Overview", "left of $500.00"],
      ["Allow this", "More terms"],
      ["Actions", "INV-1"],
      ["People", "payroll-bot"],
      ["Address book", "Petty cash"],
      ["Audit log", "made a grant"],
      ["Wallets", "left of $500.00"],
    ];
    for (const [link, words] of screens) {
      await follow(page, link);
      await sees(page, words);
      if (link === "People") await press(page, "Issue a token");
      await page.locator("details").evaluateAll((all) => all.forEach((one) => one.setAttribute("open", "")));
      await assertAccessible(page);
    }
    await region(page, `Wallet ${company.treasury}`).getByRole("link", { name: "New grant" }).click();
    await sees(page, "What was just refused");
    await assertAccessible(page);
    await page.getByRole("link", { name: "What was just refused" }).click();
    await press(page, "Read it back");
    await sees(page, "Budgets add up");
    await assertAccessible(page);
  },
  { viewport: { width: 320, height: 640 } },
);
