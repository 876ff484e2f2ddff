import { setTimeout as sleep } from "node:timers/promises";
import { compare, rateLine } from "../compare.js";
import { ask } from "../http.js";
import { build, install } from "../lockgate.js";
import { DISTANCE_MS, PAST_THE_HEAD_MS, most, startProxy } from "../proxy.js";
import { startCluster } from "../surfpool.js";
import { describeSamples } from "./cold.js";

/** @param {import("../main.js").Options} options */
export async function svm(options) {
  const { node, wallet, transfer, simulateTransaction, referenced } = await startCluster();
  const near = await install({ svm: node.url }, [wallet]).serve();
  const sides = (/** @type {typeof referenced} */ both) => [
    { name: "Lockgate", work: () => build(near, "svm", both.transfer), pid: near.pid, nodePid: node.pid },
    { name: "Surfpool", work: () => both.simulateTransaction, pid: node.pid },
  ];
  const rates = await compare(sides({ transfer, simulateTransaction }), options);
  const unshared = await compare(sides(referenced), options);

  const proxy = await startProxy(node.url);
  const far = build(await install({ svm: proxy.url }, [wallet]).serve(), "svm", transfer);
  await ask(far);
  const samples = [];
  while (samples.length < options.samples) {
    await sleep(PAST_THE_HEAD_MS);
    samples.push(await proxy.sample(far));
  }
  return [
    rateLine("Warm Solana `build` of a token transfer, beside Surfpool's `simulateTransaction`", rates, 1),
    rateLine("The same with a new account in each, so that no two share a read", unshared, 1),
    { work: `The same, one at a time, the node ${DISTANCE_MS} ms away`, ours: describeSamples(samples), target: "at most 1 round trip", met: most(samples, "trips") <= 1 },
  ];
}
