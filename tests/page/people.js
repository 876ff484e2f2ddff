// Tokens, the address book, the audit log, and what narrower tokens are offered.

import assert from "node:assert/strict";
import { press, region, sees } from "./harness/browser.js";
import { become, confirm, exactly, follow } from "./harness/owner.js";
import { client, freshAddress } from "./harness/scene.js";
import { inCompany } from "./harness/shared.js";

inCompany(
  "a token is issued with the owner's own, which is kept nowhere, and is named and ended",
  async ({ page, context, requested }, company) => {
    await company.agent("GET", "me");
    await follow(page, "People");
    await sees(region(page, "Tokens of payroll-bot"), "Last used");
    await sees(region(page, "Tokens of controller"), "Never used");
    await sees(page, "lockgate token create --account company --name NAME --scope wallet:approve");

    await press(page, "Issue a token");
    await page.getByLabel("Name", { exact: true }).fill("trader");
    await page.getByLabel("Only for this wallet").fill(company.treasury);
    const issueWith = async (/** @type {string} */ token) => {
      await page.getByLabel("Your own token").fill(token);
      await exactly(page, "Issue").click();
    };
    await issueWith(`lg_${"0".repeat(64)}`);
    await sees(page, "That token is unknown");
    assert.equal(await page.getByLabel("Your own token").inputValue(), "");
    await issueWith(company.treasurer.token);
    const secret = String(await page.locator(".secret").textContent());
    const trader = client(company.url, secret);
    const me = await trader("GET", "me");
    assert.deepEqual(
      [me.name, me.person.name, me.wallets, me.scopes],
      ["trader", "treasurer", [company.treasury], ["pipeline:execute", "custody:delegate"]],
    );
    await press(page, "I have saved it");
    const inBrowser = await page.evaluate(() => JSON.stringify([{ ...sessionStorage }, history.state]));
    const kept = JSON.stringify([
      await context.storageState(),
      inBrowser,
      await page.content(),
      requested,
      company.log(),
    ]);
    assert.ok(!kept.includes(secret) && !kept.includes(company.treasurer.token));

    const row = region(page, "Tokens of treasurer").getByRole("listitem").filter({ hasText: me.id });
    await press(row, "Rename");
    await row.getByLabel("New name").fill("market-maker");
    await press(row, "Save");
    await sees(row.locator("strong"), "market-maker");
    assert.equal((await trader("GET", "me")).name, "market-maker");
    await exactly(region(page, "Tokens of treasurer"), "End").first().click();
    await sees(page.getByRole("dialog"), "You will be signed out.");
    await confirm(page, "Go back");
    await exactly(row, "End").click();
    await confirm(page, "End token");
    await row.waitFor({ state: "detached" });
    await assert.rejects(trader("GET", "me"), /unauthorized/);
    await company.treasurer("GET", "me");
  },
);

inCompany(
  "the address book is edited, and the audit log says who did what, newest first",
  async ({ page }, company) => {
    const [first, second, name] = [freshAddress(), freshAddress(), "Design & print"];
    const book = async () => (await company.treasurer("GET", "address-book")).contacts;
    await follow(page, "Address book");
    const add = async (/** @type {string} */ address) => {
      await page.getByLabel("Name", { exact: true }).fill(name);
      await page.getByLabel("Address", { exact: true }).fill(address);
      await exactly(page, "Add").click();
    };
    await add(first);
    await sees(region(page, "Names"), first);
    await add(second);
    await sees(page.getByRole("dialog"), first);
    assert.deepEqual(await book(), [{ name, address: first }]);
    await confirm(page, "Replace");
    await sees(region(page, "Names"), second);
    await press(page, "Remove");
    await confirm(page, "Remove");
    await sees(page, "No address has a name yet.");
    assert.deepEqual(await book(), []);

    await company.controller("PUT", `wallets/${company.manual}/policy`, { mode: "denied" });
    await assert.rejects(company.pay(first, "3"));
    await follow(page, "Audit log");
    await sees(page, "was refused");
    const deeds = await page.locator(".logged > div > :first-child").allTextContents();
    assert.equal(deeds.length, (await company.treasurer("GET", "audit")).entries.length);
    assert.deepEqual(deeds.slice(0, 4), [
      "payroll-bot was refused: Send 3 USDC",
      "controller locked a wallet that was Manual",
      `treasurer took ${name} out of the address book`,
      `treasurer put ${name} in the address book`,
    ]);
    await page.getByLabel("Show").selectOption("Refusals");
    await page.locator(".logged").nth(1).waitFor({ state: "detached" });
    await sees(page, "The wallet has no grant.");
  },
);

inCompany(
  "an approver and a confined owner are offered only what they may do, and meet no error",
  async ({ page }, company) => {
    await company.grant();
    await company.grant({ apps: ["default"], tokens: ["payroll-bot"] });
    await assert.rejects(company.pay(freshAddress(), "600"));
    /** @type {string[]} */
    const refused = [];
    const roles = {
      approver: {
        token: company.auditor.token,
        screens: ["Overview", "Actions", "Wallets", "Address book"],
        buttons: [],
      },
      app: {
        token: company.person("shop-owner", "wallet:admin --app default").token,
        screens: ["Overview", "Actions", "Wallets", "Address book", "Audit log"],
        buttons: ["Revoke"],
      },
      wallet: {
        token: company.person("branch-owner", `wallet:admin --wallet ${company.treasury}`).token,
        screens: ["Overview", "Actions", "Wallets", "Address book", "Audit log"],
        buttons: ["Lock my wallets", "Lock", "Set mode", "Set approvals", "Revoke", "Revoke", "Unlink"],
      },
    };
    /** @type {Record<string, string[]>} */
    const loaded = {
      Overview: ["For payroll-bot", "Nothing is waiting", "This month"],
      Actions: ["No Action yet"],
      Wallets: ["$500.00 left"],
      "Address book": ["No address has a name"],
      "Audit log": ["was refused"],
    };
    page.on("response", (answer) => answer.status() > 401 && refused.push(answer.url()));
    for (const [role, { token, screens, buttons }] of Object.entries(roles)) {
      await become(page, token);
      assert.deepEqual(await page.getByRole("navigation").getByRole("link").allTextContents(), screens, role);
      const offered = [];
      for (const screen of screens) {
        await follow(page, screen);
        for (const words of loaded[screen]) await sees(page, words);
        offered.push(...(await page.getByRole("main").getByRole("button").allTextContents()));
      }
      assert.deepEqual([offered, refused], [buttons, []], role);
    }
    await follow(page, "Overview");
    await press(page, "Lock my wallets");
    await sees(page, "Locked: 1 of the 1 wallet that your token can see.");
    assert.equal((await company.policy(company.manual)).mode, "manual");
    await page.goto(`${company.url}/review/people`);
    await sees(page, "Your token does not reach this screen.");
  },
);
