// Reviewing, approving and rejecting on EVM. Anvil says what happened.

import assert from "node:assert/strict";
import { erc20Abi, formatEther, formatUnits, parseEther, verifyMessage, verifyTypedData } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { press, region, sees, signIn } from "./harness/browser.js";
import { operate } from "./harness/processes.js";
import { call, freshAddress } from "./harness/scene.js";
import { asOwner, asStranger, inMode, scene } from "./harness/shared.js";
import { DECLINED } from "./harness/wallets.js";

const { anvil, dev } = scene;

/** @param {`0x${string}`} address A token's. */
const balance = (address) =>
  anvil.readContract({ address, abi: erc20Abi, functionName: "balanceOf", args: [dev.evm.address] });

/** @param {import("playwright-core").Page} page */
const comparedWeth = (page) => page.getByRole("row").filter({ hasText: "WETH" }).getByRole("cell").allTextContents();

asOwner(
  "a swap arrives in the overview, is approved on the right chain, and ends in the history",
  async ({ page, evm }) => {
    const { sold, bought, exchange, actions } = await scene.swap();
    await page.goto(dev.url);
    await page.waitForResponse(/open=true/);
    const action = await scene.commit("evm", { actions });
    await page.locator(`a[href="${action.id}"]`).click();
    await sees(region(page, "Leaves your wallet"), "−1500 USDC");
    await sees(region(page, "Leaves your wallet"), sold);
    await sees(region(page, "Approvals"), exchange);
    await sees(region(page, "What the caller says"), "Rebalance into ETH");
    await sees(region(page, "Origin and payload"), action.digest);
    await sees(region(page, "Decision"), /1[345] min.* left/);
    const promised = await region(page, "Arrives").locator(".figure").textContent();
    const pictured = await region(page, "Asset flow").locator(".arrow, .party").allTextContents();
    await region(page, "Asset flow").locator(".arrow", { hasText: "USDC" }).getByLabel("goes to").waitFor();
    await region(page, "Asset flow").locator(".arrow", { hasText: "WETH" }).getByLabel("comes from").waitFor();

    evm.chainId = 1;
    await press(page, "Approve with");
    await sees(page, "It went as simulated.");
    assert.deepEqual(
      evm.prompts.map(({ to, walletChain }) => [to, walletChain]),
      [
        [sold, 31337],
        [exchange, 31337],
      ],
    );
    const received = `${formatEther(await balance(bought))} WETH`;
    assert.equal(promised, `+${received}`);
    assert.deepEqual(pictured, ["Your wallet", "1500 USDCStep 2", `${received}Step 2`, exchange]);
    assert.deepEqual(await comparedWeth(page), [promised, promised]);

    await page.getByRole("link", { name: "Actions", exact: true }).click();
    await sees(page.locator(`a[href="${action.id}"]`), "Completed");
  },
);

asOwner(
  "a swap whose price moves while the wallet is asked shows both amounts, and the list the real one",
  async ({ page, evm }) => {
    const { sold, bought, exchange, actions } = await scene.swap();
    const action = await scene.commit("evm", { actions });
    await page.goto(action.reviewUrl);
    const promised = await region(page, "Arrives").locator(".figure").textContent();
    evm.script = [(confirm) => confirm(), (confirm) => scene.give(sold, exchange, 3_000_000_000_000n).then(confirm)];
    await press(page, "Approve with");
    await sees(page, "It did not go as it was simulated.");
    const real = `+${formatEther(await balance(bought))} WETH`;
    assert.deepEqual(await comparedWeth(page), [promised, real]);
    await page.getByRole("link", { name: "Actions", exact: true }).click();
    await sees(page.locator(`a[href="${action.id}"]`), real);
  },
);

asOwner("a rejected Action leaves the overview, and no wallet is asked", async ({ context, page, evm }) => {
  const action = await scene.commit("evm", { actions: [{ to: freshAddress(), value: "1" }] });
  const overview = await context.newPage();
  await overview.goto(dev.url);
  await overview.locator(`a[href="${action.id}"]`).waitFor();
  await page.goto(action.reviewUrl);
  await press(page, "Reject");
  await sees(page, "It was rejected.");
  await scene.reaches(action, "rejected");
  await overview.locator(`a[href="${action.id}"]`).waitFor({ state: "detached" });
  assert.deepEqual(evm.prompts, []);
});

