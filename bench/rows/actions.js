import { compare, describe } from "../compare.js";
import { build, install } from "../lockgate.js";
import { startMarket } from "../market.js";

/** @param {import("../main.js").Options} options */
export async function actions(options) {
  const { node, trader, batch } = await startMarket();
  const server = await install({ evm: node }, [trader]).serve();
  const sides = [60, 6].map((count) => ({
    name: `${count} actions`,
    work: () => build(server, "evm", { actions: Array(count / batch.length).fill(batch).flat() }),
    pid: server.pid,
    nodePid: node.pid,
  }));
  const [many, few] = await compare(sides, options, 1);
  const ratio = few.rate / many.rate;
  return [{ work: "Time to `build` 60 actions, beside 6, on one connection", ours: describe(many), peer: describe(few), ratio, target: "at most 12", met: ratio <= 12 }];
}
