// Reads {entries, jwks}, checks the audit log's chain as the manual describes it, and prints the signed head.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { compactVerify, createLocalJWKSet } from "jose";
import { hash } from "./canonical.js";

const { entries, jwks } = JSON.parse(await text(process.stdin));
const { payload } = await compactVerify(entries.at(-1).head, createLocalJWKSet(jwks), { algorithms: ["EdDSA"] });
const head = JSON.parse(new TextDecoder().decode(payload));

let previous = hash(head, (key) => key === "account");
for (const entry of entries) {
  assert.equal(entry.previous, previous);
  previous = hash(entry, (key) => key !== "hash" && key !== "head");
  assert.equal(entry.hash, previous);
}
assert.equal(head.hash, previous);
console.log(JSON.stringify(head));
