// A Chainlink feed on anvil.

import { concat, toHex } from "viem";

/**
 * The feed answers every call with one round, whose number is also its decimals.
 * @param {import("./scene.js").Scene} scene
 * @param {import("./scene.js").Hex} address
 * @param {bigint} dollars
 */
export async function publishPrice({ anvil }, address, dollars, ageSeconds = 0n) {
  const at = BigInt(Math.floor(Date.now() / 1000)) - ageSeconds;
  const stores = [8n, dollars * 10n ** 8n, at, at, 8n].map((word, index) =>
    concat(["0x7f", toHex(word, { size: 32 }), "0x60", toHex(index * 32, { size: 1 }), "0x52"]),
  );
  await anvil.setCode({ address, bytecode: concat([...stores, "0x60a06000f3"]) });
  await anvil.mine({ blocks: 1 });
}
