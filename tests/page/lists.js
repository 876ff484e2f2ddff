// The list of Actions: its rows, its search, and keeping the reader's place.

import assert from "node:assert/strict";
import { press, sees } from "./harness/browser.js";
import { follow } from "./harness/owner.js";
import { eventually } from "./harness/processes.js";
import { freshAddress } from "./harness/scene.js";
import { inCompany } from "./harness/shared.js";

inCompany(
  "rows say to whom, what for and by whom, are searched and filtered, and keep their place",
  async ({ page }, company) => {
    const [known, other] = [freshAddress(), freshAddress()];
    await company.treasurer("PUT", "address-book/Web hosting", { address: known });
    await company.grant();
    const paid = await company.reaches(await company.pay(known, "7", { reference: "HOSTING-1" }), "completed");
    const propose = (/** @type {number} */ number) =>
      company.commit([{ to: other, value: String(number) }], { wallet: company.manual, reference: `TIP-${number}` });
    /** @type {any[]} */
    const open = [];
    for (let number = 1; number <= 22; number++) open.push(await propose(number));

    await follow(page, "Actions");
    const rows = page.locator(".actions a");
    const row = (/** @type {{ id: string }} */ { id }) => page.locator(`a[href="${id}"]`);
    /** @param {{ id: string }[]} actions */
    const shows = (actions) =>
      eventually(`${actions.length} rows`, async () => {
        const ids = await rows.evaluateAll((links) => links.map((link) => link.getAttribute("href")));
        return String(ids.sort()) === String(actions.map(({ id }) => id).sort());
      });
    await page.getByLabel("Status").selectOption("ended");
    await shows([paid]);
    for (const words of [`Web hosting ${known}`, "HOSTING-1", "payroll-bot", "Completed"]) await sees(row(paid), words);
    await page.getByLabel("Status").selectOption("Any");
    const search = page.getByRole("searchbox");
    for (const [typed, found] of /** @type {const} */ ([
      ["tip-22", [open[21]]],
      ["web host", [paid]],
      ["nobody", []],
    ])) {
      await search.fill(typed);
      await shows([...found]);
    }
    await sees(page, "No Action matches");
    await search.fill("x".repeat(2000));
    await sees(page.getByRole("alert"), "printable characters");

    await search.fill("tip");
    await press(page, "Show more");
    await shows(open);
    assert.equal(await page.getByRole("alert").innerText(), "");
    await row(open[0]).focus();
    open.push(await propose(23));
    await shows(open);
    const isFocused = () => row(open[0]).evaluate((link) => link === document.activeElement);
    assert.ok(await isFocused(), "an arrival took the keyboard");
    await row(open[0]).scrollIntoViewIfNeeded();
    const scroll = await page.evaluate(() => scrollY);
    await page.keyboard.press("Enter");
    await page.waitForURL(open[0].reviewUrl);
    await page.goBack();
    await shows(open);
    await eventually("the keyboard's place", isFocused);
    assert.ok(scroll > 0);
    assert.deepEqual([await search.inputValue(), await page.evaluate(() => scrollY)], ["tip", scroll]);

    await page.getByLabel("To", { exact: true }).fill("2020-01-01");
    await shows([]);
  },
);
