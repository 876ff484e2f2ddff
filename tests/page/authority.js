// Wallets, modes, grants and held Actions.

import { Keypair, PublicKey, SystemProgram, Transaction } from "@solana/web3.js";
import assert from "node:assert/strict";
import { erc20Abi } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { press, region, sees } from "./harness/browser.js";
import { confirm, exactly, follow, holdBack } from "./harness/owner.js";
import { eventually } from "./harness/processes.js";
import { call, freshAddress } from "./harness/scene.js";
import { asOwner, inMode, scene } from "./harness/shared.js";
import { announceWallets } from "./harness/wallets.js";

const { dev, owner } = scene;

/** @param {string} address */
const modeOf = async (address) =>
  (await owner("GET", "wallets")).wallets.find((/** @type {any} */ one) => one.address === address)?.mode;

asOwner(
  "a wallet of each family that loads late is linked, set to a mode, locked at one click and unlinked",
  async ({ page, evm, svm }) => {
    evm.account = privateKeyToAccount(generatePrivateKey());
    svm.key = Keypair.generate();
    await page.goto(`${dev.url}/review/wallets`);
    await sees(page, "This browser has no Solana wallet.");
    await page.evaluate(announceWallets, "Late Wallet");
    for (const [family, address] of [
      ["EVM", evm.account.address],
      ["Solana", svm.key.publicKey.toBase58()],
    ]) {
      const release = await holdBack(page, "POST", /challenges$/);
      await press(page, `Link ${family} account`);
      await sees(page, "Confirm the message in your wallet.");
      release();
      await sees(page, `${address} is linked.`);
      const card = region(page, `Wallet ${address}`);
      await card.getByLabel("Mode").selectOption("client_auto");
      assert.equal(await modeOf(address), "manual");
      await press(card, "Set mode");
      await card.locator(".badge", { hasText: "Client automatic" }).waitFor();
      assert.equal(await modeOf(address), "client_auto");
      await exactly(card, "Lock").click();
      await sees(card, "It was Client automatic before.");
      assert.equal(await modeOf(address), "denied");
      await press(card, "Unlink");
      await confirm(page, "Unlink");
      await card.waitFor({ state: "detached" });
      assert.equal(await modeOf(address), undefined);
    }
  },
  { walletName: null },
);

/**
 * @param {import("playwright-core").Page} page
 * @param {string} wallet
 */
const openForm = (page, wallet) => page.goto(`${dev.url}/review/grant?wallet=${wallet}&to=pay`);

/** @param {import("playwright-core").Page} page */
async function create(page) {
  await press(page, "Read it back");
  await press(page, "Create grant");
  await page.waitForURL("**/wallets");
}

asOwner(
  "a grant is written in token units, shows what is left, holds the rest for release, and is revoked",
  async ({ page, evm }) => {
    const [token, payee] = [await scene.token("USDC", 6, [dev.evm.address, 10n ** 9n]), freshAddress()];
    const pay = (/** @type {number} */ amount) =>
      scene.commit("evm", { actions: [call(token, "transfer(address,uint256)", payee, amount)] });
    const grants = async () => (await owner("GET", `wallets/${dev.evm.address}/grants`)).grants;
    await openForm(page, dev.evm.address);
    const card = region(page, `Wallet ${dev.evm.address}`);
    await press(page, "Add a budget");
    const [coin, tokens] = await page.getByRole("group", { name: "Budget" }).all();
    await coin.getByLabel("Limit per period").fill("0.1");
    await page.getByLabel("Who may be paid").fill(`${payee}\r\n`);
    await page.getByLabel("What it does not cover").selectOption("ask");
    await tokens.getByLabel("Counted in").selectOption("Another token");
    for (const [asset, total, refusal] of [
      [payee, "1", "gives no decimals"],
      [token, "100,5", "a comma"],
      [token, "0.0000001", "more decimals"],
    ]) {
      await tokens.getByLabel("Token address").fill(asset);
      await tokens.getByLabel("Limit per period").fill(total);
      await press(page, "Read it back");
      await sees(page.getByRole("alert"), refusal);
    }
    await sees(tokens, "Amounts are in USDC, which has 6 decimals.");
    await tokens.getByLabel("Limit per period").fill("100.5");
    await create(page);
    await sees(card, "100.5 USDC left of 100.5 USDC");
    const [{ budgets, recipients }] = await grants();
    assert.deepEqual(
      [budgets.map((/** @type {any} */ one) => one.perWindow), recipients],
      [["100000000000000000", "100500000"], [payee]],
    );

    await inMode("auto", async () => {
      await scene.reaches(await pay(60_000_000), "completed");
      await sees(card, "40.5 USDC left of 100.5 USDC");
      await page.goto((await pay(70_000_000)).reviewUrl);
      await sees(page, "It needs more than is left of a budget.");
      assert.equal(await page.getByRole("button", { name: "Approve with" }).count(), 0);
      await press(page, "Release");
      await sees(page, "It went as simulated.");
    });
    assert.equal(
      await scene.anvil.readContract({ address: token, abi: erc20Abi, functionName: "balanceOf", args: [payee] }),
      130_000_000n,
    );
    assert.deepEqual(evm.prompts, []);

    await follow(page, "Wallets");
    await press(card, "Revoke");
    await confirm(page, "Revoke");
    await sees(card, "The server signs nothing unasked");
    assert.deepEqual(await grants(), []);
  },
);

