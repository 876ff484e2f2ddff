// Locking and unlocking, and changes that wait for more people.

import assert from "node:assert/strict";
import { press, region, sees } from "./harness/browser.js";
import { become, confirm, exactly, follow, holdBack, walletCard } from "./harness/owner.js";
import { eventually } from "./harness/processes.js";
import { call, freshAddress } from "./harness/scene.js";
import { inCompany, scene } from "./harness/shared.js";

/** @param {import("./harness/company.js").Company} company */
const modes = async ({ policy, treasury, manual }) => [(await policy(treasury)).mode, (await policy(manual)).mode];

inCompany(
  "an unsaved mode is not shown as set, and a slow request holds up no lock or revocation",
  async ({ page }, company) => {
    await company.grant();
    const card = await walletCard(page, company.treasury);
    const mode = card.getByLabel("Mode");
    await mode.selectOption("manual");
    assert.deepEqual(await mode.locator("option").allTextContents(), ["Manual", "Client automatic", "Automatic"]);
    await sees(card, "Not saved: it is still Automatic.");
    await sees(card, "The server signs what a grant covers");

    const release = await holdBack(page, "PUT", /policy$/);
    await press(card, "Set mode");
    await press(card, "Revoke");
    await confirm(page, "Revoke");
    await sees(card, "The server signs nothing unasked");
    assert.deepEqual(await company.grants(), []);
    await exactly(card, "Lock").dblclick();
    await sees(card, "It was Automatic before.");
    assert.equal((await company.policy()).mode, "denied");
    assert.equal(await page.getByRole("dialog").count(), 0);

    release();
    await sees(card.getByRole("alert"), "It changed while you were deciding.");
    assert.equal((await company.policy()).mode, "denied");
  },
);

inCompany(
  "one click locks everything, and unlocking restores each mode but that of a wallet locked by itself",
  async ({ page }, company) => {
    await company.grant();
    await exactly(page, "Lock everything").dblclick();
    await sees(page, "Every wallet is locked.");
    assert.deepEqual(await modes(company), ["denied", "denied"]);
    await assert.rejects(company.pay(freshAddress(), "1"), /policy_denied/);
    await sees(region(page, "Refused or stuck"), "The wallet was locked.");
    assert.equal(await page.getByRole("link", { name: "Allow this" }).count(), 0);
    await press(page, "Unlock");
    await confirm(page, "Unlock");
    await page.getByText("is locked").waitFor({ state: "detached" });
    assert.deepEqual(await modes(company), ["auto", "manual"]);

    await company.treasurer("PUT", `wallets/${company.treasury}/policy`, { mode: "denied" });
    await sees(page, "1 of 2 wallets is locked. The others can still sign.");
    await press(page, "Lock everything");
    await sees(page, "Every wallet is locked.");
    await press(page, "Unlock");
    assert.deepEqual(await page.getByRole("dialog").getByRole("listitem").allTextContents(), [
      `${company.manual}Returns to Manual`,
    ]);
    await confirm(page, "Unlock");
    await sees(page, "1 of 2 wallets is locked.");
    assert.equal(await exactly(page, "Unlock").count(), 0);
    assert.deepEqual(await modes(company), ["denied", "manual"]);
    const card = await walletCard(page, company.treasury);
    await press(card, "Unlock");
    await confirm(page, "Unlock");
    await exactly(card, "Lock").waitFor();
    assert.deepEqual(await modes(company), ["auto", "manual"]);
  },
);

inCompany("a lock that is pressed while an unlock is on its way has the last word", async ({ page }, company) => {
  await press(page, "Lock everything");
  await sees(page, "Every wallet is locked.");
  const release = await holdBack(page, "POST", /unlock$/);
  await press(page, "Unlock");
  await confirm(page, "Unlock");
  await Promise.all([page.waitForResponse(/wallets\/lock$/), press(page, "Lock everything")]);
  const unlocked = page.waitForResponse(/unlock$/);
  release();
  assert.deepEqual((await (await unlocked).json()).unlocked, []);
  await sees(page.getByRole("alert"), "Not unlocked: 2 wallets that someone locked again");
  assert.deepEqual(await modes(company), ["denied", "denied"]);
});

/** @param {import("playwright-core").Request} request */
const isPolicy = (request) => request.method() === "PUT" && request.url().endsWith("/policy");

inCompany("a wallet is kept locked over its own unlock that is on its way", async ({ page }, company) => {
  await company.controller("PUT", `wallets/${company.treasury}/policy`, { mode: "denied" });
  const card = await walletCard(page, company.treasury);
  const release = await holdBack(page, "PUT", /policy$/);
  await press(card, "Unlock");
  await Promise.all([page.waitForRequest(isPolicy), confirm(page, "Unlock")]);
  await Promise.all([page.waitForResponse((answer) => isPolicy(answer.request())), press(card, "Keep locked")]);
  release();
  await sees(card.getByRole("alert"), "It changed while you were deciding.");
  assert.equal((await company.policy()).mode, "denied");
});

