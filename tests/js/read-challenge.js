// Reads an EIP-4361 message. Prints the fields that viem finds in it, and the message that viem makes of those.
import { text } from "node:stream/consumers";
import { createSiweMessage, parseSiweMessage } from "viem/siwe";

const fields = /** @type {import("viem/siwe").SiweMessage} */ (
  parseSiweMessage(await text(process.stdin))
);
const [issuedAt, expirationTime] = [fields.issuedAt, fields.expirationTime].map(
  (time) => Number(time) / 1000,
);
console.log(
  JSON.stringify({ ...fields, issuedAt, expirationTime, remade: createSiweMessage(fields) }),
);
