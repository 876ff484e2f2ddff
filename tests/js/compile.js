// Compiles the Solidity files named on the command line. Prints {contract name: creation code}.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename } from "node:path";
import solc from "solc";

const require = createRequire(import.meta.url);

/**
 * A protocol that publishes only its source may pin an older compiler than ours.
 * @param {string} path
 */
const source = (path) => readFileSync(path, "utf8").replace("pragma solidity 0.", "pragma solidity ^0.");

const sources = Object.fromEntries(
  process.argv.slice(2).map((path) => [basename(path), { content: source(path) }]),
);
const settings = {
  evmVersion: "cancun",
  outputSelection: Object.fromEntries(
    Object.keys(sources).map((file) => [file, { "*": ["evm.bytecode.object"] }]),
  ),
};

/**
 * @type {{
 *   errors?: { severity: string, formattedMessage: string }[],
 *   contracts: Record<string, Record<string, { evm: { bytecode: { object: string } } }>>,
 * }}
 */
const output = JSON.parse(
  solc.compile(JSON.stringify({ language: "Solidity", sources, settings }), {
    import: (/** @type {string} */ path) => ({ contents: source(require.resolve(path)) }),
  }),
);

const errors = (output.errors ?? []).filter((error) => error.severity === "error");
if (errors.length > 0) throw new Error(errors.map((error) => error.formattedMessage).join("\n"));

const codes = Object.values(output.contracts)
  .flatMap((file) => Object.entries(file))
  .map(([name, contract]) => [name, contract.evm.bytecode.object]);
console.log(JSON.stringify(Object.fromEntries(codes)));
