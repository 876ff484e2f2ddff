// Grants that start from an intent, are read back, and are edited and revoked.

import { Keypair } from "@solana/web3.js";
import assert from "node:assert/strict";
import { press, region, sees } from "./harness/browser.js";
import { become, exactly, follow, holdBack, walletCard } from "./harness/owner.js";
import { call, freshAddress } from "./harness/scene.js";
import { asOwner, inCompany, scene } from "./harness/shared.js";

/** @import { Page } from "playwright-core" */

/**
 * @param {Page} page
 * @param {string} wallet
 * @param {string} intent
 */
async function begin(page, wallet, intent) {
  await (await walletCard(page, wallet)).getByRole("link", { name: "New grant" }).click();
  await page.getByRole("link", { name: intent }).click();
}

/**
 * @param {Page} page
 * @param {string} verb
 */
async function finish(page, verb) {
  await press(page, verb);
  await page.waitForURL("**/wallets");
}

/**
 * @param {string} asset
 * @param {string} perWindow
 */
const budgetsOf = (asset, perWindow) => [
  { chain: 31337, asset, perWindow, windowSeconds: 86_400 },
  { chain: 31337, asset: "native", perCommit: String(10n ** 17n) },
];

inCompany(
  "a grant to pay people is read back first, and once it is sent nothing offers to cancel it",
  async ({ page }, company) => {
    const payee = freshAddress();
    await company.treasurer("PUT", "address-book/Web hosting", { address: payee });
    await begin(page, company.treasury, "Pay these people");
    await page.getByLabel("Who may be paid").fill("0x12");
    await page.getByLabel("Limit per period").fill("$500.25");
    await press(page, "Read it back");
    await sees(page.getByRole("alert"), "Who may be paid: “0x12” is not an address");
    await page.getByLabel("Who may be paid").fill("");
    await page.getByLabel("Add from the address book").selectOption("Web hosting");
    await page.getByRole("checkbox", { name: "WETH" }).uncheck();
    await page.getByRole("checkbox", { name: "payroll-bot" }).check();
    await press(page, "Read it back");
    await sees(
      region(page, "Read back"),
      `payroll-bot may send up to $500.25 of ETH and USDC in any day to Web hosting ${payee}`,
    );
    assert.deepEqual(await company.grants(), []);

    const release = await holdBack(page, "POST", /grants$/);
    await exactly(page, "Create grant").dblclick();
    await sees(page, "cannot be called off");
    assert.deepEqual(await page.getByRole("main").locator("a, button").filter({ visible: true }).allInnerTexts(), [
      "Create grant",
    ]);
    release();
    await sees(page, "$500.25 left of $500.25");
    const grants = await company.grants();
    assert.deepEqual(
      grants.map(({ tokens, recipients }) => [tokens, recipients]),
      [[[company.agent.id], [payee]]],
    );
    await company.reaches(await company.pay(payee, "499"), "completed");
    await assert.rejects(company.pay(payee, "2"), /perWindow/);
  },
);

inCompany(
  "a grant to trade covers a fair swap, and neither a bad one nor a payment to someone else",
  async ({ page }, company) => {
    const { usdc, weth } = company;
    const venue = await scene.deploy("DemoExchange", "address, address", usdc, weth);
    await scene.give(usdc, venue, 3_000_000_000_000n);
    await scene.give(weth, venue, 10n ** 21n);
    await begin(page, company.treasury, "Trade on this venue");
    await page.getByLabel("Venue").fill(venue);
    await page.getByLabel("Limit per period").fill("500");
    await page.getByLabel("Most that a trade may lose").fill("2.5%");
    await press(page, "Read it back");
    await sees(
      region(page, "Read back"),
      new RegExp(`trade up to \\$500.00 .* on ${venue}.*losing at most 2.5% on a trade`),
    );
    await finish(page, "Create grant");

    const swap = () =>
      company.commit([
        call(usdc, "approve(address,uint256)", venue, 10 ** 8),
        call(venue, "swap(address,uint256,uint256)", usdc, 10 ** 8, 1),
      ]);
    await company.reaches(await swap(), "completed");
    assert.ok((await company.balance(company.treasury, weth)) > 0n);
    await assert.rejects(company.pay(freshAddress(), "1"), /recipients/);
    await scene.give(usdc, venue, 120_000_000_000n);
    await assert.rejects(swap(), /maxLossBps/);
  },
);

