// Debts, unmeasured rights and wide tolerances.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { concat, getAddress, pad } from "viem";
import { region, sees } from "./harness/browser.js";
import { REPOSITORY } from "./harness/processes.js";
import { call, freshAddress } from "./harness/scene.js";
import { asOwner, scene } from "./harness/shared.js";

const { owner, anvil } = scene;

asOwner("a loan, a right that cannot be measured and the worst case are shown in plain words", async ({ page }) => {
  const tests = `${REPOSITORY}tests`;
  const compiled = execFileSync("node", [`${tests}/js/compile.js`, `${tests}/contracts/Positions.sol`]);
  const [codes, token, stranger] = [JSON.parse(String(compiled)), await scene.token("USDC", 6), freshAddress()];
  const deploy = async (/** @type {string} */ name) => {
    const hash = await anvil.sendTransaction({ data: concat([`0x${codes[name]}`, pad(token)]) });
    return getAddress(String((await anvil.waitForTransactionReceipt({ hash })).contractAddress));
  };
  const [market, bank] = [await deploy("CompoundMarket"), await deploy("Bank")];
  await scene.give(token, market, 10n ** 12n);

  const actions = [call(market, "borrow(uint256)", 150_000_000), call(bank, "appoint(address)", stranger)];
  const action = await scene.commit("evm", { actions, toleranceBps: 1000 });
  await page.goto(action.reviewUrl);
  await sees(page, "Give someone a right that could not be measured");
  await sees(page, "wide_tolerance");
  await sees(region(page, "Rights that could not be measured"), stranger);
  assert.match(String(await region(page, "Debts").textContent()), /You borrow 150 USDCAt worst165 USDCThen owed150 USDC/);
  assert.match(String(await region(page, "Arrives").textContent()), /At worst135 USDC/);
  await owner("POST", `actions/${action.id}/result`, { revision: action.revision, result: { status: "rejected", reason: "" } });
});
