// Commits under a grant, while the server signs and sends as fast as the blocks allow.
import { execFileSync } from "node:child_process";
import { compare, describe, rateLine } from "../compare.js";
import { startGeth } from "../geth.js";
import { addresses, newKeys, payments, serveHosted } from "../hosted.js";
import { commits, install } from "../lockgate.js";
import { DISTANCE_MS, startPostgres } from "../postgres.js";
import { cleanUp, megabytes } from "../process.js";
import { figure } from "../report.js";

/** @typedef {import("../main.js").Options} Options */

const WALLETS = 16;
/** A turn lasts one block, so that it has its whole share of the sending. On SQLite, Ethereum's twelve would fill the wallets' lines. */
const BLOCK_SECONDS = { sqlite: 6, postgres: 12 };

/** @param {number} blockSeconds */
async function twoSetsOfWallets(blockSeconds) {
  const keys = [newKeys(WALLETS), newKeys(WALLETS)];
  return { keys, evm: await startGeth(blockSeconds, addresses(keys.flat())) };
}

/** Each server is stopped during the other's turns, which would otherwise pay for its sending.
 * @param {[string, import("../lockgate.js").Lockgate][]} servers @param {import("../hosted.js").Key[][]} keys @param {Options} options @param {number} [connections] */
function compareCommits(servers, keys, options, connections) {
  const sides = servers.map(([name, server], index) => {
    const work = commits(server, payments(server, addresses(keys[index])));
    const alone = (/** @type {number} */ seconds) => {
      for (const [, { pid }] of servers) process.kill(pid, pid === server.pid ? "SIGCONT" : "SIGSTOP");
      return work(seconds);
    };
    return { name, work: alone, pid: server.pid };
  });
  return compare(sides, { ...options, rounds: 1 }, connections);
}

/** @param {Options} options */
export async function hosted(options) {
  const { keys, evm } = await twoSetsOfWallets(BLOCK_SECONDS.sqlite);
  const [auto, manual] = [await serveHosted({ evm }, keys[0]), await install({ evm }, addresses(keys[1])).serve()];
  const rates = await compareCommits([["hosted", auto], ["manual", manual]], keys, { ...options, seconds: BLOCK_SECONDS.sqlite });
  return [rateLine(`Hosted commits for ${WALLETS} wallets on SQLite, beside manual ones`, rates, 0.8)];
}

/** With one client for each wallet this shows a commit's round trips, and with four how well commits share them. @param {Options} options */
export async function distant(options) {
  const lines = [];
  for (const connections of [WALLETS, 4 * WALLETS]) {
    const [{ keys, evm }, database] = [await twoSetsOfWallets(BLOCK_SECONDS.postgres), await startPostgres()];
    const [far, near] = [await serveHosted({ evm, database: database("distant") }, keys[0]), await serveHosted({ evm, database: database("near") }, keys[1])];
    const rates = await compareCommits([["distant", far], ["near", near]], keys, { ...options, seconds: BLOCK_SECONDS.postgres }, connections);
    lines.push(rateLine(`Hosted commits for ${WALLETS} wallets on ${connections} connections, PostgreSQL ${DISTANCE_MS} ms away beside on loopback`, rates, 0.5));
    await cleanUp();
  }
  return lines;
}

/** Ten a second up to now, as an earlier release would have left them. The next command adds them up. @param {number} count @param {number} chain */
const settledCharges = (count, chain) => `
  INSERT INTO charges (action, cost, grant_id, digest, chain, amount, settled_at)
  SELECT id || value, 'native', id, '', '{"chainId":${chain}}', '1000', unixepoch() - value / 10 FROM grants, generate_series(1, ${count})`;

/** @param {Options} options */
export async function charges(options) {
  const [{ keys, evm }, counts] = [await twoSetsOfWallets(BLOCK_SECONDS.sqlite), [100_000, 100]];
  /** @type {[string, import("../lockgate.js").Lockgate][]} */
  const servers = [];
  for (const [index, count] of counts.entries()) {
    const { installed, stop } = await serveHosted({ evm }, keys[index]);
    await stop();
    execFileSync("sqlite3", ["-bail", installed.database, settledCharges(count, evm.id)]);
    installed.openAccount("other", [], "manual");
    execFileSync("sync", [installed.database]);
    servers.push([`${figure(count)} charges`, await installed.serve()]);
  }
  const [many, few] = await compareCommits(servers, keys, { ...options, seconds: BLOCK_SECONDS.sqlite });
  const [more, less] = servers.map(([, { pid }]) => megabytes(pid, "VmHWM"));
  /** @param {string} work @param {string[]} figures @param {number} ratio */
  const line = (work, [ours, peer], ratio) => ({ work, ours, peer, ratio, target: "at most 1.2", met: ratio <= 1.2 });
  return [
    line(`Time to commit with ${counts.map(figure).join(" charges in each grant's window, beside ")}`, [many, few].map(describe), few.rate / many.rate),
    line("Peak memory of the same", [more, less].map((peak) => `${figure(peak)} MB`), more / less),
  ];
}