asOwner("a grant to trade on Solana asks for the pools, since a program is never the one paid", async ({ page }) => {
  const [program, pool] = [Keypair.generate(), Keypair.generate()].map(({ publicKey }) => publicKey.toBase58());
  const wallet = scene.dev.svm.address;
  await page.goto(scene.dev.url);
  await begin(page, wallet, "Trade on this venue");
  await page.getByLabel("Venue").fill(program);
  await page.getByLabel("Limit per period").fill("2");
  await press(page, "Read it back");
  await sees(page.getByRole("alert"), "Who may be paid: give the venue’s pools");
  await page.getByLabel("Who may be paid").fill(pool);
  await press(page, "Read it back");
  await sees(region(page, "Read back"), new RegExp(`up to 2 SOL .* to ${pool}.* call ${program}`));
  await finish(page, "Create grant");

  const { id, targets, recipients, spenders } = (await scene.owner("GET", `wallets/${wallet}/grants`)).grants.at(-1);
  await scene.owner("DELETE", `grants/${id}`);
  assert.deepEqual([targets, recipients, spenders], [["plain", program], [pool], []]);
});

inCompany(
  "a refusal gives the nearest grant's reason in token units, and can be allowed",
  async ({ page }, company) => {
    const payee = freshAddress();
    const near = await company.grant({ budgets: budgetsOf(company.usdc, "100000000") });
    await company.grant({ budgets: budgetsOf(company.weth, "1"), recipients: [freshAddress()] });
    await assert.rejects(company.pay(payee, "150.5", { reference: "INV-7" }), /policy_denied/);
    const refused = region(page, "Refused or stuck");
    await sees(refused, `Refused: Send 150.5 USDC to ${payee}`);
    await sees(refused, /It needs 150.5 USDC.* 100 USDC is left/);
    await sees(refused, "payroll-bot · INV-7");
    assert.match(
      String(await refused.getByRole("link", { name: "Edit the grant" }).getAttribute("href")),
      new RegExp(near.id),
    );

    await follow(page, "Allow this");
    await press(page, "Read it back");
    await sees(page, `It adds to the grant ${near.id}`);
    await finish(page, "Create grant");
    await company.reaches(await company.pay(payee, "150.5"), "completed");
    assert.equal(await company.balance(payee), 150_500_000n);
    await assert.rejects(company.pay(payee, "150.5"), /policy_denied/);
  },
);

inCompany("a held payment that the wallet can no longer cover offers no release", async ({ page }, company) => {
  await company.grant({ otherwise: "ask" });
  const held = await company.pay(freshAddress(), "9900");
  await company.reaches(await company.pay(freshAddress(), "400"), "completed");
  const row = region(page, "Waiting for a decision").locator(`a[href="${held.id}"]`);
  await sees(row, /it needs \$9900/);
  const simulated = page.waitForResponse(/simulate$/);
  await row.click();
  assert.equal((await (await simulated).json()).verdict, "fails");
  await exactly(page, "Reject").waitFor();
  await sees(page, /would (now )?fail/);
  assert.equal(await page.getByRole("button", { name: "Release", disabled: false }).count(), 0);
});

