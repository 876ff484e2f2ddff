import { setTimeout as sleep } from "node:timers/promises";
import { startFork } from "../anvil.js";
import { ask, rpcWork } from "../http.js";
import { build, install } from "../lockgate.js";
import { simulateV1, startMarket } from "../market.js";
import { PAST_THE_HEAD_MS, most, startProxy } from "../proxy.js";
import { describeSamples, timesFaster } from "./cold.js";

/** @param {import("../main.js").Options} options */
export async function block({ samples }) {
  const market = await startMarket();
  const proxy = await startProxy(market.node.url);
  const [server, fork] = await Promise.all([install({ evm: { id: market.node.id, url: proxy.url } }, [market.trader]).serve(), startFork(proxy.url)]);
  const swap = build(server, "evm", { actions: market.batch });
  await ask(swap);
  await sleep(PAST_THE_HEAD_MS);
  const forTheHead = (await proxy.sample(swap)).trips;

  const [ours, peer] = /** @type {import("../proxy.js").Sample[][]} */ ([[], []]);
  while (ours.length < samples) {
    const blockNumber = Number((await market.movePool()).blockNumber);
    await sleep(PAST_THE_HEAD_MS);
    const sample = await proxy.sample(swap);
    if (Number(sample.json.report.chains[0].block) !== blockNumber) throw new Error(`the Build was not simulated on block ${blockNumber}`);
    ours.push(sample);
    // A fork sees a new block only by starting over.
    peer.push(await proxy.sample(rpcWork(fork.url, "anvil_reset", [{ forking: { blockNumber } }]), simulateV1(fork.url, market)));
  }
  return [
    {
      work: "`build` after a block that moved the pool, beside `anvil_reset` and a simulation",
      ours: describeSamples(ours),
      peer: describeSamples(peer),
      ratio: timesFaster(ours, peer),
      target: `1 round trip beyond the head's ${forTheHead}`,
      met: most(ours, "trips") <= forTheHead + 1,
    },
  ];
}
