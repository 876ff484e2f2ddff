import { setTimeout as sleep } from "node:timers/promises";
import { ask, send } from "../http.js";
import { build, install, payment } from "../lockgate.js";
import { startMarket } from "../market.js";
import { figure, latencies, percentile } from "../report.js";
import { load } from "../wrk.js";

/** Twice the simulations that may run or wait. */
const CONNECTIONS = 1024;
const PROBES_A_SECOND = 5;

/** @param {string} work @param {number[]} ms @returns {import("../report.js").Line} */
const line = (work, ms) => ({ work, ours: ms.length ? `${latencies(ms)}, of ${ms.length}` : "none seen", target: "p99 under 1 s", met: percentile(ms, 99) < 1000 });

/** @param {import("../main.js").Options} options */
export async function overload({ seconds }) {
  const { node, trader, others, batch } = await startMarket();
  const server = await install({ evm: node }, [trader, others[0]]).serve();
  /** @type {import("../http.js").Work[]} */
  const reports = [];
  while (reports.length < seconds * PROBES_A_SECOND) reports.push(await payment(server, node.url, others[0], "submitted"));
  const swap = build(server, "evm", { wallet: trader, actions: batch });
  await ask(swap);

  // wrk cannot time answers by their status, so single requests go in beside its load.
  const probes = reports.map(async (report, index) => {
    await sleep(1000 + (1000 * index) / PROBES_A_SECOND);
    return Promise.all([send(swap), ask({ url: `${server.url}/health`, expect: [], forbid: [] }), ask(report)]);
  });
  const [flood, answers] = await Promise.all([load(swap, { seconds: seconds + 2, connections: CONNECTIONS, mayRefuse: true }), Promise.all(probes)]);

  const builds = answers.map(([built]) => built);
  const wrong = builds.find(({ status }) => status !== 200 && status !== 429);
  if (wrong) throw new Error(`a build answered ${wrong.status}: ${wrong.text}`);
  const timesOf = (/** @type {number} */ status) => builds.filter((built) => built.status === status).map(({ ms }) => ms);
  const rates = `${figure((flood.requests - flood.refused) / flood.seconds)}/s built, ${figure(flood.refused / flood.seconds)}/s refused`;
  return [
    { ...line(`A 429 under ${figure(CONNECTIONS)} connections (${rates}), beside a \`build\` that got in`, timesOf(429)), peer: line("", timesOf(200)).ours },
    line("`/health` meanwhile", answers.map(([, health]) => health.ms)),
    line("Reporting a mined transaction meanwhile", answers.map(([, , report]) => report.ms)),
  ];
}
