// Reviewing, approving and rejecting on Solana. Surfpool says what happened.

import { ComputeBudgetProgram, Keypair, LAMPORTS_PER_SOL as SOL, SystemProgram } from "@solana/web3.js";
import assert from "node:assert/strict";
import { press, region, sees } from "./harness/browser.js";
import { eventually } from "./harness/processes.js";
import { asOwner, scene } from "./harness/shared.js";

const { surfpool, solanaPayments } = scene;
const freshKey = () => Keypair.generate().publicKey;

asOwner(
  "two Solana transactions are sent in order, once the account and the cluster are right",
  async ({ page, svm }) => {
    const payee = freshKey();
    await page.goto((await scene.commit("svm", solanaPayments(payee, [SOL, SOL / 2]))).reviewUrl);
    await sees(region(page, "Leaves your wallet"), "−1.5 SOL");
    await sees(region(page, "Leaves your wallet"), payee.toBase58());

    const { key, chains } = svm;
    svm.key = Keypair.generate();
    await press(page, "Approve with");
    await sees(page, `but this needs ${scene.dev.svm.address}`);
    Object.assign(svm, { key, chains: ["solana:mainnet"] });
    await press(page, "Approve with");
    await sees(page, "does not offer this account on Solana localnet");

    svm.chains = chains;
    await press(page, "Approve with");
    await sees(page, "It went as simulated.");
    assert.deepEqual(svm.prompts, Array(2).fill({ method: "signAndSendTransaction", chain: "solana:localnet" }));
    assert.equal(await surfpool.getBalance(payee), 1.5 * SOL);
  },
);

asOwner("a Solana payment that also hands the wallet to a program says so, and is rejected", async ({ page, svm }) => {
  const [body, programId] = [solanaPayments(freshKey(), [SOL]), freshKey()];
  const [{ instructions }] = body.instructions;
  const { data } = SystemProgram.assign({ accountPubkey: svm.key.publicKey, programId });
  instructions.push({
    ...instructions[0],
    accounts: instructions[0].accounts.slice(0, 1),
    data_base64: data.toString("base64"),
  });
  const action = await scene.commit("svm", body);
  await page.goto(action.reviewUrl);
  await page.getByRole("heading", { name: "Change who controls an account" }).waitFor();
  await sees(region(page, "Changes of control"), programId.toBase58());
  assert.ok(await page.getByRole("button", { name: "Approve with" }).isDisabled());
  await press(page, "Reject");
  await scene.reaches(action, "rejected");
  assert.deepEqual(svm.prompts, []);
});

asOwner("a Solana message is signed, and so is a transaction for the server to send", async ({ page, svm }) => {
  const payload = { kind: "svm_message", message_base64: btoa("Sign in to venue.example") };
  await page.goto((await scene.commit("svm", { message: { payload } })).reviewUrl);
  await sees(region(page, "The message to sign"), "Sign in to venue.example");
  await press(page, "Approve with");
  await sees(page, "the signature is valid");

  const payee = freshKey();
  await page.goto((await scene.commit("svm", solanaPayments(payee, [SOL], { broadcaster: "hosted" }))).reviewUrl);
  await press(page, "Approve with");
  await sees(page, "It went as simulated.");
  assert.deepEqual(
    svm.prompts.map(({ method }) => method),
    ["signMessage", "signTransaction"],
  );
  assert.equal(await surfpool.getBalance(payee), SOL);
});

asOwner(
  "a queued part is offered to the wallet only when the part before it has completed",
  async ({ context, page }) => {
    const payee = freshKey();
    const parts = [solanaPayments(payee, [SOL]), solanaPayments(payee, [2 * SOL], { broadcaster: "hosted" })];
    const first = await scene.commit("svm", {
      kind: "instructions",
      instructions: parts.flatMap((part) => part.instructions),
    });
    const [second] = (await scene.agent("GET", "actions?limit=1")).actions;
    await page.goto(second.reviewUrl);
    await sees(page, "It waits for the part before it");
    await sees(region(page, "Leaves your wallet"), "−2 SOL");
    assert.deepEqual(await region(page, "Decision").getByRole("button").allInnerTexts(), ["Reject"]);

    const other = await context.newPage();
    await other.goto(first.reviewUrl);
    await press(other, "Approve with");
    await press(page, "Approve with");
    await sees(page, "It went as simulated.");
    assert.equal(await surfpool.getBalance(payee), 3 * SOL);
  },
);

