// Whole payments, from the Build to the completed Action, on a chain with a block every second.
import { startGeth } from "../geth.js";
import { addresses, allCompleted, newKeys, payments, serveHosted } from "../hosted.js";
import { rpc } from "../http.js";
import { commitOne } from "../lockgate.js";
import { DISTANCE_MS, startPostgres } from "../postgres.js";
import { atDistance, DISTANCE_MS as NODE_DISTANCE_MS } from "../proxy.js";
import { figure } from "../report.js";

/** @typedef {import("../lockgate.js").Lockgate} Lockgate */
/** @typedef {import("../node.js").Hex} Hex */

const WALLETS = 16;
/** That each wallet makes in a turn. */
const PAYMENTS = 40;

/** Each wallet has a client of each server. @param {string} node @param {Lockgate[]} servers @param {Hex[]} wallets @param {number} count */
async function paymentsASecond(node, servers, wallets, count) {
  const sent = () => Promise.all(wallets.map(async (wallet) => Number(await rpc(node, "eth_getTransactionCount", wallet, "latest"))));
  const [before, started] = [await sent(), performance.now()];
  const client = async (/** @type {Lockgate} */ server, /** @type {Hex} */ wallet) => {
    for (let made = 0; made < count / servers.length; made++) await commitOne(server, payments(server, [wallet]));
  };
  await Promise.all(servers.flatMap((server) => wallets.map((wallet) => client(server, wallet))));
  await allCompleted(servers[0], 200);
  const rate = (1000 * wallets.length * count) / (performance.now() - started);
  if ((await sent()).some((after, index) => after - before[index] !== count)) throw new Error("the chain has another number of payments");
  console.error(`  ${wallets.length} wallets, ${new Set(servers).size} servers: ${figure(rate)}/s`);
  return rate;
}

/** @param {string} work @param {number} ours @param {number} peer @param {number} least */
const line = (work, ours, peer, least) => ({ work, ours: `${figure(ours)}/s`, peer: `${figure(peer)}/s`, ratio: ours / peer, target: `at least ${least}`, met: ours / peer >= least });

export async function landed() {
  const keys = newKeys(WALLETS);
  const wallets = addresses(keys);
  const [node, database] = [await startGeth(1, wallets), await startPostgres()];
  const distant = `http://127.0.0.1:${await atDistance(Number(new URL(node.url).port), NODE_DISTANCE_MS)}`;
  const lines = [];
  for (const [where, url] of [[`${NODE_DISTANCE_MS} ms away`, distant], ["on loopback", node.url]]) {
    const first = await serveHosted({ evm: { id: node.id, url }, database: database("distant") }, keys);
    // Each new server first gets a few payments that do not count.
    await paymentsASecond(node.url, [first], wallets, 4);
    const one = await paymentsASecond(node.url, [first, first], wallets.slice(0, 1), PAYMENTS);
    const many = await paymentsASecond(node.url, [first, first], wallets, PAYMENTS);
    const second = await first.installed.serve();
    await paymentsASecond(node.url, [first, second], wallets, 4);
    const replicas = await paymentsASecond(node.url, [first, second], wallets, PAYMENTS);
    await Promise.all([first.stop(), second.stop()]);
    lines.push(line(`Payments landed, PostgreSQL ${DISTANCE_MS} ms away and the node ${where}: ${WALLETS} wallets beside one`, many, one, 8));
    lines.push(line("The same with two replicas, beside one", replicas, many, 1));
  }
  return lines;
}
