// An Action is simulated again before anyone signs it, and its result is where the owner is looking.

import assert from "node:assert/strict";
import { erc20Abi, formatEther, parseAbi } from "viem";
import { assertAccessible, press, region, sees, signIn } from "./harness/browser.js";
import { publishPrice } from "./harness/feed.js";
import { signInLink } from "./harness/processes.js";
import { call, freshAddress } from "./harness/scene.js";
import { asOwner, asStranger, inCompany, scene } from "./harness/shared.js";
import { openPrompt } from "./harness/wallets.js";

/** @import { Page } from "playwright-core" */

const { anvil, dev } = scene;
const PHONE = { viewport: { width: 390, height: 700 } };

/** @param {Page} page */
const buttons = (page) => region(page, "Decision").getByRole("button").allInnerTexts();

asOwner("a price that moved since the proposal is shown on opening, and nothing can be signed", async ({ page }) => {
  const { sold, exchange, actions } = await scene.swap();
  const action = await scene.commit("evm", { actions });
  await scene.give(sold, exchange, 3_000_000_000_000n);
  await page.goto(action.reviewUrl);
  await sees(region(page, "Decision"), "It would now go worse than was proposed.");
  assert.deepEqual(await buttons(page), ["Simulate again", "Reject"]);
  await assertAccessible(page);

  // Another trader makes the same swap, to learn what it pays now.
  await anvil.writeContract({ address: sold, abi: erc20Abi, functionName: "approve", args: [exchange, 1_500_000_000n] });
  await anvil.mine({ blocks: 1 });
  const abi = parseAbi(["function swap(address, uint256, uint256) returns (uint256)"]);
  const { result } = await anvil.simulateContract({ address: exchange, abi, functionName: "swap", args: [sold, 1_500_000_000n, 1n] });
  await sees(region(page, "What would happen now"), `+${formatEther(result)} WETH`);
}, PHONE);

asOwner("a price that moves after the page was opened keeps the wallet from being asked", async ({ page, evm }) => {
  const { sold, exchange, actions } = await scene.swap();
  const move = () => scene.give(sold, exchange, 3_000_000_000_000n);
  await page.goto((await scene.commit("evm", { actions })).reviewUrl);
  await sees(page, "it still stands");
  await move();
  await press(page, "Approve with");
  await sees(page, "It would now go worse than was proposed.");
  assert.equal(evm.prompts.length, 0);

  await page.goto((await scene.commit("evm", { actions })).reviewUrl);
  evm.script = [(confirm) => move().then(confirm)];
  await press(page, "Approve with");
  await page.getByRole("button", { name: "Simulate again" }).waitFor();
  assert.deepEqual(
    evm.prompts.map(({ to }) => to),
    [sold],
  );
});

asOwner("a payment that the balance no longer covers says so, and can go on once it does", async ({ page }) => {
  const [token, payees] = [await scene.token("USDC", 6, [dev.evm.address, 100n]), [freshAddress(), freshAddress()]];
  const pay = (/** @type {string} */ to) => scene.commit("evm", { actions: [call(token, "transfer(address,uint256)", to, 70)] });
  const [first, second] = [await pay(payees[0]), await pay(payees[1])];
  await page.goto(first.reviewUrl);
  await press(page, "Approve with");
  await sees(page, "It went as simulated.");
  await page.goto(second.reviewUrl);
  await sees(page, "It would now fail.");
  assert.deepEqual(await buttons(page), ["Simulate again", "Reject"]);
  await scene.give(token, dev.evm.address, 40n);
  await press(page, "Simulate again");
  await press(page, "Approve with");
  await sees(page, "It went as simulated.");
  assert.equal(await anvil.readContract({ address: token, abi: erc20Abi, functionName: "balanceOf", args: [payees[1]] }), 70n);
});

asOwner("a later step's own deadline sets the clock, and once it has passed no step is sent", async ({ page, evm }) => {
  const { actions } = await scene.swap();
  const expires_at = Math.floor(Date.now() / 1000) + 10;
  await page.goto((await scene.commit("evm", { actions: [actions[0], { ...actions[1], expires_at }] })).reviewUrl);
  await sees(region(page, "Decision"), /^(\d+ s left|Time is up)$/);
  await sees(page, "Time is up");
  await sees(page, "It would now fail.");
  assert.deepEqual([await buttons(page), evm.prompts], [["Simulate again", "Reject"], []]);
});

