// A wallet with EIP-5792 is asked once, for a batch that the chain enforces. The payee's balance shows a second payment.

import assert from "node:assert/strict";
import { erc20Abi, parseAbi } from "viem";
import { press, region, sees } from "./harness/browser.js";
import { eventually } from "./harness/processes.js";
import { call, freshAddress } from "./harness/scene.js";
import { asSmartOwner, smartScene as scene } from "./harness/shared.js";
import { DECLINED } from "./harness/wallets.js";

/** @import { Page } from "playwright-core" */

const { anvil, dev } = scene;
const never = () => new Promise(() => {});
const atomic = (status = "supported", chain = "0x7A69") => ({ [chain]: { atomic: { status } } });

/** @param {Page} page */
const buttons = (page) => region(page, "Decision").getByRole("button").allInnerTexts();

/** An Action that pays 1 wei and then 10. */
async function payments() {
  const address = freshAddress();
  const action = await scene.commit("evm", { actions: ["1", "10"].map((value) => ({ to: address, value })) });
  const paid = () => anvil.getBalance({ address });
  return {
    ...{ action, address, paid },
    /** @param {Page} page */
    async endsPaidOnce(page) {
      await sees(page, "It went as simulated.");
      assert.equal(await paid(), 11n);
    },
  };
}

asSmartOwner("an approval and a swap take one prompt, and their fee is shown once", async ({ page, evm }) => {
  const action = await scene.commit("evm", { actions: (await scene.swap()).actions });
  const { calls } = await scene.agent("GET", `actions/${action.id}/batch`);
  Object.assign(evm, { capabilities: atomic(), chainId: 1 });
  await page.goto(action.reviewUrl);
  await sees(page, "Enforced by the chain only if the wallet sends it as one batch");
  await sees(page, "Test Wallet will send this as one enforced batch.");
  let pin = "";
  evm.script = [
    async (confirm) => {
      pin = (await scene.agent("GET", `actions/${action.id}/prompt`)).prompt.pin;
      return confirm();
    },
  ];
  await press(page, "Approve with");
  await sees(page, "It went as simulated.");
  const asked = { version: "2.0.0", id: pin, from: dev.evm.address, chainId: "0x7a69", atomicRequired: true };
  assert.deepEqual(evm.prompts, [{ ...asked, calls: calls.map((/** @type {any} */ one) => ({ ...one, value: "0x0" })) }]);
  const entries = await region(page, "Outcome").getByRole("listitem").allTextContents();
  assert.equal(entries.length, 1);
  assert.match(entries[0], new RegExp(`^One batch of 2 steps.* fee .*${evm.batches.get(pin)}`));
});

asSmartOwner("a contract that turns hostile after the prompt gets nothing", async ({ page, evm }) => {
  const token = await scene.token("USDC", 6, [dev.evm.address, 1000n]);
  const shop = await scene.deploy("DemoShop", "address", token);
  const actions = [call(token, "approve(address,uint256)", shop, 1000), call(shop, "buy(uint256)", 10)];
  const action = await scene.commit("evm", { actions });
  // It is known to batch only once it has been connected, and says so for all chains.
  Object.assign(evm, { capabilities: atomic("supported", "0x0"), isConnected: false });
  evm.script = [
    async (confirm) => {
      const hash = await anvil.writeContract({ address: shop, abi: parseAbi(["function turn()"]), functionName: "turn" });
      await anvil.waitForTransactionReceipt({ hash });
      return confirm();
    },
  ];
  await page.goto(action.reviewUrl);
  await sees(page, "sends one enforced batch if it can");
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  await press(page, "Approve with");
  await sees(page, "No funds moved.");
  assert.equal((await scene.reaches(action, "failed")).outcome.funds, "not_moved");
  assert.equal(await anvil.readContract({ address: token, abi: erc20Abi, functionName: "balanceOf", args: [shop] }), 0n);
});

asSmartOwner("a wallet without EIP-5792 is asked step by step, with no assertion call", async ({ page, evm }) => {
  const { action, address, endsPaidOnce } = await payments();
  await page.goto(action.reviewUrl);
  await sees(page, "Test Wallet sends this step by step, which the chain does not enforce.");
  await press(page, "Approve with");
  await endsPaidOnce(page);
  assert.deepEqual(
    evm.prompts.map(({ to }) => to),
    [address, address],
  );
});