asOwner(
  "a wrong account, an unknown chain and a declined prompt send nothing and leave the Action open",
  async ({ page, evm }) => {
    const address = freshAddress();
    const value = parseEther("1.000000000000000001");
    await page.goto((await scene.commit("evm", { actions: [{ to: address, value: String(value) }] })).reviewUrl);
    await sees(page, "−1.000000000000000001 ETH");

    const { account } = evm;
    evm.account = privateKeyToAccount(generatePrivateKey());
    await press(page, "Approve with");
    await sees(page, `but this needs ${dev.evm.address}`);
    await page.evaluate(() => dispatchEvent(new Event("wallet:accountsChanged")));
    assert.equal(await page.getByRole("alert").innerText(), "");
    Object.assign(evm, { account, chainId: 1, knownChains: [1] });
    await press(page, "Approve with");
    await sees(page, "Add that network to it first.");
    assert.deepEqual(evm.prompts, []);

    Object.assign(evm, { chainId: 31337, script: [() => Promise.reject(DECLINED)] });
    await press(page, "Approve with");
    await sees(page, "The wallet declined");
    await press(page, "Approve with");
    await sees(page, "It went as simulated.");
    assert.equal(await anvil.getBalance({ address }), value);
  },
);

asOwner("each critical finding needs its own acknowledgement", async ({ page }) => {
  const [token, spender] = [await scene.token("USDC", 6, [dev.evm.address, 9n]), freshAddress()];
  const actions = [
    call(token, "approve(address,uint256)", spender, 2n ** 256n - 1n),
    call(token, "transfer(address,uint256)", token, 5),
  ];
  await page.goto((await scene.commit("evm", { actions })).reviewUrl);
  await sees(page, "May take all your USDC");
  await sees(page, `−${formatUnits(5n, 6)} USDC`);

  const [approve, boxes] = [page.getByRole("button", { name: "Approve with" }), await page.getByRole("checkbox").all()];
  assert.equal(boxes.length, 2);
  for (const box of boxes) {
    assert.ok(await approve.isDisabled());
    await box.check();
  }
  await approve.click();
  await sees(page, "It went as simulated.");
});

asOwner("a personal message and a permit are shown whole and signed", async ({ page }) => {
  /** @param {object} payload @param {string} shown */
  async function signature(payload, shown) {
    const action = await scene.commit("evm", { message: { payload } });
    await page.goto(action.reviewUrl);
    await sees(page, shown);
    await sees(region(page, "Worst case"), "whoever holds the signature can use it later");
    assert.doesNotMatch(await page.locator("main").innerText(), /enforced|a contract can change/);
    await press(page, "Approve with");
    return (await scene.reaches(action, "completed")).result.outputs[0].signature;
  }
  const { address } = dev.evm;
  const message = "Sign in to café.example\nNonce: 7";
  assert.ok(
    await verifyMessage({
      address,
      message,
      signature: await signature({ kind: "evm_personal", message }, "Nonce: 7"),
    }),
  );

  const [token, spender] = [await scene.token("USDC", 6), await scene.token("OTHER", 6)];
  const fields = Object.entries({
    owner: "address",
    spender: "address",
    value: "uint256",
    nonce: "uint256",
    deadline: "uint256",
  });
  const permit = {
    types: { Permit: fields.map(([name, type]) => ({ name, type })) },
    primaryType: /** @type {const} */ ("Permit"),
    domain: { name: "USDC", chainId: 31337, verifyingContract: token },
    message: { owner: address, spender, value: "9007199254740993", nonce: "0", deadline: String(2n ** 256n - 1n) },
  };
  const signed = await signature({ kind: "evm_typed_data", typed_data: permit }, "May take 9007199254.740993 USDC");
  assert.ok(await verifyTypedData({ address, ...permit, signature: signed }));
});

asOwner("a signature is thrown away if the wallet was locked while it was being made", async ({ page, evm }) => {
  const action = await scene.commit("evm", {
    message: { payload: { kind: "evm_personal", message: "Sign in to venue.example" } },
  });
  await page.goto(action.reviewUrl);
  await inMode("manual", async () => {
    evm.script = [
      (confirm) => scene.owner("PUT", `wallets/${dev.evm.address}/policy`, { mode: "denied" }).then(confirm),
    ];
    await press(page, "Approve with");
    await sees(page, "the signature was thrown away");
  });
  assert.equal((await scene.reaches(action, "failed")).result, undefined);
});

asStranger("an Action that has expired offers nothing", async ({ page }) => {
  const server = await scene.serve("action_ttl_seconds = 1");
  const { reviewUrl } = await server.pay(freshAddress());
  await page.goto(reviewUrl);
  await signIn(
    page,
    operate(server.home, "token create --account shop --scope wallet:admin,agent:actions:resolve").token,
  );
  await sees(page, "It expired.");
  assert.equal(await region(page, "Decision").getByRole("button").count(), 0);
});

asOwner("each of several recipients is shown with its own share", async ({ page }) => {
  const actions = ["0.25", "0.5"].map((ether) => ({ to: freshAddress(), value: String(parseEther(ether)) }));
  await page.goto((await scene.commit("evm", { actions })).reviewUrl);
  for (const words of ["−0.75 ETH", "0.25 ETH", "0.5 ETH"]) await sees(region(page, "Leaves your wallet"), words);
});
