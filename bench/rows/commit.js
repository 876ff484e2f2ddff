import { compare, rateLine } from "../compare.js";
import { build, commits, install } from "../lockgate.js";
import { startMarket } from "../market.js";

/** @param {import("../main.js").Options} options */
export async function commit(options) {
  const { node, trader, batch } = await startMarket();
  const server = await install({ evm: node }, [trader]).serve();
  const swap = build(server, "evm", { actions: batch });
  const processes = { pid: server.pid, nodePid: node.pid };
  const sides = [
    { name: "commit", work: commits(server, swap), ...processes },
    { name: "build", work: () => swap, ...processes },
  ];
  return [rateLine("Durable `commit` on SQLite, beside our `build`", await compare(sides, options), 0.25)];
}