asSmartOwner("a batch that is confirmed after a reload is found again, and pays once", async ({ page, evm }) => {
  const { action, endsPaidOnce } = await payments();
  Object.assign(evm, { capabilities: atomic(), script: [never] });
  await page.goto(action.reviewUrl);
  await press(page, "Approve with");
  await eventually("a prompt", () => evm.prompts.length === 1);
  await page.reload();
  await press(page, "Look for it with");
  await sees(page, "That does not show that it was not sent.");
  await sees(page, "The batch may have been sent.");
  assert.deepEqual(await buttons(page), ["Look for it with Test Wallet", "Report it", "Reject"]);
  await evm.sendCalls(evm.prompts[0]);
  await endsPaidOnce(page);
  assert.deepEqual([evm.prompts.length, await page.getByRole("alert").innerText()], [1, ""]);
});

asSmartOwner("another tab follows an unmined batch, even under the wallet's own id", async ({ context, page, evm }) => {
  const { action, endsPaidOnce } = await payments();
  evm.capabilities = atomic();
  evm.script = [() => evm.sendCalls({ ...evm.prompts[0], id: "its own" })];
  const other = await context.newPage();
  await page.goto(action.reviewUrl);
  await anvil.setAutomine(false);
  try {
    await press(page, "Approve with");
    await sees(page, "Your wallet has taken the batch.");
    await page.goto("about:blank");
    await other.goto(action.reviewUrl);
    await sees(other, "Your wallet has taken the batch.");
    assert.deepEqual(await buttons(other), []);
  } finally {
    await anvil.setAutomine(true);
    await anvil.mine({ blocks: 1 });
  }
  await endsPaidOnce(other);
  assert.equal(evm.prompts.length, 1);
});

for (const when of ["is still open", "was rejected meanwhile"]) {
  asSmartOwner(`a batch that lands with no page open is reported on reopening, if it ${when}`, async ({ page, evm }) => {
    const { action, endsPaidOnce } = await payments();
    evm.capabilities = atomic();
    evm.script = [async () => ({ id: "its own" })];
    await page.goto(action.reviewUrl);
    await press(page, "Approve with");
    await sees(page, "Your wallet has taken the batch.");
    await page.goto("about:blank");
    const rejection = { revision: action.revision, result: { status: "rejected" } };
    if (when !== "is still open") await scene.agent("POST", `actions/${action.id}/result`, rejection);
    await evm.sendCalls({ ...evm.prompts[0], id: "its own" });
    await page.goto(action.reviewUrl);
    await endsPaidOnce(page);
    const { outcome } = await scene.reaches(action, "completed");
    assert.deepEqual([outcome.legs[1].transactionId, evm.prompts.length], [evm.batches.get("its own")?.[0], 1]);
  });
}

asSmartOwner("a failed batch is not asked for again, and a pasted hash settles every leg", async ({ page, evm }) => {
  const { action, endsPaidOnce } = await payments();
  evm.capabilities = atomic();
  evm.script = [
    async () => {
      const [batch] = evm.prompts;
      await evm.sendCalls({ ...batch, id: "forgotten" });
      evm.batches.set(batch.id, []);
      return { id: batch.id };
    },
  ];
  await page.goto(action.reviewUrl);
  await press(page, "Approve with");
  await sees(page, "The wallet says that it failed");
  assert.deepEqual(await buttons(page), ["Report it", "Reject"]);
  await page.getByLabel("Its hash or signature").fill(`0x${"ab".repeat(32)}`);
  await press(page, "Report it");
  await page.getByText("The batch has another hash").click();
  await page.getByLabel("Its hash or signature").fill(String(evm.batches.get("forgotten")));
  await press(page, "Report it");
  await endsPaidOnce(page);
});

