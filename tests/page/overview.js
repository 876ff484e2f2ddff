// What was spent, budgets, what is stuck, and the export.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { press, region, sees } from "./harness/browser.js";
import { eventually } from "./harness/processes.js";
import { freshAddress } from "./harness/scene.js";
import { asOwner, inCompany, scene } from "./harness/shared.js";

const [ZONE, OFFSET_SECONDS] = ["Asia/Kathmandu", 5.75 * 3600];

inCompany(
  "spending is shown by the owner's days, by asset and by agent, with budgets and an export",
  async ({ page, requested }, company) => {
    const { anvil } = scene;
    const payee = freshAddress();
    const spent = region(page, "Spent");
    await sees(spent.getByRole("group", { name: "Today" }), "$0.00");
    await company.grant();
    await company.grant({
      budgets: [company.points, "native"].map((asset) => ({ chain: 31337, asset, perCommit: String(10n ** 17n) })),
    });
    const coin = await anvil.getBalance({ address: company.treasury });
    await company.reaches(await company.pay(payee, "160", { reference: "INV-1" }), "completed");
    await company.reaches(await company.pay(payee, "25", {}, company.points), "completed");
    const fees = (Number(coin - (await anvil.getBalance({ address: company.treasury }))) / 1e18) * 2000;
    const total = `Over $${(160 + fees).toFixed(2)}`;
    await page.reload();
    for (const name of ["Today", "This month"]) await sees(spent.getByRole("group", { name }), total);
    const row = (/** @type {string} */ name) => spent.getByRole("row", { name }).getByRole("cell").allTextContents();
    assert.deepEqual((await row("USDC")).slice(1), ["$160.00160 USDC", "$160.00160 USDC"]);
    assert.deepEqual((await row("PTS")).slice(1), ["Not priced25 PTS", "Not priced25 PTS"]);
    assert.deepEqual(await row("payroll-bot"), ["payroll-bot", total, total]);
    assert.equal(await spent.getByRole("img", { name: "Spending on each day" }).locator(".unpriced").count(), 1);
    await spent.getByText("By day").click();
    await sees(spent.getByRole("definition"), total);
    const bounds = requested.flatMap((url) => /summary\?from=(\d+)&to=(\d+)/.exec(url)?.slice(1) ?? []);
    assert.deepEqual([...new Set(bounds.map((time) => (Number(time) + OFFSET_SECONDS) % 86_400))], [0]);

    const [{ left, allReturnsBy }] = (await company.grants())
      .flatMap(({ budgets }) => budgets)
      .filter(({ asset }) => asset === "usd");
    const format = new Intl.DateTimeFormat("en-US", { dateStyle: "medium", timeStyle: "short", timeZone: ZONE });
    await sees(region(page, "Budgets"), `$${(Math.floor(left * 100) / 100).toFixed(2)} left of $500.00`);
    await sees(
      region(page, "Budgets"),
      new RegExp(`Resets ${format.format(allReturnsBy * 1000).replace(/\s/g, "\\s")}`),
    );

    await spent.getByText("Export", { exact: true }).click();
    const saved = async () => {
      const [download] = await Promise.all([page.waitForEvent("download"), press(spent, "Download CSV")]);
      return readFileSync(await download.path(), "utf8");
    };
    const headers = { authorization: `Bearer ${company.treasurer.token}` };
    const whole = await fetch(`${company.url}/v1/spending?format=csv`, { headers }).then((answer) => answer.text());
    assert.match(whole, /INV-1/);
    assert.equal((await saved()).trim(), whole.trim());
    await spent.getByLabel("Last day").fill("2020-01-31");
    await press(spent, "Download CSV");
    await sees(spent, "The last day is before the first.");
    await spent.getByLabel("First day").fill("2020-01-01");
    assert.doesNotMatch(await saved(), /INV-1/);
  },
  { timezoneId: ZONE, locale: "en-US" },
);

asOwner(
  "a day on which the clocks change is asked for by itself",
  async ({ page }) => {
    await page.goto(`${scene.dev.url}/review/contacts`);
    const seconds = (/** @type {string} */ time) => Date.parse(time) / 1000;
    const [first, short, next, last] = [
      "03-01T00:00-05:00",
      "03-14T00:00-05:00",
      "03-15T00:00-04:00",
      "04-01T00:00-04:00",
    ].map((time) => seconds(`2027-${time}`));
    const runs = await page.evaluate(
      `import("./files/days.js").then((days) => days.evenRuns(days.daysOfMonth(${next})))`,
    );
    assert.deepEqual(runs, [
      { from: first, to: short },
      { from: short, to: next },
      { from: next, to: last },
    ]);
  },
  { timezoneId: "America/New_York" },
);

inCompany("an Action that no node takes is shown as stuck, with why, until it goes on", async ({ page }, company) => {
  const payee = freshAddress();
  await company.grant();
  company.node.refuses = "eth_sendRawTransaction";
  const action = await company.pay(payee, "1");
  const { sendFailure } = await eventually("the failure", async () => {
    const current = await company.treasurer("GET", `actions/${action.id}`);
    return current.sendFailure && current;
  });
  const row = region(page, "Refused or stuck").locator(`a[href="${action.id}"]`);
  await sees(row, sendFailure);
  company.node.refuses = null;
  await row.waitFor({ state: "detached" });
  await company.reaches(action, "completed");
  assert.equal(await company.balance(payee), 1_000_000n);
});
