// What the page says when it cannot know what a wallet did. The node shows what it really did.

import assert from "node:assert/strict";
import { erc20Abi } from "viem";
import { press, region, sees, signIn } from "./harness/browser.js";
import { eventually, operate } from "./harness/processes.js";
import { client, freshAddress } from "./harness/scene.js";
import { asOwner, asStranger, scene } from "./harness/shared.js";
import { OTHER_DECLINES, openPrompt } from "./harness/wallets.js";

/** @import { Page } from "playwright-core" */

const { anvil, dev } = scene;

/** @param {Page} page */
const buttons = (page) => region(page, "Decision").getByRole("button").allInnerTexts();

/**
 * @param {Page} page
 * @param {string[]} values
 */
async function openPayments(page, ...values) {
  const address = freshAddress();
  const action = await scene.commit("evm", { actions: values.map((value) => ({ to: address, value })) });
  await page.goto(action.reviewUrl);
  return { action, paid: () => anvil.getBalance({ address }) };
}

asOwner("a payment that is confirmed after a reload is never said to be unsent", async ({ page, evm }) => {
  const { action, paid } = await openPayments(page, "1", "10");
  const second = openPrompt();
  evm.script = [(confirm) => confirm(), second.person];
  await press(page, "Approve with");
  await eventually("the second prompt", () => evm.prompts.length === 2);
  await page.reload();
  second.confirm();
  await eventually("both payments", async () => (await paid()) === 11n);
  await press(page, "Send no more");
  await sees(region(page, "Decision"), "Whether funds moved is not known.");
  await sees(region(page, "Outcome").getByRole("listitem").last(), "May have been sent");
  assert.doesNotMatch(await page.locator("main").innerText(), /not sent|no funds moved|leg_/i);
  await page.getByRole("link", { name: "Actions", exact: true }).click();
  await sees(page.locator(`a[href="${action.id}"]`), "Cancelled, funds may have moved");

  await page.goto(action.reviewUrl);
  await page.getByLabel("Its hash or signature").fill(evm.sent[1]);
  await press(page, "Report it");
  await sees(page, "It went as simulated.");
  assert.equal((await scene.reaches(action, "completed")).outcome.funds, "moved");
});

asOwner("a rejected Action is said to have moved nothing only when that is known", async ({ page, evm }) => {
  const declined = await openPayments(page, "1");
  const rejection = { revision: declined.action.revision, result: { status: "rejected" } };
  await scene.agent("POST", `actions/${declined.action.id}/result`, rejection);
  await sees(page, "Rejected, no funds moved");

  const { action, paid } = await openPayments(page, "1");
  evm.script = [(confirm) => confirm().then(() => Promise.reject({ code: -32603, message: "Timeout" }))];
  await press(page, "Approve with");
  await sees(page, "Transaction 1 may have been sent.");
  await press(page, "Reject");
  await sees(page, "Rejected, funds may have moved");
  assert.equal(await paid(), 1n);
  await page.getByText("Transaction 1 was sent after all").click();
  await page.getByLabel("Its hash or signature").fill(evm.sent[0]);
  await press(page, "Report it");
  await scene.reaches(action, "completed");
});

asOwner("an Action that is withdrawn while its prompt is open says to decline", async ({ page, evm }) => {
  const { action, paid } = await openPayments(page, "1");
  const prompt = openPrompt();
  evm.script = [prompt.person];
  await press(page, "Approve with");
  await sees(page, "Confirm transaction 1 of 1 in your wallet.");
  await scene.agent("POST", `actions/${action.id}/result`, { revision: action.revision, result: { status: "rejected" } });
  await sees(page, "Decline the request in your wallet.");
  assert.doesNotMatch(await page.locator("main").innerText(), /Confirm/);
  prompt.decline();
  await sees(page, "Back to the overview");
  assert.equal(await paid(), 0n);
});

asOwner("a wallet that lowers an approval is said to have, and the swap is not sent", async ({ page, evm }) => {
  const { sold, exchange, actions } = await scene.swap();
  await page.goto((await scene.commit("evm", { actions })).reviewUrl);
  evm.spendingCap = 7n;
  await press(page, "Approve with");
  await sees(page, "Your wallet changed transaction 1 before it sent it.");
  await page.reload();
  await sees(region(page, "Decision"), evm.sent[0]);
  assert.deepEqual(await buttons(page), ["Reject"]);
  await press(page, "Reject");
  await sees(region(page, "If it was given, this may stand"), exchange);
  const args = /** @type {const} */ ([dev.evm.address, exchange]);
  assert.equal(await anvil.readContract({ address: sold, abi: erc20Abi, functionName: "allowance", args }), 7n);
  assert.equal(evm.prompts.length, 1);
});

asOwner("a browser that has not seen a wallet's edit does not ask for that step again", async ({ page, evm }) => {
  const action = await scene.commit("evm", { actions: (await scene.swap()).actions });
  await page.goto(action.reviewUrl);
  evm.spendingCap = 7n;
  await press(page, "Approve with");
  await sees(page, "Your wallet changed transaction 1 before it sent it.");
  await page.evaluate((id) => localStorage.removeItem(`lockgate:altered:${id}`), action.id);
  await page.reload();
  await sees(page, "Transaction 1 may have been sent.");
  await page.getByLabel("no longer open in my wallet").check();
  await press(page, "Ask again with");
  await sees(page, "It may be this one, so the wallet was not asked again.");
  await press(page, "Reject");
  await sees(page, "Rejected, funds may have moved");
  assert.equal(evm.prompts.length, 1);
});