asOwner(
  "after a lost Solana prompt, the wallet is asked again only if the blockhash ran out unused",
  async ({ context, page, svm }) => {
    const [unpaid, paid] = [freshKey(), freshKey()];
    const other = await context.newPage();
    const fail = () => Promise.reject(new Error("The connection was lost."));
    const spent = () => Promise.reject(new Error("Transaction simulation failed: Blockhash not found"));
    svm.script = [spent, (confirm) => confirm().then(fail)];
    for (const [tab, payee] of /** @type {const} */ ([
      [page, unpaid],
      [other, paid],
    ])) {
      await tab.goto((await scene.commit("svm", solanaPayments(payee, [SOL]))).reviewUrl);
      await press(tab, "Approve with");
      await tab.getByLabel("no longer open in my wallet").check();
    }
    await press(other, "Ask again with");
    await sees(other, "may have landed, or still can");

    const { lastValidBlockHeight } = await surfpool.getLatestBlockhash("processed");
    await eventually("the blockhashes to run out", async () => {
      await surfpool.requestAirdrop(freshKey(), SOL);
      return (await surfpool.getBlockHeight("finalized")) > lastValidBlockHeight;
    });
    await sees(page, "Transaction 1 has not landed.");
    await page.getByLabel("no longer open in my wallet").check();
    await press(page, "Ask again with");
    await sees(page, "It went as simulated.");

    await other.reload();
    await other.getByLabel("no longer open in my wallet").check();
    await press(other, "Ask again with");
    await sees(other, "may have landed, or still can");
    assert.equal(svm.prompts.length, 3);
    assert.deepEqual([await surfpool.getBalance(unpaid), await surfpool.getBalance(paid)], [SOL, SOL]);
  },
);

asOwner("a wallet is not handed a blockhash that is nearly spent", async ({ page, svm }) => {
  const payee = freshKey();
  const action = await scene.commit("svm", solanaPayments(payee, [SOL]));
  const last = action.request.transactions[0].last_valid_block_height;
  const height = () => surfpool.getBlockHeight("processed");
  /** Surfpool makes a few blocks for each airdrop, some time after it has answered. */
  async function addBlocks() {
    await surfpool.requestAirdrop(freshKey(), SOL);
    /** @type {number[]} */
    const seen = [];
    await eventually("its last block", async () => seen.unshift(await height()) > 1 && seen[0] === seen[1]);
    return seen[0];
  }
  await eventually("most of its blocks", async () => (await addBlocks()) > last - 45);
  await page.goto(action.reviewUrl);
  await press(page, "Approve with");
  await sees(page, "Waiting for a fresh blockhash");
  assert.deepEqual(svm.prompts, []);
  await eventually("a prompt", () => addBlocks().then(() => svm.prompts.length > 0));
  await sees(page, "It went as simulated.");
  assert.deepEqual([svm.prompts.length, await surfpool.getBalance(payee)], [1, SOL]);
});

asOwner("a wallet may add a priority fee, and the outcome says that it did", async ({ page, svm }) => {
  const payee = freshKey();
  svm.additions = [ComputeBudgetProgram.setComputeUnitPrice({ microLamports: 1000 })];
  await page.goto((await scene.commit("svm", solanaPayments(payee, [SOL]))).reviewUrl);
  await press(page, "Approve with");
  await sees(page, "It went as simulated.");
  await sees(region(page, "Outcome"), "The wallet added compute-budget");
  assert.equal(await surfpool.getBalance(payee), SOL);
});

asOwner("a wallet that adds a payment of its own is said to have, and is not asked again", async ({ page, svm }) => {
  const [payee, toPubkey] = [freshKey(), freshKey()];
  svm.additions = [SystemProgram.transfer({ fromPubkey: svm.key.publicKey, toPubkey, lamports: SOL / 10 })];
  const action = await scene.commit("svm", solanaPayments(payee, [SOL]));
  await page.goto(action.reviewUrl);
  await press(page, "Approve with");
  await sees(page, "Your wallet changed transaction 1 before it sent it.");
  assert.deepEqual(await region(page, "Decision").getByRole("button").allInnerTexts(), ["Reject"]);
  await press(page, "Reject");
  await sees(page, "Rejected, funds may have moved");
  assert.deepEqual([await surfpool.getBalance(payee), await surfpool.getBalance(toPubkey)], [SOL, SOL / 10]);
});
