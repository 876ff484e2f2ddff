import { compare, rateLine } from "../compare.js";
import { ask, takeNumbers } from "../http.js";
import { build, install } from "../lockgate.js";
import { simulateV1, startMarket, startMarketOnGeth } from "../market.js";

/** @param {import("../main.js").Options} options */
export const warm = async (options) => [await beside("anvil", await startMarket(), 0.5, options), await beside("geth", await startMarketOnGeth(), 1, options)];

/** @param {string} name @param {import("../market.js").Market} market @param {number} target @param {import("../main.js").Options} options */
async function beside(name, market, target, options) {
  const server = await install({ evm: market.node }, [market.trader]).serve();
  const [ours, peer] = [build(server, "evm", { actions: market.batch }), simulateV1(market.node.url, market)];

  const amount = takeNumbers(1);
  const changes = /** @type {{ direction: string, amount: string }[]} */ ((await ask(ours, amount)).json.simulation.balanceChanges);
  const gained = changes.find(({ direction }) => direction === "in")?.amount;
  const returned = BigInt(`0x${(await ask(peer, amount)).json.result[0].calls[1].returnData.slice(-64)}`);
  if (gained !== String(returned)) throw new Error(`Lockgate measured a gain of ${gained}, but ${name}'s swap returned ${returned}`);

  const sides = [
    { name: "Lockgate", work: () => ours, pid: server.pid, nodePid: market.node.pid },
    { name, work: () => peer, pid: market.node.pid },
  ];
  return rateLine(`Warm \`build\` of approve + swap, beside ${name}'s \`eth_simulateV1\``, await compare(sides, options), target);
}