asSmartOwner("no batch follows a step that went unanswered", async ({ page, evm }) => {
  const { action, paid } = await payments();
  evm.capabilities = atomic();
  await page.goto(action.reviewUrl);
  await sees(page, "will send this as one enforced batch");
  // Another client asks for the first step just before this page records its own prompt.
  const prompt = { revision: action.revision, attempt: 1, pin: "none" };
  await page.route("**/prompt/leg_1", (route) =>
    scene.owner("PUT", `actions/${action.id}/prompt/leg_1`, prompt).then(() => route.continue()),
  );
  await press(page, "Approve with");
  await sees(page, "A wallet has already been asked for this");
  await page.getByLabel("no longer open in my wallet").check();
  await press(page, "Ask again with");
  await sees(page, "does not show whether it was sent");
  assert.deepEqual([evm.prompts, await paid()], [[], 0n]);
});

asSmartOwner("a refused batch goes step by step only on the owner's word", async ({ page, evm }) => {
  const { action, paid, endsPaidOnce } = await payments();
  evm.capabilities = atomic();
  evm.script = [DECLINED, { code: 5760, message: "No" }].map((error) => () => Promise.reject(error));
  await page.goto(action.reviewUrl);
  await press(page, "Approve with");
  await sees(page, "The wallet declined the batch. Nothing was sent.");
  evm.capabilities = undefined;
  await press(page, "Approve with");
  await sees(page, "cannot send the batch as all or nothing");
  assert.deepEqual([evm.prompts.map(({ atomicRequired }) => atomicRequired), await paid()], [[true, true], 0n]);
  await press(page, "Send step by step instead");
  await endsPaidOnce(page);
});

asSmartOwner("a wallet that would upgrade the account is not asked before the owner knows", async ({ page, evm }) => {
  const { action, endsPaidOnce } = await payments();
  Object.assign(evm, { capabilities: atomic("ready"), isConnected: false });
  await page.goto(action.reviewUrl);
  await sees(page, "sends one enforced batch if it can");
  await press(page, "Approve with");
  await sees(page, "will first ask to upgrade your account");
  assert.deepEqual(await buttons(page), ["Approve with Test Wallet", "Send step by step instead", "Reject"]);
  assert.deepEqual(evm.prompts, []);
  await press(page, "Approve with");
  await endsPaidOnce(page);
  assert.equal(evm.prompts.length, 1);
});

asSmartOwner("a wallet that sends the calls apart is said to have, and its steps are reported", async ({ page, evm }) => {
  const { action, endsPaidOnce } = await payments();
  evm.capabilities = atomic();
  evm.script = [
    async () => {
      const [{ id, calls }] = evm.prompts;
      /** @type {`0x${string}`[]} */
      const hashes = [];
      for (const { to, value, data } of calls) {
        const transaction = { account: evm.account, to, data, value: BigInt(value), gas: 500_000n };
        const hash = await evm.node.sendTransaction(transaction);
        hashes.push((await anvil.waitForTransactionReceipt({ hash })).transactionHash);
      }
      evm.batches.set(id, hashes);
      return { id };
    },
  ];
  await page.goto(action.reviewUrl);
  await press(page, "Approve with");
  await endsPaidOnce(page);
  await sees(page, "The wallet did not send this as one transaction.");
});

asSmartOwner("nothing is sent once the assertion contract has gone", async ({ page, evm }) => {
  const { action } = await payments();
  const [{ to: address }] = (await scene.agent("GET", `actions/${action.id}/batch`)).calls;
  const bytecode = /** @type {`0x${string}`} */ (await anvil.getCode({ address }));
  evm.capabilities = atomic();
  await page.goto(action.reviewUrl);
  await sees(page, "will send this as one enforced batch");
  await sees(page, "it still stands");
  /** @param {`0x${string}`} bytecode */
  const put = (bytecode) => anvil.setCode({ address, bytecode }).then(() => anvil.mine({ blocks: 1 }));
  const isRefused = () => scene.agent("GET", `actions/${action.id}/batch`).then(() => false, Boolean);
  await put("0x");
  try {
    await eventually("the server to miss it", isRefused);
    await press(page, "Approve with");
    await sees(page.getByRole("alert"), "is missing");
    await page.reload();
    await sees(page, /The assertion contract .* is missing/);
    assert.deepEqual([await buttons(page), evm.prompts], [["Simulate again", "Reject"], []]);
  } finally {
    await put(bytecode);
    await eventually("the server to find it", async () => !(await isRefused()));
  }
});
