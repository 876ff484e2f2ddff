// The nodes and servers, on free loopback ports. They end when this process does.

import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const REPOSITORY = fileURLToPath(new URL("../../../", import.meta.url));

const TARGET = resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target");
const LOCKGATE = process.env.LOCKGATE_BIN ?? join(TARGET, "debug/lockgate");
const SURFNET = process.env.LOCKGATE_SURFNET ?? join(TARGET, "surfnet/debug/surfnet");
const ANVIL = join(
  REPOSITORY,
  `node_modules/@foundry-rs/anvil-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}/bin/anvil`,
);

/** @type {(() => unknown)[]} */
const endings = [];
process.on("exit", () => endings.reverse().forEach((end) => end()));

export function newDirectory() {
  const path = mkdtempSync(join(tmpdir(), "lockgate-page-"));
  endings.push(() => rmSync(path, { recursive: true, force: true, maxRetries: 3 }));
  return path;
}

/**
 * @param {string} binary
 * @param {string[]} args
 * @param {RegExp} ready Its first group, in a line of standard output, is returned.
 * @returns {Promise<{ found: string, output: () => string, stop: () => void }>}
 */
function start(binary, args, ready, cwd = newDirectory()) {
  // The developer's own LOCKGATE_* settings and HTTP proxy must not reach a test.
  const child = spawn(binary, args, { cwd, env: {} });
  const stop = () => void child.kill("SIGKILL");
  endings.push(stop);
  let printed = "";
  child.stderr.on("data", (text) => (printed += text));
  return new Promise((done, fail) => {
    createInterface(child.stdout).on("line", (line) => {
      const found = ready.exec(line)?.[1];
      if (found) done({ found, output: () => printed, stop });
    });
    child.on("error", fail).on("exit", () => fail(new Error(`${binary} ended before it was ready:\n${printed}`)));
  });
}

export const startAnvil = () => start(ANVIL, ["--port=0", "--accounts=1"], /^Listening on (.+)/);
export const startSurfpool = () => start(SURFNET, [], /^Listening on (.+)/);

/**
 * @param {string[]} args
 * @param {RegExp} ready
 * @param {string} [directory]
 */
export const startLockgate = (args, ready, directory) => start(LOCKGATE, args, ready, directory);

/**
 * Runs one of the operator's commands to its end.
 * @param {string} directory
 * @param {string} command
 */
export const operate = (directory, command) =>
  JSON.parse(execFileSync(LOCKGATE, [...command.split(" "), "--json"], { cwd: directory, env: {}, encoding: "utf8" }));

/**
 * The operator's link to a server whose port was not known when it was configured.
 * @param {{ home: string, url: string }} server
 * @param {string} account
 * @returns {string}
 */
export function signInLink({ home, url }, account) {
  const [path, setting] = [join(home, "lockgate.toml"), `public_url = "${url}"\n`];
  writeFileSync(path, setting + readFileSync(path, "utf8").replace(setting, ""));
  return operate(home, `sign-in --account ${account}`).url;
}

/**
 * @template T
 * @param {string} what
 * @param {() => Promise<T> | T} look
 * @returns {Promise<NonNullable<T>>}
 */
export async function eventually(what, look) {
  for (const end = Date.now() + 90_000; Date.now() < end; await new Promise((next) => setTimeout(next, 100))) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`waited in vain for ${what}`);
}
