// A node or a server that stops answering is said to have, until it answers again.

import assert from "node:assert/strict";
import { press, sees } from "./harness/browser.js";
import { freshAddress } from "./harness/scene.js";
import { asOwner, inCompany, scene } from "./harness/shared.js";

inCompany("while the node is down no wallet is asked, and the page says why", async ({ page, evm }, company) => {
  const payee = freshAddress();
  const { reviewUrl } = await company.pay(payee, "5", { wallet: company.manual });
  company.node.isDown = true;
  await page.goto(reviewUrl);
  await sees(page, "It could not be simulated again.");
  await press(page, "Approve with");
  await sees(page.getByRole("alert"), "wallet was not asked");
  assert.deepEqual(evm.prompts, []);

  company.node.isDown = false;
  await sees(page, "it still stands");
  assert.equal(await page.getByRole("alert").innerText(), "");
  await press(page, "Approve with");
  await sees(page, "It went as simulated.");
  assert.equal(await company.balance(payee), 5_000_000n);
});

asOwner("a server that hangs is noticed while its requests are still open", async ({ page }) => {
  await page.goto((await scene.commit("evm", { actions: [{ to: freshAddress(), value: "1" }] })).reviewUrl);
  await sees(page, "it still stands");
  /** @type {import("playwright-core").Route[]} */
  const hung = [];
  await page.route("**/v1/**", (route) => void hung.push(route));
  const warning = page.getByText("The server does not answer. What you see may be out of date.");
  await warning.waitFor();
  const poll = hung.find((route) => route.request().url().includes("/actions/"));
  assert.equal(poll?.request().failure(), null);
  await page.unrouteAll();
  await warning.waitFor({ state: "detached" });
});

asOwner("an error goes once the Action that it was about has moved on", async ({ page }) => {
  const action = await scene.commit("evm", { actions: [{ to: freshAddress(), value: "1" }] });
  await page.goto(action.reviewUrl);
  await page.route("**/result", (route) => route.abort());
  await press(page, "Reject");
  await sees(page.getByRole("alert"), "may or may not have been done");
  await scene.agent("POST", `actions/${action.id}/result`, { revision: action.revision, result: { status: "rejected" } });
  await sees(page, "It was rejected.");
  assert.equal(await page.getByRole("alert").innerText(), "");
});
