// Digests as a third party computes them, with none of Lockgate's code.
import { createHash } from "node:crypto";

/**
 * RFC 8785: JavaScript's own serialisation, with keys sorted by UTF-16 code unit.
 * @param {unknown} value
 * @returns {string}
 */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.entries(value)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, member]) => `${JSON.stringify(key)}:${canonical(member)}`);
  return `{${members.join(",")}}`;
}

/**
 * @param {Record<string, unknown>} object
 * @param {(key: string) => boolean} covers
 */
export function hash(object, covers) {
  const covered = Object.fromEntries(Object.entries(object).filter(([key]) => covers(key)));
  return `sha256:${createHash("sha256").update(canonical(covered)).digest("hex")}`;
}
