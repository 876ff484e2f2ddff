// The gas that geth charges for an approve and a swap: as one enforced batch, and as two transactions of the same wallet.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { numberToHex, parseEther } from "viem";
import { OPERATOR, startGeth } from "../geth.js";
import { addresses, allCompleted, newKeys, serveHosted } from "../hosted.js";
import { ask, HEX_SLOT, rpc } from "../http.js";
import { build, commitOne, PASSWORD } from "../lockgate.js";
import { openMarket } from "../market.js";
import { transact } from "../node.js";
import { figure } from "../report.js";

const ACCOUNT = createRequire(import.meta.url)("@account-abstraction/contracts/artifacts/Simple7702Account.json");

export async function gas() {
  const keys = newKeys(1);
  const [wallet] = addresses(keys);
  const node = await startGeth(0, [wallet]);
  const { batch, sold, router } = await openMarket(node, [OPERATOR, wallet]);
  const delegate = (await transact(node.url, OPERATOR, { data: ACCOUNT.bytecode })).contractAddress;
  const server = await serveHosted({ evm: { ...node, delegate } }, keys, [sold], { targets: [sold, router], spenders: [router] });
  const { command, folder } = server.installed;
  writeFileSync(join(folder, "password"), PASSWORD, { mode: 0o600 });
  command("contracts", "deploy", `--keystore=${join(folder, "key0")}`, `--password-file=${join(folder, "password")}`);

  /** @param {import("../http.js").Work} builder */
  async function used(builder) {
    const { id } = await commitOne(server, builder);
    await allCompleted(server, 20);
    const { legs } = (await ask({ url: `${server.url}/v1/actions/${id}`, headers: server.headers, expect: ["as_simulated"], forbid: [] })).json.outcome;
    const hashes = new Set(legs.map((/** @type {{ transactionId: string }} */ leg) => leg.transactionId));
    const receipts = await Promise.all([...hashes].map((hash) => rpc(node.url, "eth_getTransactionReceipt", hash)));
    return receipts.reduce((sum, receipt) => sum + Number(receipt.gasUsed), 0);
  }
  const amount = numberToHex(parseEther("10"), { size: 8 }).slice(2);
  const actions = batch.map((call) => ({ ...call, data: call.data.replaceAll(HEX_SLOT, amount) }));
  const swap = (/** @type {string} */ execution) => used(build(server, "evm", { actions, execution }));

  await used({ ...build(server, "evm", {}), url: `${server.url}/v1/wallets/${wallet}/upgrade` });
  // The first also opens the wallet's balance of what it buys.
  await swap("plain_key");
  const [enforced, apart] = [await swap("eip7702"), await swap("plain_key")];
  const work = "Gas of an enforced approve and swap, beside two transactions";
  return [{ work, ours: figure(enforced), peer: figure(apart), ratio: enforced / apart, target: "at most 1", met: enforced <= apart }];
}
