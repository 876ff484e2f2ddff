// The page's own arithmetic and encoding, against viem and bs58.

import bs58 from "bs58";
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { formatUnits } from "viem";
import { toBase58 } from "../../crates/server/web/signing/encoding.js";
import { toBaseUnits, toUnits } from "../../crates/server/web/units.js";

const SAMPLES = Array.from({ length: 500 }, (_, seed) => createHash("sha512").update(String(seed)).digest());

test("token units are exact in both directions", () => {
  for (const bytes of SAMPLES) {
    const amount = (BigInt(`0x${bytes.toString("hex", 0, 32)}`) >> BigInt(bytes[32])) * 10n ** BigInt(bytes[33] % 4);
    const decimals = bytes[34] % 25;
    const { whole, fraction } = toUnits(String(amount), decimals);
    assert.equal(fraction ? `${whole}.${fraction}` : whole, formatUnits(amount, decimals));
    assert.equal(toBaseUnits(formatUnits(amount, decimals), decimals), String(amount));
  }
});

test("an amount is read as people type it, or refused", () => {
  assert.deepEqual(
    [" 1.5 ", ".5", "2.", "007", "1.500000"].map((typed) => toBaseUnits(typed, 2)),
    ["150", "50", "200", "700", "150"],
  );
  for (const typed of ["", ".", "1,5", "1 000", "-1", "1e3", "0x10", "1.2.3", "1 ETH", "0.001", "١"]) {
    assert.throws(() => toBaseUnits(typed, 2), Error, typed);
  }
});

test("base58 keeps leading zeros", () => {
  for (const bytes of SAMPLES.map((sample) => Buffer.from(sample).fill(0, 0, sample[63] % 4))) {
    assert.equal(toBase58(bytes), bs58.encode(bytes));
  }
});
