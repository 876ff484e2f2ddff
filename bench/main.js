// Runs the chosen rows, each on servers of its own, and prints one table. scripts/bench starts it.
import { parseArgs } from "node:util";
import { cleanUp } from "./process.js";
import { printReport } from "./report.js";
import { actions } from "./rows/actions.js";
import { block } from "./rows/block.js";
import { calls } from "./rows/calls.js";
import { cold } from "./rows/cold.js";
import { commit } from "./rows/commit.js";
import { gas } from "./rows/gas.js";
import { charges, distant, hosted } from "./rows/hosted.js";
import { landed } from "./rows/landed.js";
import { memory } from "./rows/memory.js";
import { neighbours } from "./rows/neighbours.js";
import { overload } from "./rows/overload.js";
import { stored } from "./rows/stored.js";
import { svm } from "./rows/svm.js";
import { warm } from "./rows/warm.js";

/** @typedef {{ seconds: number, rounds: number, samples: number, stored: number, soak: number, hold: boolean }} Options */

/** @type {Record<string, (options: Options) => Promise<import("./report.js").Line[]>>} */
const ROWS = { warm, cold, block, svm, commit, actions, hosted, distant, charges, landed, neighbours, calls, gas, stored, memory, overload };

const USAGE = `Usage: scripts/bench [ROW]... [OPTION]...

Rows, all by default: ${Object.keys(ROWS).join(", ")}

  --seconds N  Load on each side of a comparison, over all its rounds (15)
  --rounds N   Turns that each side takes (3)
  --samples N  Single requests timed in cold, block, svm and neighbours (15)
  --stored N   Actions in the larger store; a million take 13 GB under TMPDIR, with the smaller (1000000)
  --soak N     Seconds of load in memory (600)
  --hold       Keep Lockgate alone under the first load of warm, svm, commit or actions, for a profiler

The exit code is 1 if a row was spoiled by a wrong answer, and 0 even if a target was missed.`;

function readArguments() {
  const number = (/** @type {number} */ value) => /** @type {const} */ ({ type: "string", default: String(value) });
  const flag = /** @type {const} */ ({ type: "boolean", default: false });
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { seconds: number(15), rounds: number(3), samples: number(15), stored: number(1e6), soak: number(600), hold: flag, help: flag },
  });
  const whole = (/** @type {"seconds" | "rounds" | "samples" | "stored" | "soak"} */ name) => {
    if (!/^[1-9]\d*$/.test(values[name])) throw new Error(`--${name} must be a whole number above 0`);
    return Number(values[name]);
  };
  const unknown = positionals.find((name) => !Object.hasOwn(ROWS, name));
  if (unknown !== undefined) throw new Error(`there is no row named ${JSON.stringify(unknown)}`);
  const options = { seconds: whole("seconds"), rounds: whole("rounds"), samples: whole("samples"), stored: whole("stored"), soak: whole("soak"), hold: values.hold };
  return { names: positionals.length ? positionals : Object.keys(ROWS), options, help: values.help };
}

const reason = (/** @type {unknown} */ error) => (error instanceof Error ? error.message : String(error));

let request;
try {
  request = readArguments();
} catch (error) {
  console.error(`${reason(error)}\n\n${USAGE}`);
  process.exit(2);
}
if (request.help) {
  console.log(USAGE);
  process.exit(0);
}

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => cleanUp().then(() => process.exit(130)));

const lines = [];
for (const name of request.names) {
  console.error(`${name}:`);
  try {
    lines.push(...(await ROWS[name](request.options)));
  } catch (error) {
    console.error(`  spoiled: ${reason(error)}`);
    lines.push({ work: name, ours: "spoiled", target: "every answer right", met: false });
    process.exitCode = 1;
  }
  await cleanUp();
}
printReport(lines);
