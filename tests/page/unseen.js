// Debts, unmeasured rights and wide tolerances, and the grant's terms for them.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { concat, getAddress, pad } from "viem";
import { press, region, sees } from "./harness/browser.js";
import { REPOSITORY } from "./harness/processes.js";
import { call, freshAddress } from "./harness/scene.js";
import { asOwner, scene } from "./harness/shared.js";

const { dev, owner, anvil } = scene;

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

asOwner("a grant can name a function, a debt budget and a tolerance", async ({ page }) => {
  const [token, bank] = [await scene.token("USDC", 6), freshAddress()];
  await page.goto(`${dev.url}/review/wallets`);
  const card = region(page, `Wallet ${dev.evm.address}`);
  await press(card, "New grant");
  await card.getByLabel("Token address").fill(token);
  await card.getByLabel("Limit per period").fill("1.5");
  await card.getByLabel("What it limits").selectOption("debt");
  await card.getByLabel("Targets").fill(`${token}\r\n${bank}: take(uint128, address)\n`);
  await card.getByLabel("Widest tolerance").fill("2.3");
  await press(card, "Create grant");
  await sees(card, "For loans");
  const [grant] = (await owner("GET", `wallets/${dev.evm.address}/grants`)).grants;
  await owner("DELETE", `grants/${grant.id}`);
  assert.deepEqual(grant.targets, [token, { address: bank, functions: ["take(uint128, address)"] }]);
  assert.deepEqual([grant.budgets[0].kind, grant.budgets[0].perWindow, grant.maxToleranceBps], ["debt", "1500000", 230]);
});
