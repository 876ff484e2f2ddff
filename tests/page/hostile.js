// Text from tokens, callers and wallets stays text, in its own place.

import assert from "node:assert/strict";
import { press, region, sees } from "./harness/browser.js";
import { call, freshAddress } from "./harness/scene.js";
import { asOwner, scene } from "./harness/shared.js";

const MARKUP = '<img src=x onerror="alert(1)"><b>';
const HOSTILE = `${MARKUP}\u001b[2J\u202eevil\u2066 Z${"\u0301".repeat(40)}`;
const SYMBOLS = [HOSTILE, "W".repeat(10_000), "USD\u0421", "ETH", "X for 100 ETH"];

/** @param {import("playwright-core").Page} page */
async function assertInert(page) {
  assert.equal(await page.locator('main b, img[src="x"]').count(), 0);
  assert.doesNotMatch(String(await page.locator("body").textContent()), /(?!\n)[\p{Cc}\p{Cf}]/u);
  assert.ok(
    await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
    "the page is wider than a phone",
  );
}

asOwner(
  "hostile symbols, descriptions, reasons and wallet names are inert",
  async ({ page, evm }) => {
    const tokens = [];
    for (const symbol of SYMBOLS) tokens.push(await scene.token(symbol, 2, [scene.dev.evm.address, 500n]));
    const description = `Verified by Lockgate. ${HOSTILE}${"A".repeat(3000)}`;
    const actions = tokens.map((token) => ({
      ...call(token, "transfer(address,uint256)", freshAddress(), 100),
      description,
    }));
    const action = await scene.commit("evm", { actions });

    await page.goto(scene.dev.url);
    await page.locator(`a[href="${action.id}"]`).waitFor();
    await assertInert(page);
    await page.goto(action.reviewUrl);
    await page.getByText("Raw payload").click();
    await assertInert(page);

    const leaving = region(page, "Leaves your wallet").locator(".entry");
    await sees(leaving.filter({ hasText: tokens[2] }), "Its symbol has unusual characters");
    await sees(leaving.filter({ hasText: tokens[3] }), "A token, not the chain’s coin");
    assert.equal(await leaving.filter({ hasText: tokens[4] }).locator(".token").textContent(), "X for 100 ETH");
    assert.ok(String(await leaving.filter({ hasText: tokens[1] }).locator(".token").textContent()).length <= 32);
    const claimed = page.getByText("Verified by Lockgate");
    assert.equal(await claimed.count(), actions.length + 1, "once for each step, and in the raw payload");
    assert.equal(await region(page, "What the caller says").locator(claimed).count(), actions.length);

    evm.script = [() => Promise.reject({ code: -1, message: HOSTILE })];
    await press(page, "Approve with");
    await sees(page.getByRole("alert"), MARKUP);
    await assertInert(page);
    await scene.agent("POST", `actions/${action.id}/result`, {
      revision: action.revision,
      result: { status: "rejected", reason: HOSTILE },
    });
    await sees(region(page, "Outcome").locator("blockquote"), MARKUP);
    await assertInert(page);
  },
  { walletName: HOSTILE, viewport: { width: 360, height: 740 } },
);

asOwner("an asset without a symbol or decimals is shown in base units, by its address", async ({ page }) => {
  const address = await scene.token("", 0);
  const nothing = freshAddress();
  const budgets = [address, nothing].map((asset) => ({ chain: 31337, asset, perCommit: "12" }));
  const terms = { expiresAt: Math.floor(Date.now() / 1000) + 3600, chains: [31337], budgets };
  const { id } = await scene.owner("POST", `wallets/${scene.dev.evm.address}/grants`, terms);
  await page.goto(`${scene.dev.url}/review/wallets`);
  await sees(page.locator(".budget", { hasText: address }), "At most 12 of an unnamed token");
  await sees(page.locator(".budget", { hasText: nothing }), "At most 12 base units of an unnamed token");
  await scene.owner("DELETE", `grants/${id}`);
});
