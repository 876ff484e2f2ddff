import { setTimeout as sleep } from "node:timers/promises";
import { build, commitOne, install } from "../lockgate.js";
import { startMarket } from "../market.js";
import { megabytes } from "../process.js";
import { figure } from "../report.js";
import { startCluster } from "../surfpool.js";
import { load } from "../wrk.js";

const PARTS = 5;

/** @param {import("../main.js").Options} options */
export async function memory({ soak }) {
  const [market, cluster] = await Promise.all([startMarket(), startCluster()]);
  const server = await install({ evm: market.node, svm: cluster.node.url }, [market.trader, cluster.wallet]).serve();
  await sleep(2000);
  const idle = megabytes(server.pid, "VmRSS");

  const seconds = Math.ceil(soak / PARTS);
  /** Each second has a block that moves the pool, a commit and a sample. */
  async function highestWhileStateChanges() {
    let highest = 0;
    for (const end = Date.now() + seconds * 1000; Date.now() < end; highest = Math.max(highest, megabytes(server.pid, "VmRSS"))) {
      await Promise.all([market.movePool().then(() => commitOne(server, build(server, "evm", { actions: market.batch }))), sleep(1000)]);
    }
    return highest;
  }
  const peaks = [];
  let builds = 0;
  while (peaks.length < PARTS) {
    const [peak, ...runs] = await Promise.all([
      highestWhileStateChanges(),
      load(build(server, "evm", { actions: market.batchForNewAddresses }), { seconds, connections: 12 }),
      load(build(server, "svm", cluster.transfer), { seconds, connections: 4 }),
    ]);
    console.error(`  Lockgate (pid ${server.pid}): ${figure(peak)} MB`);
    peaks.push(peak);
    builds += runs[0].requests + runs[1].requests;
  }
  const [highest, ratio] = [megabytes(server.pid, "VmHWM"), peaks[4] / peaks[2]];
  return [
    { work: "Resident memory, idle, with a chain and a cluster", ours: `${figure(idle)} MB`, target: "under 100 MB", met: idle < 100 },
    {
      work: `The same through ${seconds * PARTS} s of new blocks and addresses (${figure(builds)} Builds)`,
      ours: `at most ${figure(highest)} MB; by fifths ${peaks.map(figure).join(", ")}`,
      ratio,
      target: "under 500 MB; the last fifth at most 1.1 times the third",
      met: highest < 500 && ratio <= 1.1,
    },
  ];
}