asOwner("why a node refuses a transaction is shown as text", async ({ page }) => {
  const action = await scene.commit("evm", { actions: [call(freshAddress(), "note(uint256)", 1)] });
  const sendFailure = "the node refused the transaction: <b>txpool is full</b>";
  await page.route(`**/actions/${action.id}*`, async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, json: { ...(await response.json()), sendFailure } });
  });
  await page.goto(action.reviewUrl);
  await sees(page, "No node has taken the transaction.");
  await sees(page, sendFailure);
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await press(page, "Reject");
});

/**
 * A mint of the SPL Token program, with no metadata.
 * @param {number} decimals
 */
async function newMint(decimals) {
  const [{ surfpool, solanaKey }, mint, space] = [scene, Keypair.generate(), 82];
  const programId = new PublicKey("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
  const lamports = await surfpool.getMinimumBalanceForRentExemption(space);
  const INITIALIZE_MINT_2 = 20;
  const transaction = new Transaction().add(
    SystemProgram.createAccount({
      fromPubkey: solanaKey.publicKey,
      newAccountPubkey: mint.publicKey,
      lamports,
      space,
      programId,
    }),
    {
      programId,
      keys: [{ pubkey: mint.publicKey, isSigner: false, isWritable: true }],
      data: Buffer.from([INITIALIZE_MINT_2, decimals, ...solanaKey.publicKey.toBytes(), 0]),
    },
  );
  await surfpool.sendTransaction(transaction, [solanaKey, mint]);
  await eventually("the mint", () => surfpool.getAccountInfo(mint.publicKey));
  return mint.publicKey.toBase58();
}

asOwner("a Solana grant is written in SOL and in a mint's own decimals", async ({ page }) => {
  const mint = await newMint(4);
  await openForm(page, dev.svm.address);
  const card = region(page, `Wallet ${dev.svm.address}`);
  await press(page, "Add a budget");
  await page.getByLabel("Counted in").last().selectOption("Another token");
  await page.getByLabel("Token address").last().fill(mint);
  for (const limit of await page.getByLabel("Limit at a time").all()) await limit.fill("2.5");
  await create(page);
  await sees(card, "At most 2.5 SOL at a time");
  const { grants } = await owner("GET", `wallets/${dev.svm.address}/grants`);
  assert.deepEqual(grants[0].budgets, [
    { chain: "localnet", asset: "native", perCommit: "2500000000", left: null },
    { chain: "localnet", asset: mint, perCommit: "25000", left: null },
  ]);
  await owner("DELETE", `grants/${grants[0].id}`);
});

asOwner("a grant can name a function, a debt budget and a tolerance, and ask for enforcement", async ({ page }) => {
  const [token, bank] = [await scene.token("USDC", 6), freshAddress()];
  await openForm(page, dev.evm.address);
  await page.getByLabel("Counted in").selectOption("Another token");
  await page.getByLabel("Token address").fill(token);
  await page.getByLabel("Limit per period").fill("1.5");
  await page.getByLabel("What it limits").selectOption("debt");
  await page.getByText("More terms").click();
  await page.getByLabel("Contracts that may be called").fill(`${token}\r\n${bank}: take(uint128, address)\n`);
  await page.getByLabel("Widest tolerance").fill("2.3");
  await page.getByLabel("Cover only what the chain enforces").check();
  await create(page);
  await sees(page, /borrow up to 1.5 USDC.*only where the chain enforces it/);
  const [grant] = (await owner("GET", `wallets/${dev.evm.address}/grants`)).grants;
  await owner("DELETE", `grants/${grant.id}`);
  assert.deepEqual(grant.targets, [token, { address: bank, functions: ["take(uint128, address)"] }]);
  const [{ kind, perWindow }] = grant.budgets;
  assert.deepEqual([kind, perWindow, grant.maxToleranceBps, grant.enforced], ["debt", "1500000", 230, true]);
});
