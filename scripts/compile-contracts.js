// Compiles every crates/*/contracts/*.sol and writes NAME.hex beside it for each deployable contract.
// The .hex files are committed, so that installing Lockgate needs only Rust.
//
//   node scripts/compile-contracts.js           write the files
//   node scripts/compile-contracts.js --check   change nothing; fail if a file is stale
//
// A file holds bare hex digits, with no 0x and no newline. It is the contract's creation code, or its
// runtime code (for state overrides) when its source file has the line `/// @custom:runtime`.
// The line `/// @custom:onchain` marks code that users pay to run. It is optimised for gas, and may use transient storage.
// Imports resolve from the repository's root, then from node_modules.

import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { posix } from "node:path";
import solc from "solc";

/**
 * @typedef {{ object: string }} Code
 * @typedef {{ evm: { bytecode: Code, deployedBytecode: Code } }} Contract
 * @typedef {{ severity: string, formattedMessage: string }} Diagnostic
 * @typedef {{ errors?: Diagnostic[], contracts: Record<string, Record<string, Contract>> }} Output
 */

const RUNTIME_MARKER = /^\s*\/\/\/? @custom:runtime\b/m;
const ONCHAIN_MARKER = /^\s*\/\/\/? @custom:onchain\b/m;

/** @param {string} extension */
function contractFiles(extension) {
  return readdirSync("crates")
    .map((crate) => `crates/${crate}/contracts`)
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder).map((name) => `${folder}/${name}`))
    .filter((path) => path.endsWith(extension));
}

/** @param {string} path */
function readImport(path) {
  const found = [path, `node_modules/${path}`].find((candidate) => existsSync(candidate));
  return found ? { contents: readFileSync(found, "utf8") } : { error: "not found; run `npm ci`" };
}

/**
 * One source at a time, so that a contract's code never depends on which other files exist.
 * @param {string} source
 * @returns {[path: string, code: string][]}
 */
function compile(source) {
  const content = readFileSync(source, "utf8");
  const isOnchain = ONCHAIN_MARKER.test(content);
  const input = {
    language: "Solidity",
    sources: { [source]: { content } },
    settings: {
      // London has no PUSH0 or MCOPY, so the code runs on every chain.
      evmVersion: isOnchain ? "cancun" : "london",
      viaIR: isOnchain,
      optimizer: { enabled: true, runs: isOnchain ? 1_000_000 : 200 },
      metadata: { appendCBOR: false, bytecodeHash: "none" },
      outputSelection: { [source]: { "*": ["evm.bytecode.object", "evm.deployedBytecode.object"] } },
    },
  };
  /** @type {Output} */
  const output = JSON.parse(solc.compile(JSON.stringify(input), { import: readImport }));
  const errors = (output.errors ?? []).filter(({ severity }) => severity === "error");
  if (errors.length > 0) throw new Error(errors.map((error) => error.formattedMessage).join("\n"));

  const kind = RUNTIME_MARKER.test(content) ? "deployedBytecode" : "bytecode";
  return Object.entries(output.contracts[source] ?? {})
    .filter(([, { evm }]) => evm[kind].object !== "")
    .map(([name, { evm }]) => [`${posix.dirname(source)}/${name}.hex`, evm[kind].object]);
}

process.chdir(`${import.meta.dirname}/..`);

/** @type {Map<string, string>} */
const wanted = new Map();
for (const [path, code] of contractFiles(".sol").flatMap(compile)) {
  if (wanted.has(path)) throw new Error(`two contracts would write ${path}; rename one`);
  wanted.set(path, code);
}
const outdated = [...wanted].filter(([path, code]) => !existsSync(path) || readFileSync(path, "utf8") !== code);
const orphans = contractFiles(".hex").filter((path) => !wanted.has(path));

if (process.argv.includes("--check")) {
  for (const path of [...outdated.map(([path]) => path), ...orphans]) {
    console.error(`${path} is stale; run \`npm run contracts\``);
    process.exitCode = 1;
  }
} else {
  for (const [path, code] of outdated) writeFileSync(path, code);
  for (const path of orphans) rmSync(path);
}
