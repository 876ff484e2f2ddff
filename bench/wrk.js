// One run of load. Node.js could not make it: it would be slower than either server.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { BASE58_SLOT, BASE64_SLOT, HEX_SLOT, takeNumbers } from "./http.js";
import { atCleanUp, scratchFolder } from "./process.js";

/** @typedef {{ requests: number, refused: number, seconds: number, p50: number, p99: number }} Run Latencies are in milliseconds. */

const SCRIPT = fileURLToPath(new URL("load.lua", import.meta.url));

/** JSON's strings are Lua's too, as long as they are ASCII. @param {unknown} value */
const toLua = (value) => (Array.isArray(value) ? `{${value.map((item) => JSON.stringify(item))}}` : (JSON.stringify(value) ?? "nil"));

/**
 * Fails if any answer is wrong or lost, or is a 429 without `mayRefuse`. `save` names a file for the answers.
 * @param {import("./http.js").Work} work
 * @param {{ seconds: number, connections?: number, save?: string, mayRefuse?: boolean }} how
 * @returns {Promise<Run>}
 */
export async function load({ url, headers = {}, ...work }, { seconds, connections = 16, ...how }) {
  const first = takeNumbers(1);
  const fields = { ...work, ...how, first, base58Slot: work.body?.includes(BASE58_SLOT) ? BASE58_SLOT : undefined, slot: work.body?.includes(BASE64_SLOT) ? BASE64_SLOT : HEX_SLOT };
  const file = join(scratchFolder(), "work.lua");
  writeFileSync(file, `return {${Object.entries(fields).map(([name, value]) => `${name}=${toLua(value)}`)}}`);

  const headerArguments = Object.entries(headers).flatMap(([name, value]) => ["-H", `${name}: ${value}`]);
  const running = promisify(execFile)("wrk", ["-t1", `-c${connections}`, `-d${seconds}`, "--timeout=60", ...headerArguments, "-s", SCRIPT, url, "--", file]);
  atCleanUp(() => running.child.kill());
  const [, result, example] = (await running).stdout.match(/^RESULT (.*)\n([^]*)/m) ?? [];
  const { last, wrong, lost, ...run } = JSON.parse(result);
  takeNumbers(last - first);
  if (!run.requests) throw new Error(`${url} gave no answer in ${seconds} s`);
  if (wrong || lost) throw new Error(`${url}: of ${run.requests} answers ${wrong} were wrong, and ${lost} more were lost. ${example}`);
  return run;
}
