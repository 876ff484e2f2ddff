// Reads {builds, jwks?} and checks each Build as a third party would, with none of Lockgate's code.
// Prints each as JavaScript re-serialises it, its two hashes and, given keys, the verified JWS.
import { text } from "node:stream/consumers";
import { compactVerify, createLocalJWKSet } from "jose";
import { hash } from "./canonical.js";

const EVIDENCE = ["simulation", "report", "summary"];
const OUTSIDE_DIGEST = [...EVIDENCE, "status", "digest", "attestation"];

const { builds, jwks } = JSON.parse(await text(process.stdin));

/** @param {Record<string, unknown>} build */
async function inspect(build) {
  const verified =
    jwks && (await compactVerify(String(build.attestation), createLocalJWKSet(jwks), { algorithms: ["EdDSA"] }));
  return {
    text: JSON.stringify(build, null, 2),
    digest: hash(build, (key) => !OUTSIDE_DIGEST.includes(key)),
    evidence: hash(build, (key) => EVIDENCE.includes(key)),
    header: verified?.protectedHeader,
    claims: verified && JSON.parse(new TextDecoder().decode(verified.payload)),
  };
}

console.log(JSON.stringify(await Promise.all(builds.map(inspect))));