inCompany("one wallet's unlock does not undo a lock that came while its dialog was open", async ({ page }, company) => {
  const lock = () => company.controller("PUT", `wallets/${company.treasury}/policy`, { mode: "denied" });
  await lock();
  const card = await walletCard(page, company.treasury);
  await press(card, "Unlock");
  await lock();
  await confirm(page, "Unlock");
  await sees(card.getByRole("alert"), "It changed while you were deciding.");
  assert.equal((await company.policy()).mode, "denied");
});

inCompany("the unlock dialog lists a wallet whose unlock it would be the last to approve", async ({ page }, company) => {
  await company.treasurer("PUT", `wallets/${company.treasury}/policy`, { approvals: 2 });
  await company.controller("POST", "wallets/lock");
  await company.controller("PUT", `wallets/${company.treasury}/policy`, { mode: "auto" });
  await sees(page, "Unlocking 1 wallet waits for more people");
  await press(page, "Unlock");
  const entries = page.getByRole("dialog").getByRole("listitem");
  assert.equal(await entries.count(), 2);
  assert.match(
    String(await entries.filter({ hasText: company.treasury }).textContent()),
    /counts as your approval.*Already approved by controller/,
  );
  await confirm(page, "Unlock");
  await page.getByText(/wallets? is locked/).waitFor({ state: "detached" });
  assert.deepEqual(await modes(company), ["auto", "manual"]);
});

inCompany(
  "a lock with the node down ends the unsigned legs of a batch, and unlocking brings none back",
  async ({ page }, company) => {
    const { anvil } = scene;
    const payees = [freshAddress(), freshAddress()];
    await company.grant();
    const card = await walletCard(page, company.treasury);
    await anvil.setAutomine(false);
    try {
      const action = await company.commit(
        payees.map((payee) => call(company.usdc, "transfer(address,uint256)", payee, 5)),
      );
      await eventually("the first leg", () =>
        anvil.getTransactionCount({ address: company.treasury, blockTag: "pending" }),
      );
      company.node.isDown = true;
      await exactly(card, "Lock").click();
      await press(card, "Unlock");
      await confirm(page, "Unlock");
      await exactly(card, "Lock").waitFor();
      assert.equal((await company.policy()).mode, "auto");
      company.node.isDown = false;
      await anvil.setAutomine(true);
      await anvil.mine({ blocks: 1 });
      await company.reaches(action, "failed");
      assert.deepEqual([await company.balance(payees[0]), await company.balance(payees[1])], [5n, 0n]);
      await follow(page, "Actions");
      await sees(page.locator(`a[href="${action.id}"]`), "Failed, partly done");
    } finally {
      await anvil.setAutomine(true);
    }
  },
);

inCompany(
  "with two approvals an unlock is shown as waiting, until another person approves it",
  async ({ page }, company) => {
    const card = await walletCard(page, company.treasury);
    await sees(card, /auditor.* can approve/);
    await card.getByLabel("Approvals").selectOption("2");
    await press(card, "Set approvals");
    await confirm(page, "Set approvals");
    await sees(card, "It takes 2 people");
    await card.getByLabel("Approvals").selectOption("1");
    await press(card, "Set approvals");
    await sees(card, "Need only 1 person to approve");
    await eventually("the number in force", async () => (await card.getByLabel("Approvals").inputValue()) === "2");
    await press(card, "Decline");
    await confirm(page, "Decline");
    await card.getByText("Not in force").waitFor({ state: "detached" });
    assert.equal((await company.policy()).approvals, 2);

    await follow(page, "Overview");
    await press(page, "Lock everything");
    await press(page, "Unlock");
    await confirm(page, "Unlock");
    await sees(page, /1 of 2 wallets is locked.*Unlocking 1 wallet waits for more people/);
    const waiting = region(page, "Waiting for a decision");
    await sees(waiting, "Your approval is counted.");
    assert.equal(await exactly(waiting, "Approve").count(), 0);
    assert.deepEqual(await modes(company), ["denied", "manual"]);

    await become(page, company.auditor.token);
    await sees(waiting, "Set the mode to Automatic");
    await press(waiting, "Approve");
    await sees(waiting, "Nothing is waiting");
    await page.getByText("is locked").waitFor({ state: "detached" });
    assert.deepEqual(await modes(company), ["auto", "manual"]);
  },
);
