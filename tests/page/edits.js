// What is saved is what was read back, and whoever approves an edit sees what it adds.

import assert from "node:assert/strict";
import { assertAccessible, press, region, sees } from "./harness/browser.js";
import { exactly, follow } from "./harness/owner.js";
import { call, freshAddress } from "./harness/scene.js";
import { inCompany, scene } from "./harness/shared.js";

inCompany("an edit shows the one payee that it swaps, and says so when it is the last approval", async ({ page }, company) => {
  const [dropped, added, ...kept] = Array.from({ length: 6 }, freshAddress);
  const { id } = await company.grant({ recipients: [dropped, ...kept], maxToleranceBps: 50 });
  await company.treasurer("PUT", `wallets/${company.treasury}/policy`, { approvals: 2 });
  const recipients = [...kept, added];
  await company.controller("PATCH", `grants/${id}`, { recipients, maxToleranceBps: 200 });
  /** @param {import("playwright-core").Locator} within */
  async function showsTheDifference(within) {
    await sees(within, "It allows more in: who may be paid.");
    const shown = (await within.innerText()).replace(/\s/g, "");
    for (const words of [`Adds${added}Removes${dropped}`, "From0.5%To2%"]) assert.ok(shown.includes(words), shown);
    assert.ok(!shown.includes(kept[0]), shown);
  }
  await showsTheDifference(region(page, "Waiting for a decision"));
  await assertAccessible(page);

  await follow(page, "Wallets");
  await follow(page, "Edit");
  await page.getByLabel("Who may be paid").fill(recipients.join("\n"));
  await page.getByText("More terms").click();
  await page.getByLabel("Widest tolerance").fill("2");
  await press(page, "Read it back");
  await showsTheDifference(region(page, "Read back"));
  await sees(page, "It takes effect at once if enough others have asked for the same");
  await press(page, "Give my approval");
  await sees(page, "It is in force now.");
  assert.deepEqual((await company.grants())[0].recipients, recipients);
});

inCompany("a change says who asked for it, and counts them no more once their token has expired", async ({ page }, company) => {
  const { id } = await company.grant({ recipients: [freshAddress()] });
  await company.treasurer("PUT", `wallets/${company.treasury}/policy`, { approvals: 2 });
  await company.controller("PATCH", `grants/${id}`, { recipients: null });
  const waiting = region(page, "Waiting for a decision");
  await sees(waiting, "Approved by controller.");
  company.expire(company.controller);
  await sees(waiting, "controller had agreed, but their token has ended.");
  await sees(waiting, "Not in force: 0 of 2 approvals");
  await exactly(waiting, "Approve").click();
  await sees(waiting, "Approved by treasurer.");
  await sees(waiting, "Asked by controller.");
  assert.equal((await company.grants())[0].recipients.length, 1);
});

inCompany("an edit is not saved over one that came after its form was opened", async ({ page }, company) => {
  const [first, second] = [freshAddress(), freshAddress()];
  const { id } = await company.grant({ recipients: [first] });
  await follow(page, "Wallets");
  await follow(page, "Edit");
  await page.getByLabel("Limit per period").fill("900");
  await press(page, "Read it back");
  await sees(region(page, "Read back"), first);
  const theirs = await company.controller("PATCH", `grants/${id}`, { recipients: [second] });
  await press(page, "Save grant");
  await sees(page, "The grant has changed since you opened it.");
  assert.deepEqual(await company.grants(), [theirs]);

  await press(page, "Edit it as it is now");
  await page.getByLabel("Limit per period").fill("900");
  await press(page, "Read it back");
  await sees(region(page, "Read back"), second);
  await press(page, "Save grant");
  await sees(page, "$900.00 left of $900.00");
});

inCompany("an edit whose answer was lost is not said to be unsaved", async ({ page }, company) => {
  await company.grant();
  await follow(page, "Wallets");
  await follow(page, "Edit");
  await page.getByLabel("Limit per period").fill("900");
  await press(page, "Read it back");
  await page.route(/ifVersion=/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await Promise.all([page.waitForEvent("requestfailed"), press(page, "Save grant")]);
  await press(page, "Save grant");
  await sees(page, "That change may be this very edit");
  assert.equal(Number((await company.grants())[0].budgets[0].perWindow), 900);
});

inCompany("allowing a refused trade keeps the refusing grant's safeguards", async ({ page }, company) => {
  const { usdc, weth } = company;
  const venue = await scene.deploy("DemoExchange", "address, address", usdc, weth);
  await scene.give(usdc, venue, 3_000_000_000_000n);
  await scene.give(weth, venue, 10n ** 21n);
  const terms = { targets: ["plain", venue], spenders: [venue], maxLossBps: 250, maxToleranceBps: 60 };
  const { id } = await company.grant(terms);
  /** @type {(amount: number, more?: object) => Promise<unknown>} */
  const swap = (amount, more) =>
    company.commit(
      [call(usdc, "approve(address,uint256)", venue, amount), call(venue, "swap(address,uint256,uint256)", usdc, amount, 1)],
      more,
    );
  await assert.rejects(swap(10 ** 8, { toleranceBps: 70, reference: "loose" }), /maxToleranceBps/);
  await assert.rejects(swap(6 * 10 ** 8, { reference: "large" }), /perWindow/);
  await scene.give(usdc, venue, 120_000_000_000n);
  await assert.rejects(swap(10 ** 8, { reference: "lossy" }), /maxLossBps/);
  for (const hasText of ["lossy", "loose"]) {
    const entry = region(page, "Refused or stuck").getByRole("listitem").filter({ hasText: ` · ${hasText} · ` });
    await entry.waitFor();
    assert.deepEqual(await entry.getByRole("link").allInnerTexts(), ["Edit the grant that refused it"]);
  }

  await follow(page, "Allow this");
  await press(page, "Read it back");
  await sees(page, "losing at most 2.5% on a trade");
  await press(page, "Create grant");
  await page.waitForURL("**/wallets");
  const made = (await company.grants()).find((grant) => grant.id !== id);
  assert.deepEqual([made.maxLossBps, made.maxToleranceBps], [250, 60]);
  await company.treasurer("PATCH", `grants/${id}`, { maxLossBps: null });
  await sees(page, "with no loss limit set for a trade");
});
