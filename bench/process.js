// The processes and folders of one row, and what /proc says about them.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** @typedef {{ pid: number, firstLine: Promise<string>, ended: Promise<unknown>, stop: () => Promise<unknown> }} Process */

const TICKS_A_SECOND = Number(execFileSync("getconf", ["CLK_TCK"]));

/** @type {(() => unknown)[]} */
const undo = [];

/** @param {() => unknown} step */
export const atCleanUp = (step) => undo.push(step);

export async function cleanUp() {
  while (undo.length) await undo.pop()?.();
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "lockgate-bench-"));
  atCleanUp(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** @param {string} name */
export function binaryNamedBy(name) {
  const path = process.env[name];
  if (!path) throw new Error(`${name} is not set; run scripts/bench`);
  return path;
}

/** Its log goes to a file, so that nothing waits for us to read it. @param {string} binary @param {string[]} args @returns {Process} */
export function start(binary, args) {
  const logPath = join(scratchFolder(), "log");
  const log = openSync(logPath, "w");
  const child = spawn(binary, args, { stdio: ["ignore", "pipe", log] });
  closeSync(log);
  const ended = once(child, "close").catch((error) => error);
  const firstLine = new Promise((resolve, reject) => {
    if (child.stdout) createInterface(child.stdout).once("line", resolve);
    ended.then((how) => reject(new Error(`${binary} ended (${how}): ${readFileSync(logPath, "utf8").slice(-2000)}`)));
  });
  // Not every process prints a line.
  firstLine.catch(() => {});
  const stop = () => (child.kill("SIGKILL"), ended);
  atCleanUp(stop);
  return { pid: child.pid ?? 0, firstLine, ended, stop };
}

/** User and system time of all its threads. @param {number} pid */
export function cpuSeconds(pid) {
  const afterName = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(afterName[11]) + Number(afterName[12])) / TICKS_A_SECOND;
}

/** @param {number} pid @param {"VmRSS" | "VmHWM"} field Resident now, or at its peak. */
export function megabytes(pid, field) {
  const kibibytes = readFileSync(`/proc/${pid}/status`, "utf8").match(`${field}:\\s*(\\d+)`)?.[1];
  return (Number(kibibytes) * 1024) / 1e6;
}
