// The table, as Markdown.
import { cpus, loadavg, release, totalmem, type } from "node:os";

/** @typedef {{ work: string, ours: string, peer?: string, ratio?: number, target: string, met: boolean }} Line */

const [loadBefore] = loadavg();

/** @param {number} value */
export const figure = (value) => value.toLocaleString("en-US", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

/** By nearest rank, so the p99 of fewer than 100 samples is the slowest. @param {number[]} values @param {number} rank */
export const percentile = (values, rank) => values.toSorted((a, b) => a - b)[Math.ceil((values.length * rank) / 100) - 1];

/** @param {number[]} ms */
export const latencies = (ms) => `p50 ${figure(percentile(ms, 50))}, p99 ${figure(percentile(ms, 99))} ms`;

/** @param {Line[]} lines */
export function printReport(lines) {
  const processors = cpus();
  console.log(`\n${processors.length} × ${processors[0].model}, ${figure(totalmem() / 2 ** 30)} GiB, ${type()} ${release()}; load average ${figure(loadBefore)} before the run.`);
  console.log("Servers, nodes and the load generator share these cores. CPU time is for one request.\n");
  console.log("| Work | Lockgate | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|");
  for (const { work, ours, peer = "", ratio, target, met } of lines) {
    console.log(`| ${[work, ours, peer, ratio === undefined ? "" : figure(ratio), target, met ? "yes" : "NO"].join(" | ")} |`);
  }
}