inCompany("a grant that can never pay says why, before it is made and after", async ({ page }, company) => {
  await begin(page, company.manual, "Pay these people");
  await page.getByLabel("Anyone at all").check();
  await page.getByLabel("Counted in").selectOption("USDC");
  await page.getByLabel("Limit per period").fill("100");
  await page.getByText("More terms").click();
  await page.getByLabel("Contracts that may be called").fill(freshAddress());
  await press(page, "Read it back");
  await sees(page, "It cannot pay all that it is meant to");
  const told = await region(page, "Read back").getByRole("listitem").allTextContents();
  for (const cause of [/fee/, /signer/, /USDC/, /manual/i]) assert.match(told.join(), cause);
  await finish(page, "Create grant");
  const { grants } = await company.treasurer("GET", `wallets/${company.manual}/grants`);
  assert.deepEqual(
    told,
    grants[0].advice.map((/** @type {any} */ { message }) => message),
  );
  for (const { message } of grants[0].advice) await sees(region(page, `Wallet ${company.manual}`), message);
});

inCompany(
  "an edit sends only what changed, keeps what was spent, and waits for others where it must",
  async ({ page }, company) => {
    const [payee, bank] = [freshAddress(), freshAddress()];
    const dollars = { asset: "usd", assets: [{ chain: 31337, asset: "native" }], perCommit: "0.987654" };
    const { id } = await company.grant({
      budgets: [{ chain: 31337, asset: company.usdc, perWindow: "100000001", windowSeconds: 5000 }, dollars],
      targets: ["plain", { address: bank, functions: ["take(uint128,address)", "give()"] }],
      messages: [{ startsWith: "Log in to", unmetered: true }],
    });
    await company.reaches(await company.pay(payee, "40"), "completed");
    const [before] = await company.grants();
    /** @type {unknown[]} */
    const patches = [];
    page.on("request", (request) => request.method() === "PATCH" && patches.push(Object.keys(request.postDataJSON())));
    await follow(page, "Wallets");
    await follow(page, "Edit");
    await press(page, "Read it back");
    await sees(page, "Nothing has been changed.");
    await page.getByLabel("Limit per period").first().fill("70");
    await press(page, "Read it back");
    await finish(page, "Save grant");
    const [after] = await company.grants();
    assert.deepEqual(after, {
      ...before,
      version: after.version,
      budgets: [{ ...before.budgets[0], perWindow: "70000000", left: "30000000" }, before.budgets[1]],
    });

    await company.treasurer("PUT", `wallets/${company.treasury}/policy`, { approvals: 2 });
    await follow(page, "Edit");
    await page.getByText("More terms").click();
    await page.getByLabel("Contracts that may be called").press("Control+End");
    await page.keyboard.insertText(`\n${payee}`);
    await press(page, "Read it back");
    await press(page, "Give my approval");
    await sees(page, "Not in force yet. It has 1 of 2 approvals.");
    assert.deepEqual([patches, await company.grants()], [[["budgets"], ["targets"]], [after]]);

    await follow(page, "Done");
    await become(page, company.controller.token);
    await sees(page, "It allows more in: what may be called.");
    await exactly(page, "Approve").click();
    await sees(page, "Nothing is waiting");
    const approved = await company.treasurer("GET", `grants/${id}`);
    assert.deepEqual(approved, { ...after, version: approved.version, targets: [...after.targets, payee] });
  },
);

inCompany("a double click on Revoke asks once, and ends one grant", async ({ page }, company) => {
  await company.grant();
  await company.grant({ otherwise: "ask" });
  const [, second] = await company.grants();
  const card = await walletCard(page, company.treasury);
  await exactly(card, "Revoke").first().dblclick();
  await press(page.getByRole("dialog"), "Go back");
  assert.equal((await company.grants()).length, 2);
  await exactly(card, "Revoke").first().dblclick();
  await exactly(page.getByRole("dialog"), "Revoke").dblclick();
  await card.locator(".grant").nth(1).waitFor({ state: "detached" });
  assert.equal(await page.getByRole("dialog").count(), 0);
  assert.deepEqual(await company.grants(), [second]);
});
