// geth under Osaka, with a chain id that Lockgate does not take for a development chain's.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startNode } from "./node.js";
import { binaryNamedBy, scratchFolder } from "./process.js";

/** @typedef {import("./node.js").Hex} Hex */

/** The account that `geth --dev` unlocks. */
export const OPERATOR = "0x71562b71999873DB5b286dF957af199Ec94617F7";
/** Its code loops until the gas is gone. */
export const ENDLESS = "0x00000000000000000000000000000000000e0d1e";

/** @param {number} blockSeconds With 0, it mines each transaction as it arrives. @param {Hex[]} funded */
export function startGeth(blockSeconds, funded) {
  const [binary, folder] = [binaryNamedBy("LOCKGATE_GETH"), scratchFolder()];
  const genesis = JSON.parse(execFileSync(binary, ["--dev", "dumpgenesis"], { encoding: "utf8", stdio: "pipe" }));
  Object.assign(genesis.config, { chainId: 424242, amsterdamTime: null, bogotaTime: null });
  genesis.gasLimit = "0x3938700";
  for (const account of [OPERATOR, ...funded]) genesis.alloc[account] = { balance: `0x${(10n ** 27n).toString(16)}` };
  genesis.alloc[ENDLESS] = { balance: "0x0", code: "0x5b5f56" };
  writeFileSync(join(folder, "genesis.json"), JSON.stringify(genesis));
  execFileSync(binary, [`--datadir=${folder}`, "init", join(folder, "genesis.json")], { stdio: "pipe" });
  const options = [`--datadir=${folder}`, "--dev", `--dev.period=${blockSeconds}`, "--miner.gaslimit=60000000", "--ipcdisable", "--verbosity=1"];
  return startNode(binary, (port) => [...options, "--http", "--http.addr=127.0.0.1", `--http.port=${port}`, "--http.api=eth,net,web3,debug,txpool"]);
}
