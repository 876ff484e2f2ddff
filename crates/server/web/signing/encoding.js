// Bytes as wallets and the API spell them.

const BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

/** @param {string} text */
export const utf8 = (text) => new TextEncoder().encode(text);

/** @param {Uint8Array} bytes */
export const toHex = (bytes) => `0x${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;

/** @param {Uint8Array} bytes */
export const toBase64 = (bytes) => btoa(String.fromCharCode(...bytes));

/** @param {string} text */
export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** @param {Uint8Array} bytes */
export function toBase58(bytes) {
  let text = "";
  for (let rest = BigInt(toHex(bytes)); rest > 0n; rest /= 58n) text = BASE58[Number(rest % 58n)] + text;
  for (let index = 0; bytes[index] === 0; index++) text = BASE58[0] + text;
  return text;
}
