// Held Actions and the people who decide on them, and what an owner does about one that does not land.

import assert from "node:assert/strict";
import { assertAccessible, press, region, sees, signIn } from "./harness/browser.js";
import { eventually, signInLink } from "./harness/processes.js";
import { call, freshAddress } from "./harness/scene.js";
import { inCompany, scene } from "./harness/shared.js";

/** @import { Page } from "playwright-core" */
/** @import { Company } from "./harness/company.js" */

const { anvil } = scene;

/** @param {Page} page */
const buttons = (page) => region(page, "Decision").getByRole("button").allInnerTexts();

/**
 * @param {Page} page
 * @param {string} secret
 */
async function become(page, secret) {
  await press(page, "Sign out");
  await signIn(page, secret);
}

/** @param {Company} company */
async function askTwo({ grant, treasurer, treasury }) {
  await grant({ otherwise: "ask" });
  await treasurer("PUT", `wallets/${treasury}/policy`, { approvals: 2 });
}

inCompany("two people release a held payment, and the page says who has", async ({ page }, company) => {
  await askTwo(company);
  const payee = freshAddress();
  await page.goto((await company.pay(payee, "600")).reviewUrl);
  await sees(region(page, "Decision"), "0 of 2 approvals");
  await press(page, "Approve");
  await sees(page, "You have approved it.");
  await sees(region(page, "Decision"), "1 of 2 approvals");
  assert.deepEqual([await buttons(page), await company.balance(payee)], [["Reject"], 0n]);
  await assertAccessible(page);

  await become(page, signInLink(company, "company"));
  await sees(page, "A sign-in link could be anyone’s.");
  assert.deepEqual(await buttons(page), ["Reject"]);

  await become(page, company.auditor.token);
  await press(page, "Release");
  await sees(page, "It went as simulated.");
  for (const name of ["treasurer", "auditor"]) await sees(page, `Approved by ${name}`);
  assert.equal(await company.balance(payee), 600_000_000n);
});

inCompany("a proposer is not offered its own approval, and an approver can reject", async ({ page }, company) => {
  await askTwo(company);
  const { treasurer, treasury, usdc, manual } = company;
  const actions = [call(usdc, "transfer(address,uint256)", freshAddress(), 600_000_000)];
  const build = await treasurer("POST", "pipeline/evm/build", { wallet: treasury, actions });
  const [action] = (await treasurer("POST", "pipeline/evm/commit", { build })).result.actions;
  await page.goto(action.reviewUrl);
  await sees(page, "You proposed this");
  assert.deepEqual(await buttons(page), ["Reject"]);

  await become(page, company.auditor.token);
  await press(page, "Reject");
  await sees(page, "Rejected by auditor");
  await sees(page, "Rejected, no funds moved");
  assert.equal((await company.reaches(action, "rejected")).outcome.funds, "not_moved");

  await page.goto((await company.pay(freshAddress(), "1", { wallet: manual })).reviewUrl);
  await sees(page, "It needs no approval from you.");
  assert.deepEqual(await buttons(page), []);
});

inCompany("a release that could not be signed is not offered", async ({ page }, company) => {
  await company.grant({ otherwise: "ask" });
  const action = await company.pay(freshAddress(), "600");
  await company.treasurer("PUT", `wallets/${company.treasury}/policy`, { mode: "manual" });
  await page.goto(action.reviewUrl);
  await sees(page, "The server could not sign this.");
  assert.deepEqual(await buttons(page), ["Simulate again", "Reject"]);
  const { revision } = await company.treasurer("GET", `actions/${action.id}`);
  await assert.rejects(company.treasurer("POST", `actions/${action.id}/approve`, { revision }), /policy_denied|broadcaster_conflict/);
});

inCompany("a payment that is not mined is sped up, and then cancelled", async ({ page }, company) => {
  await company.grant();
  const payee = freshAddress();
  const pending = async () => (await anvil.getTxpoolContent()).pending;
  const waiting = async () => Object.values(await pending()).flatMap((byNonce) => Object.values(byNonce))[0];
  await anvil.setAutomine(false);
  try {
    await page.goto((await company.pay(payee, "5")).reviewUrl);
    const first = await eventually("a transaction", waiting);
    await press(page, "Speed up");
    await press(page.getByRole("dialog"), "Speed up");
    await eventually("a higher fee", async () => Number((await waiting())?.maxFeePerGas) > Number(first.maxFeePerGas));
    await press(page, "Cancel it");
    await press(page.getByRole("dialog"), "Cancel it");
    await eventually("an empty transaction", async () => (await waiting())?.input === "0x");
    await sees(page, "Cancelled by treasurer");
    assert.deepEqual(await buttons(page), []);
  } finally {
    await anvil.setAutomine(true);
    await anvil.mine({ blocks: 1 });
  }
  await sees(page, "It was cancelled. No funds moved.");
  assert.equal(await company.balance(payee), 0n);
});
