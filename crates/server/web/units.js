// Between base units and token units. Both are strings of digits, and neither is ever a float.

/** A display multiplier of one. */
const UNSCALED = 10n ** 18n;

/**
 * @param {string} baseUnits
 * @param {number} decimals
 * @param {string} [multiplier] Of a token whose holders see scaled amounts.
 */
export function toUnits(baseUnits, decimals, multiplier) {
  const seen = (BigInt(baseUnits) * BigInt(multiplier ?? UNSCALED)) / UNSCALED;
  const digits = String(seen).padStart(decimals + 1, "0");
  const point = digits.length - decimals;
  return { whole: digits.slice(0, point), fraction: digits.slice(point).replace(/0+$/, "") };
}

/**
 * Refuses what could be read in two ways, and rounds only under a multiplier, downwards.
 * @param {string} typed
 * @param {number} decimals
 * @param {string} [multiplier]
 */
export function toBaseUnits(typed, decimals, multiplier) {
  if (typed.includes(",")) throw new Error("a comma can mark thousands or decimals; write it like 1500.25");
  const [, whole, fraction = ""] = /^(\d*)(?:\.(\d*?)0*)?$/.exec(typed.trim()) ?? [];
  if (whole === undefined || !/\d/.test(typed)) throw new Error("write digits and at most one point, like 1500.25");
  if (fraction.length > decimals) throw new Error(`it has more decimals than the asset, which has ${decimals}`);
  return String((BigInt(whole + fraction.padEnd(decimals, "0")) * UNSCALED) / BigInt(multiplier ?? UNSCALED));
}
