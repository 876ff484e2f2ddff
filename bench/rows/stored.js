import { compare, describe } from "../compare.js";
import { build, commits } from "../lockgate.js";
import { startMarket } from "../market.js";
import { figure } from "../report.js";
import { serveWithHistory } from "../seed.js";

/** @typedef {Awaited<ReturnType<typeof serveWithHistory>>} Seeded */

/** @param {string} query @param {string[]} [confinement] @param {string} [expected] */
const listing = (query, confinement = [], expected = '"id":"act_') => (/** @type {Seeded} */ server) => {
  const work = { url: `${server.url}/v1/actions?${query.replace("MIDDLE", server.middle)}`, headers: server.authorise(...confinement), expect: [expected], forbid: [] };
  return () => work;
};

/** @param {import("../main.js").Options} options */
export async function stored(options) {
  const market = await startMarket();
  const [busy, declining, quiet, unused] = [market.trader, ...market.others];
  const sizes = [options.stored, Math.ceil(options.stored / 10)];
  /** @type {Seeded[]} */
  const servers = [];
  for (const size of sizes) servers.push(await serveWithHistory(market.node.url, { busy, declining, quiet, unused }, size));

  /** @param {string} name @param {(server: Seeded) => import("../compare.js").Side["work"]} work @param {number} seconds */
  async function line(name, work, seconds) {
    const sides = servers.map((server, index) => ({ name: `${name}, ${figure(sizes[index])} stored`, work: work(server), pid: server.pid }));
    const [large, small] = await compare(sides, { ...options, seconds });
    const ratio = small.rate / large.rate;
    return { work: `Time to ${name}: ${sizes.map(figure).join(" stored Actions, beside ")}`, ours: describe(large), peer: describe(small), ratio, target: "at most 1.2", met: ratio <= 1.2 };
  }

  const listings = {
    "list the newest": listing(""),
    "list from the middle": listing("cursor=MIDDLE"),
    "list by state": listing("state=rejected"),
    "list by a quiet wallet": listing(`wallet=${quiet}`),
    "list by a state that is rare for a wallet": listing(`state=completed&wallet=${declining}`),
    "list as a token for two busy wallets": listing("", [`--wallet=${busy}`, `--wallet=${declining}`]),
    "list as a token for two quiet wallets": listing("", [`--wallet=${quiet}`, `--wallet=${unused}`]),
    "list as a token for an unused App": listing("", ["--app=unused"], '"actions":[]'),
  };
  const lines = [];
  // Listing comes first, while both stores have the same newest Actions.
  for (const [name, work] of Object.entries(listings)) lines.push(await line(name, work, Math.ceil(options.seconds / 2.5)));
  lines.push(await line("commit", (server) => commits(server, build(server, "evm", { wallet: busy, actions: market.batch })), options.seconds));
  return lines;
}
