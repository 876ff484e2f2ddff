// Puts sides under load by turns, so that whatever else the machine does falls on all alike.
import { setTimeout as sleep } from "node:timers/promises";
import { cpuSeconds } from "./process.js";
import { figure, percentile } from "./report.js";
import { load } from "./wrk.js";

/**
 * @typedef {object} Side
 * @property {string} name
 * @property {(seconds: number) => import("./http.js").Work | Promise<import("./http.js").Work>} work Enough for a turn of that length. Making it is not timed.
 * @property {number} pid The server.
 * @property {number} [nodePid] The node behind it.
 */

/** @typedef {{ rate: number, p50: number, p99: number, cpu: number, nodeCpu?: number }} Measured CPU time is in microseconds a request. */

/** @param {Side} side @param {number} seconds @param {number} connections */
async function turn({ work, pid, nodePid }, seconds, connections) {
  const prepared = await work(seconds);
  const spent = () => [cpuSeconds(pid), nodePid ? cpuSeconds(nodePid) : 0];
  const before = spent();
  const run = await load(prepared, { seconds, connections });
  const [cpu, nodeCpu] = spent().map((after, index) => after - before[index]);
  // Requests that wrk abandoned must not run into the next turn.
  await sleep(100 + run.p99);
  return { ...run, cpu, nodeCpu };
}

/** Rates are over all rounds, and latencies are the median round's. @param {Side} side @param {Awaited<ReturnType<typeof turn>>[]} turns @returns {Measured} */
function summarise(side, turns) {
  const each = (/** @type {keyof (typeof turns)[0]} */ field) => turns.map((run) => run[field]);
  const sum = (/** @type {keyof (typeof turns)[0]} */ field) => each(field).reduce((total, value) => total + value);
  const microseconds = (/** @type {"cpu" | "nodeCpu"} */ field) => (1e6 * sum(field)) / sum("requests");
  const nodeCpu = side.nodePid && microseconds("nodeCpu");
  return { rate: sum("requests") / sum("seconds"), p50: percentile(each("p50"), 50), p99: percentile(each("p99"), 50), cpu: microseconds("cpu"), nodeCpu };
}

/** @param {Side[]} sides @param {import("./main.js").Options} options @param {number} [connections] */
export async function compare(sides, { seconds, rounds, hold }, connections = 16) {
  if (hold) console.error(`  ${sides[0].name} is pid ${sides[0].pid}, and stays under load until you interrupt`);
  while (hold) {
    const measured = summarise(sides[0], [await turn(sides[0], seconds, connections)]);
    console.error(`  ${figure(measured.rate)}/s, ${figure(measured.cpu)} µs of CPU each`);
  }
  const length = Math.max(1, Math.round(seconds / rounds));
  // A first turn warms each side up, and does not count.
  for (const side of sides) await turn(side, Math.ceil(length / 2), connections);
  const turns = sides.map(() => /** @type {Awaited<ReturnType<typeof turn>>[]} */ ([]));
  for (let round = 0; round < Math.min(rounds, seconds); round++) {
    const order = round % 2 ? [...sides.entries()].reverse() : sides.entries();
    for (const [index, side] of order) {
      const run = await turn(side, length, connections);
      console.error(`  ${side.name} (pid ${side.pid}): ${figure(run.requests / run.seconds)}/s`);
      turns[index].push(run);
    }
  }
  return sides.map((side, index) => summarise(side, turns[index]));
}

/** @param {Measured} measured */
export function describe({ rate, p50, p99, cpu, nodeCpu }) {
  const ofNode = nodeCpu === undefined ? "" : ` + ${figure(nodeCpu)} in the node`;
  return `${figure(rate)}/s; p50 ${figure(p50)}, p99 ${figure(p99)} ms; CPU ${figure(cpu)} µs${ofNode}`;
}

/** A line whose target is a least ratio of rates. @param {string} work @param {Measured[]} sides @param {number} least @returns {import("./report.js").Line} */
export function rateLine(work, [ours, peer], least) {
  const ratio = ours.rate / peer.rate;
  return { work, ours: describe(ours), peer: describe(peer), ratio, target: `at least ${least}`, met: ratio >= least };
}
