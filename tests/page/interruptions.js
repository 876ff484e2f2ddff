// A batch that is interrupted at any point never sends a leg twice. The payee's balance would show it.

import assert from "node:assert/strict";
import { newVisitor, press, region, sees, signIn } from "./harness/browser.js";
import { eventually } from "./harness/processes.js";
import { freshAddress } from "./harness/scene.js";
import { asOwner, browser, inMode, scene } from "./harness/shared.js";
import { DECLINED } from "./harness/wallets.js";

const { anvil } = scene;
const never = () => new Promise(() => {});

/**
 * Opens an Action that pays 1 wei and then 10.
 * @param {import("playwright-core").Page} page
 */
async function openBatch(page) {
  const address = freshAddress();
  const action = await scene.commit("evm", { actions: ["1", "10"].map((value) => ({ to: address, value })) });
  await page.goto(action.reviewUrl);
  const paid = () => anvil.getBalance({ address });
  return {
    action,
    paid,
    async endsPaidOnce() {
      await sees(page, "It went as simulated.");
      assert.equal(await paid(), 11n);
    },
  };
}

/** @param {import("playwright-core").Page} page */
async function askAgain(page) {
  assert.ok(await page.getByRole("button", { name: "Ask again with" }).isDisabled());
  await page.getByLabel("no longer open in my wallet").check();
  await press(page, "Ask again with");
}

asOwner(
  "a reload while the prompt is open asks again only on the owner's word, with the same nonce",
  async ({ page, evm }) => {
    const batch = await openBatch(page);
    evm.script = [never];
    await press(page, "Approve with");
    await eventually("a prompt", () => evm.prompts.length === 1);
    await page.reload();
    await sees(page, "Transaction 1 may have been sent.");
    await askAgain(page);
    await batch.endsPaidOnce();
    const first = Number(evm.prompts[0].nonce);
    assert.deepEqual(
      evm.prompts.map(({ nonce }) => Number(nonce) - first),
      [0, 0, 1],
    );
  },
);

asOwner(
  "a leg that was sent while the page was away is not asked for again, and its hash can be pasted",
  async ({ page, evm }) => {
    const batch = await openBatch(page);
    let hash = "";
    evm.script = [
      (confirm) =>
        confirm()
          .then((sent) => (hash = String(sent)))
          .then(never),
    ];
    await press(page, "Approve with");
    await eventually("the first leg", () => hash);
    await page.reload();
    await askAgain(page);
    await sees(page, "The wallet has sent a transaction since");
    assert.equal(evm.prompts.length, 1);

    const unrelated = await anvil.sendTransaction({ to: freshAddress(), value: 1n });
    await page.getByLabel("Its hash or signature").fill(unrelated);
    await press(page, "Report it");
    await sees(page.getByRole("alert"), /^0x\w+ is not this step/);
    await page.getByLabel("Its hash or signature").fill(` ${hash} `);
    await press(page, "Report it");
    await press(page, "Continue with");
    await batch.endsPaidOnce();
  },
);

asOwner("a pasted hash that no node knows can be put right", async ({ page, evm }) => {
  const batch = await openBatch(page);
  let hash = "";
  evm.script = [
    async (confirm) => {
      hash = String(await confirm());
      throw { code: -32603, message: "Timeout" };
    },
  ];
  await press(page, "Approve with");
  await page.getByLabel("Its hash or signature").fill(`0x${"ab".repeat(32)}`);
  await press(page, "Report it");
  await page.getByText("Transaction 1 has another hash").click();
  await page.getByLabel("Its hash or signature").fill(hash);
  await press(page, "Report it");
  await press(page, "Continue with");
  await batch.endsPaidOnce();
});

asOwner("a hash that could not be reported outlasts a reload", async ({ page, evm }) => {
  const batch = await openBatch(page);
  await page.route("**/result", (route) => route.abort());
  await press(page, "Approve with");
  await sees(page, "A transaction was sent, and is being reported.");
  await page.reload();
  await sees(page, "A transaction was sent, and is being reported.");
  assert.deepEqual(await region(page, "Decision").getByRole("button").allInnerTexts(), []);
  await page.unrouteAll();
  await press(page, "Continue with");
  await batch.endsPaidOnce();
  assert.equal(evm.prompts.length, 2);
});

