// A trade's amounts can stay as they were while the prices behind its loss move.

import assert from "node:assert/strict";
import { erc20Abi } from "viem";
import { assertAccessible, press, region, sees, signIn } from "./harness/browser.js";
import { publishPrice } from "./harness/feed.js";
import { signInLink } from "./harness/processes.js";
import { freshAddress } from "./harness/scene.js";
import { asStranger, inCompany, scene } from "./harness/shared.js";

asStranger("a trade shows the loss of now, stops past its worst case, and asks before it goes unpriced", async ({ page, evm }) => {
  const [{ sold, bought, actions }, feed] = [await scene.swap(), freshAddress()];
  const assets = [`address = "${sold}"\nname = "USDC"\nusd = "1"`, `address = "${bought}"\nname = "WETH"\nchainlink = "${feed}"`];
  await publishPrice(scene, feed, 2940n);
  const server = await scene.serve(assets.map((asset) => `[[asset]]\nchain = 31337\n${asset}`).join("\n"));
  await page.goto((await server.commit(actions)).reviewUrl);
  await signIn(page, signInLink(server, "shop"));
  await sees(page, "it still stands");
  assert.equal(await region(page, "What it is worth now").count(), 0);

  await publishPrice(scene, feed, 2931n);
  await page.reload();
  await sees(region(page, "Prices, now"), /\$2\s931\.00/);
  const shown = await region(page, "Worst case, now").innerText();
  await sees(page, "it still stands");
  await assertAccessible(page);

  await publishPrice(scene, feed, 2800n);
  await press(page, "Approve with");
  await sees(page, "It would now go worse than was proposed.");
  await publishPrice(scene, feed, 2940n, 86_400n);
  await press(page, "Simulate again");
  await sees(page, "Its price is no longer known.");
  assert.ok(await page.getByRole("button", { name: "Approve with" }).isDisabled());
  assert.deepEqual(evm.prompts, []);
  await page.getByLabel("I accept signing it without knowing its loss").check();
  await press(page, "Approve with");
  await sees(page, "It went as simulated.");

  const args = /** @type {const} */ ([scene.dev.evm.address]);
  const got = Number(await scene.anvil.readContract({ address: bought, abi: erc20Abi, functionName: "balanceOf", args }));
  const loss = (1500 - (got / 1e18) * 2931) / 15;
  assert.ok(Math.abs(Number(/Loss\s+([\d.]+)%/.exec(shown)?.[1]) - loss) <= 0.01, shown);
});

inCompany("a held Action whose price has become unknown offers no release, and nothing to accept", async ({ page }, company) => {
  await company.grant({ otherwise: "ask" });
  // The company's prices are fixed, so the verdict is stood in for.
  await page.route("**/simulate", (route) => route.fulfill({ json: { verdict: "unvalued", reason: "the feed is stale" } }));
  await page.goto((await company.pay(freshAddress(), "600")).reviewUrl);
  const decision = region(page, "Decision");
  await sees(decision, "Its price is no longer known.");
  assert.deepEqual(await decision.getByRole("button").allInnerTexts(), ["Simulate again", "Reject"]);
  assert.equal(await decision.getByRole("checkbox").count(), 0);
});