asOwner("a decline without the usual code leaves no doubt, and a node's rejection does", async ({ page, evm }) => {
  const { action, paid } = await openPayments(page, "1");
  const recorded = async () => (await scene.agent("GET", `actions/${action.id}/prompt`)).prompt;
  for (const error of OTHER_DECLINES) {
    evm.script = [() => Promise.reject(error)];
    await press(page, "Approve with");
    await sees(page, "The wallet declined");
    assert.equal(await recorded(), null);
  }
  evm.script = [() => Promise.reject({ code: -32003, message: "Transaction rejected" })];
  await press(page, "Approve with");
  await sees(page, "Transaction 1 may have been sent.");
  assert.deepEqual([(await recorded()).attempt, evm.prompts.length, await paid()], [1, 5, 0n]);
});

asOwner("two tabs are not given one nonce, and one that was can go on", async ({ context, page, evm }) => {
  const other = await context.newPage();
  const [first, second] = [await openPayments(page, "1"), await openPayments(other, "10")];
  const prompt = openPrompt();
  Object.assign(evm, { heedsNonce: true, script: [prompt.person] });
  await press(page, "Approve with");
  await eventually("a prompt", () => evm.prompts.length === 1);
  await press(other, "Approve with");
  await sees(other, "Another tab is sending with this wallet.");

  // A reload frees the wallet while its prompt is still open.
  await page.reload();
  await press(other, "Approve with");
  await sees(other, "It went as simulated.");
  assert.equal(evm.prompts[0].nonce, evm.prompts[1].nonce);
  prompt.decline();
  await page.getByLabel("no longer open in my wallet").check();
  await press(page, "Ask again with");
  await sees(page, "It went as simulated.");
  assert.deepEqual([await first.paid(), await second.paid()], [1n, 10n]);
});

asOwner("another Action's unmined transaction is no proof that this one was not sent", async ({ page, evm }) => {
  const { action, paid } = await openPayments(page, "1");
  const other = await scene.commit("evm", { actions: [{ to: freshAddress(), value: "10" }] });
  evm.script = [() => Promise.reject({ code: -32603, message: "Timeout" })];
  await press(page, "Approve with");
  await sees(page, "Transaction 1 may have been sent.");
  await page.getByRole("link", { name: "Actions", exact: true }).click();
  await sees(page.locator(`a[href="${action.id}"]`), "A wallet was asked");
  await sees(page.locator(`a[href="${other.id}"]`), "Awaiting signature");

  await page.goto(action.reviewUrl);
  await anvil.setAutomine(false);
  try {
    const legs = [{ id: "leg_1", status: "submitted", transactionId: await evm.send(other.request.transactions[0]) }];
    await scene.agent("POST", `actions/${other.id}/result`, { revision: other.revision, result: { status: "submitted", legs } });
    await page.getByLabel("no longer open in my wallet").check();
    await press(page, "Ask again with");
    await sees(page, "It may be this one, so the wallet was not asked again.");
    assert.equal(evm.prompts.length, 1);
  } finally {
    await anvil.setAutomine(true);
    await anvil.mine({ blocks: 1 });
  }
  await page.reload();
  await page.getByLabel("no longer open in my wallet").check();
  await press(page, "Ask again with");
  await sees(page, "It went as simulated.");
  assert.equal(await paid(), 1n);
});

asOwner("a prompt whose attempt the server refuses is not tried again and again", async ({ page, evm }) => {
  await openPayments(page, "1");
  let tries = 0;
  await page.route("**/prompt/leg_1", (route) => {
    tries++;
    return route.continue({ postData: { ...route.request().postDataJSON(), attempt: 2 } });
  });
  await press(page, "Approve with");
  await sees(page.getByRole("alert"), "A wallet has already been asked");
  assert.deepEqual([tries, evm.prompts], [1, []]);
});

asStranger("a first leg that is unmined past the expiry blames no lock, and is given up", async ({ page, evm }) => {
  const server = await scene.serve("action_ttl_seconds = 8");
  const { token } = operate(server.home, "token create --account shop --scope wallet:admin,agent:actions:resolve,pipeline:execute");
  const [owner, address] = [client(server.url, token), freshAddress()];
  await page.goto(server.url);
  await signIn(page, token);
  const build = await owner("POST", "pipeline/evm/build", { actions: ["1", "10"].map((value) => ({ to: address, value })) });
  const [action] = (await owner("POST", "pipeline/evm/commit", { build })).result.actions;
  await anvil.setAutomine(false);
  try {
    const legs = [{ id: "leg_1", status: "submitted", transactionId: await evm.send(action.request.transactions[0]) }];
    await owner("POST", `actions/${action.id}/result`, { revision: action.revision, result: { status: "submitted", legs } });
    await page.goto(action.reviewUrl);
    await sees(page, "Its time is up, so the rest is not sent. What was sent may still land.");
    assert.doesNotMatch(await page.locator("main").innerText(), /\block/);
    assert.equal((await owner("GET", `wallets/${dev.evm.address}/policy`)).mode, "manual");
    await press(page, "Give up");
    await press(page.getByRole("dialog"), "Give up");
    await sees(page, "Failed, funds may have moved");
    assert.equal((await owner("GET", `actions/${action.id}`)).outcome.funds, "unknown");
  } finally {
    await anvil.setAutomine(true);
    await anvil.mine({ blocks: 1 });
  }
  assert.equal(await anvil.getBalance({ address }), 1n);
});