asOwner("after a reload between legs only the rest is asked for, once the first is mined", async ({ page, evm }) => {
  const batch = await openBatch(page);
  await anvil.setAutomine(false);
  try {
    await press(page, "Approve with");
    await sees(page, "Waiting for transaction 1 of 2 to be mined");
    await page.reload();
    await press(page, "Continue with");
    await sees(page, "Waiting for transaction 1 of 2 to be mined");
    assert.equal(evm.prompts.length, 1);
  } finally {
    await anvil.setAutomine(true);
    await anvil.mine({ blocks: 1 });
  }
  await batch.endsPaidOnce();
});

asOwner("of two browsers that approve at once, one asks its wallet", async ({ page, evm }) => {
  const batch = await openBatch(page);
  const other = await newVisitor(browser, scene);
  await other.page.goto(batch.action.reviewUrl);
  await signIn(other.page, scene.dev.ownerToken);

  // Each has seen no prompt, and is about to record its own, before either goes on.
  let [arrived, isConfirmed] = [0, false];
  for (const tab of [page, other.page]) {
    await tab.route(
      "**/prompt/leg_1",
      (route) => (arrived++, eventually("both", () => arrived >= 2).then(() => route.continue())),
    );
  }
  for (const wallet of [evm, other.evm])
    wallet.script = [(confirm) => eventually("a word", () => isConfirmed).then(confirm)];
  await Promise.all([press(page, "Approve with"), press(other.page, "Approve with")]);
  await Promise.any([page, other.page].map((tab) => sees(tab, "has already been asked for this transaction")));
  isConfirmed = true;
  await batch.endsPaidOnce();
  assert.equal(evm.prompts.length + other.evm.prompts.length, 2);
  await other.context.close();
});

asOwner(
  "a wallet that is locked halfway is not asked for the rest, and what it sent is still reported",
  async ({ page, evm }) => {
    const batch = await openBatch(page);
    await inMode("manual", async () => {
      const lock = () => scene.owner("PUT", `wallets/${scene.dev.evm.address}/policy`, { mode: "denied" });
      evm.script = [(confirm) => lock().then(confirm)];
      await press(page, "Approve with");
      await sees(page, "It did not complete.");
      await scene.reaches(batch.action, "failed");
    });
    assert.deepEqual([evm.prompts.length, await batch.paid()], [1, 1n]);
  },
);

asOwner("a smart account is never asked again, since its nonce proves nothing", async ({ page, evm }) => {
  await openBatch(page);
  const answer = evm.answer.bind(evm);
  evm.answer = async (method, params) => (method === "eth_getCode" ? "0x60" : answer(method, params));
  evm.script = [() => Promise.reject({ code: -32603, message: "The bundler timed out" })];
  await press(page, "Approve with");
  await askAgain(page);
  await sees(page, "does not show whether it was sent");
  assert.deepEqual(
    evm.prompts.map(({ nonce }) => nonce),
    [undefined],
  );
});

asOwner("declining a second prompt does not clear the doubt about the first", async ({ page, evm }) => {
  await openBatch(page);
  evm.script = [() => Promise.reject({ code: -32603, message: "Timeout" }), () => Promise.reject(DECLINED)];
  await press(page, "Approve with");
  await askAgain(page);
  await sees(page, "The wallet declined");
  await sees(page, "Transaction 1 may have been sent.");
  await press(page, "Reject");
  await sees(page, "It was rejected.");
});

asOwner("no wallet is asked for a leg that the command line is signing", async ({ page, evm }) => {
  const { action } = await openBatch(page);
  const prompt = { revision: action.revision, attempt: 1, pin: "command line" };
  await scene.owner("PUT", `actions/${action.id}/prompt/leg_1`, prompt);
  await page.reload();
  await askAgain(page);
  await sees(page, "The command line is signing this transaction.");
  assert.deepEqual(evm.prompts, []);
});
