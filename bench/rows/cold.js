import { setTimeout as sleep } from "node:timers/promises";
import { startFork } from "../anvil.js";
import { rpc, send } from "../http.js";
import { build, install } from "../lockgate.js";
import { simulateV1, startMarket } from "../market.js";
import { DISTANCE_MS, PAST_THE_HEAD_MS, most, startProxy } from "../proxy.js";
import { latencies, percentile } from "../report.js";

/** @typedef {import("../proxy.js").Sample} Sample */

const times = (/** @type {Sample[]} */ samples) => samples.map(({ ms }) => ms);

/** @param {Sample[]} samples */
export const describeSamples = (samples) => `${latencies(times(samples))}; round trips ${most(samples, "trips")}, calls ${most(samples, "calls")}`;

/** @param {Sample[]} ours @param {Sample[]} peer */
export const timesFaster = (ours, peer) => percentile(times(peer), 50) / percentile(times(ours), 50);

/** @param {import("../market.js").Market} market @param {boolean} refusesDebug @param {number} samples */
async function firstRequests(market, refusesDebug, samples) {
  const proxy = await startProxy(market.node.url, { refusesDebug });
  const installed = install({ evm: { id: market.node.id, url: proxy.url } }, [market.trader]);
  const [ours, peer] = /** @type {Sample[][]} */ ([[], []]);
  while (ours.length < samples) {
    const [server, fork] = await Promise.all([installed.serve(), startFork(proxy.url)]);
    // Both are connected to, and Lockgate has to read the head again.
    await Promise.all([send({ url: `${server.url}/health` }), rpc(fork.url, "eth_chainId"), sleep(PAST_THE_HEAD_MS)]);
    ours.push(await proxy.sample(build(server, "evm", { actions: market.batch })));
    await server.stop();
    peer.push(await proxy.sample(simulateV1(fork.url, market)));
    await fork.stop();
  }
  return { ours: describeSamples(ours), peer: describeSamples(peer), ratio: timesFaster(ours, peer), trips: most(ours, "trips") };
}

/** @param {import("../main.js").Options} options */
export async function cold({ samples }) {
  const market = await startMarket();
  const [traced, untraced] = [await firstRequests(market, false, samples), await firstRequests(market, true, samples)];
  return [
    { work: `First \`build\`, the node ${DISTANCE_MS} ms away, beside \`anvil --fork-url\``, ...traced, target: "at least 6, in 3 round trips", met: traced.ratio >= 6 && traced.trips <= 3 },
    { work: "The same, from a node without `debug_*`", ...untraced, target: "at least 2", met: untraced.ratio >= 2 },
  ];
}
