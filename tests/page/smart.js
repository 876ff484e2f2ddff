// What the server sends for a smart account: grants that ask for enforcement, fees that others pay, and waits.

import assert from "node:assert/strict";
import { zeroAddress } from "viem";
import { region, sees } from "./harness/browser.js";
import { inDays } from "./harness/company.js";
import { freshAddress } from "./harness/scene.js";
import { asSmartOwner, inMode, smartScene as scene } from "./harness/shared.js";

const { dev } = scene;

/** @param {object} [options] */
const pay = (options) =>
  scene.commit("evm", { actions: ["1", "10"].map((value) => ({ to: freshAddress(), value })), ...options });

asSmartOwner("a grant for what the chain enforces covers a batch, and holds the same steps apart", async ({ page }) => {
  await scene.owner("POST", `wallets/${dev.evm.address}/grants`, {
    expiresAt: inDays(1),
    chains: [31337],
    budgets: [{ chain: 31337, asset: "native", perCommit: String(10n ** 18n) }],
    enforced: true,
    otherwise: "ask",
  });
  const body = async () => {
    await page.goto((await pay()).reviewUrl);
    await sees(page, "Enforced by the chain: all of it lands");
    await sees(page, "It went as simulated.");
    assert.equal(await region(page, "Outcome").getByText("fee").count(), 1);
    await page.goto((await pay({ execution: "plain_key" })).reviewUrl);
    await sees(page, "Not enforced by the chain");
    await sees(page, "The grant covers only what the chain enforces");
  };
  await inMode("auto", body, scene);
});

/** @param {object} terms */
async function upgrade(terms) {
  const build = await scene.owner("POST", `wallets/${dev.evm.address}/upgrade`, terms);
  const [action] = (await scene.owner("POST", "pipeline/evm/commit", { build })).result.actions;
  await scene.reaches(action, "completed");
  return action;
}

asSmartOwner("a change of the wallet's delegate is shown as one of control, and as no transfer", async ({ page }) => {
  const body = async () => {
    await page.goto((await upgrade({ delegate: zeroAddress })).reviewUrl);
    await sees(region(page, "Changes of control"), "New delegate");
    await sees(region(page, "Steps"), "A change of the wallet’s code");
    await upgrade({});
  };
  await inMode("auto", body, scene);
});

// No bundler or Safe service runs here, so these are the server's answers with the fields that differ put in.
for (const [kind, words] of Object.entries({
  safe: ["Whoever executes it pays the fee.", "Proposal to the Safe", "No wallet is needed", "Awaiting the Safe’s owners"],
  erc4337: ["A paymaster pays the fee.", "User operation", "It needs nothing from you."],
})) {
  asSmartOwner(`an unmined ${kind} Action shows who pays, and asks for no wallet`, async ({ page }) => {
    const committed = await pay();
    const path = `actions/${committed.id}`;
    const [{ review }, prompt] = await Promise.all(["review", "prompt"].map((of) => scene.owner("GET", `${path}/${of}`)));
    const legs = ["leg_1", "leg_2"].map((id) => ({ id, status: "submitted", transactionId: `0x${"ab".repeat(32)}` }));
    const waitsFor = { kind: kind === "safe" ? "safe_owners" : "block", message: "its turn" };
    const action = { ...committed, state: "submitted", outcome: { legs }, waitsFor };
    const outcome = { state: "submitted", legs, differences: [], changes: [], debts: [], positions: [], paid: [], standingRights: [] };
    for (const [suffix, json] of Object.entries({
      "": action,
      "/prompt": { ...prompt, forKeyHolder: false, offered: false, nextLeg: null },
      "/review": { action, review: { ...review, fees: [], outcome, execution: { ...review.execution, kind } } },
    })) {
      await page.route(`**/v1/${path}${suffix}`, (route) => route.fulfill({ json }));
    }
    await page.goto(committed.reviewUrl);
    for (const text of [...words, "This is its own hash, not a transaction’s."]) await sees(page, text);
    assert.equal(String(await region(page, "Decision").getByRole("button").allInnerTexts()), `${kind === "safe" ? "" : "Speed up,"}Cancel it,Give up`);
  });
}
