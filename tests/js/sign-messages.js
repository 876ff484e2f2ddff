// Reads {key, payloads} and signs each payload as viem does. Prints [{hash, signature}].
import { text } from "node:stream/consumers";
import { hashMessage, hashTypedData, isHex } from "viem";
import { sign } from "viem/accounts";

/**
 * @typedef {{ kind: "evm_personal", message: string }
 *   | { kind: "evm_typed_data", typed_data: import("viem").TypedDataDefinition }} Payload
 * @type {{ key: `0x${string}`, payloads: Payload[] }}
 */
const { key, payloads } = JSON.parse(await text(process.stdin));

/** @param {Payload} payload */
async function signed(payload) {
  const hash =
    payload.kind === "evm_typed_data"
      ? hashTypedData(payload.typed_data)
      : hashMessage(isHex(payload.message) ? { raw: payload.message } : payload.message);
  return { hash, signature: await sign({ hash, privateKey: key, to: "hex" }) };
}

console.log(JSON.stringify(await Promise.all(payloads.map(signed))));