asOwner("a step that follows one that the node cannot trace is said not to be simulated again", async ({ page, evm }) => {
  const address = freshAddress();
  const action = await scene.commit("evm", { actions: ["1", "10"].map((value) => ({ to: address, value })) });
  // Anvil traces everything, so the answers of a server whose node does not are stood in for.
  await page.route(`**/v1/actions/${action.id}`, async (route) => {
    const json = await (await route.fetch()).json();
    if (json.state === "submitted") json.outcome.legs[0].status = "unverified";
    await route.fulfill({ json });
  });
  await page.route("**/simulate", (route) =>
    evm.sent.length > 0 ? route.fulfill({ json: { verdict: "not_due" } }) : route.continue(),
  );
  const second = openPrompt();
  evm.script = [(confirm) => confirm(), second.person];
  await page.goto(action.reviewUrl);
  await press(page, "Approve with");
  await sees(page, "Confirm transaction 2 of 2 in your wallet. It was not simulated again");
  second.decline();
  await sees(page, "The rest was not simulated again.");
  assert.equal(await anvil.getBalance({ address }), 1n);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

asOwner(
  "on a phone, a swap that reverts ends in sight, with the approval that it left",
  async ({ page, evm }) => {
    const { sold, exchange, actions } = await scene.swap();
    const exacting = call(exchange, "swap(address,uint256,uint256)", sold, 1_500_000_000, 49n * 10n ** 16n);
    await page.goto((await scene.commit("evm", { actions: [actions[0], exacting] })).reviewUrl);
    evm.script = [(confirm) => confirm(), (confirm) => scene.give(sold, exchange, 3_000_000_000_000n).then(confirm)];
    await press(page, "Approve with");
    const standing = region(page, "An approval was left standing");
    await sees(standing, exchange);
    const args = /** @type {const} */ ([dev.evm.address, exchange]);
    const left = await anvil.readContract({ address: sold, abi: erc20Abi, functionName: "allowance", args });
    await sees(standing, `May take ${left / 10n ** 6n} USDC`);
    await sees(page, "Back to the overview");
    for (const shown of [page.getByText("It did not complete."), standing]) {
      const box = await shown.boundingBox();
      assert.ok(box && box.y >= 0 && box.y + box.height <= PHONE.viewport.height, JSON.stringify(box));
    }
    await assertAccessible(page);
  },
  PHONE,
);

inCompany("a trade shows its dollars, its loss and its prices, and who proposed it", async ({ page }, company) => {
  const { usdc, weth, manual } = company;
  const exchange = await scene.deploy("DemoExchange", "address, address", usdc, weth);
  await scene.give(usdc, exchange, 3_060_000_000_000n);
  await scene.give(weth, exchange, 10n ** 21n);
  const actions = [
    call(usdc, "approve(address,uint256)", exchange, 1_500_000_000),
    call(exchange, "swap(address,uint256,uint256)", usdc, 1_000_000_000, 1),
  ];
  await page.goto((await company.commit(actions, { wallet: manual, reference: "rebalance-7" })).reviewUrl);
  await sees(page, "Proposed by payroll-bot");
  await sees(page, "Reference rebalance-7");
  await sees(region(page, "Leaves your wallet"), /\$1\s000\.00/);
  await sees(region(page, "Prices"), /\$3\s000\.00Fixed by the operator/);
  await press(page, "Approve with");
  await sees(region(page, "An approval was left standing"), "May take 500 USDC");
  const got = Number(formatEther(await company.balance(manual, weth))) * 3000;
  await sees(region(page, "Arrives"), `$${got.toFixed(2)}`);
  const worst = await region(page, "Worst case").innerText();
  assert.ok(Math.abs(Number(/Loss\s+([\d.]+)%/.exec(worst)?.[1]) - (1000 - got) / 10) <= 0.01, worst);
  assert.match(worst, /Not enforced by the chain/);
});

asStranger("a feed's price is shown with its age, and a stale one as unknown", async ({ page }) => {
  const feed = freshAddress();
  const server = await scene.serve(`[[asset]]\nchain = 31337\naddress = "native"\nchainlink = "${feed}"`);
  /** @param {bigint} age */
  async function publish(age) {
    await publishPrice(scene, feed, 2500n, age);
    await page.goto((await server.pay(freshAddress())).reviewUrl);
  }
  await publish(600n);
  await signIn(page, signInLink(server, "shop"));
  await sees(region(page, "Prices"), /\$2\s500\.00Chainlink, of .*\(10 min.* before the proposal/);
  await publish(86_400n);
  await sees(region(page, "Prices"), "Unknown");
  assert.doesNotMatch(await region(page, "Leaves your wallet").innerText(), /\$/);
});
